//! When a node may act, and when the others may take it for dead. Nothing here reads a clock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};
use tidegate_store::coordination::Node;

pub(crate) const RENEW_EVERY: Duration = Duration::from_secs(1);

/// A node acts for this long after sending a renewal. The rest of [`EXPIRY`] lets its last write land.
pub(crate) const PERMITTED_FOR: Duration = Duration::from_secs(8);
const EXPIRY: Duration = Duration::from_secs(10);

/// Longer than a healthy node goes between renewals.
pub(crate) const MISSED: Duration = Duration::from_secs(3);

/// A moment on both of this machine's clocks: the steady one stands still while the machine sleeps, and the other can
/// be set back.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub steady: Instant,
    pub wall: SystemTime,
}

impl Moment {
    /// Whether a renewal sent at this moment still counts.
    pub fn permits(self, now: Self) -> bool {
        let wall = now.wall.duration_since(self.wall).unwrap_or_default();
        now.steady.checked_duration_since(self.steady).is_some_and(|steady| steady.max(wall) < PERMITTED_FOR)
    }
}

/// Watches the nodes' renewals. Leases expire by the database's clock, but that can jump, and after an outage everyone is
/// overdue; so a node is dead only once it has also been seen to miss its beats.
#[derive(Default)]
pub(crate) struct Watch {
    /// Each node's count of renewals, and since when it has stood there.
    seen: BTreeMap<i64, (i64, Instant)>,
}

impl Watch {
    pub fn dead<'a>(&mut self, nodes: &'a [Node], now: Instant) -> Vec<&'a Node> {
        let since =
            |node: &Node| self.seen.get(&node.id).filter(|(beats, _)| *beats == node.beats).map(|(_, since)| *since);
        self.seen = nodes.iter().map(|node| (node.id, (node.beats, since(node).unwrap_or(now)))).collect();
        let is_dead = |node: &&Node| {
            let still_for = now - self.seen[&node.id].1;
            still_for >= EXPIRY || (still_for >= MISSED && node.silence >= EXPIRY.as_secs_f64())
        };
        nodes.iter().filter(is_dead).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_permit_ends_by_whichever_clock_has_gone_further() {
        let sent = Moment { steady: Instant::now(), wall: SystemTime::now() };
        let day = Duration::from_secs(86_400);
        let later = |steady, wall| Moment { steady: sent.steady + Duration::from_secs(steady), wall };
        assert!(sent.permits(later(7, sent.wall + Duration::from_secs(7))));
        assert!(sent.permits(later(1, sent.wall - day)));
        assert!(!sent.permits(later(8, sent.wall - day)), "the wall clock was set back");
        assert!(!sent.permits(later(1, sent.wall + day)), "the machine slept");
        assert!(!later(5, sent.wall).permits(sent), "a faked steady clock went back");
    }

    /// The second at which a node is found dead, given its beats and its silence by the database's clock.
    fn found_dead(node_at: impl Fn(u64) -> (u64, f64)) -> Option<u64> {
        let (mut watch, start) = (Watch::default(), Instant::now());
        (0..30).find(|second| {
            let (beats, silence) = node_at(*second);
            let nodes = [Node { id: 1, beats: beats as i64, age: 0.0, silence }];
            !watch.dead(&nodes, start + Duration::from_secs(*second)).is_empty()
        })
    }

    #[test]
    fn only_a_node_that_stops_renewing_is_dead_whatever_the_database_clock_does() {
        assert_eq!(found_dead(|second| (0, second as f64)), Some(10));
        assert_eq!(found_dead(|second| (0, 3600.0 + second as f64)), Some(3), "it died long ago");
        assert_eq!(found_dead(|second| (0, second as f64 - 3600.0)), Some(10), "the clock went back");
        assert_eq!(found_dead(|second| (second / 2, 3600.0)), None, "the clock went forward");
    }
}
