//! `auto` for web services, which have no queue to spend and need spare capacity instead.

mod alarm;
mod cost;
mod curve;
mod handover;

use super::prices::Lateness;
use super::{Model, Service};
use crate::Reason;
use crate::forecast::Heed;
use crate::line::Line;
use alarm::Alarm;
use curve::{Curve, Shape, Traffic};
use handover::Handover;
use serde::{Deserialize, Serialize};

/// The share of the allowed lateness to aim for. Late requests come evenly, so little is kept for surprises.
const WEB_AIM: f64 = 0.87;
/// Their price moves over this many seconds.
const WEB_MEMORY: f64 = 7000.0;
/// A queue time past this many `max_wait`s and request lengths is a backlog, not bad luck in routing.
const BACKLOG: f64 = 4.0;
/// With a backlog and this share late, the fleet is full, and its throughput hides the load.
const OVERLOADED: f64 = 0.6;
/// This many allowances of late requests call for a replica at once, in the first seconds of watching.
const ALARMING: f64 = 2.0;
const UNTRIED_SECONDS: f64 = 120.0;
/// Seconds that a new replica gets to show its effect on that alarm.
const EFFECT_SECONDS: f64 = 10.0;
/// A fitted pace is about as sure as one measured on this many jobs.
const FIT_EVIDENCE: f64 = 30.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Web {
    alarm: Alarm,
    curve: Curve,
    handover: Handover,
    /// Late requests that no window has taken in yet.
    late: f64,
}

impl Web {
    pub(super) fn observe(&mut self, model: &mut Model, service: &Service) -> Lateness {
        let line = service.line;
        let late = self.alarm.observe(line, service.max_wait);
        if service.unusual {
            self.late = 0.0;
            return Lateness::default();
        }
        self.late += late;
        let throughput = self.handover.throughput(line, self.alarm.above(ALARMING * service.allowance).is_some());
        // What is in flight comes from the same reports.
        let line = &Line { throughput, busy: line.busy.filter(|_| throughput == line.throughput), ..*line };
        let Some(flow) = model.meter.observe_requests(line) else { return Lateness::default() };
        let late = std::mem::take(&mut self.late);
        model.forecast.start_at(&flow);
        model.forecast.observe(line.at, &flow, cost::horizons(service));
        if self.alarm.is_blind() {
            return Lateness::default();
        }

        let (backlog, overloaded) = (self.has_backlog(model, service), self.is_overloaded(model, service));
        let alarm = self.alarm.above(ALARMING * service.allowance);
        let traffic = Traffic { span: flow.span, requests: flow.arrived, late, alarm, backlog, overloaded };
        self.curve.observe(&traffic, service, model.meter.job_length());
        if let Some(pace) = self.pace() {
            model.watch_throughput(service, &flow, overloaded.then_some(flow.arrived), pace, FIT_EVIDENCE);
        }
        Lateness { arrived: flow.arrived, late, aim: WEB_AIM, memory: WEB_MEMORY, excused: false }
    }

    pub(super) fn choose(&self, model: &mut Model, service: &Service, reasons: &mut Vec<Reason>) -> u32 {
        let (line, tariff) = (service.line, model.tariff(service));
        if self.alarm.is_blind() {
            reasons.push(Reason::NoQueueTime);
            return line.replicas;
        }
        let Some(pace) = self.curve.pace().filter(|_| line.completed.or(line.throughput).is_some()) else {
            let alarm = self.alarm.above(ALARMING * service.allowance);
            return model.probe.web(service, self.alarm.share(), alarm.is_some(), tariff.reluctance, reasons);
        };
        let horizons = cost::horizons(service);
        let heed = Heed { rises_within: f64::INFINITY, falls_after: 0.0 };
        let outlook = model.forecast.outlook(line.at, horizons, tariff.reserve, heed);
        let shape = Shape::new(pace, model.meter.job_length(), service.max_wait);
        let plan =
            cost::choose(service, &tariff, &outlook, shape, self.curve.rate(), self.is_overloaded(model, service));
        let mut count = plan.count;
        reasons.push(Reason::Web(crate::WebPlan { p95: self.alarm.p95(), ..plan }));
        if count > line.replicas && !self.curve.is_tested() {
            reasons.push(Reason::NeverLate { wanted: count });
            count = line.replicas;
        }
        let count = self.heed_alarm(model, service, count, reasons);
        model.hold_while_new(service, count, reasons)
    }

    /// The forecast believes a jump only slowly, and learns nothing in a deploy. Users are waiting now.
    fn heed_alarm(&self, model: &Model, service: &Service, planned: u32, reasons: &mut Vec<Reason>) -> u32 {
        let Service { line, boots, boot, allowance, .. } = *service;
        let untried = model.forecast.trend().watched() < UNTRIED_SECONDS || !self.curve.is_tested();
        let alarm = self.alarm.above(if untried { ALARMING * allowance } else { OVERLOADED });
        let Some(share) = alarm.filter(|_| planned <= line.replicas) else { return planned };
        let shown = boots.changed_at().is_none() || boots.steady_for(line.at) >= EFFECT_SECONDS;
        let count = line.replicas.saturating_add(u32::from(shown && !boots.is_booting(line.at, boot)));
        reasons.push(Reason::LateNow { share, count });
        count
    }

    fn has_backlog(&self, model: &Model, service: &Service) -> bool {
        self.alarm.p95().is_some_and(|p95| p95 > BACKLOG * (service.max_wait + model.job_length(service)))
    }

    fn is_overloaded(&self, model: &Model, service: &Service) -> bool {
        self.has_backlog(model, service) && self.alarm.above(OVERLOADED).is_some()
    }

    /// The requests that one replica can serve in a second, once late ones have shown that.
    pub fn pace(&self) -> Option<f64> {
        self.curve.pace().filter(|_| self.curve.is_tested())
    }
}
