//! The control loop of one simulated service: observe, decide, guard, set.

use crate::fleet::Fleet;
use crate::outcome::{Outcome, Step};
use crate::source::Source;
use crate::{Job, Scenario};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::time::Duration;
use tidegate_guards::budget::{Binding, Grant};
use tidegate_guards::schedule::{self, InForce, Limits};
use tidegate_guards::{Grace, Guards, Hold, Situation};
use tidegate_policy::{Observation, Policy};
use tidegate_wire::setting;

/// Working out the schedules at every step would take longer than the rest of the simulation.
const CALENDAR_EVERY: f64 = 10.0;

pub struct Service<'a> {
    pub scenario: &'a Scenario,
    pub fleet: Fleet<'a>,
    pub next_step: f64,
    /// Its last observation was past its promise.
    pub is_late: bool,
    source: Source<'a>,
    policy: Policy,
    guards: Guards,
    withheld: bool,
    /// The limits in force, and when they were worked out.
    calendar: Option<(f64, InForce)>,
    random: ChaCha8Rng,
}

impl<'a> Service<'a> {
    pub fn new(scenario: &'a Scenario, jobs: &'a [Job]) -> Self {
        Self {
            scenario,
            fleet: Fleet::new(scenario, jobs),
            next_step: scenario.step.start().min(scenario.load.seconds()),
            is_late: false,
            source: Source::new(scenario, jobs),
            policy: Policy::new(scenario.settings.clone()),
            guards: Guards::default(),
            withheld: false,
            calendar: None,
            random: ChaCha8Rng::seed_from_u64(scenario.seed.wrapping_add(2)),
        }
    }

    /// Takes the step that is due. There is none to show while tidegate sees nothing.
    pub fn step(&mut self, protected_is_late: bool) -> Option<Step> {
        let (scenario, time) = (self.scenario, self.next_step);
        let (next, end) = (time + self.random.random_range(scenario.step.clone()), scenario.load.seconds());
        self.next_step = if time < end { next.min(end) } else { f64::INFINITY };
        self.meet_events(time);
        if self.fleet.conditions.unobserved {
            return None;
        }

        let mut observation = self.source.observe(&self.fleet, time);
        let conditions = self.fleet.conditions;
        observation.unusual = conditions.deploying || conditions.pin.is_some();
        (observation.withheld, observation.change_interval) = (self.withheld, scenario.change_interval);
        observation.protected_late = scenario.protects.clone().filter(|_| protected_is_late);
        self.follow_schedules(&mut observation);
        if let Some(edit) = scenario.edit {
            edit(time, &mut observation);
        }
        self.is_late = observation.wait_ms.is_some_and(|wait| wait > self.fleet.max_wait * 1000.0);

        let decision = self.policy.decide(&observation);
        let situation = self.situation(&observation, decision.target);
        let verdict = self.guards.review_within(&situation, |wanted| grant(conditions.budget, wanted));
        self.withheld = verdict.count != decision.target;
        self.fleet.tally.changes += u32::from(verdict.count != self.fleet.count());
        self.fleet.tally.steps += 1;
        self.fleet.tally.held += u32::from(verdict.holds.iter().any(Hold::protects_work));
        self.fleet.resize(verdict.count, verdict.remove_first.iter().filter_map(|id| id.parse().ok()), time);
        Some(Step {
            time,
            count: verdict.count,
            ready: self.fleet.ready.len() as u32,
            draining: self.fleet.draining.len() as u32,
            totals: self.fleet.tally,
            observation,
            decision,
            holds: verdict.holds,
        })
    }

    /// Work that never started has waited until the end, and is late if that was too long.
    pub fn outcome(mut self, timeline: Vec<Step>) -> Outcome {
        let seconds = self.scenario.load.seconds();
        self.fleet.bill(seconds);
        let stranded: Vec<_> = self.fleet.unstarted().map(|arrived| (seconds - arrived) as f32).collect();
        let Fleet { mut tally, mut waits, max_wait, running, .. } = self.fleet;
        tally.late += stranded.iter().filter(|&&wait| f64::from(wait) > max_wait).count() as u64;
        tally.started += stranded.len();
        tally.slot_seconds += running.iter().map(|task| seconds - task.since).sum::<f64>();
        waits.extend(stranded);
        Outcome { timeline, learned: self.policy.learned(), seconds, slots: self.scenario.slots, totals: tally, waits }
    }

    fn meet_events(&mut self, time: f64) {
        let now = self.scenario.conditions(time);
        let before = std::mem::replace(&mut self.fleet.conditions, now);
        if now.deploying && !before.deploying {
            let count = self.fleet.count();
            self.fleet.resize(0, [], time);
            self.fleet.resize(count, [], time);
        }
        if now.down && !before.down {
            self.policy = Policy::restore(self.scenario.settings.clone(), stored(&self.policy.state()));
            self.guards = stored(&self.guards);
        }
    }

    fn follow_schedules(&mut self, seen: &mut Observation) {
        let Scenario { settings, schedules, boot, .. } = self.scenario;
        if schedules.is_empty() {
            return;
        }
        let period = (seen.at / CALENDAR_EVERY).floor() * CALENDAR_EVERY;
        self.calendar.take_if(|(read_at, _)| *read_at != period);
        let (_, limits) = self.calendar.get_or_insert_with(|| {
            let max_wait = settings.max_wait.map(|seconds| setting::Duration(Duration::from_secs_f64(seconds)));
            let lead = (boot / CALENDAR_EVERY).ceil() * CALENDAR_EVERY;
            (
                period,
                schedule::in_force(schedules, period, lead, Limits { min: settings.min, max: settings.max, max_wait }),
            )
        });
        (seen.min, seen.max) = (Some(limits.min), Some(limits.max));
        seen.max_wait_ms = limits.max_wait.map(|wait| wait.seconds() * 1000.0);
        self.fleet.max_wait = limits.max_wait.map_or(f64::INFINITY, setting::Duration::seconds);
    }

    fn situation(&self, seen: &Observation, target: u32) -> Situation {
        let (scenario, conditions) = (self.scenario, self.fleet.conditions);
        let may_shrink = target < seen.replicas || conditions.pin.or(conditions.budget).is_some();
        let by_replica = scenario.chooses && may_shrink;
        let matters = by_replica || scenario.grace.is_some();
        Situation {
            at: seen.at,
            target,
            replicas: seen.replicas,
            min: seen.min.unwrap_or(scenario.settings.min),
            max: seen.max.unwrap_or(scenario.settings.max),
            boot: scenario.boot,
            deploying: conditions.deploying,
            paused: conditions.paused,
            pin: conditions.pin,
            grace: scenario.grace.map(|seconds| Grace { seconds, raised_by: "" }),
            running: matters.then(|| self.source.running(&self.fleet, seen, by_replica)).flatten(),
            ..Situation::default()
        }
    }
}

/// What a budget with room for `limit` replicas allows.
fn grant(limit: Option<u32>, wanted: u32) -> Grant {
    let binding = |limit| Binding { budget: "shared".into(), limit, each: 1, awaiting_release: false };
    let limit = limit.filter(|&limit| limit < wanted);
    Grant { ceiling: limit.unwrap_or(wanted), binds: limit.map(binding) }
}

/// What comes back from the store.
fn stored<T: Serialize + DeserializeOwned>(state: &T) -> T {
    serde_json::to_string(state).and_then(|json| serde_json::from_str(&json)).expect("state that survives JSON")
}
