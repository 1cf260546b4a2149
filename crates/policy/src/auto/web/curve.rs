//! How the share of late requests grows with the load on a replica.
//!
//! A router spreads requests blindly, so each replica is a queue of its own, and Erlang's C formula gives the shape.
//! The one unknown is a replica's pace, which is fitted to the late counts.

use super::super::Service;
use crate::learn::Mean;
use serde::{Deserialize, Serialize};

/// The slots assumed where the length of a request is unknown.
const ASSUMED_SLOTS: f64 = 3.0;
/// Scales the chance of waiting at all, and how fast a long wait grows rare. The fitted pace makes up for their bias.
const STEEPNESS: f64 = 1.3;
const TAIL: f64 = 1.9;
/// Seconds of late requests that the fit remembers.
const FIT_MEMORY: f64 = 300.0;
/// The fit is damped by the late requests allowed in this many seconds, and by a few more, since they come in clumps.
const DAMPING: f64 = 170.0;
const FEW_LATE: f64 = 10.0;
/// Seconds behind the rate that the late requests are set against.
const RATE_MEMORY: f64 = 8.0;
/// The fit speeds up by itself again for each so many late requests that it expected in vain.
const DISAPPOINTMENT: f64 = 16.0;

/// What one window says of a web service.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub span: f64,
    pub requests: f64,
    pub late: f64,
    /// The recent share of late requests, if it is well above the allowance.
    pub alarm: Option<f64>,
    pub backlog: bool,
    pub overloaded: bool,
}

/// The curve for one pace.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub pace: f64,
    /// The power of utilisation that gives the chance of waiting at all.
    power: f64,
    /// The requests that a replica finishes in `max_wait`.
    cleared: f64,
}

impl Shape {
    pub fn new(pace: f64, job_length: Option<f64>, max_wait: f64) -> Self {
        let slots = job_length.map_or(ASSUMED_SLOTS, |length| (pace * length).clamp(1.0, 1e4));
        // Sakasegawa's approximation of Erlang C.
        Self { pace, power: STEEPNESS * ((2.0 * (slots + 1.0)).sqrt() - 1.0), cleared: TAIL * pace * max_wait }
    }

    /// The logarithm of the late share at `rate` requests a second on one replica. Above zero is overload.
    pub fn log_late(&self, rate: f64) -> f64 {
        let used = (rate / self.pace).max(1e-9);
        self.power * libm::log(used) - self.cleared * (1.0 - used).max(0.0)
    }

    pub fn late(&self, rate: f64) -> f64 {
        libm::exp(self.log_late(rate).min(0.0))
    }

    /// How fast the logarithm of the late share falls with that of the pace.
    fn sensitivity(&self) -> f64 {
        1.5 * self.power + self.cleared.min(8.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Curve {
    pace: Option<f64>,
    /// Requests have been late, so the pace is a measurement and not just a lower bound.
    tested: bool,
    /// The late requests expected lately, which size the steps of the fit.
    evidence: f64,
    /// The late requests expected since one was last seen.
    in_vain: f64,
    rate: Mean,
}

impl Curve {
    pub fn observe(&mut self, seen: &Traffic, service: &Service, job_length: Option<f64>) {
        if seen.requests > 0.0 && self.rate.amount() < 1e-3 {
            // The silence before the first requests is no part of their rate.
            self.rate = Mean::default();
        }
        self.rate.hold(seen.requests / seen.span, seen.span, RATE_MEMORY);
        let (total, ready) = (self.rate.get().unwrap_or(0.0), f64::from(service.line.ready));
        if total <= 1e-6 || ready == 0.0 {
            return;
        }
        let (rate, shape) = (total / ready, |pace| Shape::new(pace, job_length, service.max_wait));
        // A replica has at least one slot, and this one has kept up so far.
        let mut pace = self.pace.unwrap_or((3.0 * rate).max(job_length.map_or(0.0, f64::recip)));
        if let Some(share) = seen.alarm.filter(|_| !self.tested) {
            (pace, self.tested) = (pace_for(share, rate.max(seen.requests / seen.span / ready), shape), true);
        } else if seen.overloaded {
            pace = pace.min(1.1 * rate);
        } else if !seen.backlog {
            // What an overload left behind says nothing about the curve, but all else does.
            pace = if self.tested { pace } else { pace.max(2.0 * rate) };
            let expected = total * seen.span * shape(pace).late(rate);
            pace *= libm::exp(self.step(seen, expected, service.allowance * total) / shape(pace).sensitivity());
        }
        self.pace = Some(pace.clamp(1e-6, 1e12));
    }

    /// A damped Newton step in the logarithm of the late share, towards a curve that expects as many late requests
    /// as are counted. `allowed` is the late requests a second that the promise allows.
    fn step(&mut self, seen: &Traffic, expected: f64, allowed: f64) -> f64 {
        self.in_vain = if seen.late > 0.0 { 0.0 } else { self.in_vain + expected };
        self.evidence = self.evidence * FIT_MEMORY / (FIT_MEMORY + seen.span) + expected.max(0.3 * allowed * seen.span);
        let haste = 1.0 + (self.in_vain / DISAPPOINTMENT).min(10.0);
        (haste * (expected - seen.late) / (self.evidence + DAMPING * allowed + seen.late + FEW_LATE)).min(1.0)
    }

    pub fn pace(&self) -> Option<f64> {
        self.pace
    }

    /// Requests a second over the last few seconds.
    pub fn rate(&self) -> f64 {
        self.rate.get().unwrap_or(0.0)
    }

    pub fn is_tested(&self) -> bool {
        self.tested
    }
}

/// The pace at which `share` of the requests are late, by bisection.
fn pace_for(share: f64, rate: f64, shape: impl Fn(f64) -> Shape) -> f64 {
    let (low, high) = (0..20).fold((rate, 100.0 * rate), |(low, high), _| {
        let middle = (low * high).sqrt();
        if shape(middle).late(rate) > share { (middle, high) } else { (low, middle) }
    });
    (low * high).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fitted_at_one_load_the_curve_is_near_erlangs_at_another() {
        // Five slots, 0.4 s requests and a limit of 250 ms. Erlang C gives 14.8% late at 70% use, and 2.7% at half.
        let shape = |pace| Shape::new(pace, Some(0.4), 0.25);
        let at_half = shape(pace_for(0.148, 0.7 * 12.5, shape)).late(0.5 * 12.5);
        assert!((at_half / 0.027).log2().abs() < 1.0, "{at_half}");
    }

    #[test]
    fn a_pace_is_read_back_from_a_late_share() {
        let shape = |pace| Shape::new(pace, None, 0.25);
        assert!((pace_for(shape(20.0).late(12.0), 12.0, shape) - 20.0).abs() < 0.01);
    }
}
