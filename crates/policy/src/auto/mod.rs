//! The `auto` rule: measure, forecast, set the prices, then pick the count with the least expected cost.

mod curve;
mod plateau;
mod prices;
mod probe;
mod search;
mod untaken;
mod web;
mod workers;

use crate::forecast::{Forecast, Horizons};
use crate::learn::{Boots, Context, Flow, Meter};
use crate::line::Line;
use crate::{Bounds, Kind, Learned, Reason};
use curve::{Curve, Shape, Traffic};
use plateau::{Output, Plateau};
use prices::{Lateness, Prices};
use probe::Probe;
use serde::{Deserialize, Serialize};
use untaken::Untaken;
use workers::Workers;

/// A replica that drains wastes about this many job lengths.
const DRAIN_JOBS: f64 = 1.5;
/// Where a job's length cannot be seen, it is taken as this many slots over a replica's pace.
const GUESSED_SLOTS: f64 = 5.0;
/// The share of the allowed lateness to aim for. The rest is for surprises, which hit workers harder.
const WORKER_AIM: f64 = 0.65;
const WEB_AIM: f64 = 0.86;
/// Late jobs are overcounted by this factor where the pace is only inferred.
const UNCOUNTED_CAUTION: f64 = 1.2;
/// The count does not fall until the load has been watched for this many boots and waits, within these seconds.
const WATCH: f64 = 2.0;
const WATCH_SECONDS: (f64, f64) = (4.0, 40.0);

/// The service at one line. Times are in seconds.
#[derive(Clone, Copy)]
pub struct Service<'a> {
    pub kind: Kind,
    pub line: &'a Line,
    pub boots: &'a Boots,
    pub boot: f64,
    pub max_wait: f64,
    /// The share of work that may be late.
    pub allowance: f64,
    pub bounds: Bounds,
    /// The slots that the workers or the user state.
    pub slots: Option<f64>,
    /// The least time between changes that the platform can afford.
    pub interval: f64,
    /// A deploy, a restart or a pin is under way.
    pub unusual: bool,
    /// The rule has been getting fewer replicas than it wants.
    pub held_back: bool,
}

/// What the cost of a count depends on.
#[derive(Clone, Copy)]
struct Situation<'a> {
    line: &'a Line,
    boots: &'a Boots,
    boot: f64,
    max_wait: f64,
    allowance: f64,
    bounds: Bounds,
    interval: f64,
    /// About the replica-seconds that a boot and a drain waste.
    churn: f64,
    /// How much dearer than usual lateness and changes are.
    strictness: f64,
    reluctance: f64,
    /// A rate to be ready for however quiet it is, because surprises have broken the promise again and again.
    reserve: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Auto {
    meter: Meter,
    forecast: Forecast,
    prices: Prices,
    curve: Curve,
    probe: Probe,
    plateau: Plateau,
    untaken: Untaken,
    /// Late requests that no window has taken in yet.
    late: f64,
}

impl Auto {
    /// Learns from a line. This runs under every rule, so that a switch to `auto` starts warm.
    pub fn observe(&mut self, service: &Service) {
        let line = service.line;
        let elapsed = line.elapsed.unwrap_or(0.0);
        self.prices.observe_changes(elapsed, service.boots.changed_at() == Some(line.at), service.interval);
        let mut lateness = Lateness {
            elapsed,
            excused: service.unusual || service.held_back,
            usual_rate: self.forecast.usual_rate(),
            allowance: service.allowance,
            ..Lateness::default()
        };
        match service.kind {
            _ if service.unusual => self.interrupt(),
            Kind::Worker => self.observe_workers(service, &mut lateness),
            Kind::Web => self.observe_web(service, &mut lateness),
        }
        self.prices.observe_lateness(&lateness);
    }

    /// The lines in between teach nothing.
    pub fn interrupt(&mut self) {
        self.meter.interrupt();
        self.late = 0.0;
    }

    fn observe_workers(&mut self, service: &Service, lateness: &mut Lateness) {
        let Service { line, max_wait, slots, .. } = *service;
        let (steady_for, rate) = (service.boots.steady_for(line.at), self.forecast.rate().unwrap_or(0.0));
        let flow = self.meter.observe_jobs(line, &Context { max_wait, slots, steady_for, rate });
        if let Some(flow) = &flow {
            self.forecast.observe(line.at, flow, self.horizons(service));
            lateness.arrived = flow.arrived;
        }
        let Some(pace) = self.meter.pace(slots) else { return };
        // Without an age, the wait is the time that the queue takes to clear.
        let capacity = pace * f64::from(line.ready);
        let overdue = line.wait.map_or(line.waiting.unwrap_or(0.0) > capacity * max_wait + 1.0, |age| age > max_wait);
        if overdue {
            // While the head is overdue, every job that starts is late.
            let caution = if line.completed.is_some() { 1.0 } else { UNCOUNTED_CAUTION };
            lateness.late = caution * capacity * lateness.elapsed;
        }
        lateness.aim = WORKER_AIM;
        if let Some(flow) = flow {
            self.watch_throughput(service, &flow, flow.done_flat_out.filter(|_| overdue), pace, self.meter.evidence());
        }
    }

    fn observe_web(&mut self, service: &Service, lateness: &mut Lateness) {
        let Service { line, max_wait, allowance, .. } = *service;
        self.late += line.late.unwrap_or(0.0);
        let Some(flow) = self.meter.observe_requests(line) else { return };
        self.forecast.observe(line.at, &flow, self.horizons(service));
        let counted = std::mem::take(&mut self.late);
        let from_p95 = || line.wait.map(|p95| flow.arrived * curve::late_share(p95, max_wait));
        let Some(late) = line.late.map(|_| counted).or_else(from_p95) else { return };
        (lateness.arrived, lateness.late, lateness.aim) = (flow.arrived, late, WEB_AIM);

        let ready = f64::from(line.ready);
        let rate = self.forecast.measured_rate() / ready.max(1.0);
        let traffic =
            Traffic { span: flow.span, requests: flow.arrived, late, p95: line.wait.unwrap_or(0.0), rate, allowance };
        self.curve.observe(&traffic, ready, self.meter.job_length(), max_wait);
        if let Some(pace) = self.curve.pace().filter(|_| self.curve.is_tested()) {
            // A fitted pace is only as sure as one measured on a few dozen jobs.
            self.watch_throughput(service, &flow, self.curve.is_overloaded().then_some(flow.arrived), pace, 30.0);
        }
    }

    fn watch_throughput(&mut self, service: &Service, flow: &Flow, done: Option<f64>, pace: f64, evidence: f64) {
        let Service { line: &Line { at, ready, waiting, .. }, bounds, .. } = *service;
        let (waiting, job_length) = (waiting.unwrap_or(0.0), self.job_length(service));
        let output = Output { at, span: flow.span, ready, done, waiting, pace, evidence, job_length };
        self.plateau.observe(&output, bounds.min, bounds.max);
    }

    fn job_length(&self, service: &Service) -> f64 {
        let guessed = || Some(service.slots.unwrap_or(GUESSED_SLOTS) / self.meter.pace(service.slots)?);
        self.meter.job_length().or_else(guessed).unwrap_or(0.0)
    }

    fn situation<'a>(&self, service: &Service<'a>) -> Situation<'a> {
        let Service { line, boots, boot, max_wait, allowance, bounds, interval, .. } = *service;
        let churn = (boot + DRAIN_JOBS * self.job_length(service)).max(line.step) + interval / 2.0;
        let (strictness, reluctance) = (self.prices.strictness(allowance), self.prices.reluctance());
        let reserve = self.prices.worry() * self.forecast.usual_rate();
        Situation { line, boots, boot, max_wait, allowance, bounds, interval, churn, strictness, reluctance, reserve }
    }

    fn horizons(&self, service: &Service) -> Horizons {
        let now = self.situation(service);
        if service.kind == Kind::Web { web::horizons(&now) } else { workers::horizons(&now) }
    }

    /// The replicas that the work needs, before `min` and `max`. Zero means that nothing calls for one.
    pub fn choose(&mut self, service: &Service, reasons: &mut Vec<Reason>) -> u32 {
        let now = self.situation(service);
        let wanted = match service.kind {
            Kind::Worker => self.choose_workers(service, &now, reasons),
            Kind::Web => self.choose_web(&now, reasons),
        };
        let stuck = now.boots.stuck(now.line.at, now.boot);
        reasons.extend((stuck > 0).then_some(Reason::StuckBooting { count: stuck, boot: now.boot }));
        self.plateau.apply(now.line.at, wanted, reasons)
    }

    fn choose_workers(&mut self, service: &Service, now: &Situation, reasons: &mut Vec<Reason>) -> u32 {
        let (line, slots) = (now.line, self.meter.slots(service.slots));
        if let Some(seconds) = self.untaken.observe(line, slots) {
            let busy = line.busy.unwrap_or(0.0);
            // Twice the room that the running jobs need, and always some, to see when the queue moves again.
            let count = ((2.0 * busy / slots.unwrap_or(1.0)) as u32).saturating_add(1).min(line.replicas);
            reasons.push(Reason::Untaken { waiting: line.waiting, seconds, count });
            return count;
        }
        let Some(pace) = self.meter.pace(service.slots) else {
            let (count, reason) = self.probe.workers(now, slots);
            reasons.push(reason);
            return if count <= 1 { u32::from(line.has_queue()) } else { count };
        };
        let outlook = self.forecast.outlook(line.at, workers::horizons(now), now.reserve, workers::sight(now));
        let (arrivals, recent_rate, unitless) =
            (self.meter.arrivals(), self.forecast.recent_rate(), self.meter.is_unitless());
        let workers = Workers { now, outlook: &outlook, arrivals, pace, slots, recent_rate, unitless };
        let count = workers.choose(reasons);
        let count = self.hold_while_new(now, count, reasons);
        match workers.for_surge().filter(|&(needed, _)| needed >= count) {
            Some((needed, reason)) => {
                reasons.push(reason);
                needed
            }
            None if count == 1 => u32::from(line.has_queue()),
            None => count,
        }
    }

    fn choose_web(&mut self, now: &Situation, reasons: &mut Vec<Reason>) -> u32 {
        let line = now.line;
        if line.wait.is_none() && line.late.is_none() && line.has_work() {
            reasons.push(Reason::NoQueueTime);
            return line.replicas;
        }
        let counted = line.completed.is_some() || line.throughput.is_some();
        let Some(pace) = self.curve.pace().filter(|_| counted) else {
            let share = line.late.zip(line.completed).map(|(late, done)| (late / done.max(1.0)).min(1.0));
            let (count, reason) = self.probe.web(now, share);
            reasons.push(reason);
            return count;
        };
        let horizons = web::horizons(now);
        let outlook = self.forecast.outlook(line.at, horizons, now.reserve, 2.0 * horizons.far + 10.0);
        let shape = Shape::new(pace, self.meter.job_length(), now.max_wait);
        let (mut count, reason) = web::choose(now, &outlook, shape, self.curve.is_overloaded());
        reasons.push(reason);
        if count > line.replicas && !self.curve.is_tested() {
            reasons.push(Reason::NeverLate { wanted: count });
            count = line.replicas;
        }
        // The forecast believes a jump only slowly, and learns nothing in a deploy. Users are waiting now.
        let share =
            line.late.zip(line.completed).filter(|&(late, _)| late >= 3.0).map(|(late, done)| late / done.max(late));
        let young = self.forecast.watched() < 300.0;
        let alarming = if young { 3.0 * now.allowance } else { 0.5 };
        let share = share.or(self.curve.alarm(alarming)).filter(|&share| share > alarming);
        if let Some(share) = share.filter(|_| count <= line.ready && self.curve.alarm(alarming).is_some()) {
            let settled = !now.boots.is_booting(line.at, now.boot)
                && now.boots.steady_for(line.at) >= 10.0_f64.min(self.forecast.watched());
            count = line.replicas.saturating_add(u32::from(settled));
            reasons.push(Reason::LateNow { share, count });
        }
        self.hold_while_new(now, count, reasons)
    }

    /// A rate that has only just been measured is no ground for removing anything.
    fn hold_while_new(&self, now: &Situation, count: u32, reasons: &mut Vec<Reason>) -> u32 {
        let needed = (WATCH * (now.boot + now.max_wait)).clamp(WATCH_SECONDS.0, WATCH_SECONDS.1);
        let remaining = needed - self.forecast.watched();
        if count >= now.line.replicas || remaining <= 0.0 {
            return count;
        }
        reasons.push(Reason::Watching { wanted: count, remaining });
        now.line.replicas
    }

    /// How much longer than usual to wait before a change that can wait.
    pub fn reluctance(&self) -> f64 {
        self.prices.reluctance()
    }

    pub fn learned(&self, kind: Kind, stated_slots: Option<f64>) -> Learned {
        let (meter, real) = (&self.meter, !self.meter.is_unitless());
        let job_length = meter.job_length();
        let (pace, slots) = match kind {
            Kind::Worker => (meter.pace(stated_slots).filter(|_| real), meter.slots(stated_slots)),
            Kind::Web => {
                let pace = self.curve.pace().filter(|_| self.curve.is_tested());
                (pace, pace.zip(job_length).map(|(pace, length)| pace * length).or(stated_slots))
            }
        };
        let (rate, period, plateau) =
            (self.forecast.rate().filter(|_| real), self.forecast.period(), self.plateau.knee());
        Learned { boot: None, job_length, slots, pace, rate, period, plateau }
    }
}
