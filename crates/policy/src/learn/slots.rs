//! How many jobs a replica runs at once.

use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

const SAMPLES: usize = 32;
/// With this many samples, they outrank what the workers or the user say.
const CONVINCING: usize = 8;

/// Busy jobs for each ready replica, sampled while jobs wait.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Slots {
    samples: VecDeque<f32>,
    sampled_at: f64,
    /// The lower quartile, because replicas that are draining count as busy but not as ready.
    quartile: Option<f64>,
}

impl Slots {
    /// Samples are kept `spacing` apart, so that one long drain cannot supply them all.
    pub fn observe(&mut self, at: f64, busy_per_replica: f64, spacing: f64) {
        if self.samples.len() >= CONVINCING && at - self.sampled_at < spacing {
            return;
        }
        self.sampled_at = at;
        self.samples.push_back(busy_per_replica as f32);
        self.samples.drain(..self.samples.len().saturating_sub(SAMPLES));
        let mut sorted = Vec::from(self.samples.clone());
        let rank = sorted.len() / 4;
        self.quartile = Some(f64::from(*sorted.select_nth_unstable_by(rank, f32::total_cmp).1));
    }

    /// Fewer than `stated` may be seen, since threads that share a core or a pool are never all busy, but not more.
    pub fn get(&self, stated: Option<f64>) -> Option<f64> {
        match (stated, self.quartile) {
            (Some(stated), Some(seen)) if self.samples.len() >= CONVINCING => Some(stated.min(seen)),
            _ => stated.or(self.quartile),
        }
    }
}
