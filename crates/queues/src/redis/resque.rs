//! Resque, and the delayed jobs of resque-scheduler.

use super::batch::Batch;
use super::{INTERVAL, Redis, no_keys, parse};
use crate::layout::Layout;
use crate::tally::{Tally, idle_queue};
use crate::time::{FirstSeen, parse_utc};
use crate::{Error, Request, ResqueConfig, Stopping, fingerprint};
use serde::Deserialize;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;
use tidegate_wire::reading::{Reading, Worker};

/// The seconds without a heartbeat after which Resque itself prunes a worker.
const DEAD_AFTER: f64 = 300.0;
/// The scheduler moves a due job within this many seconds, if it runs at all.
const SCHEDULER_DELAY: f64 = 15.0;
/// How many of the next due times are looked at, and how many jobs of each.
const DUE_TIMES: usize = 50;
const JOBS_A_TIME: usize = 10;
/// The seconds for which a look at many delayed jobs serves.
const SAMPLE_LIFE: f64 = 5.0;

pub struct Resque {
    redis: Arc<Redis>,
    prefix: String,
    grace: Duration,
    /// By queue, the head's fingerprint.
    heads: FirstSeen<(String, u64)>,
    lengths: HashMap<String, u64>,
    delayed: Vec<(f64, String)>,
    sampled_at: f64,
}

#[derive(Deserialize)]
struct Job {
    queue: Option<String>,
    /// Added by Judoscale's adapter.
    timestamp: Option<f64>,
    run_at: Option<String>,
}

impl Resque {
    pub fn new(config: &ResqueConfig, redis: Arc<Redis>) -> Self {
        let (prefix, grace) = (config.key_prefix(), config.grace.unwrap_or_default().0);
        let (heads, lengths, delayed, sampled_at) = Default::default();
        Self { redis, prefix, grace, heads, lengths, delayed, sampled_at }
    }

    fn key(&self, name: impl std::fmt::Display) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Only the scheduler moves delayed jobs, so none is ever `due`; but a worker should be ready when it does.
    async fn count_delayed(&mut self, times: Vec<String>, tally: &mut Tally<'_>) -> Result<(), Error> {
        let now = tally.now();
        if self.delayed.len() <= DUE_TIMES || (now - self.sampled_at).abs() >= SAMPLE_LIFE {
            let mut batch = Batch::default();
            let lists = times.iter().map(|at| (at, self.key(format_args!("delayed:{at}"))));
            let lists = lists.map(|(at, key)| (at, batch.ask::<Vec<Vec<u8>>>("LRANGE", key, (0, JOBS_A_TIME - 1))));
            let lists: Vec<_> = lists.collect();
            let (mut replies, mut delayed) = (self.redis.run(batch).await?, Vec::new());
            for (at, jobs) in lists {
                let entry = |job: &Vec<u8>| Some((at.parse().ok()?, parse::<Job>(job)?.queue?));
                delayed.extend(replies.take(jobs)?.iter().filter_map(entry));
            }
            (self.delayed, self.sampled_at) = (delayed, now);
        }
        self.delayed.iter().for_each(|(at, queue)| tally.upcoming(queue, Some(at.max(now))));
        Ok(())
    }

    async fn count_jobs(
        &mut self,
        names: &BTreeSet<String>,
        ids: &BTreeSet<String>,
        tally: &mut Tally<'_>,
    ) -> Result<(), Error> {
        let mut batch = Batch::default();
        let queues = names.iter().map(|name| {
            let key = self.key(format_args!("queue:{name}"));
            (name, batch.of::<u64>("LLEN", key.clone()), batch.ask::<Option<Vec<u8>>>("LINDEX", key, 0))
        });
        let queues: Vec<_> = queues.collect();
        let workers = ids.iter().map(|id| {
            let heartbeat = batch.ask::<Option<String>>("HGET", self.key("workers:heartbeat"), id);
            (id, heartbeat, batch.of::<Option<Vec<u8>>>("GET", self.key(format_args!("worker:{id}"))))
        });
        let workers: Vec<_> = workers.collect();
        let mut replies = self.redis.run(batch).await?;

        let (mut live, mut last_started) = (Vec::new(), HashMap::new());
        for (id, heartbeat, job) in workers {
            let (mut worker, heartbeat) = (describe(id), replies.take(heartbeat)?.and_then(parse_utc));
            let job = replies.take(job)?.and_then(|job| parse::<Job>(&job));
            let (queue, started) = job.map_or((None, None), |job| (job.queue, job.run_at.and_then(parse_utc)));
            let alive_at = heartbeat.into_iter().chain(started).reduce(f64::max).unwrap_or(tally.now());
            let is_gone =
                queue.iter().chain(&worker.queues).next().is_some_and(|name| tally.is_dead(&worker, name, alive_at));
            if is_gone || heartbeat.is_some() && tally.now() - alive_at > DEAD_AFTER {
                continue;
            }
            if let Some(queue) = queue {
                tally.running(&mut worker, &queue, started);
                let last: &mut i64 = last_started.entry(queue).or_default();
                *last = (*last).max(started.unwrap_or(0.0) as i64);
            }
            live.push(worker);
        }
        tally.all_workers(live);

        let mut lengths = HashMap::new();
        for (name, length, head) in queues {
            let (length, Some(head)) = (replies.take(length)?, replies.take(head)?) else { continue };
            // Payloads repeat, so an equal head is the same job only if none was taken meanwhile.
            let has_shrunk = self.lengths.get(name).is_some_and(|earlier| length < *earlier);
            let identity = (name.clone(), fingerprint((&head, last_started.get(name))));
            let first_seen = if has_shrunk { tally.now() } else { self.heads.since(identity, tally.now()) };
            let stamped = parse::<Job>(&head).and_then(|job| job.timestamp);
            tally.waiting(name, length, Some(stamped.unwrap_or(first_seen)));
            tally.queue(name).wait_is_lower_bound = stamped.is_none();
            lengths.insert(name.clone(), length);
        }
        self.heads.end_read();
        self.lengths = lengths;
        Ok(())
    }
}

/// A worker from its id, `host:pid:queue,queue`.
fn describe(id: &str) -> Worker {
    let mut parts = id.splitn(3, ':');
    let (host, pid) = (parts.next().unwrap_or_default().into(), parts.next().and_then(|pid| pid.parse().ok()));
    let queues = parts.next().filter(|queues| !queues.contains('*')).into_iter().flat_map(|queues| queues.split(','));
    Worker { host, pid, queues: queues.map(String::from).collect(), slots: Some(1), ..Default::default() }
}

#[async_trait::async_trait]
impl Layout for Resque {
    async fn read(&mut self, request: &Request) -> Result<Reading, Error> {
        let mut batch = Batch::default();
        let (schedule, overdue_before) = (self.key("delayed_queue_schedule"), request.now - SCHEDULER_DELAY);
        let overdue = batch.ask::<u64>("ZCOUNT", schedule.clone(), ("-inf", overdue_before));
        let times = batch.ask("ZRANGEBYSCORE", schedule, (overdue_before, "+inf", "LIMIT", 0, DUE_TIMES));
        let queues = batch.members(self.key("queues"), "queues");
        let ids = batch.members(self.key("workers"), "Resque workers");
        let processed = batch.of::<Option<u64>>("GET", self.key("stat:processed"));
        let paused = batch.of::<Option<String>>("GET", self.key("pause-all-workers"));
        let mut replies = self.redis.run(batch).await?;
        let (mut names, ids, processed) = (replies.members(queues)?, replies.members(ids)?, replies.take(processed)?);

        let mut tally = Tally::new(request, idle_queue());
        tally.reading.unlisted.paused =
            replies.take(paused)?.is_some_and(|value| value.trim().eq_ignore_ascii_case("true"));
        names.iter().for_each(|name| _ = tally.queue(name));
        names.extend(request.named_queues.iter().cloned());
        self.count_delayed(replies.take(times)?, &mut tally).await?;
        self.count_jobs(&names, &ids, &mut tally).await?;
        if replies.take(overdue)? > 0 {
            tally.warn("delayed jobs are overdue: only resque-scheduler moves them, so check that it runs");
        } else if tally.reading.queues.is_empty() && ids.is_empty() && processed.is_none() {
            tally.warn(no_keys("Resque"));
        }
        tally.reading.completed_total = Some(processed.unwrap_or(0));
        tally.finish()
    }

    fn interval(&self) -> Duration {
        INTERVAL
    }

    fn stopping(&self) -> Stopping {
        let raised_by =
            "Resque's `GRACEFUL_TERM` or `RESQUE_PRE_SHUTDOWN_TIMEOUT`, repeated as `grace` in source.resque";
        Stopping { grace: Some(self.grace), raised_by }
    }
}
