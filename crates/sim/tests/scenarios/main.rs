//! The `auto` rule in situations that real life brings, simulated job by job.
//!
//! Unless a scenario says otherwise, jobs take 4 s, a replica has five slots and a boot takes 30 s. So a replica
//! finishes 1.25 jobs a second. The policy is told none of this.

mod cold;
mod faults;
mod limits;
mod recurring;
mod signals;
mod web;
mod zero;

use std::f64::consts::TAU;
use std::ops::{Range, RangeBounds};
use tidegate_policy::{Kind, Reason, Settings};
use tidegate_sim::{Load, Outcome, Scenario};

const MINUTE: f64 = 60.0;
const HOUR: f64 = 3600.0;
const END: f64 = f64::INFINITY;

fn workers(max_wait: f64, max: u32, load: Load) -> Scenario {
    Scenario::new(Settings::new(Kind::Worker, max_wait, max), load)
}

fn from_zero(mut scenario: Scenario) -> Scenario {
    (scenario.settings.min, scenario.initial) = (0, 0);
    scenario
}

/// A load that swings between half and one and a half times `rate`.
fn wave(seconds: f64, period: f64, rate: f64) -> Load {
    Load::varying(seconds, |time| rate * (1.0 - 0.5 * (TAU * time / period).cos()))
}

/// The scenario under several seeds, so that no test passes by luck.
fn runs(scenario: Scenario) -> impl Iterator<Item = Run> {
    (1..=3).map(move |seed| Run { outcome: Scenario { seed, ..scenario.clone() }.run(), seed })
}

struct Run {
    outcome: Outcome,
    seed: u64,
}

impl std::ops::Deref for Run {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.outcome
    }
}

impl Run {
    /// Fails with the story of `period` unless `figure` is within `bounds`.
    #[track_caller]
    fn expect(&self, what: &str, figure: f64, bounds: impl RangeBounds<f64> + std::fmt::Debug, period: Range<f64>) {
        let story = || self.story(period.clone()).lines().take(30).collect::<Vec<_>>().join("\n");
        let (seed, summary) = (self.seed, || self.between(period.clone()));
        assert!(
            bounds.contains(&figure),
            "seed {seed}: {what} is {figure}, not {bounds:?}\n{:.3?}\n{}",
            summary(),
            story()
        );
    }

    /// At most 1% late, with at most `idle` replicas unused and 70 changes an hour. The promise is a mean over many
    /// hours, and one ordinary spell of lateness weighs more in a few, so those may reach 2%.
    #[track_caller]
    fn keeps_promise(&self, period: Range<f64>, idle: f64) {
        let summary = self.between(period.clone());
        let hours = summary.replica_hours / summary.mean_replicas;
        self.expect("the late share", summary.late_share, ..=if hours < 5.0 { 0.02 } else { 0.01 }, period.clone());
        self.expect("idle replicas", summary.idle_replicas, ..=idle, period.clone());
        self.expect("changes an hour", summary.changes_per_hour, ..=70.0, period);
    }

    #[track_caller]
    fn stays_within(&self, period: Range<f64>, least: u32, most: u32) {
        let (low, high) = self.counts(period.clone());
        let lead_up = period.start - 2.0 * MINUTE..period.end;
        self.expect("the lowest count", low.into(), f64::from(least).., lead_up.clone());
        self.expect("the highest count", high.into(), ..=f64::from(most), lead_up);
    }

    /// When `jobs` had been completed.
    fn done_at(&self, jobs: u64) -> f64 {
        self.first(0.0, |step| step.totals.completed >= jobs).unwrap_or(END)
    }

    /// The share of a period's decisions that gave such a reason.
    fn share_saying(&self, period: Range<f64>, is: impl Fn(&Reason) -> bool) -> f64 {
        let steps = self.steps(period);
        steps.iter().filter(|step| step.decision.reasons.iter().any(&is)).count() as f64 / steps.len() as f64
    }
}
