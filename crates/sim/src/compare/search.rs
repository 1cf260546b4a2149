//! Each peer's cheapest settings that keep the promise, found with hindsight.
//!
//! A peer has a threshold, a pace of scaling down and a floor. For each pace and floor, the loosest threshold that
//! keeps the promise is found by bisection. A trial is given up once it is too late or too dear to win.

use super::{opening_fleet, slice_width, work};
use crate::world::run_sampled;
use crate::{Job, Outcome, Scenario};
use std::convert::Infallible;
use std::ops::ControlFlow;
use tidegate_policy::{Backlog, Band, Rule, Settings};
use tidegate_wire::setting::Duration;

/// Each part's rough share of the time, for showing progress.
pub const AUTO_SHARE: f64 = 0.2;
const FIXED_SHARE: f64 = 0.1;
const PEER_SHARE: f64 = 0.35;

/// Thresholds as shares of the promise, from tight to loose.
const THRESHOLDS: [f64; 7] = [0.03, 0.07, 0.14, 0.25, 0.38, 0.55, 0.8];
/// The seconds that a peer waits before it scales down.
const PATIENCE: [u64; 3] = [60, 300, 15];

pub type Found = (Scenario, Outcome);

enum Loss {
    Late,
    Dear,
}

pub struct Search<'a> {
    scenario: &'a Scenario,
    jobs: &'a [Job],
    max_wait: f64,
    /// The replicas that the mean load keeps busy.
    mean_work: f64,
    progress: &'a (dyn Fn(f64) + Sync),
}

impl<'a> Search<'a> {
    pub fn new(scenario: &'a Scenario, jobs: &'a [Job], max_wait: f64, progress: &'a (dyn Fn(f64) + Sync)) -> Self {
        let mean_work = work(jobs, 0.0..scenario.load.seconds(), scenario.slots);
        Self { scenario, jobs, max_wait, mean_work, progress }
    }

    pub fn keeps(&self, late: u64) -> bool {
        (self.jobs.len() as u64 - late) as f64 / self.jobs.len() as f64 >= self.scenario.settings.objective
    }

    /// A rule with the service's own limits, whatever comes of it.
    pub fn as_set(&self, rule: Rule, share: f64) -> Found {
        self.finish(self.with(rule, self.scenario.settings.min), share)
    }

    /// The smallest fleet that keeps the promise, or else the largest allowed.
    pub fn fixed(&self) -> Found {
        let Settings { min, max, .. } = self.scenario.settings;
        let fleet = |count: u32| {
            let mut fixed = self.with(Rule::Backlog(Backlog::new(1)), count);
            (fixed.settings.max, fixed.initial, fixed.step, fixed.grace) = (count, count, 10.0..=10.0, None);
            // The promise may follow the calendar, but the count does not.
            fixed.schedules.iter_mut().for_each(|schedule| (schedule.min, schedule.max) = (None, None));
            fixed
        };
        let (mut low, mut high, mut best) = (min.max(1), max + 1, None);
        while low < high {
            let count = low.midpoint(high);
            match self.attempt(fleet(count), None) {
                ControlFlow::Break(_) => low = count + 1,
                ControlFlow::Continue(found) => (best, high) = (Some(found), count),
            }
        }
        (self.progress)(FIXED_SHARE);
        best.unwrap_or_else(|| self.finish(fleet(max), 0.0))
    }

    /// `enough` is the size of the fixed fleet.
    pub fn backlog(&self, enough: u32) -> Found {
        let pace = f64::from(self.scenario.slots) / self.scenario.job.mean;
        self.tune(enough, |share, patience| {
            let per_replica = ((pace * self.max_wait * share).round() as u64).max(1);
            Rule::Backlog(Backlog { downscale_window: Duration::from_secs(patience), ..Backlog::new(per_replica) })
        })
    }

    pub fn band(&self, enough: u32) -> Found {
        let (step, down_step) = ((enough / 5).max(1), ((self.mean_work / 10.0) as u32).max(1));
        let up_delay = Duration::from_secs((self.scenario.boot as u64).clamp(5, 600));
        self.tune(enough, |share, patience| {
            let high = ((self.max_wait * share * 1000.0) as u64).max(2);
            let marks = Band::new(Duration::from_millis(high / 2), Duration::from_millis(high));
            Rule::Band(Band { step, down_step, up_delay, down_delay: Duration::from_secs(patience), ..marks })
        })
    }

    fn tune(&self, enough: u32, rule: impl Fn(f64, u64) -> Rule) -> Found {
        let (least, mean) = (self.scenario.settings.min, (self.mean_work.round() as u32).min(enough));
        let mut floors = [least, mean.max(least), mean.midpoint(enough).max(least)].to_vec();
        floors.dedup();
        let mut best: Option<Found> = None;
        for (&floor, patience) in floors.iter().flat_map(|floor| PATIENCE.map(|patience| (floor, patience))) {
            let mut ladder = THRESHOLDS.map(|share| rule(share, patience)).to_vec();
            ladder.dedup();
            let (mut tight, mut loose) = (0, ladder.len());
            while tight < loose {
                let rung = tight.midpoint(loose);
                match self.attempt(self.with(ladder[rung].clone(), floor), best.as_ref()) {
                    ControlFlow::Break(Loss::Late) => loose = rung,
                    ControlFlow::Break(Loss::Dear) => tight = rung + 1,
                    ControlFlow::Continue(found) => (best, tight) = (Some(found), rung + 1),
                }
            }
            (self.progress)(PEER_SHARE / (floors.len() * PATIENCE.len()) as f64);
        }
        // With the fixed fleet for a floor, a peer is never much worse than not scaling.
        let idle = self.with(rule(THRESHOLDS[THRESHOLDS.len() - 1], PATIENCE[0]), enough);
        let last = self.attempt(idle, best.as_ref()).continue_value();
        last.or(best).unwrap_or_else(|| self.finish(self.with(rule(THRESHOLDS[0], PATIENCE[1]), enough), 0.0))
    }

    fn with(&self, rule: Rule, min: u32) -> Scenario {
        let settings = Settings { rule, min, ..self.scenario.settings.clone() };
        Scenario {
            initial: opening_fleet(self.jobs, self.scenario.slots, &settings),
            settings,
            ..self.scenario.clone()
        }
    }

    /// Continues only with a run that keeps the promise, for less than `best`.
    fn attempt(&self, scenario: Scenario, best: Option<&Found>) -> ControlFlow<Loss, Found> {
        let (to_beat, slots) =
            (best.map_or(f64::INFINITY, |(_, best)| best.totals.replica_seconds), f64::from(scenario.slots));
        let all_work = best.map_or(0.0, |(_, best)| best.totals.slot_seconds);
        let judge = |totals: &crate::Tally, work_left: f64| match self.keeps(totals.late) {
            false => ControlFlow::Break(Loss::Late),
            true if totals.replica_seconds + work_left >= to_beat => ControlFlow::Break(Loss::Dear),
            true => ControlFlow::Continue(()),
        };
        let outcome = run_sampled(&scenario, self.jobs, self.slice(), |step| {
            judge(&step.totals, (all_work - step.totals.slot_seconds).max(0.0) / slots)
        })?;
        judge(&outcome.totals, 0.0)?;
        ControlFlow::Continue((scenario, outcome))
    }

    fn finish(&self, scenario: Scenario, share: f64) -> Found {
        let (seconds, mut shown) = (scenario.load.seconds(), 0.0);
        let ControlFlow::<Infallible, _>::Continue(outcome) = run_sampled(&scenario, self.jobs, self.slice(), |step| {
            if step.time - shown >= seconds / 100.0 {
                (self.progress)(share * (step.time - std::mem::replace(&mut shown, step.time)) / seconds);
            }
            ControlFlow::Continue(())
        });
        (scenario, outcome)
    }

    fn slice(&self) -> f64 {
        slice_width(self.scenario.load.seconds())
    }
}
