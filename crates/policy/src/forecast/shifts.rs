//! Notices when the load jumps, and tells a new rate from a batch that was enqueued at once.

use crate::learn::Flow;
use serde::{Deserialize, Serialize};
use std::f64::consts::LN_2;

/// The log-likelihood that a doubling or halving must reach. Chance alone gets there about once a month.
const CONVINCING: f64 = 12.0;
/// The log-likelihood that ends a rise on trial.
const OVER: f64 = 8.0;
/// Arrivals a second below which a load counts as none.
const SILENCE: f64 = 1e-3;
/// One window alone can raise the rate by at most this many times itself.
const FIRST_RISE: f64 = 2.0;

/// The jobs that measure a new rate better than the filters do so soon after a jump.
const FAIR_SAMPLE: f64 = 50.0;

/// Something abrupt that happened to the load.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    pub at: f64,
    pub kind: EventKind,
    /// Jobs for a batch, and otherwise jobs a second. Never negative.
    pub size: f64,
    /// The rate afterwards.
    pub level: f64,
    /// Seconds until a rise is undone, once that is known.
    pub lasts: Option<f64>,
}

impl Event {
    /// Its size in jobs a second, taking a batch as spread over a minute.
    pub fn weight(&self) -> f64 {
        if self.kind == EventKind::Batch { self.size / 60.0 } else { self.size }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    #[default]
    Rise,
    Fall,
    Batch,
}

/// A stretch in which arrivals have kept to one side of the expected (a CUSUM test).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Run {
    since: f64,
    /// The rate before it.
    base: f64,
    jobs: f64,
    windows: u32,
    evidence: f64,
}

impl Run {
    fn extend(&mut self, at: f64, flow: &Flow, level: f64, evidence: f64) {
        // A window that convinces by itself is where the change began.
        if self.evidence <= 0.0 || evidence > CONVINCING {
            *self = Run { since: at - flow.span, base: level, ..Run::default() };
        }
        self.jobs += flow.arrived;
        self.windows = self.windows.saturating_add(1);
        self.evidence += evidence;
    }

    fn rate(&self, at: f64) -> f64 {
        self.jobs / (at - self.since).max(1e-3)
    }
}

pub enum Verdict {
    /// Nothing abrupt: the filters can follow.
    Smooth,
    /// The rate seems to have jumped to this, measured over so many seconds.
    Jumped { rate: f64, seconds: f64 },
    /// A jump has turned out to be this.
    Settled(Event),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shifts {
    rise: Run,
    fall: Run,
    /// A jump that has yet to last. Its evidence is that it is over.
    trial: Option<Run>,
    noticed_at: f64,
    /// The jobs since then. Those before were picked for being unusual, and so are no fair sample.
    fair_jobs: f64,
}

impl Shifts {
    /// A jump must last for `probation` seconds to be a new rate.
    pub fn observe(&mut self, at: f64, flow: &Flow, level: f64, probation: f64) -> Verdict {
        if let Some(trial) = self.trial.take() {
            return self.try_further(trial, at, flow, level, probation);
        }
        let expected = level.max(SILENCE) * flow.span;
        self.rise.extend(at, flow, level, (flow.arrived * LN_2 - expected) / flow.noise);
        self.fall.extend(at, flow, level, (expected / 2.0 - flow.arrived * LN_2) / flow.noise);
        let Some(run) = [self.rise, self.fall].into_iter().find(|run| run.evidence > CONVINCING) else {
            return Verdict::Smooth;
        };
        *self = Self { trial: Some(Run { evidence: 0.0, ..run }), noticed_at: at, ..Self::default() };
        Verdict::Jumped { rate: run.rate(at), seconds: at - run.since }
    }

    fn try_further(&mut self, mut trial: Run, at: f64, flow: &Flow, level: f64, probation: f64) -> Verdict {
        let (base, raised) = (trial.base.max(SILENCE), trial.rate(at - flow.span));
        if raised > base {
            // Against a fall to a quarter of the rise, or a batch in the midst of a busy spell would never end.
            let low = base + (raised - base) / 4.0;
            trial.evidence = (trial.evidence + flow.evidence_of_fall(raised, low)).max(0.0);
        }
        trial.jobs += flow.arrived;
        self.fair_jobs += flow.arrived;
        trial.windows = trial.windows.saturating_add(1);
        let (age, tried_for) = (at - trial.since, at - self.noticed_at);
        let extra = trial.jobs - trial.base * age;
        if trial.evidence > OVER {
            Verdict::Settled(Event {
                at: trial.since,
                kind: EventKind::Batch,
                size: extra.max(0.0),
                level: trial.base,
                lasts: None,
            })
        } else if tried_for >= probation && trial.evidence < OVER / 2.0 || tried_for >= 10.0 * probation.max(flow.span)
        {
            let level = if self.fair_jobs >= FAIR_SAMPLE { self.fair_jobs / tried_for } else { level };
            let (kind, size) =
                (if level > trial.base { EventKind::Rise } else { EventKind::Fall }, (level - trial.base).abs());
            // The run may have begun by chance, before the change did.
            let lasted = (extra.abs() / size.max(SILENCE)).max(tried_for).min(age);
            Verdict::Settled(Event { at: at - lasted, kind, size, level, lasts: None })
        } else {
            self.trial = Some(trial);
            Verdict::Smooth
        }
    }

    pub fn is_trying(&self) -> bool {
        self.trial.is_some()
    }

    /// The jump on trial, with as much of it as can be believed so far. `level` is the filters' rate.
    pub fn trial(&self, at: f64, level: f64, probation: f64) -> Option<Trial> {
        let Run { since, base, jobs, windows, .. } = self.trial?;
        let rise = if windows > 1 { level - base } else { (level - base).min(FIRST_RISE * base) };
        let lasted = ((at - since) / probation).min(1.0);
        let believed = rise * lasted * lasted;
        Some(Trial { base, believed, extra_jobs: jobs - base * (at - since) })
    }
}

/// A jump that may yet turn out to be a batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trial {
    pub base: f64,
    /// The change of rate to plan for.
    pub believed: f64,
    /// The jobs above the old rate so far.
    pub extra_jobs: f64,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The events in `counts`, one a second, after a level of 10. The filters are taken to follow a jump at once.
    fn events(counts: impl IntoIterator<Item = f64>) -> Vec<Event> {
        let (mut shifts, mut level, mut events) = (Shifts::default(), 10.0, Vec::new());
        for (at, arrived) in (1..).map(f64::from).zip(counts) {
            match shifts.observe(at, &Flow { span: 1.0, arrived, noise: 1.0, ..Flow::default() }, level, 10.0) {
                Verdict::Jumped { rate, .. } => level = rate,
                Verdict::Settled(event) => {
                    level = event.level;
                    events.push(event);
                }
                Verdict::Smooth => {}
            }
        }
        events
    }

    #[test]
    fn a_batch_is_told_from_a_rise_and_a_fall() {
        let counts = [(10.0, 20), (510.0, 1), (10.0, 19), (40.0, 60), (10.0, 60)];
        let found = events(counts.into_iter().flat_map(|(count, seconds)| std::iter::repeat_n(count, seconds)));
        let found: Vec<_> = found.iter().map(|event| (event.kind, event.at, event.size)).collect();
        assert_eq!(
            found,
            [(EventKind::Batch, 20.0, 500.0), (EventKind::Rise, 40.0, 30.0), (EventKind::Fall, 100.0, 30.0)]
        );
    }

    #[test]
    fn ordinary_noise_is_no_event() {
        assert_eq!(events([4.0, 16.0, 17.0, 3.0].into_iter().cycle().take(1000)), []);
    }
}
