//! The expected cost of each count of web replicas, which have no queue to spend. Costs are in replicas.

use super::super::{Service, Tariff, search};
use super::curve::Shape;
use crate::WebPlan;
use crate::forecast::{Horizons, Outlook};

/// The forecast's horizon, in boots.
const WEB_HORIZON: f64 = 0.89;
/// The weight of the forecast's error. Part of it is chance, which the curve already allows for.
const WEB_DOUBT: f64 = 1.0;
/// The highest of the loads considered, in standard deviations above the forecast, and its chance.
const EXTREME: f64 = 5.2;
const EXTREME_CHANCE: f64 = 0.019;
/// No forecast goes below this share of the rate just measured. A step down is no trend, and cutting too deep is dear.
const LEAST_OF_MEASURED: f64 = 0.85;
/// In an overload, the load is taken as this many times the throughput.
const HIDDEN_LOAD: f64 = 1.7;
/// The price of late requests, before its feedback.
const WEB_LATE: f64 = 58.0;
/// Keeps the cost growing past a full fleet, or an overload would look hopeless.
const WEB_OVERDUE: f64 = 0.94;
/// The prices of adding a replica, removing one and making any change.
const WEB_ADD: f64 = 0.39;
const WEB_REMOVE: f64 = 0.047;
const WEB_CHANGE: f64 = 0.0068;
/// A replica that would get no request in this many seconds cannot help.
const IDLE_REPLICA: f64 = 10.0;

pub fn horizons(service: &Service) -> Horizons {
    let seconds = (WEB_HORIZON * service.boot).max(5.0);
    Horizons { near: seconds, far: seconds }
}

/// The count with the least expected cost, and what to expect of it. `measured` is the rate of the last seconds.
pub fn choose(
    service: &Service,
    tariff: &Tariff,
    outlook: &Outlook,
    shape: Shape,
    measured: f64,
    overloaded: bool,
) -> WebPlan {
    let (Service { line, max_wait, .. }, horizon) = (*service, horizons(service).near);
    // A surge must be met at its height, not at its mean over the horizon.
    let rate = outlook.peak(horizon + line.step + 5.0, line.step.max(5.0)).max(LEAST_OF_MEASURED * measured);
    let rate = if overloaded { HIDDEN_LOAD * rate.max(outlook.level) } else { rate };
    let deviation = WEB_DOUBT * outlook.variance(horizon).sqrt() / horizon;
    let outcomes = [(-0.7, 0.45), (0.5, 0.4), (2.0, 0.13), (EXTREME, EXTREME_CHANCE)];
    let outcomes = outcomes.map(|(deviations, chance)| ((rate + deviations * deviation).max(0.0), chance));
    let cost = |count: u32| {
        let late = |&(rate, chance): &(f64, f64)| {
            let log_late = shape.log_late(rate / f64::from(count));
            chance * rate * if log_late < 0.0 { libm::exp(log_late) } else { 1.0 + WEB_OVERDUE * log_late }
        };
        let lateness = WEB_LATE * tariff.strictness * outcomes.iter().map(late).sum::<f64>() / shape.pace;
        let step = f64::from(count) - f64::from(line.replicas);
        f64::from(count) + lateness + (WEB_ADD * step).max(-WEB_REMOVE * step)
    };
    let cheapest = search::cheapest(line.replicas, WEB_CHANGE * tariff.reluctance, cost);
    let count = cheapest.min((IDLE_REPLICA * (rate + deviation)).ceil().max(1.0) as u32);
    let mean = |figure: &dyn Fn(f64) -> f64| outcomes.iter().map(|&(rate, chance)| chance * figure(rate)).sum::<f64>();
    let late = |count: u32| mean(&|rate| rate * shape.late(rate / f64::from(count))) / mean(&|rate| rate).max(1e-9);
    let late_with_fewer = (count > 1).then(|| late(count - 1));
    WebPlan {
        p95: None,
        rate,
        high_rate: outcomes[2].0,
        pace: shape.pace,
        overloaded,
        count,
        late: late(count),
        late_with_fewer,
        max_wait,
    }
}
