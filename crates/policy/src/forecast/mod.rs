//! The arrivals to come: the filtered rate, corrected for the load's ways, plus the surges that recur.

mod batches;
mod habits;
mod horizon;
mod outlook;
mod rate;
mod shifts;

pub use habits::Habit;
pub use outlook::{Heed, Outlook};
pub use shifts::EventKind;

use crate::learn::{Flow, Mean};
use batches::Batches;
use habits::Habits;
use horizon::{Horizon, Moment};
use outlook::{Begun, Estimate};
use rate::Rate;
use serde::{Deserialize, Serialize};
use shifts::{Event, Shifts, Trial, Verdict};

/// Seconds behind the means of the rate.
const SHORT_MEMORY: f64 = 25.0;
const MEDIUM_MEMORY: f64 = 90.0;
const LONG_MEMORY: f64 = 2600.0;
const USUAL_MEMORY: f64 = 43_200.0;
/// Seconds that turn the slope into a rate, so that one ridge suits all clues.
const SLOPE_SECONDS: f64 = 40.0;
/// A load in a lull is still expected to wander as if it were this share of the usual.
const LULL: f64 = 0.3;
/// Arrivals a second below which rates are not told apart.
const FAINTEST: f64 = 1e-3;
/// The windows behind the measure of how much burstier than Poisson the arrivals are.
const BURSTINESS_MEMORY: f64 = 200.0;
/// A forecast and its error are at most these multiples of the rate now, so that a load that has gone is let go.
const HIGHEST_FORECAST: f64 = 3.0;
const WIDEST_ERROR: f64 = 1.5;
const FEW_JOBS: f64 = 10.0;
/// Seconds of watching until the regression is trusted in full. One rush would teach it that every rush ends at once.
const APPRENTICESHIP: f64 = 900.0;

/// The far horizon that the filters were tuned for, and the power by which they calm down for a longer one.
const TUNED_HORIZON: f64 = 55.0;
const TEMPO_POWER: f64 = 0.65;

/// How far ahead the rule looks, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Horizons {
    pub near: f64,
    pub far: f64,
}

impl Horizons {
    /// Scales how much the rate is expected to wander. Swings much shorter than the horizon are only noise to it.
    fn tempo(self) -> f64 {
        libm::pow(TUNED_HORIZON / self.far, TEMPO_POWER).clamp(0.1, 3.0)
    }

    /// How long a jump must last to be believed in full. A service that can follow quickly need not wait long.
    fn probation(self) -> f64 {
        (self.far / 2.0).clamp(2.0, 10.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Forecast {
    now: Moment,
    /// Seconds of arrivals measured so far.
    watched: f64,
    rate: Rate,
    shifts: Shifts,
    habits: Habits,
    batches: Batches,
    /// The rate before the last rise, until a fall.
    raised_from: Option<f64>,
    /// What the means were raised by for a habit, until its end.
    absorbed: f64,
    short: Mean,
    medium: Mean,
    long: Mean,
    usual: Mean,
    /// The previous window's rate, and how much more successive windows differ than Poisson counts would.
    previous: f64,
    burstiness: Mean,
    near: Horizon,
    far: Horizon,
}

impl Forecast {
    /// Takes the very first flow at its word, for work that never comes in batches.
    pub fn start_at(&mut self, flow: &Flow) {
        if self.rate.is_blank() {
            self.restart(flow.arrived / flow.span, flow.span, flow.noise);
        }
    }

    pub fn observe(&mut self, at: f64, flow: &Flow, horizons: Horizons) {
        let continuous = at - flow.span <= self.now.at + 1e-3;
        if !continuous {
            self.interrupt();
        }
        self.habits.pass(at, continuous);
        let flow = Flow { noise: flow.noise.max(self.burstiness.get().unwrap_or(1.0)), ..*flow };
        let (span, measured) = (flow.span, flow.arrived / flow.span);
        let scale = self.rate.level().max(LULL * self.usual_rate()).max(FAINTEST);
        if self.rate.is_blank() {
            // From nothing, so that a first batch is a jump on trial like any other.
            self.rate.restart(0.0, 1.0 / (span * span));
        }
        self.watched += span;

        if flow.hidden
            && !self.shifts.is_trying()
            && let Some(event) = self.habits.assume(at)
        {
            let level = self.rate.level();
            let level = match event.kind {
                EventKind::Rise => level.max(self.calm_rate() + event.size),
                EventKind::Fall => level.min(event.level),
                EventKind::Batch => level,
            };
            self.absorb(if event.kind == EventKind::Fall {
                -self.absorbed
            } else {
                (level - self.calm_rate()).max(0.0)
            });
            self.restart(level, SHORT_MEMORY, flow.noise);
            self.short.shift(level - self.short.get().unwrap_or(0.0));
            return self.remember(at, level, span, None);
        }
        let verdict = self.shifts.observe(at, &flow, self.rate.level(), horizons.probation());
        match verdict {
            Verdict::Jumped { rate, seconds } => self.restart(rate, seconds, flow.noise),
            _ => self.rate.observe(
                measured,
                flow.noise * scale.max(0.1 / self.watched) / span,
                span,
                scale * horizons.tempo(),
            ),
        }
        let trial = self.shifts.trial(at, self.rate.level(), horizons.probation());
        let believed = match (verdict, trial) {
            (Verdict::Settled(event), _) => self.settle(event, &flow),
            (_, Some(trial)) => (trial.base + trial.believed).max(self.raised_from.unwrap_or(0.0).min(trial.base)),
            (_, None) => {
                self.measure_burstiness(&flow, scale);
                measured
            }
        };
        self.previous = measured;
        self.remember(at, believed, span, trial);
        self.near.observe(&self.now, horizons.near);
        self.far.observe(&self.now, horizons.far);
    }

    fn restart(&mut self, rate: f64, measured_over: f64, noise: f64) {
        self.rate.restart(rate, noise * rate.max(1.0 / measured_over) / measured_over);
    }

    /// Acts on what a jump turned out to be, and returns the rate after it.
    fn settle(&mut self, mut event: Event, flow: &Flow) -> f64 {
        let base = match event.kind {
            EventKind::Rise => self.raised_from.replace(self.calm_rate().min(event.level - event.size)).and(None),
            EventKind::Fall => self.raised_from.take(),
            EventKind::Batch => None,
        };
        // A surge most likely ends where it began, and that rate was measured over far longer.
        if let Some(base) = base.filter(|base| (base - event.level).abs() < 0.35 * event.size) {
            (event.size, event.level) = (event.size + event.level - base, base);
            self.restart(base, SHORT_MEMORY, flow.noise);
        }
        let rate = event.level.max(event.size).max(FAINTEST);
        let expected = self.habits.observe(event, flow.span + (2.0 / rate).min(30.0));
        match (event.kind, expected) {
            (EventKind::Rise, true) => self.absorb(event.size),
            (EventKind::Fall, _) if self.absorbed > 0.0 => self.absorb(-self.absorbed),
            (EventKind::Batch, true) => self.batches.forget_like(event.size),
            (EventKind::Batch, false) => self.batches.add(event.at, event.size),
            _ => {}
        }
        if event.kind == EventKind::Batch {
            self.restart(event.level, SHORT_MEMORY, flow.noise);
        }
        self.short.shift(event.level - self.short.get().unwrap_or(0.0));
        event.level
    }

    /// Hides a habit's change of rate from the regression, which is not told of habits and must not be blamed for them.
    fn absorb(&mut self, change: f64) {
        // A rise that no fall has undone is by now part of the means.
        self.absorbed = change.max(0.0);
        self.medium.shift(change);
        self.long.shift(change);
        self.near.interrupt();
        self.far.interrupt();
    }

    fn measure_burstiness(&mut self, flow: &Flow, scale: f64) {
        let difference = flow.arrived / flow.span - self.previous;
        let scale = scale.max(self.previous + difference / 2.0);
        let sample = difference * difference * flow.span / (2.0 * scale);
        // Seen through a few arrivals, any load looks bursty.
        let weight = (scale * flow.span).min(1.0);
        if self.burstiness.get().is_none() {
            self.burstiness.hold(1.0, BURSTINESS_MEMORY / 4.0, BURSTINESS_MEMORY);
        }
        self.burstiness.hold(sample.min(10.0 * flow.noise / weight).min(1e9), weight, BURSTINESS_MEMORY);
    }

    fn remember(&mut self, at: f64, rate: f64, span: f64, trial: Option<Trial>) {
        self.absorbed /= 1.0 + span / LONG_MEMORY;
        self.short.hold(rate, span, SHORT_MEMORY);
        self.medium.hold(rate, span, MEDIUM_MEMORY);
        self.long.hold(rate, span, LONG_MEMORY);
        self.usual.hold(rate, span, USUAL_MEMORY);
        let level = if trial.is_some() { rate } else { self.rate.level() };
        let above = |mean: &Mean| mean.get().map_or(0.0, |mean| mean - level);
        let clues = match trial {
            Some(_) => [0.0, 0.0, above(&self.medium), above(&self.long)],
            None => [self.rate.slope() * SLOPE_SECONDS, above(&self.short), above(&self.medium), above(&self.long)],
        };
        let usual = self.usual_rate().max(FAINTEST);
        let scale = (level.max(LULL * usual) * usual).sqrt();
        self.now = Moment { at, total: self.now.total + rate * span, level, scale, clues };
    }

    /// Forgets what was under way, because the arrivals were not watched for a while.
    fn interrupt(&mut self) {
        self.shifts = Shifts::default();
        self.near.interrupt();
        self.far.interrupt();
        self.now.total = 0.0;
    }

    /// What to expect from `now`. `reserve` is a rate to be ready for however quiet it is.
    pub fn outlook(&self, now: f64, horizons: Horizons, reserve: f64, heed: Heed) -> Outlook {
        let (batch_rate, batch_variance) = self.batches.load(now);
        let trust = (self.watched / APPRENTICESHIP).min(1.0);
        // The level of a thin load is noisy, so it takes some missing jobs to show that it has gone.
        let level = self.now.level.max(self.calm_rate().min(FEW_JOBS / horizons.near.max(SHORT_MEMORY)));
        let estimate = |horizon: &Horizon, seconds: f64| {
            let poisson = level / seconds;
            let widest = (WIDEST_ERROR * (level + reserve)).powi(2) + poisson;
            let error = horizon.variance().map_or(poisson, |variance| variance.min(widest));
            let corrected = self.now.level + trust * (horizon.rate(&self.now) - self.now.level);
            let rate =
                corrected.min(HIGHEST_FORECAST * (level + reserve)).max(self.now.level / HIGHEST_FORECAST) + batch_rate;
            Estimate { seconds, rate, variance: error + reserve * reserve + batch_variance / seconds }
        };
        let trial = self.shifts.trial(self.now.at, self.rate.level(), horizons.probation());
        let begun = Begun { from: self.calm_rate(), extra_jobs: trial.map_or(0.0, |trial| trial.extra_jobs) };
        let (near, far) = (estimate(&self.near, horizons.near), estimate(&self.far, horizons.far));
        Outlook::new(self.now.level + batch_rate, near, far, heed).expecting(self.habits.iter(), now, begun)
    }

    /// Arrivals a second now, once any have been measured.
    pub fn rate(&self) -> Option<f64> {
        (self.watched > 0.0).then_some(self.now.level)
    }

    /// Arrivals a second over the last few minutes, which a jump has hardly touched yet.
    fn calm_rate(&self) -> f64 {
        self.medium.get().unwrap_or(0.0)
    }

    /// Arrivals a second over the last half hour or so.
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

    /// The largest surge that has come when it was expected, in jobs a second.
    pub fn largest_known_surge(&self) -> f64 {
        let known = self.habits.surges().filter(|habit| habit.came_at.is_some());
        known.map(|habit| habit.next.weight()).fold(0.0, f64::max)
    }

    /// The period of the largest surge that recurs.
    pub fn period(&self) -> Option<f64> {
        self.habits.surges().max_by(|a, b| a.next.weight().total_cmp(&b.next.weight())).map(|habit| habit.period)
    }
}
