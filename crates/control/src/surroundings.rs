//! Everything outside a service's own memory that a step depends on, put as the policy and the guards take it.

use crate::Settled;
use crate::peers::Peers;
use crate::signals::{Poll, Signals};
use crate::status::{Limits, ServiceStatus};
use crate::target::Target;
use crate::workers::Roll;
use tidegate_fleet::FleetState;
use tidegate_gatekeeper::{GateView, Role};
use tidegate_guards::{Cluster, Running, Situation};
use tidegate_platforms::Facts;
use tidegate_policy::Observation;
use tidegate_queues::Stopping;

#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// Unix seconds.
    pub at: f64,
    pub settled: &'a Settled,
    pub poll: Option<&'a Poll>,
    pub stopping: Stopping,
    pub facts: Option<&'a Facts>,
    pub fleet: Option<&'a FleetState>,
    pub gate: Option<&'a GateView>,
    /// The count at which its cluster rests while it is passive.
    pub standby: u32,
}

impl<'a> Surroundings<'a> {
    pub fn target(self) -> Option<Target<'a>> {
        Some(Target { facts: self.facts?, status: self.fleet?.status.as_ref()? })
    }

    /// It has a platform, whose count is not known yet.
    pub fn is_unread(self) -> bool {
        self.fleet.is_some_and(|fleet| fleet.status.is_none())
    }

    pub fn role(self) -> Option<Role> {
        Some(self.gate?.role(&self.settled.service.gate.as_ref()?.cluster))
    }

    /// An observation with everything but the signals. `assumed` is the count where nothing tells it.
    pub fn frame(self, signals: &Signals, limits: &Limits, assumed: u32) -> Observation {
        let (settled, jobs) = (self.settled, signals.jobs.as_ref());
        // A local fleet in a dry run is never started, so its count says nothing.
        let is_real = |target: &Target| target.facts.hosted || !settled.service.dry_run || target.status.replicas > 0;
        let status = self.target().filter(is_real).map(|target| target.status);
        let roll = jobs.zip(status).map(|(jobs, status)| Roll::new(jobs, status));
        let registered = jobs.filter(|jobs| jobs.lists_idle_workers).and_then(|jobs| jobs.workers.as_ref());
        let reporting = registered.map(|workers| workers.len() as u32).or(signals.reporting);
        let is_off_duty = self.gate.is_some_and(|gate| gate.is_unsettled() || self.role() != Some(Role::Active));
        let mut seen = Observation {
            at: self.at,
            replicas: status
                .map(|status| status.replicas)
                .or(reporting.map(|count| count.max(limits.min)))
                .unwrap_or(assumed),
            ready: roll.as_ref().map_or(status.and_then(|status| status.ready), Roll::ready),
            slots: roll.as_ref().and_then(Roll::slots),
            unusual: is_off_duty || settled.pin(self.at).is_some() || status.is_some_and(|status| status.deploying),
            change_interval: self.facts.and_then(|facts| facts.change_interval).map(|interval| interval.as_secs_f64()),
            ..Observation::default()
        };
        settled.stamp(limits, &mut seen);
        seen
    }

    /// What the guards judge the decision in `status` by.
    pub fn situation(self, target: Target, status: &ServiceStatus, signals: &Signals, peers: &Peers) -> Situation {
        let (at, service) = (self.at, &self.settled.service);
        // The jobs that the store shows are the other cluster's, if members have said that they hold none.
        let is_drained = self.role() == Some(Role::Passive) && self.gate.is_some_and(|gate| gate.has_members);
        let seen_at = signals.data_at().unwrap_or(at);
        let running = signals.jobs.as_ref().and_then(|jobs| Roll::new(jobs, target.status).running(seen_at));
        Situation {
            at,
            target: status.decision.target,
            replicas: target.status.replicas,
            min: status.limits.min,
            max: status.limits.max,
            hosted: target.facts.hosted,
            deploying: target.status.deploying,
            paused: self.settled.is_paused(),
            pin: self.settled.pin(at).map(|pin| target.honours().clamp(pin.count.min(service.max))),
            cluster: self.cluster(target, peers),
            waker: signals.waker,
            grace: target.grace_of_jobs(service, self.stopping).filter(|_| !is_drained),
            running: running.map(|running| Running { lag: running.lag.max((at - seen_at).floor()), ..running }),
            ..Situation::default()
        }
    }

    fn cluster(self, target: Target, peers: &Peers) -> Option<Cluster> {
        let (gate, service) = (self.gate?, &self.settled.service);
        let size = gate.from.as_deref().and_then(|from| peers.predecessor(service, from)).map_or(0, |(_, size)| size);
        match self.role()? {
            Role::Active => gate.is_unsettled().then_some(Cluster::Switching { size }),
            Role::Warming => Some(Cluster::Warming { size }),
            Role::Draining | Role::Unknown => Some(Cluster::Waiting),
            Role::Passive => {
                Some(Cluster::Passive { standby: target.honours().clamp(self.standby.max(service.floor())) })
            }
        }
    }
}
