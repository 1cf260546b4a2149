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
/// A second without a queue to judge by counts as this many in order of arrival.
const UNSEEN_WEIGHT: f64 = 0.05;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overtaking(Mean);

impl Overtaking {
    /// In order of arrival, all that came after the oldest job would still be waiting. `log` must end at this line.
    pub fn observe(&mut self, line: &Line, log: &Arrivals, span: f64) {
        let queue = line.waiting.zip(line.wait).filter(|&(jobs, age)| jobs > 0.0 && age >= 2.0 * span && !line.capped);
        let Some((waiting, age)) = queue else {
            // A factor keeps the queue too short to measure it again, so a wrong one must wear off by itself.
            return self.0.hold(1.0, UNSEEN_WEIGHT * span, MEMORY);
        };
        // The window in which it came may hold a batch that has mostly been taken, so the later ones stand in for it.
        let came_after = log.since(line.at - age + span) * age / (age - span);
        let (factor, known) = (came_after / waiting.max(FEWEST_JOBS), self.0.get().unwrap_or(1.0).max(1.0));
        self.0.hold(factor.min(WILDEST * known).min(MOST), span, MEMORY);
    }

    pub fn factor(&self) -> f64 {
        self.0.get().filter(|&factor| factor > TOLERANCE).unwrap_or(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_factor_from_one_odd_moment_wears_off_while_the_queue_is_too_short_to_tell() {
        let (mut overtaking, mut log) = (Overtaking::default(), Arrivals::default());
        log.add(0.0, 100.0, 1000.0);
        let line = Line { at: 100.0, waiting: Some(100.0), wait: Some(30.0), ..Line::default() };
        overtaking.observe(&line, &log, 10.0);
        assert_eq!(overtaking.factor().round(), 3.0);
        (0..270).for_each(|_| overtaking.observe(&Line { wait: Some(9.0), ..line }, &log, 10.0));
        assert_eq!(overtaking.factor(), 1.0);
    }
}
