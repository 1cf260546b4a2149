//! Notices jobs that wait although slots are free: their queue is paused, or no worker listens to it.

use crate::line::Line;
use serde::{Deserialize, Serialize};

/// Seconds between the polls of an idle worker, at the most.
const POLL: f64 = 10.0;
/// Seconds that idle replicas get to take a job. Their platform may call them ready before they are.
const GRACE: f64 = 60.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Standstill {
    since: f64,
    /// When the oldest job arrived, if known, and the depth.
    head: Option<f64>,
    waiting: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Untaken(Option<Standstill>);

impl Untaken {
    pub fn observe(&mut self, line: &Line, slots: Option<f64>) {
        let half_full = 0.5 * slots.unwrap_or(1.0) * f64::from(line.ready);
        let free = line.busy.is_some_and(|busy| busy < half_full);
        let head = line.wait.map(|age| line.at - age);
        let unmoved = |before: &Standstill| {
            let same_head = before.head.zip(head).map(|(before, now)| now <= before + 2.0 * line.step.max(1.0));
            // The jobs of a batch share one age, so a depth that falls is movement too.
            same_head.unwrap_or(line.completed.unwrap_or(0.0) == 0.0) && line.waiting >= before.waiting
        };
        let fresh = Standstill { since: line.at, head, waiting: line.waiting };
        self.0 = (free && line.has_queue()).then(|| self.0.filter(unmoved).unwrap_or(fresh));
    }

    /// The queue has stood still beside free slots for longer than lagging counters explain, and nothing runs.
    pub fn is_suspected(&self, line: &Line) -> bool {
        line.busy == Some(0.0) && self.0.is_some_and(|still| line.at - still.since > POLL + line.lag.unwrap_or(0.0))
    }

    /// The seconds for which it has, once that is past doubt.
    pub fn seconds(&self, line: &Line) -> Option<f64> {
        self.0.map(|still| line.at - still.since).filter(|&seconds| seconds > GRACE + line.lag.unwrap_or(0.0))
    }
}
