//! Each peer's cheapest settings that keep the promise, found with hindsight.
//!
//! A peer has a threshold, a floor and a few more knobs. The knobs are turned one at a time, and each position gets the
//! loosest threshold that keeps the promise. A trial is given up once it is too late or too dear to win.

use super::{opening_fleet, slice_width, work};
use crate::world::run_sampled;
use crate::{Job, Outcome, Scenario};
use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::ControlFlow;
use tidegate_policy::{Backlog, Band, Rule, Settings};
use tidegate_wire::setting::Duration;

/// Each part's rough share of the time, for showing progress.
pub const AUTO_SHARE: f64 = 0.2;
const FIXED_SHARE: f64 = 0.1;
const PEER_SHARE: f64 = 0.35;

/// Thresholds as shares of the promise, from tight to loose.
const THRESHOLDS: [f64; 9] = [0.02, 0.06, 0.12, 0.2, 0.32, 0.46, 0.6, 0.75, 0.9];
/// How many times each knob is turned.
const ROUNDS: usize = 2;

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
        self.tune(enough, [vec![60, 15, 300]], |share, [window]| {
            let per_replica = ((pace * self.max_wait * share).round() as u64).max(1);
            Rule::Backlog(Backlog { downscale_window: seconds(window), ..Backlog::new(per_replica) })
        })
    }

    pub fn band(&self, enough: u32) -> Found {
        let (boot, down_step) = ((self.scenario.boot as u32).clamp(5, 600), ((self.mean_work / 10.0) as u32).max(1));
        let knobs = [
            vec![120, 30, 600],
            distinct([enough / 5, 1, enough / 2].map(|step| step.max(1))),
            vec![boot, boot / 3],
            vec![50, 90],
        ];
        self.tune(enough, knobs, |share, [down_delay, step, up_delay, low_percent]| {
            let high = two_digits(((self.max_wait * share * 1000.0).round() as u64).max(2));
            let low = two_digits(high * u64::from(low_percent) / 100);
            let marks = Band::new(Duration::from_millis(low), Duration::from_millis(high));
            Rule::Band(Band { step, down_step, up_delay: seconds(up_delay), down_delay: seconds(down_delay), ..marks })
        })
    }

    /// Each knob lists its values, the likeliest first.
    fn tune<const N: usize>(&self, enough: u32, knobs: [Vec<u32>; N], rule: impl Fn(f64, [u32; N]) -> Rule) -> Found {
        let (least, mean) = (self.scenario.settings.min, (self.mean_work.round() as u32).min(enough));
        let floors = [least, mean.midpoint(enough), mean, mean * 2 / 3, enough.saturating_sub(1)];
        let floors = distinct(floors.map(|floor| floor.max(least)));
        let (mut centre, mut rung) = ((least, knobs.each_ref().map(|values| values[0])), THRESHOLDS.len() / 2);
        let (mut best, mut tried) = (None, HashSet::new());
        for knob in (0..ROUNDS).flat_map(|_| 0..=N) {
            for &value in knob.checked_sub(1).map_or(&floors, |knob| &knobs[knob]) {
                let (mut floor, mut others) = centre;
                *knob.checked_sub(1).map_or(&mut floor, |knob| &mut others[knob]) = value;
                if tried.insert((floor, others)) {
                    let ladder = THRESHOLDS.map(|share| rule(share, others));
                    if let Some(better) = self.climb(&ladder, rung, floor, &mut best) {
                        (centre, rung) = ((floor, others), better);
                    }
                }
            }
            (self.progress)(PEER_SHARE / (ROUNDS * (N + 1)) as f64);
        }
        // With the fixed fleet for a floor, a peer is never much worse than not scaling.
        let [tightest, .., loosest] = THRESHOLDS.map(|share| self.with(rule(share, centre.1), enough));
        let idle = self.attempt(loosest, best.as_ref()).continue_value();
        idle.or(best).unwrap_or_else(|| self.finish(tightest, 0.0))
    }

    /// Walks from a rung to where the promise just holds. Gives the rung of a new `best`, if it finds one.
    fn climb(&self, ladder: &[Rule], mut rung: usize, floor: u32, best: &mut Option<Found>) -> Option<usize> {
        let (mut open, mut better) = (0..ladder.len(), None);
        while open.contains(&rung) {
            let result = self.attempt(self.with(ladder[rung].clone(), floor), best.as_ref());
            if let ControlFlow::Break(Loss::Late) = result {
                open.end = ladder.iter().position(|rule| *rule == ladder[rung])?;
                rung = open.end.wrapping_sub(1);
                continue;
            }
            if let ControlFlow::Continue(found) = result {
                (*best, better) = (Some(found), Some(rung));
            }
            open.start = ladder.iter().rposition(|rule| *rule == ladder[rung])? + 1;
            rung = open.start;
        }
        better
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

fn seconds(seconds: u32) -> Duration {
    Duration::from_secs(seconds.into())
}

fn distinct<const N: usize>(values: [u32; N]) -> Vec<u32> {
    let mut seen = HashSet::new();
    values.into_iter().filter(|&value| seen.insert(value)).collect()
}

/// Rounded down, so that it looks like a setting and not like a result.
fn two_digits(number: u64) -> u64 {
    number - number % 10_u64.pow(number.max(1).ilog10().saturating_sub(1))
}
