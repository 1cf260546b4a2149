//! One step of one service, without I/O: signals in, then the policy, then the guards, and an order out.

use crate::census::Census;
use crate::ledger::{Cause, Ledger};
use crate::peers::{Peer, Peers};
use crate::problems::{Health, Symptoms};
use crate::signals::{News, Signals};
use crate::status::{Answer, Counters, Limits, ServiceStatus};
use crate::surroundings::Surroundings;
use crate::target::Target;
use serde_json::json;
use tidegate_fleet::FleetState;
use tidegate_gatekeeper::Role;
use tidegate_guards::{Guards, Hold, Situation, Verdict};
use tidegate_ingest::Inbox;
use tidegate_platforms::{Change, Facts};
use tidegate_policy::{Bounds, Decision, Observation, Policy};
use tidegate_store::ChangeRecord;

/// Seconds that a replica is taken to boot until that has been learned or hinted.
const ASSUMED_BOOT: f64 = 60.0;
const ANY_COUNT: Bounds = Bounds { min: 0, max: u32::MAX };

/// What a step asks of the world.
pub struct Step {
    pub status: ServiceStatus,
    /// The policy was given `status.observation`, which belongs in the history.
    pub decided: bool,
    /// The write that should be under way; without one, any that is should be cancelled.
    pub order: Option<Change>,
    /// A change of count that has happened.
    pub change: Option<ChangeRecord>,
}

/// One service's memory between steps.
pub struct Pilot {
    name: String,
    pub policy: Policy,
    pub guards: Guards,
    pub signals: Signals,
    pub census: Census,
    pub ledger: Ledger,
    health: Health,
    counters: Counters,
    last: Option<(Observation, Decision)>,
    /// The count to assume while no platform tells it.
    assumed: u32,
}

impl Pilot {
    pub fn new(name: &str, policy: Policy, guards: Guards, last_count: Option<u32>) -> Self {
        let assumed = last_count.unwrap_or(policy.settings().min);
        let (signals, census, ledger, health, counters) = Default::default();
        Self { name: name.into(), policy, guards, signals, census, ledger, health, counters, last: None, assumed }
    }

    pub fn step(&mut self, around: Surroundings, inbox: &mut Inbox, peers: &mut Peers) -> Step {
        let (at, service, target) = (around.at, &*around.settled.service, around.target());
        let mut status = ServiceStatus::starting(&self.name, service, at, "");
        status.learned = self.policy.learned();
        let boot = status.learned.boot.or(service.boot.map(|boot| boot.seconds())).unwrap_or(ASSUMED_BOOT);
        status.limits = around.settled.limits(at, boot, target.map_or(ANY_COUNT, Target::honours));

        // A decision about a guessed count would be wrong for the real one, so the signals wait for it.
        let is_outsider = |replica: &str, heard_at| self.census.is_outsider(replica, heard_at);
        let news = match around.is_unread() {
            true => News::Awaited,
            false => self.signals.gather(at, service, around.poll, inbox, is_outsider),
        };
        let awaited = news == News::Awaited;
        let decided = self.decide(around, news, peers, &mut status);

        let mut moved = target.zip(around.fleet).and_then(|(target, fleet)| self.ledger.follow(at, target, fleet));
        let changed_from = around.fleet.and_then(|fleet| self.ledger.changed_from(fleet));
        self.tell_peers(around, &status, peers);
        let verdict = target.filter(|_| !service.dry_run).map(|target| {
            let is_unread = around.fleet.is_some_and(|fleet| fleet.read_error.is_some());
            if !is_unread {
                self.census.take(at, target, self.ledger.draining(target), self.signals.jobs.as_ref());
            }
            let now = around.situation(target, &status, &self.signals, peers);
            let now = Situation { boot, changed_from, unconfirmed: awaited || is_unread, ..now };
            let verdict = self.guards.review_within(&now, |wanted| peers.ask(&self.name, wanted));
            (status.count, status.holds) = (verdict.count, verdict.holds.iter().map(ToString::to_string).collect());
            peers.get(&self.name).set = peers.get(&self.name).set.max(verdict.count);
            verdict
        });
        let order = verdict
            .as_ref()
            .filter(|verdict| verdict.count != status.replicas)
            .map(|verdict| self.order(verdict, &status));
        if status.dry_run && decided && moved.is_none() {
            moved = self.advise(&status);
        }
        self.counters.changes += u64::from(moved.is_some());
        self.describe(around, verdict.as_ref(), inbox, &mut status);
        peers.get(&self.name).late = self.health.is_late();
        Step { decided, order, change: moved.map(|(from, cause)| cause.record(&self.name, at, from)), status }
    }

    /// A change of count since the last step, for a loop that takes no more.
    pub fn last_change(&mut self, at: f64, facts: &Facts, fleet: &FleetState) -> Option<ChangeRecord> {
        let (from, cause) = self.ledger.follow(at, Target { facts, status: fleet.status.as_ref()? }, fleet)?;
        Some(cause.record(&self.name, at, from))
    }

    /// Gives the policy the news, if there is any, and puts its latest answer in `status`.
    fn decide(&mut self, around: Surroundings, news: News, peers: &Peers, status: &mut ServiceStatus) -> bool {
        let mut frame = around.frame(&self.signals, &status.limits, self.assumed);
        let was_refused = around.fleet.is_some_and(|fleet| fleet.write_error.is_some());
        frame.withheld =
            !was_refused && self.last.as_ref().is_some_and(|(_, decision)| decision.target != frame.replicas);
        frame.protected_late = peers.protected_late(&around.settled.service);
        (status.replicas, status.ready) = (frame.replicas, frame.ready);

        let seen = news.into_observation(&frame);
        let decided = seen.is_some();
        if let Some(seen) = seen {
            self.counters.decisions += 1;
            self.counters.source_errors += u64::from(seen.failed.is_some());
            let decision = self.policy.decide(&seen);
            self.last = Some((seen, decision));
        }
        status.decision = self.answer(around, frame.replicas, &status.limits);
        status.observation = self.last.as_ref().map_or(frame, |(seen, _)| seen.clone());
        status.count = status.decision.target;
        self.assumed = status.decision.target;
        decided
    }

    /// Limits that have changed since the policy's latest answer do not wait for the next one.
    fn answer(&self, around: Surroundings, replicas: u32, limits: &Limits) -> Answer {
        let Some((seen, decision)) = &self.last else {
            let awaited = if around.is_unread() { "the platform's count" } else { "the first data" };
            let is_raised = replicas < limits.min && !around.is_unread();
            let floor = if is_raised { format!("; min is {}", limits.min) } else { String::new() };
            return Answer { target: replicas.max(limits.min), reason: format!("waiting for {awaited}{floor}") };
        };
        let (settings, min, max) = (self.policy.settings(), limits.min, limits.max);
        let have_changed = (seen.min.unwrap_or(settings.min), seen.max.unwrap_or(settings.max)) != (min, max);
        match decision.target.clamp(min, max) {
            target if have_changed && target != decision.target => {
                Answer { target, reason: format!("{decision}; the limits are now {min} to {max}") }
            }
            _ => Answer { target: decision.target, reason: decision.to_string() },
        }
    }

    fn tell_peers(&self, around: Surroundings, status: &ServiceStatus, peers: &mut Peers) {
        let peer = peers.get(&self.name);
        let pending = around.fleet.and_then(|fleet| fleet.pending).unwrap_or(0);
        let set = if around.is_unread() { peer.set } else { status.replicas.max(pending) };
        let draining = around.target().map_or(0, |target| self.ledger.draining(target));
        let working_size = if around.role() == Some(Role::Active) { set } else { peer.working_size };
        *peer = Peer { min: status.limits.min, set, draining, working_size, movable: false, ..*peer };
    }

    fn order(&mut self, verdict: &Verdict, status: &ServiceStatus) -> Change {
        self.ledger.order(self.cause(status, Some(verdict)));
        Change { count: verdict.count, remove_first: verdict.remove_first.clone(), reason: status.why() }
    }

    fn advise(&mut self, status: &ServiceStatus) -> Option<(u32, Cause)> {
        let from = self.ledger.advise(status.at, status.replicas, status.count)?;
        Some((from, Cause { reason: format!("advice, not applied: {}", status.why()), ..self.cause(status, None) }))
    }

    fn cause(&self, status: &ServiceStatus, verdict: Option<&Verdict>) -> Cause {
        let inputs = json!({
            "observation": status.observation,
            "target": status.decision.target,
            "reasons": self.last.as_ref().map(|(_, decision)| &decision.reasons),
            "holds": verdict.map(|verdict| &verdict.holds),
            "removed_first": verdict.map(|verdict| &verdict.remove_first),
            "limits": status.limits,
            "learned": status.learned,
        });
        Cause { to: status.count, reason: status.why(), inputs }
    }

    fn describe(&mut self, around: Surroundings, verdict: Option<&Verdict>, inbox: &Inbox, status: &mut ServiceStatus) {
        let (settled, jobs) = (around.settled, self.signals.jobs.as_ref());
        (status.paused, status.pin, status.data_at) =
            (settled.is_paused(), settled.pin(around.at), self.signals.data_at());
        status.overridden = settled.adjustments.overrides.keys().cloned().collect();
        status.queues = jobs.map(|jobs| jobs.queues.clone()).unwrap_or_default();
        status.warnings = (jobs.into_iter().flat_map(|jobs| &jobs.warnings))
            .chain(settled.conflict.iter().chain(&self.signals.degraded))
            .cloned()
            .chain(
                around
                    .target()
                    .into_iter()
                    .flat_map(|target| target.objections(&settled.service).chain(target.warnings(&settled.service))),
            )
            .chain(inbox.warnings())
            .collect();
        // Said before a fall is ever wanted, since it would then never come.
        let is_guarded =
            around.target().is_some_and(|target| target.grace_of_jobs(&settled.service, around.stopping).is_some());
        if is_guarded && jobs.is_some() && status.observation.busy.is_none() {
            status.warnings.push(Hold::WorkUnseen.to_string());
        }
        let symptoms = Symptoms {
            decision: self.last.as_ref().map(|(_, decision)| decision),
            holds: verdict.map_or(&[], |verdict| &verdict.holds),
            guards: &self.guards,
            fleet: around.fleet,
            role: around.role(),
            objective: settled.service.objective,
        };
        self.counters.platform_errors += u64::from(self.health.examine(&symptoms, status));
        status.counters = self.counters;
    }
}

#[cfg(test)]
mod histories;
#[cfg(test)]
mod tests;
