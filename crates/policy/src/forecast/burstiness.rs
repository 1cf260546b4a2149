//! How much more the arrivals vary than Poisson's, so that a lumpy load is not seen to jump all the time.

use crate::learn::{Flow, Mean};
use serde::{Deserialize, Serialize};

/// The windows that are remembered. A quarter as many ordinary ones are assumed at the start.
const WINDOWS: f64 = 200.0;
/// One window counts as at most this many times the variance so far.
const WILDEST: f64 = 10.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Burstiness {
    previous_rate: f64,
    factor: Mean,
}

impl Burstiness {
    /// Successive windows are compared, since those differ little with a trend. `scale` is the expected rate.
    pub fn observe(&mut self, flow: &Flow, scale: f64, is_ordinary: bool) {
        let rate = flow.arrived / flow.span;
        let previous = std::mem::replace(&mut self.previous_rate, rate);
        if !is_ordinary {
            return;
        }
        let scale = scale.max((previous + rate) / 2.0);
        let sample = (rate - previous).powi(2) * flow.span / (2.0 * scale);
        // Seen through a few arrivals, any load looks bursty.
        let weight = (scale * flow.span).min(1.0);
        if self.factor.get().is_none() {
            self.factor.hold(1.0, WINDOWS / 4.0, WINDOWS);
        }
        self.factor.hold(sample.min(WILDEST * flow.noise / weight).min(1e9), weight, WINDOWS);
    }

    pub fn factor(&self) -> f64 {
        self.factor.get().unwrap_or(1.0)
    }
}
