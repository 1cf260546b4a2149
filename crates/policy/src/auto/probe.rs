//! Feels for the right count, until a replica's pace is known or where the signals can never show it.

use super::Situation;
use super::curve::late_share;
use crate::Reason;
use crate::learn::Mean;
use serde::{Deserialize, Serialize};

/// Calm seconds before a step down. A quick service waits only for a few boots and `max_wait`s.
const PATIENCE: f64 = 30.0;
const QUICK_PATIENCE: f64 = 3.0;
/// A count that proved too low is not tried again for this many seconds, doubling each time up to an hour.
const FIRST_BAN: f64 = 60.0;
const LONGEST_BAN: f64 = 3600.0;
/// Seconds behind the share of late requests.
const WEB_MEMORY: f64 = 10.0;

enum Pressure {
    /// Work waits too long, and the count should grow by this factor, to at most `useful`.
    High {
        factor: f64,
        useful: u32,
    },
    Fair,
    /// Nothing waits, and at most `needed` replicas are in use.
    Low {
        needed: u32,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Probe {
    calm_since: Option<f64>,
    /// When the queue began, and its greatest depth since with the time of that.
    queue_since: Option<f64>,
    deepest: (f64, f64),
    late: Mean,
    /// The count that we last stepped down to.
    tried: Option<u32>,
    ban: Ban,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Ban {
    count: u32,
    until: f64,
    length: f64,
}

impl Probe {
    pub fn workers(&mut self, now: &Situation, slots: Option<f64>) -> (u32, Reason) {
        let Situation { line, max_wait, boot, .. } = *now;
        let replicas_for = |jobs: f64| (jobs / slots.unwrap_or(1.0)).ceil() as u32;
        let pressure = if line.has_queue() {
            let wait = self.wait_in_queue(now);
            let running = line.busy.map_or(line.replicas, replicas_for).max(line.ready);
            let useful = line.waiting.map_or(u32::MAX, |waiting| running.saturating_add(replicas_for(waiting)));
            let urgent = wait > (max_wait / 2.0 - boot).max(max_wait / 4.0);
            if urgent { Pressure::High { factor: 2.0, useful } } else { Pressure::Fair }
        } else {
            self.queue_since = None;
            Pressure::Low { needed: line.busy.map_or(u32::MAX, |busy| replicas_for(2.0 * busy)) }
        };
        let count = self.respond(now, pressure);
        (count, Reason::Probing { waiting: line.waiting, wait: line.wait, max_wait, from: line.replicas, count })
    }

    /// The oldest job's age. Without one: how long the queue has stood, or will take to drain if that is sooner.
    fn wait_in_queue(&mut self, now: &Situation) -> f64 {
        let (at, waiting) = (now.line.at, now.line.waiting.unwrap_or(0.0));
        if self.queue_since.is_none() || waiting >= self.deepest.1 {
            self.deepest = (at, waiting);
        }
        let stood = at - *self.queue_since.get_or_insert(at);
        let drained = self.deepest.1 - waiting;
        let to_drain = if drained > 0.0 { waiting * (at - self.deepest.0) / drained } else { f64::INFINITY };
        now.line.wait.unwrap_or(stood.min(to_drain))
    }

    /// `share` is the line's share of late requests, where they are counted.
    pub fn web(&mut self, now: &Situation, share: Option<f64>) -> (u32, Reason) {
        let Situation { line, max_wait, allowance, .. } = *now;
        let p95 = line.wait.unwrap_or(0.0);
        let share = share.unwrap_or_else(|| late_share(p95, max_wait));
        self.late.hold(share, line.elapsed.unwrap_or(WEB_MEMORY), WEB_MEMORY);
        let recent = self.late.get().unwrap_or(share);
        let pressure = if share.min(recent) > 3.0 * allowance {
            Pressure::High { factor: 1.0 + recent, useful: line.completed.map_or(u32::MAX, |done| done as u32) }
        } else if recent < allowance / 10.0 || share == 0.0 && recent < allowance {
            let idle = line.completed == Some(0.0) || line.throughput == Some(0.0);
            Pressure::Low { needed: if idle { 0 } else { u32::MAX } }
        } else {
            Pressure::Fair
        };
        let count = self.respond(now, pressure);
        (count, Reason::Probing { waiting: None, wait: line.wait, max_wait, from: line.replicas, count })
    }

    fn respond(&mut self, now: &Situation, pressure: Pressure) -> u32 {
        let Situation { line, boots, boot, max_wait, .. } = *now;
        let (at, current) = (line.at, line.replicas);
        let unchanged_for = boots.changed_at().map_or(f64::INFINITY, |changed| at - changed);
        if !matches!(pressure, Pressure::Low { .. }) || line.elapsed.is_none() {
            self.calm_since = None;
        }
        match pressure {
            Pressure::High { factor, useful } => {
                if self.tried.take() == Some(current) {
                    let recurred = at < self.ban.until + LONGEST_BAN;
                    let length =
                        if recurred { (2.0 * self.ban.length).clamp(FIRST_BAN, LONGEST_BAN) } else { FIRST_BAN };
                    self.ban = Ban { count: current, until: at + length, length };
                }
                // The last step gets time to boot and to show what it does.
                let shown = unchanged_for >= boot + (max_wait / 4.0).max(line.step).max(boot / 3.0);
                let more = ((f64::from(current) * factor).ceil() as u32).max(current.saturating_add(1));
                if shown && !boots.is_booting(at, boot) { more.min(useful).max(current) } else { current }
            }
            Pressure::Fair => current,
            Pressure::Low { needed } => {
                let calm_for = (at - *self.calm_since.get_or_insert(at)).min(unchanged_for);
                let patience = PATIENCE.min(QUICK_PATIENCE * (boot + max_wait)).max(1.5 * line.lag.unwrap_or(0.0));
                // The longer the calm, the longer the stride.
                let share = if at - self.calm_since.unwrap_or(at) > 3.0 * patience { 4 } else { 10 };
                let fewer = current.saturating_sub(1 + current / share).min(needed).max(1);
                let banned = at < self.ban.until && fewer <= self.ban.count && needed > 0;
                if calm_for < patience * now.reluctance || banned || fewer >= current {
                    return current;
                }
                *self.tried.insert(fewer)
            }
        }
    }
}
