//! When to read and write next, and what to tell the control loop. It is handed the time and does no I/O.

use crate::account::{Pace, Priority};
use crate::batch::Reading;
use crate::count::{Count, Outcome, OutsideChange, Verdict};
use std::time::Duration;
use tidegate_platforms::{Change, Error, ErrorKind, Manner, Status};
use tokio::time::Instant;

const SECOND: Duration = Duration::from_secs(1);
const HOSTED_POLL: Duration = Duration::from_secs(5);
/// A fall needs a read this recent, or it could cut into an unseen deploy or undo an unseen rise.
const FRESH: Duration = Duration::from_secs(10);
/// A deploy that lasts longer has stalled, and must not hold the count up for good.
const LONGEST_DEPLOY: Duration = Duration::from_secs(3600);
/// How long to believe a limit that a refusal named, since it can be raised.
const LIMIT_MEMORY: Duration = Duration::from_secs(900);
/// Later attempts at a write queue up with the reads, so that one that always fails cannot starve them.
const URGENT_ATTEMPTS: u32 = 3;

/// A running fleet, as far as is known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FleetState {
    /// The last good read, with the count of any write that was accepted since.
    pub status: Option<Status>,
    /// Why the latest read failed, if it did.
    pub read_error: Option<Error>,
    /// A count that was asked for, and that the platform has not accepted yet.
    pub pending: Option<u32>,
    /// Why `pending` is not applied. Waiting for a deploy is no error.
    pub write_error: Option<Error>,
    /// The latest outside change. It cancels a pending write.
    pub outside_change: Option<OutsideChange>,
}

pub struct Tracker {
    hosted: bool,
    manner: Manner,
    count: Count,
    status: Option<Status>,
    outside_change: Option<OutsideChange>,
    deploying_since: Option<Instant>,
    limit: Option<(u32, Instant)>,

    /// When the latest read started and finished.
    last_read: Option<(Instant, Instant)>,
    read_failure: Option<(Error, u32)>,
    /// Since when something has been under way that is worth watching closely.
    watching_since: Option<Instant>,

    wanted: Option<Change>,
    /// The latest write that was accepted, to repeat if it does not hold.
    accepted: Option<Change>,
    write_failure: Option<WriteFailure>,
    next_attempt: Instant,
    cooled_at: Instant,
}

struct WriteFailure {
    error: Error,
    count: u32,
    attempts: u32,
    since: Instant,
    /// The write was accepted and did not hold, so only a read can show that a later one works.
    was_undone: bool,
}

/// `first`, doubled for each failure after the first, up to `longest`.
fn back_off(failures: u32, first: u64, longest: u64) -> Duration {
    Duration::from_secs((first << failures.saturating_sub(1).min(16)).min(longest))
}

impl Tracker {
    pub fn new(hosted: bool, manner: Manner, now: Instant) -> Self {
        let manner = if hosted { manner } else { Manner { lag: Duration::ZERO, ..manner } };
        Self {
            hosted,
            manner,
            count: Count::new(manner),
            status: None,
            outside_change: None,
            deploying_since: None,
            limit: None,
            last_read: None,
            read_failure: None,
            watching_since: None,
            wanted: None,
            accepted: None,
            write_failure: None,
            next_attempt: now,
            cooled_at: now,
        }
    }

    pub fn state(&self) -> FleetState {
        let status = self.status.clone().map(|status| {
            let replicas = self.count.believed().unwrap_or(status.replicas);
            let ceilings = status.ceiling.into_iter().chain(self.limit.map(|(limit, _)| limit));
            // A count that the platform runs is one that it allows, and a wrong ceiling must not force a fall.
            let ceiling = ceilings.min().map(|ceiling| ceiling.max(status.replicas));
            let ready = status.ready.map(|ready| ready.min(replicas));
            Status { replicas, ready, ceiling, deploying: status.deploying || self.awaits_deploy(), ..status }
        });
        let is_unresolved = self.wanted.is_some() || self.count.is_unconfirmed();
        let failure = self.write_failure.as_ref().filter(|_| is_unresolved && !self.awaits_deploy());
        FleetState {
            status,
            read_error: self.read_failure.as_ref().map(|(error, _)| error.clone()),
            pending: self.wanted.as_ref().map(|change| change.count).or(self.count.in_flight()),
            write_error: failure.map(|failure| failure.error.clone()),
            outside_change: self.outside_change,
        }
    }

    pub fn set(&mut self, change: Change, now: Instant) {
        if let Some(failure) = &self.write_failure {
            let is_about_another_count = failure.count != change.count
                && matches!(failure.error.kind, ErrorKind::Refused | ErrorKind::OverLimit { .. });
            if is_about_another_count {
                self.next_attempt = now;
            }
            if self.wanted.is_none() && !self.count.is_unconfirmed() && now > self.next_attempt + FRESH {
                self.write_failure = None;
            }
        }
        self.wanted = (!self.count.is_surely(change.count)).then_some(change);
    }

    pub fn cancel(&mut self) {
        self.wanted = None;
    }

    /// When to attempt the wanted write. There is no such time while it waits for a read.
    pub fn next_write(&self, now: Instant) -> Option<(Instant, Priority)> {
        self.wanted.as_ref()?;
        let at = self.write_time(now);
        let is_blocked =
            self.is_fall() && (self.is_seen_deploying() || self.read_failure.is_some() || self.is_stale(at));
        let attempts = self.write_failure.as_ref().map_or(0, |failure| failure.attempts);
        (!is_blocked).then_some((at, if attempts < URGENT_ATTEMPTS { Priority::Write } else { Priority::Routine }))
    }

    pub fn begin_write(&mut self) -> Option<Change> {
        self.wanted.clone().inspect(|change| self.count.begin_write(change.count))
    }

    pub fn end_write(&mut self, change: Change, result: Result<(), Error>, now: Instant) {
        let count = change.count;
        let outcome = match &result {
            Ok(()) => Outcome::Accepted,
            Err(Error { kind: ErrorKind::Unavailable, .. }) => Outcome::Unknown,
            Err(_) => Outcome::Refused,
        };
        self.count.end_write(outcome, now);
        self.watching_since = Some(now);
        match result {
            Ok(()) => {
                self.wanted.take_if(|wanted| wanted.count == count);
                self.accepted = Some(change);
                self.write_failure.take_if(|failure| !failure.was_undone);
                self.cooled_at = now + self.manner.cooldown;
            }
            Err(Error { kind: ErrorKind::OverLimit { limit }, .. }) if self.settle_for(limit, count, now) => {}
            Err(error) => self.fail(error, count, false, now),
        }
    }

    /// The times at which a read is wanted, each with its claim on the quota.
    pub fn next_reads(&self, pace: Pace, now: Instant) -> Vec<(Instant, Priority)> {
        let Some((started, finished)) = self.last_read else { return vec![(now, Priority::Routine)] };
        let routine = pace.routine.max(if self.hosted { HOSTED_POLL } else { SECOND });
        if let Some((_, failures)) = self.read_failure {
            let wait = back_off(failures, 1, 30);
            return vec![(finished + wait.max(routine), Priority::Routine), (finished + wait, Priority::Extra)];
        }
        let mut reads = vec![(finished + routine, Priority::Routine)];
        if let Some(since) = self.watching_since {
            // Gaps of a quarter of the time so far measure any boot to about that precision.
            let gap = (finished.saturating_duration_since(since) / 4).max(pace.quickest).max(SECOND);
            reads.push((if started <= since { since.max(finished) + SECOND } else { finished + gap }, Priority::Extra));
        }
        if self.is_fall() && !self.is_seen_deploying() && self.is_stale(self.write_time(now)) {
            reads.push((
                self.write_time(now),
                if self.write_failure.is_some() { Priority::Routine } else { Priority::Write },
            ));
        }
        reads
    }

    pub fn observe(&mut self, Reading { started, finished: now, result }: Reading) {
        self.last_read = Some((started, now));
        let mut status = match result {
            Ok(status) => status,
            Err(error) => {
                let failures = self.read_failure.as_ref().map_or(0, |(_, failures)| *failures);
                self.read_failure = Some((error, failures.saturating_add(1)));
                return;
            }
        };
        self.read_failure = None;
        self.limit.take_if(|(_, until)| now > *until);
        self.deploying_since = status.deploying.then(|| self.deploying_since.unwrap_or(now));
        if self.deploying_since.is_some_and(|since| now > since + LONGEST_DEPLOY) {
            status.deploying = false;
            status.warnings.push("a deploy has been under way for over an hour, and no longer holds the count".into());
        }
        if self.is_seen_deploying() && !status.deploying && self.awaits_deploy() {
            self.next_attempt = now;
        }
        // A deploy can reset the count as it ends, so the first read after one is excused too.
        let is_excused = !self.hosted || status.deploying || self.is_seen_deploying() || self.awaits_deploy();
        self.judge(status.replicas, started, is_excused, now);
        let is_moving = self.count.is_unconfirmed()
            || status.ready.is_some_and(|ready| ready < status.replicas)
            || status.draining > 0
            || (status.deploying && self.wanted.is_some())
            || self.watching_since.is_some_and(|since| started <= since && now > since);
        self.watching_since = is_moving.then(|| self.watching_since.unwrap_or(started));
        self.status = Some(status);
    }

    fn judge(&mut self, read: u32, started: Instant, is_excused: bool, now: Instant) {
        let was_unconfirmed = self.count.is_unconfirmed();
        match self.count.read(read, started) {
            Verdict::Confirmed if was_unconfirmed => _ = self.write_failure.take_if(|failure| failure.was_undone),
            Verdict::Undone(count) if self.hosted => {
                let message = format!(
                    "the platform accepted a count of {count} but still has {read}: look for a config file or another \
                     autoscaler that overrides it"
                );
                let kind = if is_excused { ErrorKind::Deploying } else { ErrorKind::Refused };
                self.fail(Error::new(kind, message), count, !is_excused, now);
                self.wanted = self.wanted.take().or_else(|| self.accepted.take());
            }
            Verdict::Foreign { from } if !is_excused => {
                let sequence = self.outside_change.map_or(1, |last| last.sequence + 1);
                self.outside_change = Some(OutsideChange { sequence, from, to: read });
                self.wanted = None;
            }
            Verdict::Lagging => return,
            _ => {}
        }
        if self.wanted.take_if(|change| self.count.is_surely(change.count)).is_some() {
            (self.write_failure, self.next_attempt) = (None, now);
        }
    }

    /// Notes a limit that refused `count`, and goes as far as it allows. False if that is no further.
    fn settle_for(&mut self, limit: u32, count: u32, now: Instant) -> bool {
        let current = self.count.believed().unwrap_or(0);
        if (current..count).contains(&limit) {
            self.limit = Some((limit, now + LIMIT_MEMORY));
        }
        let is_further = current < limit && limit < count;
        if let Some(change) = self.wanted.as_mut().filter(|_| is_further) {
            change.count = change.count.min(limit);
        }
        is_further
    }

    fn fail(&mut self, error: Error, count: u32, was_undone: bool, now: Instant) {
        let earlier = self
            .write_failure
            .take()
            .filter(|earlier| (earlier.error.kind == ErrorKind::Deploying) == (error.kind == ErrorKind::Deploying));
        let (attempts, since) = earlier.map_or((1, now), |earlier| (earlier.attempts.saturating_add(1), earlier.since));
        self.next_attempt = now
            + match error.kind {
                ErrorKind::Unavailable | ErrorKind::RateLimited { .. } => back_off(attempts, 1, 30),
                ErrorKind::Deploying => back_off(attempts, 2, 15),
                ErrorKind::Denied | ErrorKind::NotFound => back_off(attempts, 5, 60),
                ErrorKind::Refused | ErrorKind::OverLimit { .. } => back_off(attempts, 5, 300),
            };
        self.write_failure = Some(WriteFailure { error, count, attempts, since, was_undone });
    }

    fn write_time(&self, now: Instant) -> Instant {
        now.max(self.next_attempt).max(self.cooled_at)
    }

    /// Before the first read, any count could be a fall, but it is taken on trust.
    fn is_fall(&self) -> bool {
        self.hosted && self.wanted.as_ref().zip(self.count.believed()).is_some_and(|(change, now)| change.count < now)
    }

    fn is_stale(&self, at: Instant) -> bool {
        self.last_read.is_none_or(|(_, finished)| finished + FRESH < at)
    }

    fn is_seen_deploying(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.deploying)
    }

    /// The wanted write was refused for a deploy, which reads cannot always see.
    fn awaits_deploy(&self) -> bool {
        let is_recent = |failure: &WriteFailure| self.next_attempt < failure.since + LONGEST_DEPLOY;
        let refusal = self.write_failure.as_ref().filter(|failure| failure.error.kind == ErrorKind::Deploying);
        self.wanted.is_some() && refusal.is_some_and(is_recent)
    }
}
