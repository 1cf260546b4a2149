//! The arrival rate now: three Kalman filters of level and slope, from calm to nervous, mixed by how well each fits.

use serde::{Deserialize, Serialize};

/// How much each filter expects the slope to wander in a second, as a variance relative to the rate's square.
const CALM: f64 = 1e-8;
const LIVELY: f64 = 5e-7;
const NERVOUS: f64 = 4e-6;
/// The level wanders by this many times as much, in s².
const LEVEL_WANDER: f64 = 24.0;
/// Seconds that a load keeps to one temper.
const TEMPER_LASTS: f64 = 2100.0;
/// Seconds that a slope lasts.
const SLOPE_LASTS: f64 = 95.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Filter {
    /// The chance that this filter is the right one.
    chance: f64,
    level: f64,
    slope: f64,
    level_variance: f64,
    covariance: f64,
    slope_variance: f64,
}

impl Filter {
    /// The single filter that is closest to several, each weighted by its chance.
    fn blend(filters: &[Filter; 3]) -> Filter {
        let chance = filters.iter().map(|filter| filter.chance).sum::<f64>().max(f64::MIN_POSITIVE);
        let level = filters.iter().map(|filter| filter.chance * filter.level).sum::<f64>() / chance;
        let slope = filters.iter().map(|filter| filter.chance * filter.slope).sum::<f64>() / chance;
        let mut blend = Filter { chance, level, slope, ..Filter::default() };
        for filter in filters {
            let (share, above, steeper) = (filter.chance / chance, filter.level - level, filter.slope - slope);
            blend.level_variance += share * (filter.level_variance + above * above);
            blend.covariance += share * (filter.covariance + above * steeper);
            blend.slope_variance += share * (filter.slope_variance + steeper * steeper);
        }
        blend
    }

    fn predict(&mut self, span: f64, wander: f64) {
        let kept = SLOPE_LASTS / (SLOPE_LASTS + span);
        let run = span * kept;
        let carried = self.covariance + run * self.slope_variance;
        self.level += run * self.slope;
        self.slope *= kept;
        self.level_variance = (self.level_variance + run * (self.covariance + carried)).max(0.0);
        self.level_variance += LEVEL_WANDER * wander * span;
        self.covariance = kept * carried;
        self.slope_variance = (kept * kept * self.slope_variance).max(0.0) + wander * span;
    }

    fn correct(&mut self, measured: f64, variance: f64) {
        let (error, spread) = (measured - self.level, self.level_variance + variance);
        self.level = (self.level + self.level_variance / spread * error).max(0.0);
        self.slope += self.covariance / spread * error;
        self.slope_variance -= self.covariance * self.covariance / spread;
        self.covariance *= variance / spread;
        self.level_variance *= variance / spread;
        // The limit keeps every chance above zero when nothing explains the measurement.
        self.chance *= libm::exp(-(0.5 * error * error / spread).min(200.0)) / spread.sqrt();
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rate {
    filters: [Filter; 3],
}

impl Rate {
    /// Starts afresh from a level that is known to within `variance`.
    pub fn restart(&mut self, level: f64, variance: f64) {
        let fresh = self.is_blank();
        for filter in &mut self.filters {
            let chance = if fresh { 1.0 / 3.0 } else { filter.chance };
            *filter = Filter { chance, level, level_variance: variance, ..Filter::default() };
        }
    }

    /// Takes in the mean rate over `span` seconds. `scale` is the rate that wandering is relative to.
    pub fn observe(&mut self, measured: f64, variance: f64, span: f64, scale: f64) {
        let (before, switch) = (self.filters, (span / TEMPER_LASTS).min(0.5));
        for (index, wander) in [CALM, LIVELY, NERVOUS].into_iter().enumerate() {
            let mut origins = before.map(|filter| Filter { chance: filter.chance * switch / 2.0, ..filter });
            origins[index].chance = before[index].chance * (1.0 - switch);
            let filter = &mut self.filters[index];
            *filter = Filter::blend(&origins);
            filter.predict(span, wander * scale * scale);
            filter.correct(measured, variance);
        }
        let total = self.filters.iter().map(|filter| filter.chance).sum::<f64>().max(f64::MIN_POSITIVE);
        self.filters.iter_mut().for_each(|filter| filter.chance /= total);
    }

    pub fn is_blank(&self) -> bool {
        self.filters.iter().all(|filter| filter.chance == 0.0)
    }

    pub fn level(&self) -> f64 {
        self.filters.iter().map(|filter| filter.chance * filter.level).sum()
    }

    pub fn slope(&self) -> f64 {
        self.filters.iter().map(|filter| filter.chance * filter.slope).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_rate_is_smoothed_and_a_ramp_is_followed() {
        let mut rate = Rate::default();
        rate.restart(10.0, 10.0);
        (0..600).for_each(|second| rate.observe(if second % 2 == 0 { 7.0 } else { 13.0 }, 10.0, 1.0, 10.0));
        assert!((rate.level() - 10.0).abs() < 0.2);
        (1..=200).for_each(|second| rate.observe(10.0 + 0.1 * f64::from(second), 20.0, 1.0, rate.level()));
        assert!((rate.level() - 30.0).abs() < 1.0 && rate.slope() > 0.05, "{rate:?}");
    }
}
