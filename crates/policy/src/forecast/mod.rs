//! The arrivals to come: the filtered rate, corrected for the load's trend, plus the surges that recur.

mod batches;
mod burstiness;
mod habits;
mod horizon;
mod outlook;
mod rate;
mod shifts;
mod surge;
mod trend;

pub use habits::Habit;
pub use outlook::{Heed, Outlook};
pub use shifts::EventKind;

use crate::learn::Flow;
use batches::Batches;
use burstiness::Burstiness;
use habits::Habits;
use outlook::{Begun, Estimate};
use rate::Rate;
use serde::{Deserialize, Serialize};
use shifts::{Event, Shifts, Verdict};
use surge::Surge;
use trend::Trend;

/// The far horizon that the filters were tuned for, and the power by which they calm down for a longer one.
const TUNED_HORIZON: f64 = 55.0;
const TEMPO_POWER: f64 = 1.1;
/// A rate that is remembered rather than measured counts as this many seconds of measurement.
const REMEMBERED: f64 = 25.0;
/// The rate beneath a surge that ended as due counts as this many.
const BASE_KNOWN: f64 = 60.0;
/// A fall that ends within this share of its size from where the last rise began has undone that rise.
const UNDONE: f64 = 0.35;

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
    burstiness: Burstiness,
    rate: Rate,
    shifts: Shifts,
    /// The rate before the last rise, until a fall.
    raised_from: Option<f64>,
    /// The last rise, until it ends.
    surge: Option<Surge>,
    habits: Habits,
    batches: Batches,
    trend: Trend,
}

impl Forecast {
    /// Takes the very first flow at its word, for work that never comes in batches.
    pub fn start_at(&mut self, flow: &Flow) {
        if self.rate.is_blank() {
            self.restart(flow.arrived / flow.span, flow.span, flow);
        }
    }

    pub fn observe(&mut self, at: f64, flow: &Flow, horizons: Horizons) {
        let continuous = at - flow.span <= self.trend.latest().0 + 1e-3;
        if !continuous {
            (self.shifts, self.surge) = (Shifts::default(), None);
            self.trend.interrupt();
        }
        if self.rate.is_blank() {
            // From nothing, so that a first batch is a jump on trial like any other.
            self.rate.restart(0.0, 1.0 / (flow.span * flow.span));
        }
        self.habits.pass(at, continuous);
        let flow = Flow { noise: flow.noise.max(self.burstiness.factor()), ..*flow };
        let unseen = if flow.hidden && !self.shifts.is_trying() { self.habits.assume(at) } else { None };
        let believed = match unseen {
            Some(event) => self.assume(at, event, &flow),
            None => self.end_surge(at, &flow).unwrap_or_else(|| self.measure(at, &flow, horizons)),
        };
        let filtered = (!self.shifts.is_trying()).then(|| (self.rate.level(), self.rate.slope()));
        self.trend.observe(at, believed, flow.span, filtered, horizons);
    }

    /// Learns from a surge that has just ended. If that was due, it returns to the rate beneath, and says which.
    fn end_surge(&mut self, at: f64, flow: &Flow) -> Option<f64> {
        let surge = self.surge.take_if(|surge| surge.observe(at, flow))?;
        if let Some(whole) = surge.in_hindsight() {
            self.habits.revise(&surge.rise, whole);
        }
        surge.ends_as_due(at + flow.span).then(|| {
            (self.shifts, self.raised_from) = (Shifts::default(), None);
            self.restart(surge.base, BASE_KNOWN, flow);
            self.trend.release();
            self.trend.jump_to(surge.base);
            surge.base
        })
    }

    /// A small rise on top of a surge is part of it.
    fn follow_surge(&mut self, at: f64, rise: Event, base: f64) {
        if self.surge.is_none_or(|surge| rise.size > surge.rise.size / 2.0 || rise.lasts.is_some()) {
            self.surge = Some(Surge::new(rise, base, at));
        }
    }

    /// Follows a window's arrivals, and returns as much of their rate as can be believed to last.
    fn measure(&mut self, at: f64, flow: &Flow, horizons: Horizons) -> f64 {
        let (measured, scale) = (flow.arrived / flow.span, self.trend.scale(self.rate.level()));
        let verdict = self.shifts.observe(at, flow, self.rate.level(), horizons.probation());
        if let Verdict::Jumped { rate, seconds } = verdict {
            self.restart(rate, seconds, flow);
        } else {
            // A short silence does not prove a rate of zero.
            let possible = scale.max(0.1 / (self.trend.watched() + flow.span));
            self.rate.observe(measured, flow.noise * possible / flow.span, flow.span, scale * horizons.tempo());
        }
        let trial = self.shifts.trial(at, self.rate.level(), horizons.probation());
        self.burstiness.observe(flow, scale, matches!((&verdict, trial), (Verdict::Smooth, None)));
        match (verdict, trial) {
            (Verdict::Settled(event), _) => self.settle(at, event, flow),
            (_, Some(trial)) => (trial.base + trial.believed).max(self.raised_from.unwrap_or(0.0).min(trial.base)),
            (_, None) => measured,
        }
    }

    /// Acts on what a jump turned out to be, and returns the rate after it.
    fn settle(&mut self, at: f64, mut event: Event, flow: &Flow) -> f64 {
        // A surge most likely ends where it began, and that rate was measured over far longer.
        if event.kind == EventKind::Fall
            && let Some(base) = self.raised_from.take().filter(|base| (base - event.level).abs() < UNDONE * event.size)
        {
            (event.size, event.level) = (event.size + event.level - base, base);
            self.restart(base, REMEMBERED, flow);
        }
        // An event is timed to within a window, and the gap between two jobs at either end.
        let blur = flow.span + (2.0 / event.level.max(event.size)).min(30.0);
        let habit = if event.kind == EventKind::Fall { None } else { self.habits.observe(event, blur) };
        let expected = habit.is_some();
        match event.kind {
            EventKind::Rise => {
                let base = self.trend.calm_rate().min(event.level - event.size).max(0.0);
                self.raised_from = Some(base);
                self.follow_surge(at, Event { lasts: habit.and_then(|habit| habit.next.lasts), ..event }, base);
                if expected {
                    self.trend.absorb(event.size);
                }
            }
            EventKind::Fall => self.trend.release(),
            EventKind::Batch => {
                self.restart(event.level, REMEMBERED, flow);
                if expected { self.batches.forget_like(event.size) } else { self.batches.add(event.at, event.size) }
            }
        }
        self.trend.jump_to(event.level);
        event.level
    }

    /// Acts as if a habit's event had been seen, and returns the rate after it.
    fn assume(&mut self, at: f64, event: Event, flow: &Flow) -> f64 {
        let (mut level, calm) = (self.rate.level(), self.trend.calm_rate());
        if event.kind == EventKind::Rise {
            level = level.max(calm + event.size);
            self.trend.absorb(level - calm);
            self.follow_surge(at, Event { level, ..event }, calm);
        }
        self.restart(level, REMEMBERED, flow);
        self.trend.jump_to(level);
        level
    }

    fn restart(&mut self, rate: f64, measured_over: f64, flow: &Flow) {
        self.rate.restart(rate, flow.noise * rate.max(1.0 / measured_over) / measured_over);
    }

    /// What to expect from `now`. `reserve` is a rate to be ready for however quiet it is.
    pub fn outlook(&self, now: f64, horizons: Horizons, reserve: f64, heed: Heed) -> Outlook {
        let ((measured_at, level), (batch_rate, batch_variance)) = (self.trend.latest(), self.batches.load(now));
        let [near, far] = self.trend.estimates(horizons, reserve).map(|Estimate { seconds, rate, variance }| {
            Estimate { seconds, rate: rate + batch_rate, variance: variance + batch_variance / seconds }
        });
        let trial = self.shifts.trial(measured_at, self.rate.level(), horizons.probation());
        let begun = Begun { from: self.trend.calm_rate(), extra_jobs: trial.map_or(0.0, |trial| trial.extra_jobs) };
        Outlook::new(level + batch_rate, near, far, heed).ending(self.surge.as_ref(), now).expecting(
            self.habits.surges(),
            now,
            begun,
        )
    }

    /// Arrivals a second now, once any have been measured.
    pub fn rate(&self) -> Option<f64> {
        (self.trend.watched() > 0.0).then_some(self.trend.latest().1)
    }

    pub fn trend(&self) -> &Trend {
        &self.trend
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
