//! The expected cost of each count of workers. Work and costs are in replica-seconds, and loads in replicas.
//!
//! At each moment ahead, the gap is the work that should have started by then, less what the fleet can start.

use super::{Situation, search};
use crate::Reason;
use crate::forecast::{EventKind, Horizons, Outlook};
use crate::learn::Arrivals;
use crate::reason::Plan;

/// The forecast's horizons, in churns and in `max_wait`s.
const NEAR_CHURNS: f64 = 0.7;
const FAR_CHURNS: f64 = 1.4;
const FAR_WAITS: f64 = 0.55;
/// Habits are heeded this many boots and `max_wait`s ahead. Later decisions can see to the rest.
const SIGHT: f64 = 0.8;

/// Past a boot from now, later decisions can mend a mistake, so its weight fades over this many boots and waits.
const FADE_BOOTS: f64 = 0.13;
const FADE_WAITS: f64 = 0.26;
/// The moments judged after the boot, in fades, each with its weight.
const FADING: [(f64, f64); 5] = [(0.2, 0.36), (0.7, 0.29), (1.4, 0.2), (2.4, 0.11), (4.0, 0.04)];
/// The price of late work, before its feedback.
const LATE: f64 = 4.4;
/// The price of overdue work. Without it a deep backlog looks hopeless, and nothing scales up.
const OVERDUE: f64 = 0.53;
/// The weights of the forecast's variance, and of the jobs' uneven lengths, in the doubt about a gap.
const FORECAST_DOUBT: f64 = 0.4;
const LENGTH_DOUBT: f64 = 2.7;
/// The share of its slots that a new replica is counted on to fill at once.
const FRESH_SLOTS: f64 = 0.5;

/// The price of unused capacity, and the horizon that it is counted over, in churns and waits.
const IDLE: f64 = 1.55;
const IDLE_CHURNS: f64 = 0.64;
const IDLE_WAITS: f64 = 0.04;
/// The prices of adding a replica, removing one and making any change, in churns.
const ADD: f64 = 0.54;
const REMOVE: f64 = 0.2;
const CHANGE: f64 = 0.05;

/// The price of each replica between a count and where the load is heading: moves that come anyway are cheap.
const DIRECTION: f64 = 0.33;
/// The heading steers for a queue of this many `max_wait`s, this firmly.
const STANDING_QUEUE: f64 = 0.23;
const QUEUE_PULL: f64 = 0.22;
/// Peaks and troughs pass, so the heading leans this far towards the recent mean.
const REVERSION: f64 = 0.1;
/// The variance of the heading that is due to whole replicas.
const HEADING_SLACK: f64 = 0.3;
/// A recurring surge gets this much more than its mean needs, when there is no time to correct a shortfall.
const SURGE_MARGIN: f64 = 1.15;

pub fn horizons(now: &Situation) -> Horizons {
    Horizons { near: NEAR_CHURNS * now.churn, far: FAR_CHURNS * now.churn + FAR_WAITS * now.max_wait }
}

pub fn sight(now: &Situation) -> f64 {
    (now.boot - now.max_wait).max(0.0) + SIGHT * (now.boot + now.max_wait)
}

/// A moment ahead.
#[derive(Clone, Copy, Default)]
struct Moment {
    ahead: f64,
    /// The work that should have started by then, and its variance.
    due: f64,
    variance: f64,
    late_price: f64,
    overdue_price: f64,
}

pub struct Workers<'a> {
    pub now: &'a Situation<'a>,
    pub outlook: &'a Outlook,
    pub arrivals: &'a Arrivals,
    /// Jobs a second that one replica finishes.
    pub pace: f64,
    pub slots: Option<f64>,
    pub recent_rate: f64,
    /// Jobs are in a made-up unit, which the operator must not be shown.
    pub unitless: bool,
}

impl Workers<'_> {
    pub fn choose(&self, reasons: &mut Vec<Reason>) -> u32 {
        let Situation { line, churn, boot, max_wait, .. } = *self.now;
        let deadlines = self.deadlines();
        let idle_horizon = IDLE_CHURNS * churn + IDLE_WAITS * max_wait;
        let supply = self.moment(idle_horizon, idle_horizon);
        let (heading, heading_variance) = self.heading();
        let cost = |count: u32| {
            let lateness = deadlines.iter().map(|moment| {
                let (gap, spread) = self.gap(count, moment);
                moment.late_price * 0.5 * (1.0 + gap / spread) + moment.overdue_price * gap.max(0.0)
            });
            let (gap, spread) = self.gap(count, &supply);
            let step = f64::from(count) - f64::from(line.replicas);
            let moving = (ADD * step).max(-REMOVE * step);
            let astray = ((f64::from(count) - heading).powi(2) + heading_variance + HEADING_SLACK).sqrt();
            lateness.sum::<f64>() + IDLE * 0.5 * (spread - gap) + churn * (moving + DIRECTION * astray)
        };
        let cheapest = search::cheapest(line.replicas, CHANGE * churn * self.now.reluctance, cost);
        let mut count = cheapest.min(self.most_useful().max(line.replicas));
        // No later decision can mend a queue that outgrows `max`, so it is not left to age first.
        let load = self.outlook.level / self.pace;
        if line.has_queue() && load > f64::from(self.now.bounds.max) {
            count = count.max(load.ceil() as u32);
        }

        let horizon = boot + max_wait;
        reasons.push(Reason::Workers(Plan {
            waiting: line.waiting,
            oldest: line.wait,
            load: self.outlook.arrivals(horizon) / horizon / self.pace,
            pace: (!self.unitless).then_some(self.pace),
            count,
            booting: count.min(line.replicas).saturating_sub(line.ready),
            wait: self.wait_at(count, horizon),
            wait_with_fewer: (count > 1).then(|| self.wait_at(count - 1, horizon)),
            max_wait,
        }));
        count
    }

    /// The replicas that must be ordered by now for a recurring surge that could not be met once it showed.
    pub fn for_surge(&self) -> Option<(u32, Reason)> {
        let Situation { line, boot, max_wait, .. } = *self.now;
        let needs = self.outlook.surges().iter().filter_map(|habit| {
            let (event, batch) = (habit.next, habit.next.kind == EventKind::Batch);
            let rate = if batch { event.level + event.size / max_wait } else { event.level };
            // The time that the queue takes to reach half of `max_wait` if nothing is done.
            let slack = if batch { 0.0 } else { 0.5 * max_wait * rate / event.size.max(1e-9) };
            let lead = 1.2 * boot + 2.0 * habit.jitter + line.step - slack;
            let after = event.at - line.at;
            let count = (SURGE_MARGIN * rate / self.pace).ceil() as u32;
            let reason = Reason::Surge { after: after.max(0.0), period: habit.period, count };
            (max_wait < 2.0 * boot && lead > 0.0 && after <= lead).then_some((count, reason))
        });
        needs.max_by_key(|need| need.0)
    }

    fn queue(&self) -> f64 {
        let Situation { line, .. } = *self.now;
        // With only an age, the queue is what has arrived since, at the rate that the fleet at least needs.
        let from_age = || line.wait.unwrap_or(0.0) * (self.outlook.level / self.pace).max(0.5);
        line.waiting.map_or_else(from_age, |waiting| waiting / self.pace)
    }

    /// The work in the queue that arrived in the last `seconds`, less any that is still to arrive in that stretch.
    fn younger_than(&self, seconds: f64) -> f64 {
        let Situation { line, .. } = *self.now;
        let unlogged = line.at - self.arrivals.until().unwrap_or(f64::NEG_INFINITY);
        let since = |seconds: f64| {
            (self.arrivals.since(line.at - seconds) + self.outlook.level * seconds.min(unlogged)) / self.pace
        };
        // Nothing in the queue is older than its head, whatever the log says.
        match line.wait {
            Some(age) if seconds >= age => self.queue() + since(seconds) - since(age),
            _ => since(seconds),
        }
    }

    /// The moment `ahead`, by which all that arrives until `newest` is due.
    fn moment(&self, ahead: f64, newest: f64) -> Moment {
        let more = if newest > 0.0 { self.outlook.arrivals(newest) / self.pace } else { -self.younger_than(-newest) };
        let variance = FORECAST_DOUBT * self.outlook.variance(newest.max(0.0)) / (self.pace * self.pace);
        Moment { ahead, due: self.queue() + more, variance, ..Moment::default() }
    }

    /// Two moments share the boot, when nothing can mend a mistake. The rest follow the fading weight.
    fn deadlines(&self) -> [Moment; 2 + FADING.len()] {
        let Situation { boot, max_wait, churn, strictness, interval, .. } = *self.now;
        let fade = FADE_BOOTS * boot + FADE_WAITS * max_wait + interval / 2.0;
        let late_price = LATE * strictness * (self.outlook.level + self.now.reserve) / self.pace;
        let overdue_price = OVERDUE * LATE * strictness.max(1.0) * churn / fade;
        std::array::from_fn(|index| {
            let (ahead, seconds, overdue_price) = match index.checked_sub(2).map(|index| FADING[index]) {
                None => (boot * (0.25 + 0.5 * index as f64), boot / 2.0, 0.0),
                Some((fades, weight)) => (boot + fade * fades, fade * weight, overdue_price * weight),
            };
            Moment { late_price: late_price * seconds, overdue_price, ..self.moment(ahead, ahead - max_wait) }
        })
    }

    /// The count that the load is heading for, and its variance.
    fn heading(&self) -> (f64, f64) {
        let far = self.outlook.far_horizon();
        let load = self.outlook.arrivals(far) / far / self.pace;
        let standing = STANDING_QUEUE * self.now.max_wait * self.outlook.level / self.pace;
        let reversion = REVERSION * (self.recent_rate / self.pace - load).min(load);
        let variance = self.outlook.variance(far) / (far * self.pace).powi(2);
        (load + reversion + QUEUE_PULL * (self.queue() - standing) / far, variance)
    }

    /// The work that `count` replicas can start in the next `ahead` seconds.
    fn capacity(&self, count: u32, ahead: f64) -> f64 {
        let Situation { line, boot, boots, .. } = *self.now;
        let fresh = FRESH_SLOTS * self.slots.unwrap_or(0.0) / self.pace;
        let once_ready = |after: f64| if ahead > after { ahead - after + fresh } else { 0.0 };
        let mut capacity = f64::from(count.min(line.ready)) * ahead;
        let mut rest = count.saturating_sub(line.ready);
        for order in boots.orders() {
            // The longer a boot is overdue, the longer it is likely to take yet.
            let remaining = (order.at + boot - line.at).abs().max(boot.min(1.0));
            capacity += f64::from(order.count.min(rest)) * once_ready(remaining);
            rest = rest.saturating_sub(order.count);
        }
        capacity + f64::from(rest) * once_ready(boot)
    }

    /// The work left undone at a moment, and the root of its square plus its variance.
    fn gap(&self, count: u32, moment: &Moment) -> (f64, f64) {
        let capacity = self.capacity(count, moment.ahead);
        let gap = moment.due - capacity;
        (gap, (gap * gap + moment.variance + LENGTH_DOUBT * capacity / self.pace + 1e-9).sqrt())
    }

    /// With this many replicas, every job in sight has a slot of its own.
    fn most_useful(&self) -> u32 {
        let Situation { line, boot, max_wait, boots, .. } = *self.now;
        let Some(slots) = self.slots.filter(|_| !self.unitless) else { return u32::MAX };
        let coming = self.outlook.arrivals(boot + max_wait) + 3.0 * self.outlook.variance(boot + max_wait).sqrt();
        let jobs = self.queue() * self.pace + line.busy.unwrap_or(slots * f64::from(line.ready)) + coming;
        ((jobs / slots).ceil() as u32).saturating_add(boots.stuck(line.at, boot)).max(1)
    }

    /// The wait that a job would meet in `ahead` seconds.
    fn wait_at(&self, count: u32, ahead: f64) -> f64 {
        let backlog = self.queue() + self.outlook.arrivals(ahead) / self.pace - self.capacity(count, ahead);
        backlog.max(0.0) / f64::from(count)
    }
}
