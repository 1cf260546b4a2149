//! Zero is only for workers that something can wake.

use crate::{Hold, Situation, Waker};
use serde::{Deserialize, Serialize};

/// Stock agents see no scheduled or retrying job, so this bounds how late one runs.
const SWEEP_EVERY: f64 = 15.0 * 60.0;
/// A booted worker needs this long to promote due jobs (Sidekiq first waits up to 15 s) and have them reported.
const SWEEP_STAYS_FOR: f64 = 60.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Zero {
    empty_since: Option<f64>,
    sweep_until: Option<f64>,
}

impl Zero {
    pub fn observe(&mut self, now: &Situation) {
        self.empty_since = (now.replicas == 0).then(|| self.empty_since.unwrap_or(now.at));
        self.sweep_until.take_if(|until| now.at >= *until);
        if now.waker == Waker::OutsideAgent && self.empty_since.is_some_and(|since| now.at - since >= SWEEP_EVERY) {
            self.sweep_until = Some(now.at + now.boot + SWEEP_STAYS_FOR);
        }
    }

    pub fn times(&mut self) -> impl Iterator<Item = &mut f64> {
        [&mut self.empty_since, &mut self.sweep_until].into_iter().flatten()
    }

    /// Why one replica must run.
    pub fn keeps_one(&self, now: &Situation) -> Option<Hold> {
        match now.waker {
            // An empty fleet whose queues nobody reports is stale data, which the policy raises.
            Waker::Nothing if now.replicas > 0 => Some(Hold::NothingWakes),
            _ => self.sweep_until.map(|_| Hold::Sweep),
        }
    }
}
