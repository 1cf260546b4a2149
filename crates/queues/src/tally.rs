//! Adds up what a store says into a [`Reading`].

use crate::{Claim, Error, Request};
use tidegate_wire::reading::{QueueReading, Reading, Worker};

/// The most queues, workers or running jobs that one store may have.
pub const MOST: usize = 10_000;

pub fn too_many(what: &str) -> Error {
    Error(format!("the store has more than {MOST} {what}, which is more than tidegate reads"))
}

/// A queue of a store that can know the common figures, before any job is counted.
pub fn idle_queue() -> QueueReading {
    QueueReading { waiting: Some(0), wait_ms: Some(0), busy: Some(0), due: Some(0), ..Default::default() }
}

pub struct Tally<'a> {
    request: &'a Request,
    pub reading: Reading,
}

impl<'a> Tally<'a> {
    /// Every queue starts as `blank`, which has zero for each figure that the store can know.
    pub fn new(request: &'a Request, blank: QueueReading) -> Self {
        Self { request, reading: Reading { unlisted: blank, ..Default::default() } }
    }

    pub fn now(&self) -> f64 {
        self.request.now
    }

    pub fn queue(&mut self, name: &str) -> &mut QueueReading {
        self.reading.queues.entry(name.into()).or_insert_with(|| self.reading.unlisted.clone())
    }

    /// Jobs that a worker could take now, of which the oldest has waited `since` then.
    pub fn waiting(&mut self, name: &str, count: u64, since: Option<f64>) {
        // The cast turns an age that is negative, from clocks that differ, into zero.
        let wait_ms = since.filter(|_| count > 0).map(|since| ((self.now() - since) * 1000.0).round() as u64);
        let queue = self.queue(name);
        add(&mut queue.waiting, count);
        queue.wait_ms = queue.wait_ms.max(wait_ms);
    }

    pub fn busy(&mut self, name: &str, count: u64, since: Option<f64>) {
        let queue = self.queue(name);
        add(&mut queue.busy, count);
        queue.busy_since = earliest(queue.busy_since, since);
    }

    /// Jobs that only a running worker would promote.
    pub fn due(&mut self, name: &str, count: u64) {
        add(&mut self.queue(name).due, count);
    }

    /// A job that falls due `at` some time to come.
    pub fn upcoming(&mut self, name: &str, at: Option<f64>) {
        let queue = self.queue(name);
        queue.next_due = earliest(queue.next_due, at);
    }

    /// A job that a worker will promote `at` some time, past or to come.
    pub fn scheduled(&mut self, name: &str, at: f64) {
        if at <= self.now() { self.due(name, 1) } else { self.upcoming(name, Some(at)) }
    }

    pub fn pause(&mut self, name: &str) {
        self.queue(name).paused = true;
    }

    /// Whether the caller knows that the worker which holds a job of `queue` is gone.
    pub fn is_dead(&self, worker: &Worker, queue: &str, alive_at: f64) -> bool {
        let claim = Claim { queue, host: &worker.host, pid: worker.pid, alive_at };
        self.request.roster.as_ref().is_some_and(|roster| roster.is_dead(&claim))
    }

    /// Counts a job as running, for its queue and for its worker.
    pub fn running(&mut self, worker: &mut Worker, queue: &str, since: Option<f64>) {
        self.busy(queue, 1, since);
        worker.busy += 1;
        worker.busy_since = earliest(worker.busy_since, since);
    }

    /// Every live worker, idle or not.
    pub fn all_workers(&mut self, workers: impl IntoIterator<Item = Worker>) {
        self.reading.workers = Some(workers.into_iter().collect());
        self.reading.lists_idle_workers = true;
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.reading.warnings.push(warning.into());
    }

    pub fn keep_awake(&mut self, what: &str) {
        self.reading.keep_awake = Some(format!(
            "{what} only while a worker runs (set `cron_elsewhere = true` on the source if another process does that)"
        ));
    }

    pub fn finish(mut self) -> Result<Reading, Error> {
        if self.reading.queues.len() > MOST {
            return Err(too_many("queues"));
        }
        for queue in self.reading.queues.values_mut().filter(|queue| queue.paused) {
            let QueueReading { waiting, wait_ms, due, .. } = self.reading.unlisted;
            (queue.waiting, queue.wait_ms, queue.due, queue.next_due) = (waiting, wait_ms, due, None);
        }
        Ok(self.reading)
    }
}

pub fn add(total: &mut Option<u64>, count: u64) {
    *total = Some(total.unwrap_or(0).saturating_add(count));
}

pub fn earliest(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    one.into_iter().chain(other).filter(|time| time.is_finite()).reduce(f64::min)
}
