//! Which replicas are still booting, and how long that takes.

use super::Mean;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// Orders beyond this many are merged, which bounds the cost of a decision.
const MOST_ORDERS: usize = 12;
/// The mean is over about this many orders.
const MEMORY: f64 = 12.0;
/// A boot this many times the usual is stuck. It teaches nothing, unless one ordered after its end is as slow.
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
    /// When a stuck boot ended, if none has been normal since.
    outlier_at: Option<f64>,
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
        while let Some(order) = self.orders.pop_front_if(|_| count > 0) {
            let done = order.count.min(count);
            if let Some(at) = seen_at.filter(|_| order.timed) {
                // Replicas that were ordered together share their luck.
                self.learn(order.at, at, (f64::from(done) / f64::from(order.count).sqrt()).min(MEMORY));
            }
            if done < order.count {
                self.orders.push_front(Order { count: order.count - done, ..order });
            }
            count -= done;
        }
    }

    fn learn(&mut self, ordered_at: f64, ready_at: f64, weight: f64) {
        let time = ready_at - ordered_at;
        if self.time.get().is_some_and(|usual| time > stuck_after(usual)) {
            if ordered_at < *self.outlier_at.get_or_insert(ready_at) {
                return;
            }
            self.time = Mean::default();
        }
        self.outlier_at = None;
        self.time.hold(time, weight, MEMORY);
    }

    pub fn time(&self) -> Option<f64> {
        self.time.get().map(|time| time.max(SHORTEST))
    }

    pub fn orders(&self) -> impl Iterator<Item = &Order> {
        self.orders.iter()
    }

    /// The replicas that have been booting for far longer than usual.
    pub fn stuck(&self, now: f64, boot: f64) -> u32 {
        self.orders().filter(|order| now - order.at > stuck_after(boot)).map(|order| order.count).sum()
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

/// Even a replica that usually starts at once can be held up for some seconds.
fn stuck_after(boot: f64) -> f64 {
    OUTLIER * boot.max(10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feeds (time, replicas, ready), with a usual boot of 20 s.
    fn follow(boots: &mut Boots, lines: &[(f64, u32, u32)]) {
        for &(at, replicas, ready) in lines {
            boots.observe(at, replicas, Some(ready), 20.0, true);
        }
    }

    #[test]
    fn a_cut_cancels_the_newest_boots() {
        let mut boots = Boots::default();
        follow(&mut boots, &[(0.0, 1, 1), (1.0, 3, 1), (9.0, 3, 1), (10.0, 6, 1), (19.0, 3, 1), (21.0, 3, 3)]);
        assert_eq!((boots.time(), boots.orders().count()), (Some(20.0), 0));
    }

    #[test]
    fn one_stuck_boot_teaches_nothing_but_a_second_does() {
        let mut boots = Boots::default();
        follow(&mut boots, &[(0.0, 1, 1), (19.0, 2, 1), (21.0, 2, 2), (22.0, 3, 2), (320.0, 3, 2)]);
        assert_eq!(boots.stuck(320.0, 20.0), 1);
        follow(&mut boots, &[(322.0, 3, 3)]);
        assert_eq!(boots.time(), Some(20.0));
        follow(&mut boots, &[(621.0, 4, 3), (623.0, 4, 4)]);
        assert_eq!(boots.time(), Some(300.0));
    }

    #[test]
    fn without_word_from_the_platform_replicas_are_ready_after_a_boot() {
        let mut boots = Boots::default();
        let ready =
            [(0.0, 2), (1.0, 5), (19.0, 5), (20.0, 5)].map(|(at, count)| boots.observe(at, count, None, 20.0, true));
        assert_eq!((ready, boots.time()), ([2, 2, 2, 5], None));
    }
}
