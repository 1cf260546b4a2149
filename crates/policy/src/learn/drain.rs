//! A replica's pace from the queue's depth alone.

use serde::{Deserialize, Serialize};

/// The arrival rate wanders by about this share of itself in a second, as a variance.
const RATE_WANDER: f64 = 3e-4;
/// The pace wanders too, far more slowly.
const PACE_WANDER: f64 = 2e-6;
/// The variance of the depth's change, for each job that comes or goes.
const JOB_NOISE: f64 = 2.0;
/// The variance before anything is known.
const UNKNOWN: f64 = 1e6;
/// The pace is used once its error is below this share of it.
const PRECISE_ENOUGH: f64 = 0.4;

/// Nothing would show a wait that was misjudged, so the pace is always understated by this share.
const LEAST_MARGIN: f64 = 0.3;

/// A Kalman filter on: growth of the queue = arrival rate − pace × replicas. Changes of count tell the two apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Drain {
    rate: f64,
    pace: f64,
    rate_variance: f64,
    covariance: f64,
    pace_variance: f64,
    /// The last pace that was precise enough. It is on the low side, because too high a one would hide a long wait.
    trusted: Option<f64>,
}

impl Default for Drain {
    fn default() -> Self {
        Self { rate: 0.0, pace: 0.0, rate_variance: UNKNOWN, covariance: 0.0, pace_variance: UNKNOWN, trusted: None }
    }
}

impl Drain {
    /// Takes in `span` seconds in which jobs always waited, and the queue grew by `growth` a second.
    pub fn observe(&mut self, growth: f64, replicas: f64, span: f64) {
        let traffic = self.rate.abs().max(self.pace.abs() * replicas).max(growth.abs()).clamp(1.0 / span, 1e9);
        self.rate_variance += RATE_WANDER * traffic * traffic * span;
        self.pace_variance += PACE_WANDER * self.pace * self.pace * span;
        let with_rate = self.rate_variance - replicas * self.covariance;
        let with_pace = self.covariance - replicas * self.pace_variance;
        let spread = (with_rate - replicas * with_pace).max(0.0) + JOB_NOISE * 2.0 * traffic / span;
        let error = growth - (self.rate - self.pace * replicas);
        self.rate += with_rate / spread * error;
        self.pace += with_pace / spread * error;
        self.rate_variance -= with_rate * with_rate / spread;
        self.covariance -= with_rate * with_pace / spread;
        self.pace_variance -= with_pace * with_pace / spread;
        // Rounding can break the filter after absurd input.
        if !(self.rate_variance > 0.0 && self.pace_variance > 0.0 && self.rate.abs() + self.pace.abs() < 1e12) {
            *self = Self::default();
        }
        let error = self.pace_variance.sqrt();
        if error < PRECISE_ENOUGH * self.pace {
            self.trusted = Some(self.pace - error.max(LEAST_MARGIN * self.pace));
        }
    }

    /// Lets `span` seconds pass in which the queue was too short to show anything.
    pub fn wait(&mut self, span: f64) {
        self.rate_variance = (self.rate_variance + RATE_WANDER * self.rate * self.rate * span).min(1e30);
    }

    pub fn pace(&self) -> Option<f64> {
        self.trusted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pace_shows_only_once_the_count_has_changed() {
        let mut drain = Drain::default();
        (0..20).for_each(|_| drain.observe(20.0 - 2.0 * 8.0, 8.0, 5.0));
        assert_eq!(drain.pace(), None);
        for replicas in [14.0, 8.0].into_iter().cycle().take(10) {
            (0..6).for_each(|_| drain.observe(20.0 - 2.0 * replicas, replicas, 5.0));
        }
        assert!(drain.pace().is_some_and(|pace| (1.3..1.5).contains(&pace)), "{drain:?}");
    }
}
