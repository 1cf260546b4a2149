//! Which count to believe, and whose doing a new one is.

use std::ops::RangeInclusive;
use std::time::Duration;
use tidegate_platforms::Manner;
use tokio::time::Instant;

/// How long after a failed attempt the platform might still carry it out.
const LATE_WRITE: Duration = Duration::from_secs(60);

/// Something other than this fleet changed the count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutsideChange {
    /// Counts from 1 within one [`Running`](crate::Running), so that each is acted on once.
    pub sequence: u64,
    pub from: u32,
    pub to: u32,
}

/// What a read said of the count.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// What was expected.
    Confirmed,
    /// Perhaps older than the latest write, and so ignored.
    Lagging,
    /// The first read, or a write of ours that was in doubt.
    Adopted,
    /// The platform accepted a write of this count, and it did not hold.
    Undone(u32),
    Foreign {
        from: u32,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Accepted,
    Refused,
    Unknown,
}

pub struct Count {
    manner: Manner,
    /// The last count that was read and believed.
    confirmed: Option<u32>,
    /// A write that was accepted and has not been read back.
    accepted: Option<u32>,
    in_flight: Option<u32>,
    written_at: Option<Instant>,
    /// What a lagging read could show, and until when.
    echoes: Vec<(RangeInclusive<u32>, Instant)>,
    /// What our writes may have left behind unseen. Each lasts through the first read after its time.
    doubts: Vec<(RangeInclusive<u32>, Outcome, Instant)>,
}

impl Count {
    pub fn new(manner: Manner) -> Self {
        let (echoes, doubts) = (Vec::new(), Vec::new());
        Self { manner, confirmed: None, accepted: None, in_flight: None, written_at: None, echoes, doubts }
    }

    pub fn believed(&self) -> Option<u32> {
        self.accepted.or(self.confirmed)
    }

    pub fn in_flight(&self) -> Option<u32> {
        self.in_flight
    }

    pub fn is_unconfirmed(&self) -> bool {
        self.accepted.is_some()
    }

    /// Whether the platform has `count`, with no write of ours that could yet change it.
    pub fn is_surely(&self, count: u32) -> bool {
        let is_open =
            self.doubts.iter().any(|(counts, outcome, _)| *outcome != Outcome::Accepted && *counts != (count..=count));
        self.believed() == Some(count) && self.in_flight.is_none() && !is_open
    }

    pub fn begin_write(&mut self, count: u32) {
        self.in_flight = Some(count);
    }

    pub fn end_write(&mut self, outcome: Outcome, now: Instant) {
        let Some(count) = self.in_flight.take() else { return };
        if outcome == Outcome::Refused && !self.manner.stepwise {
            return;
        }
        let from = self.believed().unwrap_or(count);
        let reached = if self.manner.stepwise { from.min(count)..=from.max(count) } else { count..=count };
        let lag_ends = now + self.manner.lag;
        // Without reads nothing expires, so a retry must replace its earlier entries.
        self.echoes.retain(|(_, until)| *until > now);
        self.doubts.retain(|(counts, earlier, _)| (counts, *earlier) != (&reached, outcome));
        if outcome == Outcome::Accepted {
            self.echoes.extend([(from..=from, lag_ends), (reached.clone(), lag_ends)]);
            self.accepted = Some(count);
        }
        self.doubts.push((reached, outcome, lag_ends + LATE_WRITE));
        self.written_at = Some(now);
    }

    pub fn read(&mut self, count: u32, started: Instant) -> Verdict {
        let overlaps_write = self.in_flight.is_some() || self.written_at.is_some_and(|at| started <= at);
        let is_echo = self.echoes.iter().any(|(counts, until)| counts.contains(&count) && started < *until);
        let Some(believed) = self.believed().filter(|_| self.confirmed.is_some() || !overlaps_write) else {
            self.confirmed = Some(count);
            return Verdict::Adopted;
        };
        if overlaps_write || (is_echo && count != believed) {
            return Verdict::Lagging;
        }
        let is_ours = self.confirmed.is_none_or(|confirmed| confirmed == count)
            || self.doubts.iter().any(|(counts, ..)| counts.contains(&count));
        let verdict = match self.accepted {
            _ if count == believed => Verdict::Confirmed,
            Some(accepted) if is_ours => Verdict::Undone(accepted),
            None if is_ours => Verdict::Adopted,
            _ => Verdict::Foreign { from: believed },
        };
        if verdict == Verdict::Adopted {
            self.echoes.push((believed..=believed, started + self.manner.lag));
        }
        self.doubts.retain(|(counts, outcome, until)| {
            let is_settled =
                *counts == (count..=count) || (*outcome == Outcome::Accepted && verdict == Verdict::Confirmed);
            !is_settled && started < *until
        });
        (self.confirmed, self.accepted) = (Some(count), None);
        verdict
    }
}
