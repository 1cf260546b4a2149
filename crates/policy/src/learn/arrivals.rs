//! When the jobs that may still be waiting arrived.

use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

const MOST_POINTS: usize = 48;

/// A running total of arrivals that can be read at any recent time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Arrivals(VecDeque<(f64, f64)>);

impl Arrivals {
    /// Adds jobs that arrived evenly between two times.
    pub fn add(&mut self, from: f64, until: f64, jobs: f64) {
        let (last, total) = self.0.back().copied().unwrap_or((f64::NEG_INFINITY, 0.0));
        if from > last + 1e-3 {
            self.0.push_back((from, total));
        }
        if until > last {
            self.0.push_back((until, total + jobs));
        }
        while self.0.len() > MOST_POINTS {
            self.drop_straightest();
        }
    }

    /// Drops the point that the line between its neighbours comes closest to, so that bursts keep their edges.
    fn drop_straightest(&mut self) {
        let points = self.0.make_contiguous();
        let bend = |[a, b, c]: &[(f64, f64); 3]| ((b.0 - a.0) * (c.1 - a.1) - (c.0 - a.0) * (b.1 - a.1)).abs();
        let straightest = points.array_windows().map(bend).enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        self.0.remove(straightest.map_or(0, |(index, _)| index + 1));
    }

    pub fn forget_before(&mut self, time: f64) {
        while self.0.len() > 2 && self.0[1].0 < time {
            self.0.pop_front();
        }
    }

    /// The time up to which arrivals are known.
    pub fn until(&self) -> Option<f64> {
        self.0.back().map(|point| point.0)
    }

    /// The jobs known to have arrived after `time`.
    pub fn since(&self, time: f64) -> f64 {
        let next = self.0.partition_point(|point| point.0 <= time);
        let (Some(after), Some(last)) = (self.0.get(next), self.0.back()) else { return 0.0 };
        let within = |before: &(f64, f64)| (after.1 - before.1) * (after.0 - time) / (after.0 - before.0);
        last.1 - after.1 + next.checked_sub(1).map_or(0.0, |index| within(&self.0[index]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_keeps_its_place_in_a_long_log() {
        let mut log = Arrivals::default();
        for second in (0..1000).map(f64::from) {
            log.add(second, second + 1.0, if second == 300.0 { 5002.0 } else { 2.0 });
        }
        assert!(log.0.len() <= MOST_POINTS);
        assert_eq!([299.0, 301.0, 999.5, 2000.0].map(|time| log.since(time)), [6402.0, 1398.0, 1.0, 0.0]);
    }
}
