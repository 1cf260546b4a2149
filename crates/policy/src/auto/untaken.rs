//! Notices jobs that wait although slots are free: their queue is paused, or no worker listens to it.

use crate::line::Line;
use serde::{Deserialize, Serialize};

/// Seconds that idle replicas get to take a job, besides the lag of their counters. Some poll only now and then.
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
    /// The seconds for which the queue has stood still beside free slots, once that is past doubt.
    pub fn observe(&mut self, line: &Line, slots: Option<f64>) -> Option<f64> {
        let half_full = 0.5 * slots.unwrap_or(1.0) * f64::from(line.ready);
        let free = line.busy.is_some_and(|busy| busy < half_full);
        let head = line.wait.map(|age| line.at - age);
        let unmoved = |before: &Standstill| match before.head.zip(head) {
            Some((before, now)) => now <= before + 2.0 * line.step.max(1.0),
            None => line.completed.unwrap_or(0.0) == 0.0 && line.waiting >= before.waiting,
        };
        let fresh = Standstill { since: line.at, head, waiting: line.waiting };
        self.0 = (free && line.has_queue()).then(|| self.0.filter(unmoved).unwrap_or(fresh));
        self.0.map(|still| line.at - still.since).filter(|&seconds| seconds > GRACE + line.lag.unwrap_or(0.0))
    }
}
