//! What is wrong with a service now, and the one word that sums it up.

use crate::status::{ServiceStatus, State};
use tidegate_alerts::{Problem, ProblemKind};
use tidegate_fleet::FleetState;
use tidegate_gatekeeper::Role;
use tidegate_guards::{Guards, Hold};
use tidegate_policy::Decision;

/// Replicas that have not become ready for this many seconds, or for this many boots, are not merely slow.
const NEVER_READY_AFTER: f64 = 5.0 * 60.0;
const NEVER_READY_BOOTS: f64 = 3.0;
const BLOCKED_AFTER: f64 = 3600.0;

pub struct Symptoms<'a> {
    pub decision: Option<&'a Decision>,
    pub holds: &'a [Hold],
    pub guards: &'a Guards,
    pub fleet: Option<&'a FleetState>,
    pub role: Option<Role>,
    pub objective: f64,
}

#[derive(Debug, Default)]
pub struct Health {
    is_late: bool,
    platform_fails: bool,
    /// The most replicas that have been ready while others were missing, and since when.
    stuck: Option<(u32, f64)>,
}

impl Health {
    pub fn is_late(&self) -> bool {
        self.is_late
    }

    /// Fills in `state` and `problems`, and says whether the platform has just begun to fail.
    pub fn examine(&mut self, symptoms: &Symptoms, status: &mut ServiceStatus) -> bool {
        let Symptoms { decision, holds, guards, fleet, role, objective } = *symptoms;
        let is_working = role.is_none_or(|role| role == Role::Active);
        let stale = decision.filter(|decision| decision.is_stale());
        self.is_late = is_working && stale.is_none() && misses_promise(status, objective);
        let write_error = fleet.and_then(|fleet| fleet.write_error.as_ref());
        let read_error = fleet.and_then(|fleet| fleet.read_error.as_ref());
        let failure = (write_error.map(|error| format!("cannot set the count: {error}")))
            .or(read_error.map(|error| format!("cannot read the count: {error}")));
        let began_to_fail = !std::mem::replace(&mut self.platform_fails, failure.is_some()) && failure.is_some();

        status.state = match () {
            () if failure.is_some() => State::Failing,
            () if stale.is_some() => State::Stale,
            () if status.paused => State::Paused,
            () if self.is_late => State::Late,
            () if status.pin.is_some() => State::Pinned,
            () if !is_working => State::Passive,
            () if decision.is_none() => State::Starting,
            () => State::Ok,
        };

        let (at, max) = (status.at, status.limits.max);
        let late_at_max = (self.is_late && status.replicas >= max).then(|| {
            let wanted = decision.and_then(Decision::capped_at_max).map(|wanted| format!("; it needs about {wanted}"));
            format!("work is late although all {max} replicas that `max` allows are set{}", wanted.unwrap_or_default())
        });
        let blocked = guards.blocked_since().filter(|since| at - since >= BLOCKED_AFTER).and_then(|since| {
            let hold = holds.iter().find(|hold| hold.protects_work())?;
            Some(format!("it has been unable to shrink for {:.0} minutes: {hold}", (at - since) / 60.0))
        });
        let contested =
            "something else keeps changing the count: look for another autoscaler, or a manifest that sets it";
        let plateau = |count| format!("more than {count} replicas bring no more throughput: a dependency is the limit");
        let problems = [
            (ProblemKind::FailingWrites, failure),
            (ProblemKind::StaleData, stale.map(ToString::to_string)),
            (ProblemKind::LateAtMax, late_at_max),
            (ProblemKind::NeverReady, self.never_ready(status, is_working)),
            (ProblemKind::OutsideChanges, guards.is_contested().then(|| contested.into())),
            (ProblemKind::Maintenance, holds.contains(&Hold::Maintenance).then(|| Hold::Maintenance.to_string())),
            (ProblemKind::BlockedScaleDown, blocked),
            (ProblemKind::Plateau, decision.and_then(Decision::plateau).map(plateau)),
        ];
        status.problems =
            problems.into_iter().filter_map(|(kind, message)| Some(Problem { kind, message: message? })).collect();
        began_to_fail
    }

    fn never_ready(&mut self, status: &ServiceStatus, is_working: bool) -> Option<String> {
        let ready = status.ready.filter(|&ready| ready < status.replicas && is_working);
        self.stuck = ready.map(|ready| self.stuck.filter(|(most, _)| ready <= *most).unwrap_or((ready, status.at)));
        let (ready, waited) = (ready?, status.at - self.stuck?.1);
        let patience = NEVER_READY_AFTER.max(NEVER_READY_BOOTS * status.learned.boot.unwrap_or(0.0));
        let (replicas, minutes) = (status.replicas, waited / 60.0);
        (waited >= patience).then(|| {
            format!("only {ready} of {replicas} replicas are ready after {minutes:.0} minutes: read their logs")
        })
    }
}

fn misses_promise(status: &ServiceStatus, objective: f64) -> bool {
    let seen = &status.observation;
    // One late request in a quiet second is chance.
    let too_many =
        seen.late.zip(seen.completed).is_some_and(|(late, all)| late as f64 > 1.0 + (1.0 - objective) * all as f64);
    too_many || seen.wait_ms.zip(status.limits.max_wait_ms).is_some_and(|(wait, limit)| wait > limit)
}
