//! The expected cost of each count of workers. Work and costs are in replica-seconds, and loads in replicas.
//!
//! At each moment ahead, the gap is the work that should have started by then, less what the fleet can start.

use super::super::{Service, Tariff, search};
use super::batch;
use super::queue::Queue;
use crate::Plan;
use crate::forecast::{Heed, Horizons};

/// The forecast's horizons, in churns and in `max_wait`s.
const NEAR_CHURNS: f64 = 0.84;
const FAR_CHURNS: f64 = 1.1;
const FAR_WAITS: f64 = 0.58;
/// Habits are heeded this many boots and `max_wait`s ahead. Later decisions can see to the rest.
const SIGHT: f64 = 1.3;
/// Seconds by which the end of a surge is planned late, besides half of the time in which nothing can mend a mistake.
const LINGER: f64 = 4.0;

/// Past a boot from now, later decisions can mend a mistake, so its weight fades over this many boots and waits.
const FADE_BOOTS: f64 = 0.14;
const FADE_WAITS: f64 = 0.23;
/// It fades more slowly by this many steps between lines, since the next decision is that much further off.
const FADE_STEPS: f64 = 0.31;
/// The moments judged after the boot, in fades, each with its weight.
const FADING: [(f64, f64); 5] = [(0.2, 0.36), (0.7, 0.29), (1.4, 0.2), (2.4, 0.11), (4.0, 0.04)];
/// The price of late work, before its feedback.
const LATE: f64 = 5.8;
/// Where a boot is longer than `max_wait`, the feedback would end higher, so the price starts up to this many times so.
const MOST_HEAD_START: f64 = 3.0;
/// Past this many standard deviations the chance of it falls faster, or a high price would buy any number of spares.
const FAR_FETCHED: f64 = 3.4;
/// The price of overdue work, which counts even when nothing more arrives.
const OVERDUE: f64 = 0.1;
/// It follows the price of lateness by these powers, upwards and downwards.
const OVERDUE_UP: f64 = 0.88;
const OVERDUE_DOWN: f64 = 0.17;
/// The weights of the forecast's variance, and of the jobs' uneven lengths, in the doubt about a gap.
const FORECAST_DOUBT: f64 = 0.29;
const LENGTH_DOUBT: f64 = 1.0;

/// The price of unused capacity, and the horizon that it is counted over, in churns and waits.
const IDLE: f64 = 1.7;
const IDLE_CHURNS: f64 = 0.58;
const IDLE_WAITS: f64 = 0.15;
/// The prices of adding a replica, removing one and making any change, in churns.
const ADD: f64 = 0.63;
const REMOVE: f64 = 0.16;
const CHANGE: f64 = 0.07;

/// The price of each replica between a count and where the load is heading: moves that come anyway are cheap.
const DIRECTION: f64 = 0.42;
/// The heading steers for a queue of this many `max_wait`s, this firmly.
const STANDING_QUEUE: f64 = 0.3;
const QUEUE_PULL: f64 = 0.35;
/// Peaks and troughs pass, so the heading leans up to this far towards the recent mean, as the queue has room.
const REVERSION: f64 = 0.2;
/// The variance of the heading that is due to whole replicas.
const HEADING_SLACK: f64 = 0.45;
/// A replica is not worth its boot for less work than this many churns.
const SHORTEST_STINT: f64 = 0.4;

pub fn horizons(service: &Service, tariff: &Tariff) -> Horizons {
    Horizons { near: NEAR_CHURNS * tariff.churn, far: FAR_CHURNS * tariff.churn + FAR_WAITS * service.max_wait }
}

pub fn heed(service: &Service) -> Heed {
    let unmendable = (service.boot - service.max_wait).max(0.0);
    Heed {
        rises_within: unmendable + SIGHT * (service.boot + service.max_wait),
        falls_after: unmendable / 2.0 + LINGER,
    }
}

/// The count with the least expected cost, and what to expect of it.
pub fn choose(queue: &Queue, tariff: &Tariff, recent_rate: f64) -> (u32, Plan) {
    let (Service { line, boot, max_wait, bounds, .. }, churn) = (*queue.service, tariff.churn);
    let deadlines = deadlines(queue, tariff);
    let idle_horizon = IDLE_CHURNS * churn + IDLE_WAITS * max_wait;
    let supply = Moment::new(queue, idle_horizon, idle_horizon);
    let (heading, heading_variance) = heading(queue, recent_rate);
    let cost = |count: u32| {
        let lateness = deadlines.iter().map(|deadline| deadline.cost(deadline.moment.gap(queue, count)));
        // The expected value of a normal surplus is close to this.
        let gap = supply.gap(queue, count);
        let idleness = IDLE * 0.5 * ((gap * gap + supply.doubt * supply.doubt).sqrt() - gap);
        let step = f64::from(count) - f64::from(line.replicas);
        let moving = (ADD * step).max(-REMOVE * step);
        let astray = ((f64::from(count) - heading).powi(2) + heading_variance + HEADING_SLACK).sqrt();
        lateness.sum::<f64>() + idleness + churn * (moving + DIRECTION * astray)
    };
    let mut count = search::cheapest(line.replicas, CHANGE * churn * tariff.reluctance, cost);
    count = count.max(batch::fewest_replicas(queue));
    if count > line.replicas {
        count = count.min(queue.most_replicas((SHORTEST_STINT * churn).min(max_wait.max(boot))));
    } else if count < line.ready {
        count = count.max(queue.fewest_replicas());
    }
    // No later decision can mend a queue that outgrows `max`, so it is not left to age first.
    if line.has_queue() && queue.load() > f64::from(bounds.max) {
        count = count.max(queue.load().ceil() as u32);
    }

    let longest_wait = queue.longest_wait();
    let plan = Plan {
        waiting: line.waiting,
        oldest: line.wait,
        load: queue.coming(boot + max_wait).0 / (boot + max_wait),
        pace: (!queue.unitless).then_some(queue.pace),
        count,
        booting: count.min(line.replicas).saturating_sub(line.ready),
        wait: longest_wait(count),
        wait_with_fewer: (count > 1).then(|| longest_wait(count - 1)),
        max_wait,
    };
    (count, plan)
}

/// A moment ahead, and the work that should have started by then.
#[derive(Clone, Copy)]
struct Moment {
    ahead: f64,
    due: f64,
    /// The standard deviation of the gap.
    doubt: f64,
}

impl Moment {
    /// All that arrives until `newest` is due by `ahead`.
    fn new(queue: &Queue, ahead: f64, newest: f64) -> Self {
        let (due, variance) = queue.arrived_by(newest);
        let served = queue.load().max(f64::from(queue.service.line.replicas)).max(1.0) * ahead;
        Self { ahead, due, doubt: (FORECAST_DOUBT * variance + LENGTH_DOUBT * served / queue.pace).sqrt().max(1e-9) }
    }

    fn gap(&self, queue: &Queue, count: u32) -> f64 {
        self.due - queue.capacity(count, self.ahead)
    }
}

struct Deadline {
    moment: Moment,
    late_price: f64,
    overdue_price: f64,
}

impl Deadline {
    /// The chance of being late, until that is even, and from there a straight line. Were the cost to level off, a
    /// deep backlog would look hopeless, and more of it could call for fewer replicas.
    fn cost(&self, gap: f64) -> f64 {
        let deviations = gap / self.moment.doubt;
        let lateness = if gap < 0.0 { deviations / (deviations * deviations + 1.0).sqrt() } else { deviations };
        let thinning = 1.0 + (deviations.min(0.0) / FAR_FETCHED).powi(2);
        self.late_price * 0.5 * (1.0 + lateness) / thinning + self.overdue_price * gap.max(0.0)
    }
}

/// Two deadlines share the boot, when nothing can mend a mistake. The rest follow the fading weight.
fn deadlines(queue: &Queue, tariff: &Tariff) -> [Deadline; 2 + FADING.len()] {
    let (Service { boot, max_wait, .. }, Tariff { churn, strictness, reserve, .. }) = (*queue.service, *tariff);
    let strictness = strictness * (boot / max_wait).clamp(1.0, MOST_HEAD_START);
    let fade = FADE_BOOTS * boot + FADE_WAITS * max_wait + FADE_STEPS * queue.service.line.step.min(max_wait);
    // Work falls due about as fast as it arrives or, after a batch, as fast as the queue ages.
    let ageing = (queue.work() / max_wait).min(f64::from(queue.service.line.replicas) + 1.0);
    let late_price = LATE * strictness * (queue.load() + reserve / queue.pace).max(ageing);
    let urgency = libm::pow(strictness, if strictness > 1.0 { OVERDUE_UP } else { OVERDUE_DOWN });
    let overdue_price = OVERDUE * LATE * urgency * churn / fade;
    std::array::from_fn(|index| {
        let (ahead, seconds, overdue_price) = match index.checked_sub(2).map(|index| FADING[index]) {
            None => (boot * (0.25 + 0.5 * index as f64), boot / 2.0, 0.0),
            Some((fades, weight)) => (boot + fade * fades, fade * weight, overdue_price * weight),
        };
        Deadline {
            moment: Moment::new(queue, ahead, ahead - max_wait),
            late_price: late_price * seconds,
            overdue_price,
        }
    })
}

/// The count that the load is heading for, and its variance.
fn heading(queue: &Queue, recent_rate: f64) -> (f64, f64) {
    let far = queue.outlook.far_horizon();
    let (coming, variance) = queue.coming(far);
    let load = coming / far;
    let max_wait = queue.service.max_wait;
    let reversion = REVERSION * max_wait / (far + max_wait) * (recent_rate / queue.pace - load).min(load);
    let surplus = queue.work() - STANDING_QUEUE * max_wait * queue.load();
    (load + reversion + QUEUE_PULL * surplus / far, variance / (far * far))
}
