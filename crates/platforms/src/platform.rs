//! The seam between a platform and the rest of tidegate. Retries, quotas and cooldowns live above it.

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

/// A target as the platform reports it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// The count that is set.
    pub replicas: u32,
    /// How many of those are running.
    pub ready: Option<u32>,
    /// Replicas that were removed and are still finishing their work, where that can be seen.
    pub draining: u32,
    pub deploying: bool,
    /// The replicas that count towards `replicas`, where the platform lists them.
    pub members: Vec<Replica>,
    /// A write can name the replicas to remove.
    pub can_choose: bool,
    /// This target's own grace period, where it can be read.
    pub grace: Option<Duration>,
    /// This target's own highest count, where it can be read.
    pub ceiling: Option<u32>,
    /// What the operator should know, such as a crash loop or a native autoscaler.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replica {
    /// The name that [`Change::remove_first`] takes and, if possible, that its workers give as their host.
    pub id: String,
    pub ready: bool,
    /// Its processes, where they share this machine's host name and only a pid tells them apart.
    pub pids: Vec<u32>,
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// A network fault, time-out, server error or unreadable reply. A write may have been applied.
    Unavailable,
    RateLimited { retry_after: Option<Duration> },
    /// A bad credential or a missing permission.
    Denied,
    NotFound,
    /// Refused until the deploy in progress ends.
    Deploying,
    /// Refused for a reason that repeating will not mend.
    Refused,
}
