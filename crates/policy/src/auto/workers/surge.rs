//! A surge that recurs needs the fewest replicas if they are ready as it begins. The cost of workers does not look
//! that far, and would let a queue build first.

use super::super::Service;
use crate::Reason;
use crate::forecast::{EventKind, Habit, Outlook};

/// With a `max_wait` of this many boots, the cost of workers sees a surge in time by itself.
const ROOMY_BOOTS: f64 = 2.5;
/// A rise's jobs can be worked off over its length plus this many `max_wait`s.
const STRETCH: f64 = 1.3;
/// The share of that need that is ordered. Heights vary, and the rest can follow once this one shows.
const SHARE: f64 = 0.9;
/// Where `max_wait` leaves no time for that, the share rises to this. Each boot in `max_wait` takes `SHARE_CUT` off.
const FULL_SHARE: f64 = 1.2;
const SHARE_CUT: f64 = 0.4;
/// Replicas are ordered this many boots ahead, or so that a slow boot ends within a part of `max_wait`.
const LEAD: f64 = 0.9;
const SLOW_BOOT: f64 = 1.4;
const SLOW_BOOT_WAITS: f64 = 0.7;

/// The replicas that must be ordered by now for a habit's next occurrence. `pace` is a replica's jobs a second.
pub fn fewest_replicas(service: &Service, outlook: &Outlook, habit: &Habit, pace: f64) -> Option<(u32, Reason)> {
    let (Service { line, boot, max_wait, .. }, event) = (*service, habit.next);
    let since_last = habit.came_at.map_or(f64::INFINITY, |at| line.at - at);
    let share = (FULL_SHARE - SHARE_CUT * max_wait / boot).max(SHARE);
    // The rate to serve, and whether the last occurrence is so young that its own measurements cannot yet take over.
    let (rate, under_way) = if event.kind == EventKind::Batch {
        (event.level + share * event.size / max_wait, since_last < max_wait && line.has_queue())
    } else {
        let stretched = event.lasts.map_or(1.0, |lasts| lasts / (lasts + STRETCH * max_wait));
        let raised = outlook.level > event.level - 0.75 * event.size;
        (event.level - event.size * (1.0 - share * stretched), since_last < boot && raised)
    };
    let lead = (LEAD * boot).max(SLOW_BOOT * boot - SLOW_BOOT_WAITS * max_wait) + 2.0 * habit.jitter + line.step;
    let after = if under_way { 0.0 } else { (event.at - line.at).max(0.0) };
    let count = (rate / pace).round() as u32;
    (max_wait < ROOMY_BOOTS * boot && after < lead)
        .then_some((count, Reason::Surge { after, period: habit.period, count }))
}
