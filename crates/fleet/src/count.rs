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
    /// The latest write failed in a way that leaves its effect unknown.
    is_open: bool,
    /// What a lagging read could show, and until when.
    echoes: Vec<(RangeInclusive<u32>, Instant)>,
    doubts: Vec<Doubt>,
}

/// What a write of ours may have left behind unseen. It lasts through the first read after its time.
struct Doubt {
    counts: RangeInclusive<u32>,
    was_accepted: bool,
    until: Instant,
}

impl Count {
    pub fn new(manner: Manner) -> Self {
        let (echoes, doubts) = (Vec::new(), Vec::new());
        Self {
            manner,
            confirmed: None,
            accepted: None,
            in_flight: None,
            written_at: None,
            is_open: false,
            echoes,
            doubts,
        }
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
        self.believed() == Some(count) && self.in_flight.is_none() && !self.is_open
    }

    pub fn begin_write(&mut self, count: u32) {
        self.in_flight = Some(count);
    }

    pub fn end_write(&mut self, outcome: Outcome, now: Instant) {
        let Some(count) = self.in_flight.take() else { return };
        if outcome == Outcome::Refused && !self.manner.stepwise {
            return;
        }
        let (from, lag_ends, was_accepted) = (self.believed(), now + self.manner.lag, outcome == Outcome::Accepted);
        let other_end = from.filter(|_| self.manner.stepwise).unwrap_or(count);
        let counts = count.min(other_end)..=count.max(other_end);
        if was_accepted {
            let unsure = self.doubts.iter().filter(|doubt| !doubt.was_accepted).map(|doubt| doubt.counts.clone());
            let on_the_way = self.manner.stepwise.then(|| counts.clone());
            let earlier: Vec<_> = unsure.chain(on_the_way).chain(from.map(|from| from..=from)).collect();
            earlier.into_iter().for_each(|counts| self.echo(counts, lag_ends));
            self.accepted = Some(count);
        }
        // Without reads nothing expires, so a retry must replace its earlier entry.
        self.doubts.retain(|doubt| (&doubt.counts, doubt.was_accepted) != (&counts, was_accepted));
        self.doubts.push(Doubt { counts, was_accepted, until: lag_ends + LATE_WRITE });
        (self.written_at, self.is_open) = (Some(now), !was_accepted);
    }

    pub fn read(&mut self, count: u32, started: Instant) -> Verdict {
        self.echoes.retain(|(_, until)| started < *until);
        let overlaps_write = self.in_flight.is_some() || self.written_at.is_some_and(|at| started <= at);
        let Some(believed) = self.believed().filter(|_| self.confirmed.is_some() || !overlaps_write) else {
            self.confirmed = Some(count);
            return Verdict::Adopted;
        };
        // Even the expected count proves nothing if the target had it a moment ago too.
        if overlaps_write || self.echoes.iter().any(|(counts, _)| counts.contains(&count)) {
            return Verdict::Lagging;
        }
        let is_ours = self.confirmed.is_none_or(|confirmed| confirmed == count)
            || self.doubts.iter().any(|doubt| doubt.counts.contains(&count));
        let verdict = match self.accepted {
            _ if count == believed => Verdict::Confirmed,
            Some(accepted) if is_ours => Verdict::Undone(accepted),
            None if is_ours => Verdict::Adopted,
            _ => Verdict::Foreign { from: believed },
        };
        if verdict == Verdict::Adopted {
            self.echo(believed..=believed, started + self.manner.lag);
        }
        self.doubts.retain(|doubt| started < doubt.until && !(doubt.was_accepted && verdict == Verdict::Confirmed));
        if self.doubts.iter().all(|doubt| doubt.counts == (count..=count)) {
            self.doubts.clear();
            self.is_open = false;
        }
        (self.confirmed, self.accepted) = (Some(count), None);
        verdict
    }

    fn echo(&mut self, counts: RangeInclusive<u32>, until: Instant) {
        self.echoes.retain(|(earlier, _)| *earlier != counts);
        self.echoes.push((counts, until));
    }
}
