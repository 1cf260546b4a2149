//! RQ.

use super::batch::{Batch, Fields, Ticket};
use super::{INTERVAL, Redis, no_keys};
use crate::layout::Layout;
use crate::tally::{MOST, Tally, idle_queue};
use crate::time::{FirstSeen, parse_utc};
use crate::{Error, Request, RqConfig};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;
use tidegate_wire::reading::{Reading, Worker};

/// A worker with a scheduler takes its queue's lock within this many seconds of starting.
const LOCKS_WITHIN: f64 = 5.0;

pub struct Rq {
    redis: Arc<Redis>,
    prefix: String,
    with_scheduler: Option<bool>,
    /// By queue, whether its workers turned out to run a scheduler.
    has_scheduler: HashMap<String, bool>,
    served: FirstSeen<String>,
    /// RQ counts jobs for each worker, and forgets the count with the worker.
    finished_by: Option<HashMap<String, u64>>,
    finished: u64,
}

struct QueueTickets {
    due: Ticket<u64>,
    next_due: Ticket<Vec<(String, f64)>>,
    is_locked: Ticket<bool>,
    length: Ticket<u64>,
    head: Ticket<Option<String>>,
    started: Ticket<Vec<(String, f64)>>,
}

impl Rq {
    pub fn new(config: &RqConfig, redis: Arc<Redis>) -> Self {
        let (has_scheduler, served, finished_by, finished) = Default::default();
        let (prefix, with_scheduler) = (config.key_prefix(), config.with_scheduler);
        Self { redis, prefix, with_scheduler, has_scheduler, served, finished_by, finished }
    }

    fn key(&self, kind: &str, name: &str) -> String {
        format!("{}{kind}:{name}", self.prefix)
    }

    fn ask_queue(&self, batch: &mut Batch, name: &str, now: f64) -> QueueTickets {
        QueueTickets {
            due: batch.ask("ZCOUNT", self.key("scheduled", name), ("-inf", now)),
            next_due: batch.first_above(self.key("scheduled", name), now),
            is_locked: batch.of("EXISTS", self.key("scheduler-lock", name)),
            length: batch.of("LLEN", self.key("queue", name)),
            head: batch.ask("LINDEX", self.key("queue", name), 0),
            started: batch.ask("ZRANGE", self.key("wip", name), (0, MOST - 1, "WITHSCORES")),
        }
    }

    /// The live workers by their keys.
    async fn read_workers(
        &mut self,
        keys: BTreeSet<String>,
        tally: &Tally<'_>,
    ) -> Result<BTreeMap<String, Worker>, Error> {
        let fields =
            ["hostname", "pid", "queues", "last_heartbeat", "death", "successful_job_count", "failed_job_count"];
        let mut batch = Batch::default();
        let asked: Vec<_> = keys.iter().map(|key| batch.fields(key.clone(), fields)).collect();
        let mut replies = self.redis.run(batch).await?;
        let (mut workers, mut finished_by) = (BTreeMap::new(), HashMap::new());
        for (key, fields) in keys.into_iter().zip(asked) {
            let [host, pid, queues, Some(heartbeat), None, succeeded, failed]: Fields<7> = replies.take(fields)? else {
                continue;
            };
            let counts = succeeded.iter().chain(&failed).filter_map(|count| count.parse::<u32>().ok());
            finished_by.insert(key.clone(), counts.map(u64::from).sum::<u64>());
            let worker = Worker {
                host: host.unwrap_or_default(),
                pid: pid.and_then(|pid| pid.parse().ok()),
                queues: queues.iter().flat_map(|queues| queues.split(',')).map(String::from).collect(),
                slots: Some(1),
                ..Default::default()
            };
            let alive_at = parse_utc(heartbeat).unwrap_or(tally.now());
            if !worker.queues.first().is_some_and(|queue| tally.is_dead(&worker, queue, alive_at)) {
                workers.insert(key, worker);
            }
        }
        if let Some(earlier) = &self.finished_by {
            let gains = finished_by.iter().map(|(key, count)| count.saturating_sub(*earlier.get(key).unwrap_or(&0)));
            self.finished += gains.sum::<u64>();
        }
        self.finished_by = Some(finished_by);
        Ok(workers)
    }

    /// Whether a worker would promote this queue's scheduled jobs. Until one has shown that it does not, it may.
    fn is_promoted(&mut self, name: &str, is_locked: bool, has_worker: bool, now: f64) -> bool {
        if is_locked {
            self.has_scheduler.insert(name.into(), true);
        } else if has_worker && now - self.served.since(name.into(), now) >= LOCKS_WITHIN {
            self.has_scheduler.entry(name.into()).or_insert(false);
        }
        self.with_scheduler.or(self.has_scheduler.get(name).copied()).unwrap_or(true)
    }
}

#[async_trait::async_trait]
impl Layout for Rq {
    async fn read(&mut self, request: &Request) -> Result<Reading, Error> {
        let (now, mut batch) = (request.now, Batch::default());
        let queues = batch.members(format!("{}queues", self.prefix), "queues");
        let worker_keys = batch.members(format!("{}workers", self.prefix), "RQ workers");
        let suspended = batch.of::<bool>("EXISTS", format!("{}suspended", self.prefix));
        let mut replies = self.redis.run(batch).await?;
        let (queue_keys, worker_keys) = (replies.members(queues)?, replies.members(worker_keys)?);

        let mut tally = Tally::new(request, idle_queue());
        tally.reading.unlisted.paused = replies.take(suspended)?;
        if queue_keys.is_empty() && worker_keys.is_empty() {
            tally.warn(no_keys("RQ"));
        }
        let mut workers = self.read_workers(worker_keys, &tally).await?;
        let served: BTreeSet<String> = workers.values().flat_map(|worker| worker.queues.clone()).collect();
        let before_name = self.key("queue", "");
        let listed = queue_keys.iter().filter_map(|key| key.strip_prefix(&before_name));
        let names: BTreeSet<&str> = listed.chain(request.named_queues.iter().map(String::as_str)).collect();

        let mut batch = Batch::default();
        let asked: Vec<_> = names.iter().map(|name| (*name, self.ask_queue(&mut batch, name, now))).collect();
        let mut replies = self.redis.run(batch).await?;
        let (mut batch, mut backlogs, mut started) = (Batch::default(), Vec::new(), Vec::new());
        for (name, queue) in asked {
            let (due, next_due) = (replies.take(queue.due)?, replies.take(queue.next_due)?.pop().map(|(_, at)| at));
            tally.queue(name);
            if self.is_promoted(name, replies.take(queue.is_locked)?, served.contains(name), now) {
                tally.due(name, due);
                tally.upcoming(name, next_due);
            } else if due > 0 {
                tally.warn(format!("{name:?} has due jobs that only a worker run `--with-scheduler` would take"));
            }
            if let (length, Some(id)) = (replies.take(queue.length)?, replies.take(queue.head)?) {
                backlogs.push((name, length, batch.fields(self.key("job", &id), ["enqueued_at"])));
            }
            for (execution, expires_at) in replies.take(queue.started)? {
                let id = execution.rsplit_once(':').map_or(&*execution, |(id, _)| id);
                started.push((name, expires_at, batch.fields(self.key("job", id), ["started_at", "worker_name"])));
            }
        }
        self.served.end_read();
        self.has_scheduler.retain(|name, _| names.contains(name.as_str()));

        let mut replies = self.redis.run(batch).await?;
        for (name, length, head) in backlogs {
            let [enqueued_at] = replies.take(head)?;
            let since = enqueued_at.and_then(parse_utc);
            tally.waiting(name, length, since);
            tally.queue(name).wait_is_lower_bound = since.is_none();
        }
        for (name, expires_at, job) in started {
            let [started_at, worker_name] = replies.take(job)?;
            let since = started_at.and_then(parse_utc);
            // The next worker to start retries or fails a job whose entry has expired.
            match worker_name.and_then(|worker| workers.get_mut(&self.key("worker", &worker))) {
                _ if expires_at <= now => tally.due(name, 1),
                Some(worker) => tally.running(worker, name, since),
                None if tally.is_dead(&Worker::default(), name, since.unwrap_or(now)) => {
                    tally.scheduled(name, expires_at)
                }
                None => tally.busy(name, 1, since),
            }
        }
        tally.all_workers(workers.into_values());
        tally.reading.completed_total = Some(self.finished);
        tally.finish()
    }

    fn interval(&self) -> Duration {
        INTERVAL
    }
}
