//! Learns how the mean rate over a horizon differs from the rate now: whether this load trends or reverts.

use crate::learn::Mean;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// The forecasts that await their outcome at any time.
const PENDING: f64 = 10.0;
/// Seconds of evidence that the weights remember.
const MEMORY: f64 = 15_000.0;
/// Pulls the weights to zero until there is evidence.
const RIDGE: f64 = 14.0;
/// Seconds that errors are remembered.
const ERROR_MEMORY: f64 = 160.0;
/// So few errors are a noisy measure, so those of this many seconds, relative to the rate, get a share of the say.
const USUAL_ERROR_MEMORY: f64 = 4000.0;
const USUAL_SHARE: f64 = 0.19;

/// Differences from the level that may foretell its course, in jobs a second.
pub type Clues = [f64; 4];

/// What was known at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Moment {
    pub at: f64,
    /// The running total of arrivals.
    pub total: f64,
    pub level: f64,
    /// The size of rate that errors are relative to.
    pub scale: f64,
    pub clues: Clues,
}

/// An online ridge regression.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Horizon {
    /// Each with the rate that was forecast then.
    pending: VecDeque<(Moment, f64)>,
    products: [Clues; 4],
    outcomes: Clues,
    weights: Clues,
    squared_error: Mean,
    usual_error: Mean,
}

impl Horizon {
    pub fn observe(&mut self, now: &Moment, seconds: f64) {
        while let Some((past, forecast)) = self.pending.pop_front_if(|(past, _)| now.at - past.at >= seconds) {
            let outcome = (now.total - past.total) / (now.at - past.at);
            let span = self.pending.front().map_or(now.at, |(next, _)| next.at) - past.at;
            let squared_error = (outcome - forecast).powi(2);
            self.squared_error.hold(squared_error, span, ERROR_MEMORY);
            self.usual_error.add(squared_error * span, past.scale.powi(2) * span, span / USUAL_ERROR_MEMORY);
            self.learn(&past, outcome, span);
        }
        let room = self.pending.len() < 2 * PENDING as usize;
        if room && self.pending.back().is_none_or(|(last, _)| now.at - last.at >= seconds / PENDING) {
            self.pending.push_back((*now, self.rate(now)));
        }
    }

    fn learn(&mut self, past: &Moment, outcome: f64, span: f64) {
        // No single surprise may outweigh hours of ordinary evidence.
        let size = past.clues.iter().fold(past.scale, |size, clue| size.max(clue.abs() / 4.0));
        let surprise = (outcome - past.level).clamp(-10.0 * size, 10.0 * size);
        let (kept, weight) = (MEMORY / (MEMORY + span), span / (size * size));
        for (row, clue) in past.clues.into_iter().enumerate() {
            self.outcomes[row] = kept * self.outcomes[row] + weight * clue * surprise;
            for (product, other) in self.products[row].iter_mut().zip(past.clues) {
                *product = kept * *product + weight * clue * other;
            }
        }
        // The sums move slowly, so one Gauss-Seidel sweep for each lesson keeps up with them.
        for row in 0..self.weights.len() {
            let unexplained = self.outcomes[row] - dot(&self.products[row], &self.weights) - RIDGE * self.weights[row];
            self.weights[row] += unexplained / (self.products[row][row] + RIDGE);
        }
    }

    /// Drops the forecasts whose outcome would teach something false.
    pub fn interrupt(&mut self) {
        self.pending.clear();
    }

    /// The mean arrivals a second over the horizon.
    pub fn rate(&self, now: &Moment) -> f64 {
        (now.level + dot(&self.weights, &now.clues)).max(0.0)
    }

    /// The mean squared error to expect of that rate.
    pub fn variance(&self, now: &Moment) -> Option<f64> {
        let lately = self.squared_error.get()?;
        let usual = self.usual_error.get().map_or(lately, |share| share * now.scale * now.scale);
        Some(libm::pow(lately, 1.0 - USUAL_SHARE) * libm::pow(usual, USUAL_SHARE))
    }
}

fn dot(a: &Clues, b: &Clues) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swing_is_foretold_from_its_slope() {
        let moment = |at: f64| {
            let (sin, cos) = (at / 100.0).sin_cos();
            let (level, total) = (10.0 + 5.0 * sin, 10.0 * at - 500.0 * cos);
            Moment { at, total, level, scale: 10.0, clues: [5.0 * cos, 0.0, 0.0, 10.0 - level] }
        };
        let mut horizon = Horizon::default();
        (0..5000).for_each(|second| horizon.observe(&moment(f64::from(second)), 60.0));
        let (now, later) = (moment(5000.0), moment(5060.0));
        assert!((horizon.rate(&now) - (later.total - now.total) / 60.0).abs() < 0.1);
        assert!((horizon.rate(&now) - now.level).abs() > 1.0);
    }
}
