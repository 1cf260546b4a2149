//! The `auto` rule: measure, forecast, set the prices, then pick the count with the least expected cost.

mod plateau;
mod prices;
mod probe;
mod search;
mod web;
mod workers;

use crate::forecast::Forecast;
use crate::learn::{Boots, Flow, Meter};
use crate::line::Line;
use crate::{Bounds, Kind, Learned, Reason};
use plateau::{Output, Plateau};
use prices::{Lateness, Prices};
use probe::Probe;
use serde::{Deserialize, Serialize};
use web::Web;
use workers::Workers;

/// A replica that drains wastes about this many job lengths, with the typical number of slots.
const DRAIN_JOBS: f64 = 1.4;
/// With more slots, more of them stand empty until the longest job ends. The waste grows with this power.
const DRAIN_POWER: f64 = 0.3;
/// The slots assumed where they cannot be seen.
const TYPICAL_SLOTS: f64 = 5.0;
/// The share of the usual rate to be ready for at any time, when surprises keep breaking the promise.
const RESERVE: f64 = 0.65;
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
    /// The time between changes that the platform can afford.
    pub interval: f64,
    /// A deploy, a restart or a pin is under way.
    pub unusual: bool,
    /// The rule has been getting fewer replicas than it wants.
    pub held_back: bool,
}

/// What things cost now.
#[derive(Clone, Copy)]
struct Tariff {
    /// About the replica-seconds that a boot and a drain waste.
    churn: f64,
    /// How much dearer than usual lateness and changes are.
    strictness: f64,
    reluctance: f64,
    /// Arrivals a second to be ready for, however quiet it is.
    reserve: f64,
}

/// What is learned of any service, web or worker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Model {
    meter: Meter,
    forecast: Forecast,
    prices: Prices,
    probe: Probe,
    plateau: Plateau,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Auto {
    model: Model,
    workers: Workers,
    web: Web,
}

impl Auto {
    /// Learns from a line, and says how many replicas the work needs, before `min` and `max`. Zero means that nothing
    /// calls for one.
    pub fn decide(&mut self, service: &Service, reasons: &mut Vec<Reason>) -> u32 {
        if service.kind == Kind::Web {
            self.observe(service);
            return self.choose(service, reasons);
        }
        // The cost of workers sees this line's queue directly. If the estimates had taken it in as well, one more job
        // could tip them so as to give a lower count.
        let count = self.choose(service, reasons);
        self.observe(service);
        count
    }

    /// Learns from a line. This runs under the other rules too, so that a switch to `auto` starts warm.
    pub fn observe(&mut self, service: &Service) {
        let (model, line) = (&mut self.model, service.line);
        let elapsed = line.elapsed.unwrap_or(0.0);
        if service.unusual {
            model.meter.interrupt();
        }
        let lateness = match service.kind {
            Kind::Worker => self.workers.observe(model, service),
            Kind::Web => self.web.observe(model, service),
        };
        let (excused, usual_rate) = (
            service.unusual || service.held_back || model.plateau.is_binding(line),
            model.forecast.trend().usual_rate(),
        );
        model.prices.observe_lateness(elapsed, Lateness { excused, ..lateness }, service.allowance, usual_rate);
        model.prices.observe_changes(elapsed, service.boots.changed_at() == Some(line.at), service.interval);
        model.prices.forgive(model.forecast.largest_known_surge());
    }

    /// A line had no data, so nothing can be measured across it.
    pub fn interrupt(&mut self) {
        self.model.meter.interrupt();
    }

    fn choose(&mut self, service: &Service, reasons: &mut Vec<Reason>) -> u32 {
        let wanted = match service.kind {
            Kind::Worker => self.workers.choose(&mut self.model, service, reasons),
            Kind::Web => self.web.choose(&mut self.model, service, reasons),
        };
        let stuck = service.boots.stuck(service.line.at, service.boot);
        reasons.extend((stuck > 0).then_some(Reason::StuckBooting { count: stuck, boot: service.boot }));
        self.model.plateau.apply(service.line.at, wanted, reasons)
    }

    /// How much longer than usual to put off a change that can wait.
    pub fn reluctance(&self) -> f64 {
        self.model.prices.reluctance()
    }

    pub fn learned(&self, kind: Kind, stated_slots: Option<f64>) -> Learned {
        let Model { meter, forecast, plateau, .. } = &self.model;
        let (job_length, in_jobs) = (meter.job_length(), !meter.is_unitless());
        let (pace, slots) = match kind {
            Kind::Worker => (meter.pace(stated_slots).filter(|_| in_jobs), meter.slots(stated_slots)),
            Kind::Web => (self.web.pace(), self.web.pace().zip(job_length).map(|(pace, length)| pace * length)),
        };
        let (rate, period) = (forecast.rate().filter(|_| in_jobs), forecast.period());
        Learned { boot: None, job_length, slots: slots.or(stated_slots), pace, rate, period, plateau: plateau.knee() }
    }
}

impl Model {
    fn job_length(&self, service: &Service) -> f64 {
        let guessed = || Some(service.slots.unwrap_or(TYPICAL_SLOTS) / self.meter.pace(service.slots)?);
        self.meter.job_length().or_else(guessed).unwrap_or(0.0)
    }

    fn tariff(&self, service: &Service) -> Tariff {
        let slots = self.meter.slots(service.slots).unwrap_or(TYPICAL_SLOTS).max(1.0);
        let drain = DRAIN_JOBS * libm::pow(slots / TYPICAL_SLOTS, DRAIN_POWER) * self.job_length(service);
        Tariff {
            // A replica that cannot be removed for a while is idle for part of that time.
            churn: (service.boot + drain).max(service.line.step) + service.interval / 2.0,
            strictness: self.prices.strictness(service.allowance),
            reluctance: self.prices.reluctance(),
            reserve: RESERVE * self.prices.worry() * self.forecast.trend().usual_rate(),
        }
    }

    /// `done` is the work done while it was overdue throughout, and `evidence` the number of jobs behind `pace`.
    fn watch_throughput(&mut self, service: &Service, flow: &Flow, done: Option<f64>, pace: f64, evidence: f64) {
        let Line { at, ready, waiting, .. } = *service.line;
        let (waiting, job_length) = (waiting.unwrap_or(0.0), self.job_length(service));
        let output = Output { at, span: flow.span, ready, done, waiting, pace, evidence, job_length };
        self.plateau.observe(&output, service.bounds);
    }

    /// A rate that has only just been measured is no ground for removing anything.
    fn hold_while_new(&self, service: &Service, count: u32, reasons: &mut Vec<Reason>) -> u32 {
        let needed = (WATCH * (service.boot + service.max_wait)).clamp(WATCH_SECONDS.0, WATCH_SECONDS.1);
        let remaining = needed - self.forecast.trend().watched();
        if count >= service.line.replicas || remaining <= 0.0 {
            return count;
        }
        reasons.push(Reason::Watching { wanted: count, remaining });
        service.line.replicas
    }
}
