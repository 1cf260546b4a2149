//! Means that forget.

use serde::{Deserialize, Serialize};

/// The ratio of two sums that forget at the same speed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mean(f64, f64);

impl Mean {
    /// Adds to both sums, after the past has aged by `aged` memories.
    pub fn add(&mut self, amount: f64, weight: f64, aged: f64) {
        *self = Self(self.0 / (1.0 + aged) + amount, self.1 / (1.0 + aged) + weight);
    }

    /// Takes in a value that held for `span`, into a mean over about `memory`.
    pub fn hold(&mut self, value: f64, span: f64, memory: f64) {
        self.add(value * span, span, span / memory);
    }

    /// Moves the mean, as if all of its past had been higher by `change`.
    pub fn shift(&mut self, change: f64) {
        self.0 = (self.0 + change * self.1).max(0.0);
    }

    pub fn get(&self) -> Option<f64> {
        (self.1 > 1e-9).then(|| self.0 / self.1)
    }

    /// The sum of the amounts that are still remembered.
    pub fn amount(&self) -> f64 {
        self.0
    }
}

/// The steady mean remembers this many jobs or seconds, whichever is longer: enough for an error of 2%.
const STEADY_JOBS: f64 = 5000.0;
const STEADY_SECONDS: f64 = 900.0;
/// The recent mean errs by about a tenth.
const RECENT_JOBS: f64 = 150.0;
const RECENT_SECONDS: f64 = 20.0;
/// A recent mean that differs by this factor is a real change, such as a release, and replaces the steady one.
const REAL_CHANGE: f64 = 1.5;
/// Fewer jobs than this are an anecdote.
const FEWEST_JOBS: f64 = 4.0;

/// Jobs finished for each second of work: precise while it is steady, and quick to follow a real change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Speed {
    steady: Mean,
    recent: Mean,
    known: bool,
}

impl Speed {
    /// Takes in `jobs` that took `work` seconds of slots or replicas, during `span` seconds.
    pub fn add(&mut self, jobs: f64, work: f64, span: f64) {
        // Jobs that should have finished age the past too, or a slow-down would slow its own discovery.
        let turnover = jobs.max(self.get().unwrap_or(0.0) * work);
        self.steady.add(jobs, work, (turnover / STEADY_JOBS).min(span / STEADY_SECONDS));
        self.recent.add(jobs, work, (turnover / RECENT_JOBS).min(span / RECENT_SECONDS));
        self.known |= self.steady.0 >= FEWEST_JOBS;
        if let (Some(steady), Some(recent)) = (self.steady.get(), self.recent.get())
            && steady.max(recent) > REAL_CHANGE * steady.min(recent)
        {
            self.steady = self.recent;
        }
    }

    pub fn get(&self) -> Option<f64> {
        (self.known && self.steady.1 > 1e-6).then(|| self.evidence() / self.steady.1)
    }

    /// The jobs that the figure rests on. At least one, so that a stall is slow rather than infinitely slow.
    pub fn evidence(&self) -> f64 {
        self.steady.0.max(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_speed_shrugs_off_noise_and_follows_a_real_change_within_a_minute() {
        let mut speed = Speed::default();
        speed.add(3.0, 12.0, 1.0);
        assert_eq!(speed.get(), None);
        (0..2000).for_each(|second| speed.add(if second % 2 == 0 { 5.0 } else { 15.0 }, 40.0, 1.0));
        assert!(speed.get().is_some_and(|speed| (speed - 0.25).abs() < 0.001));
        (0..60).for_each(|_| speed.add(10.0, 120.0, 1.0));
        assert!(speed.get().is_some_and(|speed| speed < 0.125), "{speed:?}");
    }
}
