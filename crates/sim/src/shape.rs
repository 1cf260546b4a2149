//! Loads to try without any data of one's own.

use crate::{Load, Scenario, Unfit};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::f64::consts::TAU;

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A wave from a low at 03:00 to a peak nine times as high at 15:00.
    Daily,
    Steady,
    /// Ten times the load from 08:00 to 18:00 on weekdays, with half an hour's ramp at each end.
    Office,
    /// For five minutes of each hour, six times the load.
    Hourly,
    /// About every two hours, a crowd builds over three minutes to five times the load, and fades.
    Spikes,
}

impl Shape {
    pub const ALL: [Self; 5] = [Self::Daily, Self::Steady, Self::Office, Self::Hourly, Self::Spikes];

    pub fn name(self) -> &'static str {
        match self {
            Self::Daily => "daily",
            Self::Steady => "steady",
            Self::Office => "office",
            Self::Hourly => "hourly",
            Self::Spikes => "spikes",
        }
    }

    /// Gives a scenario enough jobs to make scaling worth a look, and few enough for an answer in seconds.
    pub fn fill(self, scenario: Scenario, seconds: f64, seed: u64) -> Result<Scenario, Unfit> {
        Scenario::check_length(seconds)?;
        let replicas = (f64::from(scenario.settings.max) / 4.0).min(6.0);
        let rate = (replicas * f64::from(scenario.slots) / scenario.job.mean).min(1e6 / DAY);
        Ok(Scenario { load: self.load(seconds, rate * seconds, seed), ..scenario })
    }

    /// About `jobs` arrivals in this shape, from midnight on a Monday.
    pub fn load(self, seconds: f64, jobs: f64, seed: u64) -> Load {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let crowds: Vec<f64> = (0..=(seconds / (2.0 * HOUR)) as u32).map(|_| random.random_range(0.0..HOUR)).collect();
        let load = Load::varying(seconds, |time| match self {
            Self::Daily => 1.0 - 0.8 * libm::cos(TAU * (time - 3.0 * HOUR) / DAY),
            Self::Steady => 1.0,
            Self::Office if time % (7.0 * DAY) >= 5.0 * DAY => 1.0,
            Self::Office => 1.0 + 9.0 * (2.0 * (5.5 - (time % DAY / HOUR - 13.0).abs())).clamp(0.0, 1.0),
            Self::Hourly if time % HOUR >= HOUR - 300.0 => 6.0,
            Self::Hourly => 1.0,
            Self::Spikes => {
                let age = time % (2.0 * HOUR) - crowds[(time / (2.0 * HOUR)) as usize];
                1.0 + 4.0 * (age / 180.0).min(libm::exp((180.0 - age) / 600.0)).max(0.0)
            }
        });
        let factor = jobs / load.expected_jobs();
        load.scaled(factor)
    }
}
