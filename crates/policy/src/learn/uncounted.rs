//! Arrivals where nothing counts completed jobs: from the queue's depth and age, or from just one of them.

use super::drain::Drain;
use super::window::Window;
use super::{Arrivals, Flow};
use crate::line::Line;
use serde::{Deserialize, Serialize};

/// The weight of arrivals read from the oldest job's age, against 1 for those read from the depth.
const AGE_WEIGHT: f64 = 4.9;
/// An empty queue cuts the expected arrivals by this share, if they should have filled the fleet.
const EMPTY_CUT: f64 = 0.13;
/// The cut has doubled after this many empty windows in a row, and grows ever faster.
const EMPTY_STREAK: f64 = 30.0;
/// The variance of inferred arrivals, as a multiple of a Poisson count's.
const EMPTY_NOISE: f64 = 2.1;
const QUEUE_NOISE: f64 = 2.0;
/// More than this many windows' worth of jobs within three windows of the log are a batch.
const BATCH: f64 = 7.0;
/// A queue this deep, and one job for each replica, is likely to keep the fleet busy for a window.
const DEEP: f64 = 8.0;
/// With only an age, the load is taken as at most this many times the fleet.
const STEEPEST_OVERLOAD: f64 = 3.0;

pub struct Inferred {
    pub flow: Flow,
    /// The jobs that started while the replicas never lacked work, and how far to trust that, from 0 to 1.
    pub started: Option<(f64, f64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Uncounted {
    drain: Drain,
    empty_windows: f64,
    /// A queue has been seen by its age alone.
    age_only: bool,
}

impl Uncounted {
    /// Infers a window's flow and adds it to `log`. `rate` is the expected arrivals a second.
    pub fn infer(
        &mut self,
        window: &Window,
        line: &Line,
        (pace, slots): (Option<f64>, Option<f64>),
        rate: f64,
        log: &mut Arrivals,
    ) -> Option<Inferred> {
        let span = line.at - window.from;
        let capacity = pace.map(|pace| pace * window.replica_seconds);
        let flow = |arrived, noise| Flow { span, arrived, noise, hidden: false, done_flat_out: None };
        if let (Some((before, now)), None) = (window.waiting.zip(line.waiting), line.wait) {
            // Only the start may decide whether a window counts, or those in which the queue drained would be left out.
            let replicas = window.replica_seconds / span;
            match before >= replicas.max(DEEP) && !window.capped {
                true => self.drain.observe((now - before) / span, replicas, span),
                false => self.drain.wait(span),
            }
        }
        if !line.has_queue() {
            self.empty_windows += 1.0;
            let arrived = match (line.busy, pace.zip(slots)) {
                (Some(0.0), _) => 0.0,
                (Some(busy), Some((pace, slots))) => (busy / slots * pace * span).min(capacity?),
                _ => self.hidden(rate * span, capacity?),
            };
            log.add(window.from, line.at, arrived);
            let flow = Flow { hidden: line.busy.is_none(), ..flow(arrived, EMPTY_NOISE) };
            return Some(Inferred { flow, started: None });
        }
        self.empty_windows = 0.0;
        self.age_only = line.waiting.is_none();
        let arrived = match (window.waiting.zip(line.waiting), line.wait) {
            (Some(depths), Some(age)) if !window.capped => {
                return Some(from_depth_and_age(window, span, depths, age, (capacity, rate * span), log));
            }
            (Some((before, now)), _) => (now - before + capacity?).max(0.0),
            (None, age) => from_age(window, span, age?, capacity?, rate)?,
        };
        log.add(window.from, line.at, arrived);
        Some(Inferred { flow: flow(arrived, QUEUE_NOISE), started: None })
    }

    /// Spare replicas hide the load, so the estimate is cut only as far as an empty queue is a surprise.
    /// A flat cut would take it to zero, and a backlog would follow.
    fn hidden(&self, expected: f64, capacity: f64) -> f64 {
        let usage = (expected / capacity.max(1e-9)).min(1.5);
        let cut = EMPTY_CUT * usage * usage * (1.0 + (self.empty_windows / EMPTY_STREAK).powi(2));
        (expected * (1.0 - cut)).clamp(0.0, capacity)
    }

    pub fn pace(&self) -> Option<f64> {
        if self.age_only { Some(1.0) } else { self.drain.pace() }
    }

    pub fn is_age_only(&self) -> bool {
        self.age_only
    }
}

/// The queue is exactly what has arrived since its oldest job did.
fn from_depth_and_age(
    window: &Window,
    span: f64,
    (before, waiting): (f64, f64),
    age: f64,
    (capacity, expected): (Option<f64>, f64),
    log: &mut Arrivals,
) -> Inferred {
    let (now, growth) = (window.from + span, waiting - before);
    if log.until().is_none_or(|until| until < window.from - 1e-3) {
        // The jobs that were waiting before we looked.
        let unlogged = (before - log.since(window.from - window.wait.unwrap_or(0.0))).max(0.0);
        log.add(window.from - window.wait.unwrap_or(0.0).max(0.01), window.from, unlogged);
    }
    let around_head = log.since(now - age - 2.0 * span) - log.since((now - age + span).min(window.from));
    let head_stood = window.wait.is_some_and(|before| age - before > 0.9 * span);
    let batch_capacity = match capacity {
        Some(capacity) => (around_head > BATCH * (expected.max(capacity / 3.0) + 2.0)).then_some(capacity),
        None => (head_stood && growth < 0.0).then_some(-growth),
    };
    if let Some(capacity) = batch_capacity {
        // The jobs of a batch share one age, so it no longer tells how many have started. A falling depth does.
        // A slow fall may mean new jobs or slow replicas. Taking it for new jobs would hide old ones, so the rate is kept.
        let arrived =
            if growth > expected { growth + capacity } else { expected.min((growth + 2.0 * capacity).max(0.0)) };
        let started = (expected - growth).max(0.0);
        log.add(window.from, now, arrived);
        let trust = (-growth / started.max(1.0)).clamp(0.0, 1.0).powi(4);
        let flow = Flow {
            span,
            arrived,
            noise: QUEUE_NOISE,
            hidden: false,
            done_flat_out: window.saturated.then_some(started),
        };
        return Inferred { flow, started: window.saturated.then_some((started, trust)) };
    }
    // The oldest job marks the start of the stretch, and so counts by half.
    let by_age = match age >= span {
        true => waiting - 0.5 - log.since(now - age),
        false if window.replica_seconds == 0.0 => growth,
        false => (waiting - 0.5) * span / age.max(0.2 * span),
    };
    let by_age = by_age.max(growth).max(0.0);
    let trust = (age / span).min(1.0);
    let arrived = capacity.map_or(by_age, |capacity| {
        // A batch that has only just come looks like a high rate, but no more can have started than there was room for.
        let by_age = if age < span { by_age.min(growth + 2.0 * capacity).max(0.0) } else { by_age };
        (AGE_WEIGHT * trust * by_age + (growth + capacity).max(0.0)) / (AGE_WEIGHT * trust + 1.0)
    });
    if age < span && age > 0.01 {
        log.add(window.from, now - age, (arrived - waiting).max(0.0));
        log.add(now - age, now, waiting.min(arrived));
    } else {
        log.add(window.from, now, arrived);
    }
    let started = window.saturated.then_some(by_age - growth);
    let flow = Flow { span, arrived, noise: QUEUE_NOISE, hidden: false, done_flat_out: started };
    Inferred { flow, started: started.map(|started| (started, trust * trust)) }
}

/// The head of the queue moves through the past as fast as the fleet outruns the arrivals.
fn from_age(window: &Window, span: f64, age: f64, capacity: f64, rate: f64) -> Option<f64> {
    let advance = (span - (age - window.wait?)).clamp(span / STEEPEST_OVERLOAD, span * STEEPEST_OVERLOAD);
    // The plain ratio, capacity × span / advance, errs upwards when the advance is noisy.
    let expected = (rate * span).clamp(capacity / STEEPEST_OVERLOAD, capacity * STEEPEST_OVERLOAD).max(capacity);
    (capacity > 0.0).then(|| (capacity + expected * (1.0 - advance / span)).max(0.0))
}
