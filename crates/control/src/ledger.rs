//! Follows a platform's count, and gives each change of it the reason that it was ordered for.

use crate::target::Target;
use serde_json::{Value, json};
use tidegate_fleet::{FleetState, OutsideChange};
use tidegate_store::ChangeRecord;

/// How long a removed replica is taken to drain where the grace period is unknown, or until the platform shows it.
const ASSUMED_DRAIN: f64 = 30.0;
/// An order may be applied after later ones have replaced it, but not after this many.
const ORDERS_KEPT: usize = 4;
/// Advice is never applied, so it can swing at every step. History gets it this often, in seconds.
const ADVICE_EVERY: f64 = 30.0;
/// For this many seconds after a fail-over, a write of the former node may still reach the platform.
const LATE_WRITE_WITHIN: f64 = 60.0;

/// A count, why it was chosen, and the figures behind that.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub to: u32,
    pub reason: String,
    pub inputs: Value,
}

impl Cause {
    pub fn record(self, service: &str, at: f64, from: u32) -> ChangeRecord {
        ChangeRecord { service: service.into(), at, from, to: self.to, reason: self.reason, inputs: self.inputs }
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    count: Option<u32>,
    /// Orders that may not have been applied yet, oldest first.
    orders: Vec<Cause>,
    outside_changes: Option<u64>,
    /// When this node took over from one that may have left a write under way.
    pub failed_over_at: Option<f64>,
    /// Replicas that were removed, and when their grace period ends.
    removed: Vec<(u32, f64)>,
    /// The last advice in the history, and its time.
    advice: Option<(u32, f64)>,
}

impl Ledger {
    pub fn order(&mut self, cause: Cause) {
        self.orders.retain(|order| order.to != cause.to);
        self.orders.push(cause);
        self.orders.drain(..self.orders.len().saturating_sub(ORDERS_KEPT));
    }

    /// The count before it moved, and the cause, if it has moved since the previous step.
    pub fn follow(&mut self, at: f64, target: Target, fleet: &FleetState) -> Option<(u32, Cause)> {
        self.failed_over_at.take_if(|since| (at - *since).abs() > LATE_WRITE_WITHIN);
        self.removed.retain(|(_, until)| at < *until);
        let to = target.status.replicas;
        let from = self.count.replace(to).filter(|&from| from != to)?;
        if from > to {
            // A grace period of an hour must not hold a budget for replicas that are seen to be gone.
            let longest = if target.status.shows_draining { ASSUMED_DRAIN } else { f64::INFINITY };
            self.removed.push((from - to, at + target.grace().unwrap_or(ASSUMED_DRAIN).min(longest)));
        }
        let ordered = self.orders.iter().position(|order| order.to == to);
        let ours = ordered.and_then(|index| self.orders.drain(..=index).next_back());
        let outside = fleet.outside_change.filter(|change| Some(change.sequence) != self.outside_changes);
        let reason = match outside {
            _ if target.status.deploying => "changed during a deploy",
            Some(change) if self.is_late_write(&change) => {
                "changed just after a fail-over, as by the former node's last write"
            }
            None if fleet.write_error.is_some() => "the platform accepted a count, but did not keep it",
            _ => "changed by something else",
        };
        Some((from, ours.unwrap_or_else(|| Cause { to, reason: reason.into(), inputs: json!({}) })))
    }

    /// A late fall needs no excuse: any fall is corrected, whereas someone else's rise is kept.
    fn is_late_write(&self, change: &OutsideChange) -> bool {
        self.failed_over_at.is_some() && change.to > change.from
    }

    /// The count before an outside change, once for each.
    pub fn changed_from(&mut self, fleet: &FleetState) -> Option<u32> {
        let change = fleet.outside_change.as_ref()?;
        if self.outside_changes.replace(change.sequence) == Some(change.sequence) {
            return None;
        }
        let is_late_write = self.is_late_write(change);
        // A node has one write under way at most.
        self.failed_over_at = None;
        (!is_late_write).then_some(change.from)
    }

    /// Replicas that may still be finishing their work. Hosted platforms seldom say, so their grace period counts.
    pub fn draining(&self, target: Target) -> u32 {
        let within_grace = self.removed.iter().filter(|_| target.facts.hosted).map(|(count, _)| count).sum();
        target.status.draining.max(within_grace)
    }

    /// The advice before this one, when a change of it is due in the history.
    pub fn advise(&mut self, at: f64, replicas: u32, target: u32) -> Option<u32> {
        let (from, since) = *self.advice.get_or_insert((replicas, f64::NEG_INFINITY));
        let is_due = from != target && (at - since).abs() >= ADVICE_EVERY;
        is_due.then(|| {
            self.advice = Some((target, at));
            from
        })
    }
}
