//! Where the rate is going: its means over several times are the clues for a regression at each of two horizons.

use super::Horizons;
use super::horizon::{Horizon, Moment};
use super::outlook::Estimate;
use crate::learn::Mean;
use serde::{Deserialize, Serialize};

/// Seconds behind the means of the rate.
const SHORT_MEMORY: f64 = 26.0;
const MEDIUM_MEMORY: f64 = 73.0;
const LONG_MEMORY: f64 = 1700.0;
const USUAL_MEMORY: f64 = 43_200.0;
/// Seconds that turn the slope into a rate, so that one ridge suits all clues.
const SLOPE_SECONDS: f64 = 40.0;
/// A load in a lull is still expected to wander as if it were this share of the usual.
const LULL: f64 = 0.29;
/// Arrivals a second below which rates are not told apart.
const FAINTEST: f64 = 1e-3;
/// A forecast is within this factor of the rate now, and its error within this multiple, so that a load that has gone
/// is let go.
const FURTHEST_FORECAST: f64 = 3.0;
const WIDEST_ERROR: f64 = 1.2;
/// The level of a thin load is noisy, so it takes this many missing jobs to show that it has gone.
const FEW_JOBS: f64 = 10.0;
/// Seconds of watching until the regression is trusted in full. One rush would teach it that every rush ends at once.
const APPRENTICESHIP: f64 = 900.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trend {
    now: Moment,
    /// Seconds of arrivals measured so far.
    watched: f64,
    short: Mean,
    medium: Mean,
    long: Mean,
    usual: Mean,
    /// What the means were raised by for a habit, until its end.
    absorbed: f64,
    near: Horizon,
    far: Horizon,
}

impl Trend {
    /// Takes in the `rate` of the last `span` seconds. `filtered` is the level and slope, unless a jump is on trial.
    pub fn observe(&mut self, at: f64, rate: f64, span: f64, filtered: Option<(f64, f64)>, horizons: Horizons) {
        self.watched += span;
        self.absorbed /= 1.0 + span / LONG_MEMORY;
        self.short.hold(rate, span, SHORT_MEMORY);
        self.medium.hold(rate, span, MEDIUM_MEMORY);
        self.long.hold(rate, span, LONG_MEMORY);
        self.usual.hold(rate, span, USUAL_MEMORY);
        let level = filtered.map_or(rate, |(level, _)| level);
        let above = |mean: &Mean| mean.get().map_or(0.0, |mean| mean - level);
        let (slope, short) = filtered.map_or((0.0, 0.0), |(_, slope)| (slope * SLOPE_SECONDS, above(&self.short)));
        let clues = [slope, short, above(&self.medium), above(&self.long)];
        let scale = (self.scale(level) * self.usual_rate().max(FAINTEST)).sqrt();
        self.now = Moment { at, total: self.now.total + rate * span, level, scale, clues };
        self.near.observe(&self.now, horizons.near);
        self.far.observe(&self.now, horizons.far);
    }

    /// The rate has jumped to `level`, so the moments before say nothing about its course.
    pub fn jump_to(&mut self, level: f64) {
        self.short.shift(level - self.short.get().unwrap_or(0.0));
    }

    /// Hides a habit's `rise` from the regression, which is not told of habits and must not be blamed for them.
    pub fn absorb(&mut self, rise: f64) {
        self.absorbed = rise;
        self.shift(rise);
    }

    /// The surge that was absorbed has ended.
    pub fn release(&mut self) {
        let absorbed = std::mem::take(&mut self.absorbed);
        if absorbed > 0.0 {
            self.shift(-absorbed);
        }
    }

    fn shift(&mut self, change: f64) {
        self.medium.shift(change);
        self.long.shift(change);
        self.interrupt();
    }

    /// Drops the forecasts that await their outcome.
    pub fn interrupt(&mut self) {
        self.near.interrupt();
        self.far.interrupt();
        self.now.total = 0.0;
    }

    /// The mean rate over each horizon. `reserve` is a rate to be ready for however quiet it is.
    pub fn estimates(&self, horizons: Horizons, reserve: f64) -> [Estimate; 2] {
        let (level, trust) = (self.now.level, (self.watched / APPRENTICESHIP).min(1.0));
        let size = level.max(self.calm_rate().min(FEW_JOBS / horizons.near.max(SHORT_MEMORY)));
        [(&self.near, horizons.near), (&self.far, horizons.far)].map(|(horizon, seconds)| {
            let corrected = level + trust * (horizon.rate(&self.now) - level);
            let rate = corrected.min(FURTHEST_FORECAST * (size + reserve)).max(level / FURTHEST_FORECAST);
            let poisson = size / seconds;
            let widest = (WIDEST_ERROR * (size + reserve)).powi(2) + poisson;
            let error = horizon.variance(&self.now).map_or(poisson, |variance| variance.min(widest));
            Estimate { seconds, rate, variance: error + reserve * reserve }
        })
    }

    /// The rate that noise and wandering are relative to, at this `level`.
    pub fn scale(&self, level: f64) -> f64 {
        level.max(LULL * self.usual_rate()).max(FAINTEST)
    }

    /// When arrivals were last measured, and their rate then.
    pub fn latest(&self) -> (f64, f64) {
        (self.now.at, self.now.level)
    }

    /// Arrivals a second over the last minute or two, which a jump has hardly touched yet.
    pub fn calm_rate(&self) -> f64 {
        self.medium.get().unwrap_or(0.0)
    }

    /// Arrivals a second over the last hour or so.
    pub fn recent_rate(&self) -> f64 {
        self.long.get().unwrap_or(0.0)
    }

    /// Arrivals a second over the last half day or so.
    pub fn usual_rate(&self) -> f64 {
        self.usual.get().unwrap_or(0.0)
    }

    pub fn watched(&self) -> f64 {
        self.watched
    }
}
