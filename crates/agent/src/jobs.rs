//! Measuring the jobs that this process runs.

use crate::lock;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tidegate_wire::compact;

/// This process's work on one queue. It comes from [`Agent::jobs`](crate::Agent::jobs).
///
/// While it exists, tidegate knows this replica as a worker, and removes it before others when it is idle. Only
/// compact reports carry these figures. What waits in the queue comes from a [`WorkerAdapter`](crate::WorkerAdapter),
/// or from the server's own reader.
///
/// ```
/// # fn next_email() -> Option<()> { None }
/// # fn send(_: ()) {}
/// let agent = tidegate_agent::Agent::from_env();
/// let emails = agent.jobs("emails");
/// while let Some(email) = next_email() {
///     let _running = emails.begin();
///     send(email);
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Jobs(Arc<Mutex<Work>>);

#[derive(Debug, Default)]
struct Work {
    /// When each running job began, by a number that rises.
    running: BTreeMap<u64, Instant>,
    begun: u64,
    completed: u64,
    duration: Duration,
}

impl Jobs {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    /// Counts a job as running until the guard is dropped, whether it succeeds, fails or panics.
    pub fn begin(&self) -> JobGuard {
        let mut work = lock(&self.0);
        let number = work.begun;
        work.begun += 1;
        work.running.insert(number, Instant::now());
        JobGuard { jobs: self.clone(), number }
    }
}

/// A job, which is running until this is dropped.
#[derive(Debug)]
#[must_use = "the job ends when this is dropped"]
pub struct JobGuard {
    jobs: Jobs,
    number: u64,
}

impl Drop for JobGuard {
    fn drop(&mut self) {
        let mut work = lock(&self.jobs.0);
        if let Some(began) = work.running.remove(&self.number) {
            work.completed += 1;
            work.duration += began.elapsed();
        }
    }
}

/// Every queue that this process works on.
#[derive(Debug, Default)]
pub(crate) struct Registry(Mutex<BTreeMap<String, Jobs>>);

impl Registry {
    pub fn jobs(&self, queue: String) -> Jobs {
        lock(&self.0).entry(queue).or_insert_with(Jobs::new).clone()
    }

    /// `None` if this process is no worker.
    pub fn is_busy(&self) -> Option<bool> {
        lock(&self.0).values().map(|jobs| !lock(&jobs.0).running.is_empty()).max()
    }

    pub fn has_completed(&self) -> bool {
        lock(&self.0).values().any(|jobs| lock(&jobs.0).completed > 0)
    }

    /// The figures since the previous take. A queue that the application has let go of is given one last time.
    pub fn take(&self) -> BTreeMap<String, compact::Jobs> {
        let mut figures = BTreeMap::new();
        lock(&self.0).retain(|queue, jobs| {
            let is_held = Arc::strong_count(&jobs.0) > 1;
            let mut work = lock(&jobs.0);
            let jobs = compact::Jobs {
                busy: work.running.len() as u32,
                longest_ms: work.running.values().next().map_or(0, |began| began.elapsed().as_millis() as u64),
                completed: std::mem::take(&mut work.completed),
                duration_ms: std::mem::take(&mut work.duration).as_millis() as u64,
            };
            figures.insert(queue.clone(), jobs);
            is_held
        });
        figures
    }
}
