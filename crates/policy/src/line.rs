//! Observations as the rules read them: on a clock that never steps back, in seconds, with gaps marked.

use crate::Observation;
use serde::{Deserialize, Serialize};

/// Counts are cut to this, so that no sum of their squares overflows.
const LARGEST_COUNT: f64 = 1e12;
/// Lines closer than this say nothing about rates.
const SHORTEST_STEP: f64 = 1e-3;
/// A step is a gap when it is longer than both this many seconds and [`GAP_STEPS`] usual steps.
const GAP: f64 = 60.0;
const GAP_STEPS: f64 = 5.0;

/// One observation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    pub at: f64,
    /// Seconds since the previous line; `None` at the first and after a gap.
    pub elapsed: Option<f64>,
    /// The usual seconds between lines.
    pub step: f64,
    pub replicas: u32,
    /// Estimated from the boot time, where the platform does not say.
    pub ready: u32,
    pub waiting: Option<f64>,
    /// Workers: the oldest job's age. Web: the p95 queue time.
    pub wait: Option<f64>,
    pub busy: Option<f64>,
    pub completed: Option<f64>,
    pub late: Option<f64>,
    pub throughput: Option<f64>,
    /// Seconds that `busy` and `completed` may trail by.
    pub lag: Option<f64>,
    pub capped: bool,
    /// The source served the same cached figures again. `wait` has been brought up to date.
    pub is_repeat: bool,
}

impl Line {
    /// Whether jobs wait, by whichever signal there is.
    pub fn has_queue(&self) -> bool {
        self.waiting.or(self.wait).is_some_and(|amount| amount > 0.0)
    }

    /// Whether anything waits, runs or has just finished.
    pub fn has_work(&self) -> bool {
        let flowing = [self.busy, self.completed, self.throughput].into_iter().flatten().any(|amount| amount > 0.0);
        flowing || self.has_queue()
    }
}

/// Turns the times of observations into a time that stands still when they step back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Clock {
    now: Option<f64>,
    /// How far this clock is ahead of the observations.
    ahead: f64,
    step: Option<f64>,
    /// The latest depth and age in milliseconds, and when they were first seen.
    queue: Option<(Option<u64>, f64, f64)>,
}

impl Clock {
    /// Reads a valid observation.
    pub fn read(&mut self, seen: &Observation) -> Line {
        let elapsed = self.advance(seen.at);
        let count = |count: Option<u64>| count.map(|count| (count as f64).min(LARGEST_COUNT));
        let at = self.now.unwrap_or(seen.at);
        let cached_for = self.cached_for(at, seen);
        Line {
            at,
            elapsed,
            step: self.step.unwrap_or(1.0),
            replicas: seen.replicas,
            ready: seen.replicas,
            waiting: count(seen.waiting),
            wait: seen.wait_ms.map(|milliseconds| milliseconds / 1000.0 + cached_for),
            busy: seen.busy.map(|busy| busy.min(LARGEST_COUNT)),
            completed: count(seen.completed),
            late: count(seen.late),
            throughput: seen.throughput.map(|throughput| throughput.min(LARGEST_COUNT)),
            lag: seen.busy_lag.filter(|&lag| lag > 0.0),
            capped: seen.capped,
            is_repeat: cached_for > 0.0,
        }
    }

    /// A source that admits to lagging may serve a snapshot. It shows when the oldest job has not aged at all.
    fn cached_for(&mut self, at: f64, seen: &Observation) -> f64 {
        let (lag, before) = (seen.busy_lag.filter(|_| seen.completed.is_none()).unwrap_or(0.0), self.queue.take());
        let Some(age) = seen.wait_ms.filter(|&age| age > 0.0 && lag > 0.0) else { return 0.0 };
        let same = before.filter(|&(waiting, old, since)| (waiting, old) == (seen.waiting, age) && at - since <= lag);
        at - self.queue.insert(same.unwrap_or((seen.waiting, age, at))).2
    }

    fn advance(&mut self, at: f64) -> Option<f64> {
        let Some(before) = self.now else {
            self.now = Some(at);
            return None;
        };
        let mut elapsed = at + self.ahead - before;
        let is_gap = elapsed > GAP.max(GAP_STEPS * self.step.unwrap_or(GAP));
        if elapsed < 0.0 {
            (self.ahead, elapsed) = (before - at, 0.0);
        } else if is_gap {
            // A clock that stepped back may have been put right, and recurring load keeps to the right time.
            let regained = self.ahead.min(elapsed);
            (self.ahead, elapsed) = (self.ahead - regained, elapsed - regained);
        }
        self.now = Some(before + elapsed);
        if elapsed >= SHORTEST_STEP {
            // One gap hardly moves the usual step, but a source that has slowed for good soon does.
            let step = self.step.unwrap_or(elapsed.min(GAP));
            self.step = Some(step + 0.1 * (elapsed.min(GAP_STEPS * step.max(1.0)) - step));
        }
        (!is_gap).then_some(elapsed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(times: &[f64]) -> Vec<(f64, Option<f64>)> {
        let mut clock = Clock::default();
        times
            .iter()
            .map(|&at| clock.read(&Observation { at, ..Observation::default() }))
            .map(|line| (line.at, line.elapsed))
            .collect()
    }

    #[test]
    fn time_stands_still_when_the_clock_steps_back_and_is_right_again_when_it_returns() {
        let lines = read(&[5000.0, 5001.0, 1002.0, 1003.0, 5004.0, 5005.0]);
        let expected =
            [(5001.0, Some(1.0)), (5001.0, Some(0.0)), (5002.0, Some(1.0)), (5004.0, None), (5005.0, Some(1.0))];
        assert_eq!(lines[1..], expected);
    }

    #[test]
    fn a_long_step_is_a_gap_until_it_becomes_usual() {
        let times: Vec<f64> =
            (0..40).map(|line| if line < 5 { f64::from(line) } else { f64::from(line) * 300.0 }).collect();
        let lines = read(&times);
        assert_eq!((lines[6].1, lines[39].1), (None, Some(300.0)));
    }
}
