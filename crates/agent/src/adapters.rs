//! Reading shared queues on behalf of a server that cannot reach them.

#[cfg(feature = "readers")]
mod readers;
mod watcher;

pub(crate) use watcher::{Snapshot, Watcher};

use crate::builder::{Settings, same_adapter};
use std::time::Duration;
use tidegate_wire::reading::{QueueReading, Reading};

/// Why a [`WorkerAdapter`] could not read its queues. The text is logged and reported, so it should hold no secret.
pub type AdapterError = Box<dyn std::error::Error + Send + Sync>;

/// Reads a job queue that the agent does not know. Add it with [`Builder::adapter`](crate::Builder::adapter).
///
/// It is called once each report interval on a thread of the agent's, so it may block. While it fails, panics or
/// hangs, its queues are unknown, and tidegate removes no worker.
///
/// ```
/// use std::time::Duration;
/// use tidegate_agent::{AdapterError, Agent, Queue, WorkerAdapter};
///
/// struct Outbox;
///
/// impl WorkerAdapter for Outbox {
///     fn name(&self) -> &str {
///         "outbox"
///     }
///
///     fn read(&mut self) -> Result<Vec<Queue>, AdapterError> {
///         let waiting = std::fs::read_dir("outbox")?.count();
///         Ok(vec![Queue::new("emails").waiting(waiting as u64)])
///     }
/// }
///
/// let agent = Agent::builder().adapter(Outbox).start();
/// ```
pub trait WorkerAdapter: Send + 'static {
    /// What logs and [`Builder::worker_adapters`](crate::Builder::worker_adapters) call it.
    fn name(&self) -> &str;

    /// Every queue as it is now, across all workers. One that was given before and is now left out is empty.
    fn read(&mut self) -> Result<Vec<Queue>, AdapterError>;
}

/// One queue's figures. Those that are not set are unknown, which is not the same as zero.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Queue {
    name: String,
    reading: QueueReading,
}

impl Queue {
    /// A queue of which nothing is known yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), reading: QueueReading::default() }
    }

    /// The jobs that a worker could take now.
    pub fn waiting(mut self, jobs: u64) -> Self {
        self.reading.waiting = Some(jobs);
        self
    }

    /// How long the oldest of those has waited: zero when there is none.
    pub fn oldest(mut self, age: Duration) -> Self {
        self.reading.wait_ms = Some(age.as_millis() as u64);
        self
    }

    /// The jobs that workers are running.
    pub fn busy(mut self, jobs: u64) -> Self {
        self.reading.busy = Some(jobs);
        self
    }
}

/// A custom adapter or one of the server's readers.
pub(crate) struct Source {
    pub name: String,
    pub read: Box<dyn FnMut() -> Result<Reading, AdapterError> + Send>,
}

/// The sources that are chosen and configured. One that is asked for by name and cannot run is logged.
pub(crate) fn choose(settings: &Settings, custom: Vec<Box<dyn WorkerAdapter>>) -> Vec<Source> {
    let sources =
        custom.into_iter().filter(|adapter| settings.wants_adapter(adapter.name())).map(|mut adapter| Source {
            name: adapter.name().to_owned(),
            read: Box::new(move || {
                let queues = adapter.read()?.into_iter().map(|queue| (queue.name, queue.reading)).collect();
                Ok(Reading { queues, ..Reading::default() })
            }),
        });
    #[cfg(feature = "readers")]
    let sources = sources.chain(readers::configured(settings));
    let sources: Vec<Source> = sources.collect();
    for wanted in settings.worker_adapters.iter().flatten() {
        if !sources.iter().any(|source| same_adapter(&source.name, wanted)) {
            settings.log.warn(format_args!(
                "The worker adapter {wanted:?} is off: it needs its feature of tidegate-agent, and REDIS_URL or DATABASE_URL"
            ));
        }
    }
    sources
}
