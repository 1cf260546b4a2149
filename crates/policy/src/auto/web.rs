//! The expected cost of each count of web replicas, which have no queue to spend. Costs are in replicas.

use super::curve::Shape;
use super::{Situation, search};
use crate::Reason;
use crate::forecast::{Horizons, Outlook};
use crate::reason::WebPlan;

/// The forecast's horizon, in boots.
const WEB_HORIZON: f64 = 1.3;
/// The highest of the loads considered, in standard deviations above the forecast, and its chance.
const EXTREME: f64 = 5.0;
const EXTREME_CHANCE: f64 = 0.02;
/// In an overload, the load is taken as this many times the throughput.
const HIDDEN_LOAD: f64 = 2.0;
/// The price of late requests, before its feedback.
const WEB_LATE: f64 = 19.0;
/// Keeps the cost growing past a full fleet, or an overload would look hopeless.
const WEB_OVERDUE: f64 = 0.6;
/// The prices of adding a replica, removing one and making any change.
const WEB_ADD: f64 = 0.4;
const WEB_REMOVE: f64 = 0.07;
const WEB_CHANGE: f64 = 0.014;
/// A replica that would get no request in this many seconds cannot help.
const IDLE_REPLICA: f64 = 10.0;

pub fn horizons(now: &Situation) -> Horizons {
    let seconds = (WEB_HORIZON * now.boot + now.interval / 2.0).max(5.0);
    Horizons { near: seconds, far: seconds }
}

/// The count with the least cost, and why.
pub fn choose(now: &Situation, outlook: &Outlook, shape: Shape, overloaded: bool) -> (u32, Reason) {
    let (current, horizon) = (now.line.replicas, horizons(now).near);
    // A surge must be met at its height, not at its mean over the horizon.
    let rate = outlook.peak(horizon + now.line.step + 5.0, now.line.step.max(5.0));
    let rate = if overloaded { HIDDEN_LOAD * rate.max(outlook.level) } else { rate };
    let deviation = outlook.variance(horizon).sqrt() / horizon;
    let outcomes = [(-0.7, 0.45), (0.5, 0.4), (2.0, 0.13), (EXTREME, EXTREME_CHANCE)];
    let outcomes = outcomes.map(|(deviations, chance)| ((rate + deviations * deviation).max(0.0), chance));
    let cost = |count: u32| {
        let late = |&(rate, chance): &(f64, f64)| {
            let log_late = shape.log_late(rate / f64::from(count));
            chance * rate * if log_late < 0.0 { libm::exp(log_late) } else { 1.0 + WEB_OVERDUE * log_late }
        };
        let lateness = WEB_LATE * now.strictness * outcomes.iter().map(late).sum::<f64>() / shape.pace;
        let step = f64::from(count) - f64::from(current);
        f64::from(count) + lateness + (WEB_ADD * step).max(-WEB_REMOVE * step)
    };
    // A cost of one keeps a replica, so a dearer change would never let the last spare one go.
    let cheapest = search::cheapest(current, WEB_CHANGE * now.reluctance, cost);
    let count = cheapest.min((IDLE_REPLICA * (rate + deviation)).ceil().max(1.0) as u32);
    let late = |count: u32| shape.late(rate / f64::from(count));
    let late_with_fewer = (count > 1).then(|| late(count - 1));
    let (p95, max_wait, pace) = (now.line.wait, now.max_wait, shape.pace);
    (count, Reason::Web(WebPlan { p95, rate, pace, overloaded, count, late: late(count), late_with_fewer, max_wait }))
}
