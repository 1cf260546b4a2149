//! Which replicas are still booting, and how long that takes.

use super::Mean;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// Orders beyond this many are merged, which bounds the cost of a decision.
const MOST_ORDERS: usize = 12;
/// The mean is over about this many orders.
const MEMORY: f64 = 12.0;
/// A boot counts as at most this many usual ones, so that one stuck replica does not slow every plan.
const OUTLIER: f64 = 3.0;
/// Nothing boots faster than we can notice.
const SHORTEST: f64 = 0.5;

/// Replicas that were ordered together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Order {
    pub at: f64,
    pub count: u32,
    /// We saw it placed, in ordinary times, so its wait is a fair sample.
    timed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Fleet {
    at: f64,
    replicas: u32,
    ready: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Boots {
    before: Option<Fleet>,
    /// Oldest first.
    orders: VecDeque<Order>,
    time: Mean,
    /// When the count last changed.
    changed_at: Option<f64>,
    /// When the number of ready replicas last changed.
    steady_since: f64,
    /// When half or more of the running replicas last went away unasked.
    restarted_at: Option<f64>,
}

impl Boots {
    /// Follows the fleet, and returns how many are ready. Where the platform does not say, they are after `boot`.
    pub fn observe(&mut self, at: f64, replicas: u32, ready: Option<u32>, boot: f64, teaches: bool) -> u32 {
        let reported = ready.map(|ready| ready.min(replicas));
        let before = self.before.unwrap_or(Fleet { at, replicas, ready: reported.unwrap_or(replicas) });
        if replicas != before.replicas {
            self.changed_at = Some(at);
        }
        // A cut cancels boots before it stops anything.
        let kept = before.ready.min(replicas);
        let running = kept.min(reported.unwrap_or(kept));
        if running < kept && running <= kept / 2 {
            self.restarted_at = Some(at);
        }
        let timed = teaches && replicas > before.replicas;
        self.resize(replicas - running, Order { at: before.at, count: 0, timed });
        if !teaches {
            self.orders.iter_mut().for_each(|order| order.timed = false);
        }

        let booted = || self.orders.iter().filter(|order| at - order.at >= boot).map(|order| order.count).sum::<u32>();
        let ready = reported.unwrap_or_else(|| running + booted());
        self.finish(ready - running, reported.map(|_| (before.at + at) / 2.0));
        if ready != before.ready || self.before.is_none() {
            self.steady_since = at;
        }
        self.before = Some(Fleet { at, replicas, ready });
        ready
    }

    /// Cancels the newest boots, or adds `new` ones, until `booting` are under way.
    fn resize(&mut self, booting: u32, new: Order) {
        let mut unclaimed = booting;
        self.orders.retain_mut(|order| {
            order.count = order.count.min(unclaimed);
            unclaimed -= order.count;
            order.count > 0
        });
        if unclaimed > 0 {
            let merged = if self.orders.len() >= MOST_ORDERS { self.orders.pop_back() } else { None };
            self.orders.push_back(Order { count: unclaimed + merged.map_or(0, |order| order.count), ..new });
        }
    }

    fn finish(&mut self, mut count: u32, seen_at: Option<f64>) {
        while let Some(order) = self.orders.front_mut().filter(|_| count > 0) {
            let done = order.count.min(count);
            if let Some(at) = seen_at.filter(|_| order.timed) {
                let longest = self.time.get().map_or(f64::INFINITY, |usual| OUTLIER * usual.max(1.0));
                let share = f64::from(done) / f64::from(order.count).sqrt();
                self.time.hold((at - order.at).min(longest), share.min(MEMORY), MEMORY);
            }
            (order.count, count) = (order.count - done, count - done);
            self.orders.pop_front_if(|order| order.count == 0);
        }
    }

    pub fn time(&self) -> Option<f64> {
        self.time.get().map(|time| time.max(SHORTEST))
    }

    pub fn orders(&self) -> impl Iterator<Item = &Order> {
        self.orders.iter()
    }

    /// The replicas that have been booting for far longer than usual.
    pub fn stuck(&self, now: f64, boot: f64) -> u32 {
        self.orders().filter(|order| now - order.at > OUTLIER * boot.max(10.0)).map(|order| order.count).sum()
    }

    /// Whether replicas are on their way, and not yet overdue.
    pub fn is_booting(&self, now: f64, boot: f64) -> bool {
        self.orders.back().is_some_and(|order| now - order.at <= OUTLIER * boot)
    }

    /// Whether much of the fleet is coming back from a restart that nobody announced.
    pub fn is_restarting(&self, now: f64, boot: f64) -> bool {
        !self.orders.is_empty() && self.restarted_at.is_some_and(|at| now - at <= OUTLIER * boot)
    }

    pub fn changed_at(&self) -> Option<f64> {
        self.changed_at
    }

    pub fn steady_for(&self, now: f64) -> f64 {
        now - self.steady_since
    }
}
