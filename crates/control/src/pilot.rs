//! One step of one service, without I/O: signals in, then the policy, then the guards, and an order out.

use crate::census::Census;
use crate::ledger::{Cause, Ledger};
use crate::peers::{Peer, Peers};
use crate::problems::{Health, Symptoms};
use crate::signals::{News, Poll, Signals};
use crate::status::{Answer, Counters, Limits, ServiceStatus};
use crate::workers::Roll;
use crate::{Settled, grace};
use serde_json::json;
use tidegate_fleet::FleetState;
use tidegate_gatekeeper::{GateView, Role};
use tidegate_guards::{Cluster, Guards, Situation, Verdict};
use tidegate_ingest::Inbox;
use tidegate_platforms::{Change, Facts, Status};
use tidegate_policy::{Bounds, Decision, Observation, Policy};
use tidegate_queues::Stopping;
use tidegate_store::ChangeRecord;

/// Seconds that a replica is taken to boot until that has been learned or hinted.
const ASSUMED_BOOT: f64 = 60.0;
const ANY_COUNT: Bounds = Bounds { min: 0, max: u32::MAX };

/// Everything outside a service's own memory that a step depends on.
pub struct Inputs<'a> {
    /// Unix seconds.
    pub at: f64,
    pub settled: &'a Settled,
    pub poll: Option<&'a Poll>,
    pub stopping: Stopping,
    pub inbox: &'a mut Inbox,
    pub fleet: Option<(&'a Facts, &'a FleetState)>,
    pub gate: Option<&'a GateView>,
    /// The count at which its cluster rests while it is passive.
    pub standby: u32,
    pub peers: &'a mut Peers,
}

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
    ledger: Ledger,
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

    pub fn step(&mut self, mut inputs: Inputs) -> Step {
        let Inputs { at, settled, .. } = inputs;
        let service = &*settled.service;
        let platform = inputs.fleet.and_then(|(facts, fleet)| Some((facts, fleet, fleet.status.as_ref()?)));
        let learned = self.policy.learned();
        let boot = learned.boot.or(service.boot.map(|boot| boot.seconds())).unwrap_or(ASSUMED_BOOT);
        let limits = settled.limits(at, boot, platform.map_or(ANY_COUNT, |(facts, _, status)| honoured(facts, status)));

        let is_outsider = |replica: &str, heard_at| self.census.is_outsider(replica, heard_at);
        let news = self.signals.gather(at, service, inputs.poll, inputs.inbox, is_outsider);
        let (decided, awaited) = (matches!(news, News::Fresh(_) | News::Failed(_)), news == News::Awaited);
        let now = self.situate(&inputs, &limits);
        let (replicas, ready) = (now.replicas, now.ready);
        self.decide(news, now);
        let decision = self.answer(replicas, &limits, decided);
        self.assumed =
            if inputs.fleet.is_some() { platform.map_or(self.assumed, |_| replicas) } else { decision.target };

        let mut status = ServiceStatus::starting(&self.name, service, at, "");
        let unread = || Observation { at, replicas, ready, ..Observation::default() };
        status.observation = self.last.as_ref().map_or_else(unread, |(seen, _)| seen.clone());
        (status.replicas, status.ready, status.count) = (replicas, ready, decision.target);
        (status.decision, status.limits, status.learned) = (decision, limits, learned);

        let (mut verdict, mut moved, mut draining) = (None, None, 0);
        inputs.peers.get(&self.name).movable = false;
        if let Some((facts, fleet, on_platform)) = platform {
            moved = self.ledger.follow(at, on_platform, grace::of_platform(facts, on_platform));
            draining = self.ledger.draining(on_platform, facts.hosted);
            let changed_from = self.ledger.changed_from(fleet);
            if !service.dry_run {
                if fleet.read_error.is_none() {
                    self.census.take(at, facts.hosted, on_platform, draining, self.signals.jobs.as_ref());
                }
                let unconfirmed = awaited || fleet.read_error.is_some();
                let now = Situation {
                    boot,
                    changed_from,
                    unconfirmed,
                    ..self.situation(&inputs, &status, facts, on_platform)
                };
                let peer = inputs.peers.get(&self.name);
                (peer.min, peer.draining, peer.set) = (now.min, draining, replicas.max(fleet.pending.unwrap_or(0)));
                let reviewed = self.guards.review_within(&now, |wanted| inputs.peers.ask(&self.name, wanted));
                (status.count, status.holds) =
                    (reviewed.count, reviewed.holds.iter().map(ToString::to_string).collect());
                verdict = Some(reviewed);
            }
        }
        let order =
            verdict.as_ref().filter(|verdict| verdict.count != replicas).map(|verdict| self.order(verdict, &status));
        if status.dry_run && moved.is_none() && decided {
            let advised = |from| {
                (from, Cause { reason: format!("advice, not applied: {}", status.why()), ..cause(&status, None) })
            };
            moved = self.ledger.advise(at, replicas, status.count).map(advised);
        }
        self.counters.changes += u64::from(moved.is_some());
        self.describe(&inputs, verdict.as_ref(), &mut status);
        self.tell_peers(&mut inputs, &status, draining);

        let record = |(from, Cause { to, reason, inputs })| ChangeRecord {
            service: self.name.clone(),
            at,
            from,
            to,
            reason,
            inputs,
        };
        Step { status, decided, order, change: moved.map(record) }
    }

    /// A line with everything but the signals.
    fn situate(&self, inputs: &Inputs, limits: &Limits) -> Observation {
        let Inputs { at, settled, fleet, gate, .. } = *inputs;
        let jobs = self.signals.jobs.as_ref();
        // A local fleet in a dry run is never started, so its count says nothing.
        let is_real = |facts: &Facts, status: &Status| facts.hosted || !settled.service.dry_run || status.replicas > 0;
        let status = fleet.and_then(|(facts, fleet)| fleet.status.as_ref().filter(|status| is_real(facts, status)));
        let roll = jobs.zip(status).map(|(jobs, status)| Roll::new(jobs, status));
        let registered =
            jobs.filter(|jobs| jobs.lists_idle_workers).and_then(|jobs| Some(jobs.workers.as_ref()?.len() as u32));
        let reporting = registered.or(self.signals.reporting).map(|count| count.max(limits.min));
        let replicas = status.map_or(reporting.unwrap_or(self.assumed), |status| status.replicas);
        let was_refused = fleet.is_some_and(|(_, fleet)| fleet.write_error.is_some());
        let is_unread = fleet.is_some_and(|(_, fleet)| fleet.status.is_none());
        let is_off_duty = gate.is_some_and(|gate| gate.is_unsettled() || role(inputs) != Some(Role::Active));
        let mut seen = Observation {
            at,
            replicas,
            ready: roll.as_ref().map_or(status.and_then(|status| status.ready), Roll::ready),
            slots: roll.as_ref().and_then(Roll::slots),
            unusual: is_unread
                || is_off_duty
                || settled.pin(at).is_some()
                || status.is_some_and(|status| status.deploying),
            withheld: !was_refused && self.last.as_ref().is_some_and(|(_, decision)| decision.target != replicas),
            protected_late: inputs.peers.protected_late(&settled.service),
            change_interval: fleet.and_then(|(facts, _)| facts.change_interval).map(|interval| interval.as_secs_f64()),
            ..Observation::default()
        };
        settled.stamp(limits, &mut seen);
        seen
    }

    fn decide(&mut self, news: News, now: Observation) {
        let seen = match news {
            News::Unchanged | News::Awaited => return,
            News::Failed(why) => Observation { failed: Some(why), ..now },
            News::Fresh(signals) => {
                let Observation { waiting, wait_ms, busy, completed, late, throughput, .. } = *signals;
                let Observation { due, next_due, capped, busy_lag, keep_awake, .. } = *signals;
                Observation {
                    waiting,
                    wait_ms,
                    busy,
                    completed,
                    late,
                    throughput,
                    due,
                    next_due,
                    capped,
                    busy_lag,
                    keep_awake,
                    ..now
                }
            }
        };
        self.counters.decisions += 1;
        self.counters.source_errors += u64::from(seen.failed.is_some());
        let decision = self.policy.decide(&seen);
        self.last = Some((seen, decision));
    }

    /// The policy's latest answer. Limits that have changed since then do not wait for the next one.
    fn answer(&self, replicas: u32, limits: &Limits, is_new: bool) -> Answer {
        let Some((seen, decision)) = &self.last else {
            return Answer { target: replicas.max(limits.min), reason: "waiting for the first data".into() };
        };
        let settings = self.policy.settings();
        let were = (seen.min.unwrap_or(settings.min), seen.max.unwrap_or(settings.max));
        match decision.target.clamp(limits.min, limits.max) {
            target if !is_new && were != (limits.min, limits.max) && target != decision.target => {
                Answer { target, reason: format!("{decision}; the limits are now {} to {}", limits.min, limits.max) }
            }
            _ => Answer { target: decision.target, reason: decision.to_string() },
        }
    }

    fn situation(&self, inputs: &Inputs, status: &ServiceStatus, facts: &Facts, on_platform: &Status) -> Situation {
        let Inputs { at, settled, .. } = *inputs;
        let (service, honoured) = (&settled.service, honoured(facts, on_platform));
        let cluster = inputs.gate.zip(role(inputs)).and_then(|(gate, role)| {
            let from = gate.from.as_deref().and_then(|from| inputs.peers.predecessor(service, from));
            let size = from.map_or(0, |(_, size)| size);
            match role {
                Role::Active => gate.is_unsettled().then_some(Cluster::Switching { size }),
                Role::Warming => Some(Cluster::Warming { size }),
                Role::Draining | Role::Unknown => Some(Cluster::Waiting),
                Role::Passive => {
                    Some(Cluster::Passive { standby: honoured.clamp(inputs.standby.max(service.floor())) })
                }
            }
        });
        // The jobs that the store shows are the other cluster's, if members have said that they hold none.
        let is_drained = role(inputs) == Some(Role::Passive) && inputs.gate.is_some_and(|gate| gate.has_members);
        let seen_at = self.signals.data_at().unwrap_or(at);
        Situation {
            at,
            target: status.decision.target,
            replicas: on_platform.replicas,
            min: status.limits.min,
            max: status.limits.max,
            hosted: facts.hosted,
            deploying: on_platform.deploying,
            paused: settled.is_paused(),
            pin: settled.pin(at).map(|pin| honoured.clamp(pin.count.min(service.max))),
            cluster,
            waker: self.signals.waker,
            grace: grace::of_jobs(service, facts, on_platform, inputs.stopping).filter(|_| !is_drained),
            running: self.signals.jobs.as_ref().and_then(|jobs| Roll::new(jobs, on_platform).running(seen_at)),
            ..Situation::default()
        }
    }

    fn order(&mut self, verdict: &Verdict, status: &ServiceStatus) -> Change {
        let cause = cause(status, Some((verdict, self.last.as_ref().map(|(_, decision)| decision))));
        let change =
            Change { count: verdict.count, remove_first: verdict.remove_first.clone(), reason: cause.reason.clone() };
        self.ledger.order(cause);
        change
    }

    fn describe(&mut self, inputs: &Inputs, verdict: Option<&Verdict>, status: &mut ServiceStatus) {
        let Inputs { at, settled, .. } = *inputs;
        let (fleet, jobs) = (inputs.fleet.map(|(_, fleet)| fleet), self.signals.jobs.as_ref());
        (status.paused, status.pin, status.data_at) = (settled.is_paused(), settled.pin(at), self.signals.data_at());
        status.overridden = settled.adjustments.overrides.keys().cloned().collect();
        status.queues = jobs.map(|jobs| jobs.queues.clone()).unwrap_or_default();
        status.warnings = (jobs.into_iter().flat_map(|jobs| &jobs.warnings))
            .chain(fleet.and_then(|fleet| fleet.status.as_ref()).into_iter().flat_map(|status| &status.warnings))
            .chain(settled.conflict.iter().chain(&self.signals.degraded))
            .cloned()
            .chain(inputs.inbox.warnings())
            .collect();
        let symptoms = Symptoms {
            decision: self.last.as_ref().map(|(_, decision)| decision),
            holds: verdict.map_or(&[], |verdict| &verdict.holds),
            guards: &self.guards,
            fleet,
            role: role(inputs),
            objective: settled.service.objective,
        };
        self.counters.platform_errors += u64::from(self.health.examine(&symptoms, status));
        status.counters = self.counters;
    }

    fn tell_peers(&self, inputs: &mut Inputs, status: &ServiceStatus, draining: u32) {
        let (fleet, is_working) = (inputs.fleet.map(|(_, fleet)| fleet), role(inputs) == Some(Role::Active));
        let peer = inputs.peers.get(&self.name);
        let ordered = if status.dry_run { 0 } else { status.count };
        let set = match fleet {
            Some(FleetState { status: None, .. }) => peer.set,
            _ => status.replicas.max(ordered).max(fleet.and_then(|fleet| fleet.pending).unwrap_or(0)),
        };
        let working_size = if is_working { status.replicas.max(ordered) } else { peer.working_size };
        *peer = Peer { set, draining, working_size, late: self.health.is_late(), ..*peer };
    }
}

/// The counts that a target can run.
pub fn honoured(facts: &Facts, status: &Status) -> Bounds {
    Bounds { min: status.floor.unwrap_or(facts.floor), max: status.ceiling.or(facts.ceiling).unwrap_or(u32::MAX) }
}

fn role(inputs: &Inputs) -> Option<Role> {
    Some(inputs.gate?.role(&inputs.settled.service.gate.as_ref()?.cluster))
}

fn cause(status: &ServiceStatus, review: Option<(&Verdict, Option<&Decision>)>) -> Cause {
    let inputs = json!({
        "observation": status.observation,
        "target": status.decision.target,
        "reasons": review.and_then(|(_, decision)| decision).map(|decision| &decision.reasons),
        "holds": review.map(|(verdict, _)| &verdict.holds),
        "removed_first": review.map(|(verdict, _)| &verdict.remove_first),
        "limits": status.limits,
        "learned": status.learned,
    });
    Cause { to: status.count, reason: status.why(), inputs }
}
