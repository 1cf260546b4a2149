//! When a fleet of workers may go to zero, and when it must wake.

use crate::line::Line;
use crate::{Observation, Reason};
use serde::{Deserialize, Serialize};

/// Seconds of margin for a replica to be ready before a job falls due, beyond a slow boot.
const EARLY: f64 = 2.0;
/// A sleep shorter than this many seconds, or than a boot, is not worth the restart.
const SHORTEST_SLEEP: f64 = 30.0;
/// After this many bad wakes in a row, each further one multiplies the idle time before zero, up to an hour.
const FORGIVEN: u32 = 2;
const BACKOFF: f64 = 4.0;
const LONGEST_LINGER: f64 = 3600.0;
/// A wake this many seconds after going to zero means that going there was a mistake.
const REBOUND: f64 = 10.0;
/// After this many idle spells in a row that outlasted the usual wait, waiting is taken to catch no job, and is cut to
/// these seconds.
const LONE_JOBS: u32 = 3;
const BRIEF_LINGER: f64 = 5.0;

/// What the way to zero depends on. Times are in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub boot: f64,
    /// How long the rule would stay idle first.
    pub linger: f64,
    /// A job that wakes the fleet cannot start within `max_wait`.
    pub waking_is_late: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Zero {
    idle_since: Option<f64>,
    asleep_since: Option<f64>,
    /// Wakes in a row that came at once, or that made a job late.
    bad_wakes: u32,
    /// The wake that is being asked for is a bad one.
    waking_badly: bool,
    /// Idle spells in a row that were longer than the usual wait before zero.
    long_spells: u32,
}

impl Zero {
    /// Follows every line that has data, whatever the rule wants.
    pub fn observe(&mut self, line: &Line, seen: &Observation, terms: Terms) {
        let active = line.has_work() || seen.due.is_some_and(|due| due > 0);
        if let Some(since) = self.idle_since.filter(|_| active) {
            let was_long = line.at - since > terms.linger;
            self.long_spells = if was_long { self.long_spells.saturating_add(1) } else { 0 };
        }
        // The first replica gets its boot and then the whole idle time.
        if active || line.elapsed.is_none() || line.ready == 0 && line.replicas > 0 && self.asleep_since.is_some() {
            self.idle_since = None;
        }
        if !active {
            self.idle_since.get_or_insert(line.at);
        }
        if line.replicas == 0 {
            let slept = line.at - *self.asleep_since.get_or_insert(line.at);
            self.waking_badly = line.has_queue() && (terms.waking_is_late || slept < REBOUND + terms.boot);
        } else if self.asleep_since.take().is_some() {
            self.bad_wakes = if self.waking_badly { self.bad_wakes.saturating_add(1) } else { 0 };
        }
    }

    /// The data is missing, so the fleet has not been seen to be idle.
    pub fn interrupt(&mut self) {
        self.idle_since = None;
    }

    /// Whether a replica is needed although the rule wants none, and why or why not.
    pub fn review(&self, line: &Line, seen: &Observation, terms: Terms) -> (bool, Reason) {
        let awake = line.replicas > 0;
        let lead = 1.2 * terms.boot + line.step + EARLY;
        let notice = if awake { lead + terms.boot.max(SHORTEST_SLEEP) } else { lead };
        // A time that has passed with nothing due belongs to a job that no worker would promote.
        let due_in = seen.next_due.map(|due| due - seen.at).filter(|&after| after > -notice || seen.due.is_none());
        let reason = if line.has_queue() {
            Reason::WorkWaits
        } else if let Some(due) = seen.due.filter(|&due| due > 0) {
            Reason::JobsDue { due }
        } else if let Some(cause) = &seen.keep_awake {
            Reason::KeptAwake { cause: cause.clone() }
        } else if let Some(after) = due_in.filter(|&after| after <= notice) {
            Reason::DueSoon { after: after.max(0.0), boot: terms.boot }
        } else if !awake {
            return (false, Reason::Asleep { due_in });
        } else if let Some(since) = self.idle_since {
            let backoff = BACKOFF.powi(self.bad_wakes.saturating_sub(FORGIVEN).min(10).cast_signed());
            let patient = match self.long_spells >= LONE_JOBS && line.busy.is_some() {
                _ if backoff > 1.0 => terms.linger.max(SHORTEST_SLEEP) * backoff,
                true => terms.linger.min(BRIEF_LINGER),
                false => terms.linger,
            };
            // A job that has just started shows only at its worker's next heartbeat.
            let linger = patient.min(LONGEST_LINGER).max(1.5 * line.lag.unwrap_or(0.0));
            let idle = line.at - since;
            if idle >= linger {
                return (false, Reason::Asleep { due_in });
            }
            Reason::Lingering { idle, linger, bad_wakes: if backoff > 1.0 { self.bad_wakes } else { 0 } }
        } else {
            Reason::WorkRuns
        };
        (true, reason)
    }
}
