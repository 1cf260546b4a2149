//! The guards in order: what is wanted, what must stay, what may be afforded, what can safely go.

use crate::budget::Grant;
use crate::outside::Outside;
use crate::running::Record;
use crate::zero::Zero;
use crate::{Cluster, Hold, Situation};
use serde::{Deserialize, Serialize};

/// Time to see the load, and for the operator to see tidegate, before anything is taken away.
const NEW_TARGET_FOR: f64 = 5.0 * 60.0;

/// One target's guards. Store them, so that a restart keeps their windows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guards {
    first_seen: Option<f64>,
    previous_target: u32,
    /// Since when a lower count has been wanted without a break.
    shrinking_since: Option<f64>,
    /// Since when running work has kept every replica that could have gone.
    blocked_since: Option<f64>,
    outside: Outside,
    zero: Zero,
    record: Record,
}

/// The count to set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    pub count: u32,
    pub remove_first: Vec<String>,
    /// Each guard that moved the count, in order.
    pub holds: Vec<Hold>,
}

impl Verdict {
    fn set(&mut self, count: u32, hold: Hold) {
        self.count = count;
        self.holds.push(hold);
    }

    fn at_least(&mut self, floor: u32, hold: Hold) {
        if self.count < floor {
            self.set(floor, hold);
        }
    }
}

impl Guards {
    /// The clock has jumped by `seconds`, which did not pass: every window keeps the time that it had left.
    pub fn follow_clock(&mut self, seconds: f64) {
        let own = [&mut self.first_seen, &mut self.shrinking_since, &mut self.blocked_since].into_iter().flatten();
        own.chain(self.outside.times())
            .chain(self.zero.times())
            .chain(self.record.times())
            .for_each(|at| *at += seconds);
    }

    /// Reviews the target of a service that uses no budget.
    pub fn review(&mut self, now: &Situation) -> Verdict {
        self.review_within(now, |ceiling| Grant { ceiling, binds: None })
    }

    /// `budgets` is asked for the count that the service wants, unless the count may not be touched.
    pub fn review_within(&mut self, now: &Situation, budgets: impl FnOnce(u32) -> Grant) -> Verdict {
        self.first_seen = Some(self.first_seen.map_or(now.at, |at| at.min(now.at)));
        self.outside.observe(now, std::mem::replace(&mut self.previous_target, now.target));
        self.zero.observe(now);
        self.record.observe(now);

        let mut verdict = Verdict { count: now.target, ..Verdict::default() };
        if now.paused || self.outside.in_maintenance() {
            verdict.set(now.replicas, if now.paused { Hold::Paused } else { Hold::Maintenance });
            (self.shrinking_since, self.blocked_since) = (None, None);
            return verdict;
        }
        match now.pin {
            Some(count) => verdict.set(count, Hold::Pinned { count }),
            None => self.apply_floors(now, &mut verdict),
        }
        if let Grant { ceiling, binds: Some(binding) } = budgets(verdict.count) {
            verdict.set(ceiling, Hold::Budget { binding, ceiling });
        }
        if now.unconfirmed {
            verdict.at_least(now.replicas, Hold::Unconfirmed);
        }
        if now.deploying {
            verdict.at_least(now.replicas, Hold::Deploying);
        }
        self.protect_running_work(now, &mut verdict);
        verdict
    }

    fn apply_floors(&self, now: &Situation, verdict: &mut Verdict) {
        let warmed = |size: u32| size.max(now.min).max(1).min(now.max);
        match now.cluster {
            Some(Cluster::Passive { standby }) => verdict.set(standby.min(now.max), Hold::Passive { standby }),
            Some(Cluster::Warming { size }) => {
                verdict.set(warmed(size).max(now.replicas), Hold::Warming { size: warmed(size) })
            }
            Some(Cluster::Switching { size }) => verdict.at_least(warmed(size).max(now.replicas), Hold::Switching),
            // A switch needs a member to stand by.
            Some(Cluster::Waiting) => verdict.set(now.replicas.max(1), Hold::Switching),
            None => {
                if let Some(hold) = self.zero.keeps_one(now) {
                    verdict.at_least(now.max.min(1), hold);
                }
            }
        }
        if let Some((floor, hold)) = self.outside.floor(now) {
            verdict.at_least(floor, hold);
        }
        let remaining = self.first_seen.map_or(0.0, |at| at + NEW_TARGET_FOR - now.at);
        if now.hosted && remaining > 0.0 {
            verdict.at_least(now.replicas, Hold::NewTarget { remaining });
        }
    }

    fn protect_running_work(&mut self, now: &Situation, verdict: &mut Verdict) {
        let surplus = now.replicas.saturating_sub(verdict.count);
        if surplus == 0 {
            (self.shrinking_since, self.blocked_since) = (None, None);
            return;
        }
        let since = self.shrinking_since.map_or(now.at, |since| since.min(now.at));
        self.shrinking_since = Some(since);
        let mut removal = self.record.removal(now, now.at - since);
        self.blocked_since = (removal.most == 0).then(|| self.blocked_since.unwrap_or(now.at));
        removal.names.truncate(surplus as usize);
        verdict.remove_first = removal.names;
        verdict.at_least(now.replicas.saturating_sub(removal.most), removal.hold);
    }

    /// Whether something else keeps changing the count.
    pub fn is_contested(&self) -> bool {
        self.outside.is_contested()
    }

    /// Since when running work has blocked a scale-down.
    pub fn blocked_since(&self) -> Option<f64> {
        self.blocked_since
    }
}
