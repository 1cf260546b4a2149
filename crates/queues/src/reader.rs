//! The seam between a job library's store and the rest of tidegate.

use std::sync::Arc;
use std::time::Duration;
use tidegate_wire::reading::Reading;

/// Reads one store. Services with equal settings share a reader, and so one round of reads.
#[async_trait::async_trait]
pub trait QueueReader: Send + Sync {
    /// Every queue's figures. It never writes to the store, and reconnects by itself after a failure.
    async fn read(&self, request: &Request) -> Result<Reading, Error>;

    /// What `tidegate check` should tell the user to fix, such as the statement that adds a missing index.
    async fn advise(&self) -> Vec<String> {
        Vec::new()
    }

    /// The shortest time between reads that is worth its cost. The caller waits longer after a slow read.
    fn interval(&self) -> Duration;

    /// How this library's workers stop.
    fn stopping(&self) -> Stopping;
}

/// What the caller knows and the store may not.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The caller's clock, in Unix seconds.
    pub now: f64,
    /// Queues that services name outright, for stores that cannot list theirs.
    pub named_queues: Vec<String>,
    /// Where counting is costly it stops at 10,000 jobs a queue, or at this if it is higher.
    pub count_up_to: u64,
    /// Exposes a killed worker sooner than its store does, which for Delayed Job takes four hours.
    pub roster: Option<Arc<dyn Roster>>,
}

/// The caller's knowledge of which replicas run.
pub trait Roster: std::fmt::Debug + Send + Sync {
    /// Whether the worker behind `claim` is certainly gone, as when its queue has been without a replica since.
    fn is_dead(&self, claim: &Claim<'_>) -> bool;
}

/// A store's word that a worker holds a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim<'a> {
    pub queue: &'a str,
    /// Empty where the store does not name the worker.
    pub host: &'a str,
    pub pid: Option<u32>,
    /// The worker's last sign of life, in Unix seconds: its heartbeat, or else when it took the job.
    pub alive_at: f64,
}

/// What a library does with running jobs when its worker gets TERM.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stopping {
    /// How long it lets them run; `None` is without limit.
    pub grace: Option<Duration>,
    /// The setting that raises that, as a phrase for the operator.
    pub raised_by: &'static str,
}

/// Why a read failed, in words that say what to fix and hold no secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);
