//! How much longer the oldest job waits than it would in order of arrival, as when workers serve queues by priority.

use super::{Arrivals, Mean};
use crate::line::Line;
use serde::{Deserialize, Serialize};

/// Seconds with a queue that are remembered.
const MEMORY: f64 = 300.0;
/// Up to this factor, the difference is taken for an error of measurement.
const TOLERANCE: f64 = 1.15;
/// Past this factor, no queue is left standing anyway.
const MOST: f64 = 12.0;
/// One moment counts as at most this many times the factor so far.
const WILDEST: f64 = 4.0;
/// In a shorter queue, chance decides the factor.
const FEWEST_JOBS: f64 = 5.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overtaking(Mean);

impl Overtaking {
    /// In order of arrival, all that came after the oldest job would still be waiting. `log` must end at this line.
    pub fn observe(&mut self, line: &Line, log: &Arrivals, span: f64) {
        let Some((waiting, age)) = line.waiting.zip(line.wait).filter(|&(jobs, _)| jobs > 0.0 && !line.capped) else {
            return;
        };
        if age < 2.0 * span {
            return;
        }
        // The window in which it came may hold a batch that has mostly been taken, so the later ones stand in for it.
        let came_after = log.since(line.at - age + span) * age / (age - span);
        let (factor, known) = (came_after / waiting.max(FEWEST_JOBS), self.0.get().unwrap_or(1.0).max(1.0));
        self.0.hold(factor.min(WILDEST * known).min(MOST), span, MEMORY);
    }

    pub fn factor(&self) -> f64 {
        self.0.get().filter(|&factor| factor > TOLERANCE).unwrap_or(1.0)
    }
}
