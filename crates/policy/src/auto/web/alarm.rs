//! How late requests are right now. This follows every line, also those that must teach nothing.

use crate::learn::Mean;
use crate::line::Line;
use serde::{Deserialize, Serialize};

/// Seconds behind the recent share of late requests.
const RECENT: f64 = 10.0;
/// Fewer late requests than this are an anecdote.
const FEWEST_LATE: f64 = 2.5;

/// The requests that a queue time stands for, where nothing counts them.
const UNCOUNTED_REQUESTS: f64 = 100.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Alarm {
    late: Mean,
    /// The last p95 queue time. Lines between reports have none.
    p95: Option<f64>,
    /// Requests have come without a queue time, and none with one since.
    blind: bool,
}

impl Alarm {
    /// Returns the line's late requests, counted or else estimated from the p95.
    pub fn observe(&mut self, line: &Line, max_wait: f64) -> f64 {
        let elapsed = line.elapsed.unwrap_or(RECENT);
        let requests = line.completed.or(line.throughput.map(|rate| rate * elapsed)).unwrap_or(UNCOUNTED_REQUESTS);
        let late = line.late.unwrap_or_else(|| requests * late_share(line.wait.unwrap_or(0.0), max_wait));
        let aged = if line.elapsed.is_some() { libm::exp((elapsed / RECENT).min(20.0)) - 1.0 } else { 1e9 };
        self.late.add(late, requests.max(late), aged);
        let timed = line.wait.is_some() || line.late.is_some();
        self.blind = !timed && (self.blind && line.has_work() || line.completed.is_some_and(|done| done > 0.0));
        self.p95 = line.wait.or(self.p95.filter(|_| line.has_work()));
        late
    }

    /// The share of recent requests that were late.
    pub fn share(&self) -> f64 {
        self.late.get().filter(|_| self.late.amount() > 0.01).unwrap_or(0.0)
    }

    /// The same, if it is above `limit` and more than an anecdote.
    pub fn above(&self, limit: f64) -> Option<f64> {
        Some(self.share()).filter(|&share| share > limit && self.late.amount() >= FEWEST_LATE)
    }

    pub fn p95(&self) -> Option<f64> {
        self.p95
    }

    pub fn is_blind(&self) -> bool {
        self.blind
    }
}

/// The late share that goes with a p95 queue time. Past the limit, waits are taken to have an exponential tail. Below
/// it that would be far too hopeful, since the few who wait at all often wait long.
fn late_share(p95: f64, max_wait: f64) -> f64 {
    if p95 > max_wait { libm::pow(0.05, max_wait / p95) } else { 0.05 * (p95 / max_wait).powi(2) }
}
