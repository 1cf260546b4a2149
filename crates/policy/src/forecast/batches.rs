//! Batches that come often, at no fixed time, are part of the load. One alone is not.

use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

const REMEMBERED: usize = 8;
/// Fewer than this are not a pattern.
const FEWEST: usize = 4;
/// After a silence of this many usual gaps, they have stopped.
const STOPPED: f64 = 5.0;

/// The times and sizes of the latest batches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Batches(VecDeque<(f64, f64)>);

impl Batches {
    pub fn add(&mut self, at: f64, jobs: f64) {
        self.0.push_back((at, jobs));
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED));
    }

    /// Batches of about this size have turned out to keep a schedule.
    pub fn forget_like(&mut self, jobs: f64) {
        self.0.retain(|batch| !(jobs / 2.0..=jobs * 2.0).contains(&batch.1));
    }

    /// The jobs that they bring in a second, and the variance of that number.
    pub fn load(&self, now: f64) -> (f64, f64) {
        let (Some(first), Some(last), FEWEST..) = (self.0.front(), self.0.back(), self.0.len()) else {
            return (0.0, 0.0);
        };
        let gaps = (self.0.len() - 1) as f64;
        if (now - last.0) * gaps > STOPPED * (last.0 - first.0) {
            return (0.0, 0.0);
        }
        // Leaving out the largest makes one batch for each gap, and disarms a freak.
        let sizes = || self.0.iter().map(|batch| batch.1);
        let (largest, span) = (sizes().fold(0.0, f64::max), (last.0 - first.0).max(1.0));
        let squares = sizes().map(|jobs| jobs * jobs).sum::<f64>() - largest * largest;
        ((sizes().sum::<f64>() - largest).max(0.0) / span, squares.max(0.0) / span)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frequent_batches_are_a_rate_until_they_stop() {
        let mut batches = Batches::default();
        for (at, jobs) in [(0.0, 100.0), (50.0, 1e6), (100.0, 100.0)] {
            batches.add(at, jobs);
        }
        assert_eq!(batches.load(110.0), (0.0, 0.0));
        batches.add(150.0, 100.0);
        assert_eq!((batches.load(160.0), batches.load(500.0)), ((2.0, 200.0), (0.0, 0.0)));
    }
}
