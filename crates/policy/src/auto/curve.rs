//! How the share of late requests grows with the load on a replica.
//!
//! A router spreads requests blindly, so each replica is a queue of its own, and Erlang's C formula gives the shape.
//! The one unknown is a replica's pace, which is fitted to the late counts.

use crate::learn::Mean;
use serde::{Deserialize, Serialize};

/// The slots assumed where the length of a request is unknown.
const ASSUMED_SLOTS: f64 = 3.0;
/// Scales the chance of waiting at all, and how fast a long wait grows rare. Real requests vary more than Erlang's.
const STEEPNESS: f64 = 1.0;
const TAIL: f64 = 1.0;
/// Seconds of late requests that the fit remembers.
const MEMORY: f64 = 200.0;
/// Damps the fit by this many lines' worth of requests.
const DAMPING: f64 = 2.0;
/// Seconds behind the recent share of late requests.
const RECENT: f64 = 10.0;
/// A queue time past this many `max_wait`s and request lengths is a backlog, not bad luck in routing.
const BACKLOG: f64 = 4.0;
/// With a backlog and this share late, the fleet is full.
const OVERLOADED: f64 = 0.6;
/// Fewer late requests than this are an anecdote.
const FEWEST_LATE: f64 = 2.5;
/// The fit speeds up by itself again for each so many late requests that it expected in vain.
const DISAPPOINTMENT: f64 = 30.0;

/// What one line says of a web service.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub span: f64,
    pub requests: f64,
    pub late: f64,
    pub p95: f64,
    /// Requests a second for each ready replica, smoothed.
    pub rate: f64,
    /// The share of requests that may be late.
    pub allowance: f64,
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
    recent_late: Mean,
    overloaded: bool,
}

impl Curve {
    pub fn observe(&mut self, seen: &Traffic, ready: f64, job_length: Option<f64>, max_wait: f64) {
        self.recent_late.add(seen.late, seen.requests, seen.span / RECENT);
        let backlog = seen.p95 > BACKLOG * (max_wait + job_length.unwrap_or(0.0));
        self.overloaded = backlog && self.alarm(OVERLOADED).is_some();
        if seen.rate <= 1e-6 || ready == 0.0 {
            return;
        }
        let shape = |pace| Shape::new(pace, job_length, max_wait);
        // A replica has at least one slot, and this one has kept up so far.
        let least = (3.0 * seen.rate).max(job_length.map_or(0.0, f64::recip));
        let mut pace = self.pace.unwrap_or(least);
        let first_alarm = self.alarm(2.0 * seen.allowance).filter(|_| !self.tested);
        if let Some(share) = first_alarm {
            pace = pace_for(share, seen.rate, shape);
            self.tested = true;
        } else if self.overloaded {
            pace = pace.min(1.1 * seen.rate);
        } else if !backlog {
            // What an overload left behind says nothing about the curve, but all else does.
            pace = if self.tested { pace } else { pace.max(least.min(2.0 * seen.rate)) };
            pace *= libm::exp(self.step(seen, ready, &shape(pace)));
        }
        self.pace = Some(pace.clamp(1e-6, 1e12));
    }

    /// A damped Newton step, towards a curve that expects as many late requests as are counted.
    fn step(&mut self, seen: &Traffic, ready: f64, shape: &Shape) -> f64 {
        let requests = seen.rate * ready * seen.span;
        let expected = requests * shape.late(seen.rate);
        self.in_vain = if seen.late > 0.0 { 0.0 } else { self.in_vain + expected };
        let least = 0.3 * seen.allowance * requests;
        self.evidence = self.evidence * MEMORY / (MEMORY + seen.span) + expected.max(least);
        let haste = 1.0 + (self.in_vain / DISAPPOINTMENT).min(10.0);
        let damping = DAMPING * 100.0 * seen.allowance * seen.rate * ready + seen.late + 5.0;
        (haste * (expected - seen.late) / (self.evidence + damping)).min(1.0) / shape.sensitivity()
    }

    /// The share of recent requests that were late, if it is over `share` and more than an anecdote.
    pub fn alarm(&self, share: f64) -> Option<f64> {
        self.recent_late.get().filter(|&late| late > share && self.recent_late.amount() >= FEWEST_LATE)
    }

    pub fn pace(&self) -> Option<f64> {
        self.pace
    }

    pub fn is_tested(&self) -> bool {
        self.tested
    }

    /// Most requests wait, and for long, so the throughput hides the load.
    pub fn is_overloaded(&self) -> bool {
        self.overloaded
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

/// The late share that goes with a p95 queue time, if waits have an exponential tail.
pub fn late_share(p95: f64, max_wait: f64) -> f64 {
    if p95 > 0.0 { libm::pow(0.05, max_wait / p95) } else { 0.0 }
}
