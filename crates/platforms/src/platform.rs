//! The seam between a platform and the rest of tidegate. Retries, quotas and cooldowns live above it.

use crate::{Allowance, Batch, Quota};
use std::collections::HashMap;
use std::time::Duration;

/// One scalable target, such as a process type or a Deployment.
#[async_trait::async_trait]
pub trait Platform: Send + Sync {
    fn facts(&self) -> Facts;

    async fn read(&self) -> Result<Status, Error>;

    /// Sets an absolute count, so that repeating a write is safe.
    async fn set(&self, change: &Change) -> Result<(), Error>;

    /// Read-only, advisory probes: a missing permission, a native autoscaler on the same target.
    async fn probe(&self) -> Vec<Finding> {
        Vec::new()
    }

    /// Stops replicas that cannot outlive tidegate, and waits for them.
    async fn shut_down(&self) {}

    /// Resolves when a read would show something new, on platforms that can tell.
    async fn changed(&self) {
        std::future::pending().await
    }

    fn manner(&self) -> Manner {
        Manner::default()
    }

    /// The documented limit on calls, if there is one.
    fn quota(&self) -> Option<Quota> {
        None
    }

    /// What the latest reply said about the quota.
    fn allowance(&self) -> Allowance {
        Allowance::default()
    }

    /// The targets that can be read together with this one.
    fn batch(&self) -> Option<Batch> {
        None
    }

    /// Reads members of this target's batch for the cost of one read. `members` starts with this target's own.
    ///
    /// The answer has at least one of them; the caller asks again for any that it still needs.
    async fn read_batch(&self, members: &[String]) -> Result<Statuses, Error> {
        Ok(Statuses::from([(members[0].clone(), Ok(self.read().await?))]))
    }
}

/// Each member of a batch, or what is wrong with that member alone.
pub type Statuses = HashMap<String, Result<Status, Error>>;

/// [`Platform::read`] for a platform that reads in batches.
pub(crate) async fn read_alone(platform: &dyn Platform, member: &str) -> Result<Status, Error> {
    let status = platform.read_batch(&[member.to_owned()]).await?.remove(member);
    status.unwrap_or_else(|| Err(Error::new(ErrorKind::Unavailable, "the reply left this target out")))
}

/// How a platform's calls behave in time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Manner {
    /// How long after an accepted write a read may still show the count before it.
    pub lag: Duration,
    /// When to give up on a read, a write or a probe.
    pub timeout: Duration,
    /// The least time from an accepted write to the next, where a write restarts the replicas.
    pub cooldown: Duration,
    /// A write moves one replica at a time, so a read can show any count on the way, even after a failure.
    pub stepwise: bool,
}

impl Default for Manner {
    fn default() -> Self {
        Self {
            lag: Duration::from_secs(30),
            timeout: Duration::from_secs(60),
            cooldown: Duration::ZERO,
            stepwise: false,
        }
    }
}

/// What is known of a target without a call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// Names the target for people and for leases, such as `heroku:shop/web`. It holds no secret.
    pub target: String,
    /// The replicas outlive tidegate, and others can change their count.
    pub hosted: bool,
    /// The lowest count that the platform honours.
    pub floor: u32,
    /// The highest, where that is known.
    pub ceiling: Option<u32>,
    /// The time from the stop signal to KILL, unless a read says otherwise; `None` is unknown.
    pub grace: Option<Duration>,
    /// The setting that raises the grace period, as a phrase for the operator.
    pub grace_raised_by: &'static str,
    /// The least time between changes that is affordable, because of a restart or a small quota.
    pub change_interval: Option<Duration>,
}

impl Facts {
    /// Refuses a count below the floor, which a platform might accept and then get wrong.
    pub(crate) fn admit(&self, count: u32) -> Result<(), Error> {
        if count < self.floor {
            let message = format!("{} cannot run fewer than {} replica: raise `min`", self.target, self.floor);
            return Err(Error::new(ErrorKind::Refused, message));
        }
        Ok(())
    }
}

/// A target as the platform reports it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// The count that is set.
    pub replicas: u32,
    /// How many of those are running.
    pub ready: Option<u32>,
    /// Replicas that were removed and are still finishing their work, where that can be seen.
    pub draining: u32,
    /// `draining` holds every such replica until it has ended.
    pub shows_draining: bool,
    pub deploying: bool,
    /// The replicas that count towards `replicas`, where the platform lists them.
    pub members: Vec<Replica>,
    /// A write can name the replicas to remove.
    pub can_choose: bool,
    /// This target's own grace period, where it can be read.
    pub grace: Option<Duration>,
    /// This target's own lowest count, where it can be read.
    pub floor: Option<u32>,
    /// This target's own highest count, where it can be read.
    pub ceiling: Option<u32>,
    /// A limit that the target probably has, but that may have been raised: worth a warning, and never enforced.
    pub usual_ceiling: Option<u32>,
    /// What the operator should know, such as a crash loop or a native autoscaler.
    pub warnings: Vec<String>,
}

impl Status {
    /// Sets the members, and `ready` from them. Old replicas can outlast a deploy or a fall, but are not extra capacity.
    pub(crate) fn list(&mut self, members: impl IntoIterator<Item = Replica>) {
        self.members = members.into_iter().collect();
        self.ready = Some(self.replicas.min(self.members.iter().filter(|member| member.ready).count() as u32));
    }

    /// Takes the result of a call that only adds detail: its failure is a warning, unless it says to slow down.
    pub(crate) fn detail<T>(&mut self, unknown: &str, result: Result<T, Error>) -> Result<Option<T>, Error> {
        match result {
            Ok(detail) => Ok(Some(detail)),
            Err(error) if matches!(error.kind, ErrorKind::RateLimited { .. }) => Err(error),
            Err(error) => {
                self.warnings.push(format!("cannot see {unknown}: {error}"));
                Ok(None)
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replica {
    /// The name that [`Change::remove_first`] takes and, if possible, that its workers give as their host.
    pub id: String,
    pub ready: bool,
    /// Its processes, where they share this machine's host name and only a pid tells them apart.
    pub pids: Vec<u32>,
}

impl Replica {
    pub(crate) fn new(id: &str, ready: bool) -> Self {
        Self { id: id.into(), ready, pids: Vec::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    pub count: u32,
    /// Replicas to remove before any other, best first.
    pub remove_first: Vec<String>,
    /// Why, for platforms that keep a log of their own.
    pub reason: String,
}

/// A result of [`Platform::probe`].
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// Scaling cannot work until this is fixed. A probe that itself failed is never fatal.
    pub fatal: bool,
    pub message: String,
}

impl Finding {
    pub fn fatal(message: impl Into<String>) -> Self {
        Self { fatal: true, message: message.into() }
    }

    pub fn advisory(message: impl Into<String>) -> Self {
        Self { fatal: false, message: message.into() }
    }

    /// A probe that could not tell.
    pub(crate) fn unchecked(what: &str, error: &Error) -> Self {
        Self::advisory(format!("could not check {what}: {error}"))
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// Says what to fix.
    pub message: String,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Takes the kind that a platform recognised in the refusal, if it did.
    pub(crate) fn classed(self, kind: Option<ErrorKind>) -> Self {
        Self { kind: kind.unwrap_or(self.kind), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// A network fault, time-out, server error or unreadable reply. A write may have been applied.
    Unavailable,
    RateLimited {
        retry_after: Option<Duration>,
    },
    /// A bad credential or a missing permission.
    Denied,
    NotFound,
    /// Refused until the deploy in progress ends.
    Deploying,
    /// Refused for being above this count.
    OverLimit {
        limit: u32,
    },
    /// Refused for a reason that repeating will not mend.
    Refused,
}
