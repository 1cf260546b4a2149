//! Feels for the right count, until a replica's pace is known or where the signals can never show it.

use super::Service;
use crate::Reason;
use crate::line::Line;
use serde::{Deserialize, Serialize};

/// Calm seconds before a step down. A quick service waits only for a few boots and `max_wait`s.
const PATIENCE: f64 = 30.0;
const QUICK_PATIENCE: f64 = 3.0;
/// A count that proved too low is not tried again for this many seconds, doubling each time up to an hour.
const FIRST_BAN: f64 = 240.0;
const LONGEST_BAN: f64 = 3600.0;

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
    /// Seconds of lines in a row on which nothing waited.
    calm_for: f64,
    queue: Option<Standing>,
    /// The count that we last stepped down to.
    tried: Option<u32>,
    ban: Ban,
}

/// A queue that has not been empty for a while.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Standing {
    since: f64,
    waiting: f64,
    /// The sum of the falls in its depth: at least so many jobs have left it.
    left: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Ban {
    count: u32,
    until: f64,
    length: f64,
}

impl Probe {
    pub fn workers(
        &mut self,
        service: &Service,
        slots: Option<f64>,
        reluctance: f64,
        reasons: &mut Vec<Reason>,
    ) -> u32 {
        let Service { line, max_wait, boot, .. } = *service;
        let replicas_for = |jobs: f64| (jobs / slots.unwrap_or(1.0)).ceil() as u32;
        let pressure = if line.has_queue() {
            let wait = self.wait_in_queue(line);
            let running = line.busy.map_or(line.replicas, replicas_for).max(line.ready);
            let useful = line.waiting.map_or(u32::MAX, |waiting| running.saturating_add(replicas_for(waiting)));
            let urgent =
                wait > if line.wait.is_some() { (max_wait / 2.0 - boot).max(max_wait / 4.0) } else { 0.75 * max_wait };
            let factor = match (line.wait, wait > 2.0 * max_wait) {
                (Some(_), true) => 4.0,
                // Without an age the wait is only a bound, and small steps let the pace show.
                (None, false) if line.ready > 3 => 1.3,
                _ => 2.0,
            };
            if urgent { Pressure::High { factor, useful } } else { Pressure::Fair }
        } else {
            self.queue = None;
            Pressure::Low { needed: line.busy.map_or(u32::MAX, |busy| replicas_for(2.0 * busy)) }
        };
        self.respond(service, pressure, reluctance, reasons)
    }

    /// The oldest job's age. Without one: how long the queue has stood or, if shorter, how long it would take to
    /// drain at the rate at which jobs have been seen to leave it.
    fn wait_in_queue(&mut self, line: &Line) -> f64 {
        let waiting = line.waiting.unwrap_or(0.0);
        let queue = self.queue.get_or_insert(Standing { since: line.at, waiting, left: 0.0 });
        queue.left += (std::mem::replace(&mut queue.waiting, waiting) - waiting).max(0.0);
        line.wait.unwrap_or((line.at - queue.since) * (waiting / queue.left.max(waiting).max(1.0)))
    }

    /// `late` is the recent share of late requests, which may be `alarming`.
    pub fn web(
        &mut self,
        service: &Service,
        late: f64,
        alarming: bool,
        reluctance: f64,
        reasons: &mut Vec<Reason>,
    ) -> u32 {
        let idle = service.line.throughput.or(service.line.completed) == Some(0.0);
        let pressure = match late < service.allowance / 10.0 {
            _ if alarming => Pressure::High { factor: 1.0 + late, useful: u32::MAX },
            true => Pressure::Low { needed: if idle { 0 } else { u32::MAX } },
            false => Pressure::Fair,
        };
        self.respond(service, pressure, reluctance, reasons)
    }

    fn respond(&mut self, service: &Service, pressure: Pressure, reluctance: f64, reasons: &mut Vec<Reason>) -> u32 {
        let (Line { waiting, wait, replicas: from, .. }, max_wait) = (*service.line, service.max_wait);
        let count = self.step(service, pressure, reluctance).max(1);
        reasons.push(Reason::Probing { waiting, wait, max_wait, from, count });
        count
    }

    fn step(&mut self, service: &Service, pressure: Pressure, reluctance: f64) -> u32 {
        let Service { line, boots, boot, max_wait, .. } = *service;
        let (at, current) = (line.at, line.replicas);
        let unchanged_for = boots.changed_at().map_or(f64::INFINITY, |changed| at - changed);
        let calm = matches!(pressure, Pressure::Low { .. });
        self.calm_for = line.elapsed.filter(|_| calm).map_or(0.0, |elapsed| self.calm_for + elapsed);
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
                let calm_for = self.calm_for.min(unchanged_for);
                let patience = PATIENCE.min(QUICK_PATIENCE * (boot + max_wait)).max(1.5 * line.lag.unwrap_or(0.0));
                // The longer the calm, the longer the stride.
                let share = if self.calm_for > 3.0 * patience { 4 } else { 10 };
                let fewer = current.saturating_sub(1 + current / share).min(needed).max(1);
                let banned = at < self.ban.until && fewer <= self.ban.count && needed > 0;
                if calm_for < patience * reluctance || banned || fewer >= current {
                    return current;
                }
                *self.tried.insert(fewer)
            }
        }
    }
}
