//! `auto` for workers, which share a queue and may let it stand for part of `max_wait`.

mod batch;
mod cost;
mod queue;
mod surge;
mod untaken;

use super::prices::Lateness;
use super::{Model, Service};
use crate::learn::Context;
use crate::line::Line;
use crate::{Plan, Reason};
use queue::Queue;
use serde::{Deserialize, Serialize};
use untaken::Untaken;

/// The share of the allowed lateness to aim for. The rest is for surprises.
const WORKER_AIM: f64 = 0.75;
/// Late jobs come in spells, hours apart, so their price moves over this many seconds.
const WORKER_MEMORY: f64 = 10_000.0;
/// Late jobs are overcounted by this factor where the pace is only inferred.
const UNCOUNTED_CAUTION: f64 = 1.2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workers {
    untaken: Untaken,
    spell: Spell,
}

/// Two counts of the jobs that were late since the head of the queue became overdue. Each can miss some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Spell {
    /// What the fleet can have started, which misses jobs that only a new replica took.
    started: f64,
    /// The heads seen, which misses all that came and went between lines.
    heads: f64,
    head: Option<f64>,
}

impl Spell {
    /// The late jobs that a line adds. `capacity` is in jobs a second.
    fn late_jobs(&mut self, line: &Line, capacity: f64) -> f64 {
        let (before, head) = (self.started.max(self.heads), line.wait.map(|age| line.at - age));
        self.started += capacity * line.elapsed.unwrap_or(0.0);
        if head.is_some_and(|head| self.head.is_none_or(|last| head > last + 1.0)) {
            (self.heads, self.head) = (self.heads + 1.0, head);
        }
        self.started.max(self.heads) - before
    }
}

impl Workers {
    pub(super) fn observe(&mut self, model: &mut Model, service: &Service) -> Lateness {
        let Service { line, max_wait, slots, .. } = *service;
        self.untaken.observe(line, model.meter.slots(slots));
        // Idle replicas beside a queue would pass for very slow ones.
        if service.unusual || self.untaken.is_suspected(line) {
            model.meter.interrupt();
            return Lateness::default();
        }
        let (steady_for, rate) = (service.boots.steady_for(line.at), model.forecast.rate().unwrap_or(0.0));
        let flow = model.meter.observe_jobs(line, &Context { max_wait, slots, steady_for, rate });
        if let Some(flow) = &flow {
            let in_order = &in_order(service, model);
            model.forecast.observe(line.at, flow, cost::horizons(in_order, &model.tariff(service)));
        }
        let Some(pace) = model.meter.pace(slots) else { return Lateness::default() };
        // Without an age, the wait is the time that the queue takes to clear.
        let capacity = pace * f64::from(line.ready);
        // Where jobs start more seldom than lines come, one may turn late and start unseen.
        let limit =
            if capacity * line.step < 1.0 { max_wait - (line.step / 2.0).min(max_wait / 10.0) } else { max_wait };
        let overdue = line.wait.map_or(line.waiting.unwrap_or(0.0) > capacity * max_wait + 1.0, |age| age > limit);
        if let Some(flow) = &flow {
            model.watch_throughput(service, flow, flow.done_flat_out.filter(|_| overdue), pace, model.meter.evidence());
        }
        // While the head is overdue, every job that starts is late, unless it overtook the others.
        let caution = if line.completed.is_some() { 1.0 } else { UNCOUNTED_CAUTION };
        let late_starts = caution * capacity / model.meter.overtaking().sqrt();
        let late = if overdue { self.spell.late_jobs(line, late_starts) } else { 0.0 };
        self.spell = if overdue { self.spell } else { Spell::default() };
        Lateness {
            arrived: flow.map_or(0.0, |flow| flow.arrived),
            late,
            aim: WORKER_AIM,
            memory: WORKER_MEMORY,
            excused: false,
        }
    }

    pub(super) fn choose(&self, model: &mut Model, service: &Service, reasons: &mut Vec<Reason>) -> u32 {
        let (line, slots, tariff) = (service.line, model.meter.slots(service.slots), model.tariff(service));
        if let Some(seconds) = self.untaken.seconds(line) {
            // Twice the room that the running jobs need, and always some, to see when the queue moves again.
            let room = (2.0 * line.busy.unwrap_or(0.0) / slots.unwrap_or(1.0)) as u32;
            let count = room.saturating_add(1).min(line.replicas);
            reasons.push(Reason::Untaken { waiting: line.waiting, oldest: line.wait, seconds, count });
            return count;
        }
        // Whether the last replica is needed for anything else is a question for all rules alike.
        let unless_spare = |count: u32| if count > 1 { count } else { u32::from(line.has_queue()) };
        let Some(pace) = model.meter.pace(service.slots) else {
            return unless_spare(model.probe.workers(service, slots, tariff.reluctance, reasons));
        };
        let (max_wait, service) = (service.max_wait, &in_order(service, model));
        let outlook =
            model.forecast.outlook(line.at, cost::horizons(service, &tariff), tariff.reserve, cost::heed(service));
        let (arrivals, unitless) = (model.meter.arrivals(), model.meter.is_unitless());
        let logged_waiting = model.meter.logged_waiting();
        let queue = Queue { service, outlook: &outlook, arrivals, logged_waiting, pace, slots, unitless };
        let (count, plan) = cost::choose(&queue, &tariff, model.forecast.trend().recent_rate());
        let factor = model.meter.overtaking();
        let (wait, wait_with_fewer) = (factor * plan.wait, plan.wait_with_fewer.map(|wait| factor * wait));
        reasons.push(Reason::Workers(Plan { wait, wait_with_fewer, max_wait, ..plan }));
        reasons.extend((factor > 1.0).then_some(Reason::Overtaken { factor }));
        let count = model.hold_while_new(service, count, reasons);

        let surges = outlook.surges().iter().filter_map(|habit| surge::fewest_replicas(service, &outlook, habit, pace));
        let Some((needed, reason)) = surges.max_by_key(|surge| surge.0).filter(|surge| surge.0 >= count) else {
            return unless_spare(count);
        };
        reasons.push(reason);
        needed
    }
}

/// Plans assume that jobs start in order of arrival. Where some are overtaken, they must aim at a shorter wait.
fn in_order<'a>(service: &Service<'a>, model: &Model) -> Service<'a> {
    Service { max_wait: service.max_wait / model.meter.overtaking(), ..*service }
}
