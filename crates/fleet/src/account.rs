//! One credential's share of a platform's quota.
//!
//! Tidegate keeps to half of the documented limit. A quarter of that half can be spent at once, and the rest comes
//! back evenly over the window. Reads leave part of the burst for writes, and writes may overdraw by one more burst.

use std::time::Duration;
use tidegate_platforms::{Allowance, Quota};
use tokio::time::Instant;

const SHARE: f64 = 0.5;
const BURST: f64 = 0.25;
/// Of the steady rate, for routine polls. The rest refills the burst.
const ROUTINE: f64 = 0.7;
const LONGEST_HOLD: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Priority {
    /// A read ahead of its routine time.
    Extra,
    Routine,
    Write,
}

impl Priority {
    /// How much of the burst may be in use after such a call.
    fn depth(self) -> f64 {
        match self {
            Self::Extra => 0.5,
            Self::Routine => 0.75,
            Self::Write => 2.0,
        }
    }
}

/// The times between reads that a quota affords.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    pub routine: Duration,
    pub quickest: Duration,
}

pub struct Account {
    /// Calls and their window.
    limit: Option<(u32, Duration)>,
    /// When every call so far will have been earned back.
    repaid_at: Instant,
    held_until: Instant,
    /// The user's other tools have nearly used the quota up.
    is_scarce: bool,
    /// The calls that it takes to read every target once.
    pub round: u32,
    pub targets: u32,
}

impl Account {
    pub fn new(quota: Option<&Quota>, now: Instant) -> Self {
        let limit = quota.map(|quota| (quota.calls.max(1), quota.window));
        Self { limit, repaid_at: now, held_until: now, is_scarce: false, round: 0, targets: 0 }
    }

    /// The time that it takes to earn `calls`.
    pub fn price(&self, calls: u32) -> Duration {
        let each = |(limit, window): (u32, Duration)| window.div_f64(f64::from(limit) * SHARE * (1.0 - BURST));
        self.limit.map(each).unwrap_or_default() * calls
    }

    pub fn pace(&self, read_cost: u32) -> Pace {
        let slowdown = if self.is_scarce { 4 } else { 1 };
        Pace { routine: self.price(self.round).div_f64(ROUTINE) * slowdown, quickest: self.price(read_cost) / 4 }
    }

    /// The earliest time, from `wanted` on, at which such a call may be made.
    pub fn ready_at(&self, cost: u32, priority: Priority, wanted: Instant) -> Instant {
        let debt = self.repaid_at.saturating_duration_since(wanted);
        let room = self.burst(priority).saturating_sub(self.price(cost));
        (wanted + debt.saturating_sub(room)).max(self.held_until)
    }

    /// Pays for a call if it may be made now.
    pub fn take(&mut self, cost: u32, priority: Priority, now: Instant) -> bool {
        let is_ready = self.ready_at(cost, priority, now) <= now;
        if is_ready {
            self.charge(cost, now);
        }
        is_ready
    }

    pub fn charge(&mut self, cost: u32, now: Instant) {
        self.repaid_at = self.repaid_at.max(now) + self.price(cost);
    }

    pub fn learn(&mut self, allowance: Allowance, now: Instant) {
        let Some((calls, _)) = &mut self.limit else { return };
        if let Some(reported) = allowance.calls.filter(|reported| *reported > 0 && reported != calls) {
            let debt = self.repaid_at.saturating_duration_since(now);
            self.repaid_at = now + debt.mul_f64(f64::from(*calls) / f64::from(reported)).min(LONGEST_HOLD);
            *calls = reported;
        }
        if let Some(remaining) = allowance.remaining {
            self.is_scarce = remaining < *calls / 10;
        }
    }

    /// After a 429: waits as told or, if not told, gives up extra reads until the burst has refilled.
    pub fn slow_down(&mut self, retry_after: Option<Duration>, now: Instant) {
        match retry_after {
            Some(wait) => self.held_until = self.held_until.max(now + wait.min(LONGEST_HOLD)),
            None => self.repaid_at = self.repaid_at.max(now + self.burst(Priority::Extra)),
        }
    }

    /// The part of the burst that `priority` may use, as the time that it takes to earn.
    fn burst(&self, priority: Priority) -> Duration {
        self.limit.map(|(_, window)| window.mul_f64(priority.depth() * BURST / (1.0 - BURST))).unwrap_or_default()
    }
}
