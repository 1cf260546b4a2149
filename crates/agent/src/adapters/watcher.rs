//! Reads every worker adapter, and combines their queues.

use super::Source;
use crate::Protocol;
use crate::builder::Settings;
use crate::log::Log;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use tidegate_wire::reading::QueueReading;

type Queues = BTreeMap<String, QueueReading>;

/// The most that a server takes in one report.
const MOST_QUEUES: usize = 1000;

/// The queues after one round of reads.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    pub queues: Queues,
    pub more_queues: bool,
    pub keep_awake: Option<String>,
    pub error: Option<String>,
}

pub(crate) struct Watcher {
    watched: Vec<Watched>,
    max_queues: usize,
    long_jobs: bool,
    log: Log,
    had_more_queues: bool,
}

struct Watched {
    source: Source,
    /// Those of its queues that were last reported.
    queues: Queues,
    is_failing: bool,
}

impl Watcher {
    pub fn new(sources: Vec<Source>, settings: &Settings) -> Self {
        let watched = |source| Watched { source, queues: Queues::new(), is_failing: false };
        Self {
            watched: sources.into_iter().map(watched).collect(),
            max_queues: settings.max_queues.clamp(1, MOST_QUEUES),
            long_jobs: settings.long_jobs.unwrap_or(settings.protocol() == Protocol::Compact),
            log: settings.log.clone(),
            had_more_queues: false,
        }
    }

    pub fn read(&mut self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for watched in &mut self.watched {
            watched.read(&mut snapshot, &self.log);
            for (name, queue) in &watched.queues {
                snapshot.queues.entry(name.clone()).and_modify(|other| combine(other, queue)).or_insert(queue.clone());
            }
        }
        // Leaving out only a failed adapter's queues would make them look empty. One that never worked has none.
        if self.watched.iter().any(|watched| watched.is_failing && !watched.queues.is_empty()) {
            snapshot.queues.clear();
        }
        if !self.long_jobs {
            snapshot.queues.values_mut().for_each(|queue| (queue.busy, queue.busy_since) = (None, None));
        }
        self.keep_busiest(&mut snapshot);
        snapshot
    }

    fn keep_busiest(&mut self, snapshot: &mut Snapshot) {
        let (found, limit) = (snapshot.queues.len(), self.max_queues);
        snapshot.more_queues = found > limit;
        if snapshot.more_queues {
            let jobs = |queue: &QueueReading| queue.waiting.unwrap_or(0).saturating_add(queue.busy.unwrap_or(0));
            let mut queues = Vec::from_iter(std::mem::take(&mut snapshot.queues));
            queues.sort_by_key(|(_, queue)| Reverse((jobs(queue), queue.wait_ms, queue.due)));
            snapshot.queues = queues.into_iter().take(limit).collect();
            for watched in &mut self.watched {
                watched.queues.retain(|name, _| snapshot.queues.contains_key(name));
            }
            if !std::mem::replace(&mut self.had_more_queues, true) {
                self.log.warn(format_args!(
                    "Reporting only the {limit} busiest of {found} queues: raise TIDEGATE_AGENT_MAX_QUEUES for more"
                ));
            }
        }
    }
}

impl Watched {
    fn read(&mut self, snapshot: &mut Snapshot, log: &Log) {
        let result =
            catch_unwind(AssertUnwindSafe(&mut self.source.read)).unwrap_or_else(|_| Err("it panicked".into()));
        let (name, was_failing) = (&self.source.name, std::mem::replace(&mut self.is_failing, result.is_err()));
        match result {
            Ok(reading) => {
                if was_failing {
                    log.info(format_args!("The worker adapter {name} works again"));
                }
                // A store forgets an empty queue, but the server would keep its last figures.
                for queue in self.queues.values_mut() {
                    let [waiting, wait_ms, busy] = [queue.waiting, queue.wait_ms, queue.busy].map(|n| n.and(Some(0)));
                    *queue = QueueReading { waiting, wait_ms, busy, ..QueueReading::default() };
                }
                self.queues.extend(reading.queues);
                snapshot.keep_awake = snapshot.keep_awake.take().or(reading.keep_awake);
            }
            Err(error) => {
                let error = format!("The worker adapter {name} failed: {error}");
                if !was_failing {
                    log.warn(format_args!("{error}"));
                }
                snapshot.error = Some(error);
            }
        }
    }
}

/// Two libraries may each have a queue of one name, such as `default`.
fn combine(queue: &mut QueueReading, other: &QueueReading) {
    let sum = |a: Option<u64>, b| a.into_iter().chain(b).reduce(u64::saturating_add);
    let earliest = |a: Option<f64>, b| a.into_iter().chain(b).reduce(f64::min);
    *queue = QueueReading {
        waiting: sum(queue.waiting, other.waiting),
        wait_ms: queue.wait_ms.max(other.wait_ms),
        busy: sum(queue.busy, other.busy),
        busy_since: earliest(queue.busy_since, other.busy_since),
        reserved: sum(queue.reserved, other.reserved),
        completed_total: sum(queue.completed_total, other.completed_total),
        due: sum(queue.due, other.due),
        next_due: earliest(queue.next_due, other.next_due),
        capped: queue.capped || other.capped,
        wait_is_lower_bound: queue.wait_is_lower_bound || other.wait_is_lower_bound,
        paused: queue.paused && other.paused,
    };
}
