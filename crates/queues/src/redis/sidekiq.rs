//! Sidekiq 6, 7 and 8.

mod processes;
mod schedule;

use super::batch::{Batch, Ticket};
use super::key_scan::KeyScan;
use super::{INTERVAL, Redis, no_keys, parse};
use crate::layout::Layout;
use crate::tally::{Tally, idle_queue};
use crate::time::{FirstSeen, seconds_or_milliseconds};
use crate::{Error, Request, SidekiqConfig, Stopping, fingerprint};
use processes::Processes;
use schedule::Schedule;
use serde::Deserialize;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tidegate_wire::reading::Reading;

/// A key that each cron add-on keeps.
const CRON_KEYS: [(&str, &str); 4] = [
    ("cron_jobs", "sidekiq-cron"),
    ("cron_jobs:default", "sidekiq-cron"),
    ("schedules", "sidekiq-scheduler"),
    ("sidekiq-scheduler:next_times", "sidekiq-scheduler"),
];

/// The seconds that a new process lets pass before it first promotes due jobs.
const FIRST_POLL: f64 = 15.0;

pub struct Sidekiq {
    redis: Arc<Redis>,
    config: SidekiqConfig,
    prefix: String,
    schedules: [Schedule; 2],
    processes: Processes,
    cron_namespaces: KeyScan,
    heads: FirstSeen<u64>,
}

#[derive(Deserialize)]
struct Job {
    enqueued_at: Option<f64>,
    created_at: Option<f64>,
}

impl Sidekiq {
    pub fn new(config: &SidekiqConfig, redis: Arc<Redis>) -> Self {
        let prefix = config.key_prefix();
        Self {
            redis,
            config: config.clone(),
            schedules: ["schedule", "retry"].map(|set| Schedule::new(format!("{prefix}{set}"))),
            processes: Processes::default(),
            cron_namespaces: KeyScan::new(format!("{prefix}cron_jobs:"), "", 300.0),
            heads: FirstSeen::default(),
            prefix,
        }
    }

    async fn count_waiting(&mut self, names: &BTreeSet<String>, tally: &mut Tally<'_>) -> Result<(), Error> {
        let key = |name| format!("{}queue:{name}", self.prefix);
        let mut batch = Batch::default();
        let lengths: Vec<Ticket<u64>> = names.iter().map(|name| batch.of("LLEN", key(name))).collect();
        let mut replies = self.redis.run(batch).await?;

        let (mut batch, mut backlogs) = (Batch::default(), Vec::new());
        for (name, length) in names.iter().zip(lengths) {
            match replies.take(length)? {
                0 => {}
                length => backlogs.push((name, length, batch.ask::<Option<Vec<u8>>>("LINDEX", key(name), -1))),
            }
        }
        let mut replies = self.redis.run(batch).await?;
        for (name, length, head) in backlogs {
            let Some(head) = replies.take(head)? else { continue };
            let stamped =
                parse::<Job>(&head).and_then(|job| job.enqueued_at.or(job.created_at)).map(seconds_or_milliseconds);
            let since = stamped.unwrap_or_else(|| self.heads.since(fingerprint((name, &head)), tally.now()));
            tally.waiting(name, length, Some(since));
            tally.queue(name).wait_is_lower_bound = stamped.is_none();
        }
        self.heads.end_read();
        Ok(())
    }

    /// For each key of a cron add-on, whether it exists.
    async fn ask_cron(&mut self, batch: &mut Batch, now: f64) -> Result<Vec<(Ticket<bool>, &'static str)>, Error> {
        if self.config.cron_elsewhere {
            return Ok(Vec::new());
        }
        let namespaces = self.cron_namespaces.advance(&self.redis, now).await?;
        let namespaces = namespaces.iter().map(|name| (format!("cron_jobs:{name}"), "sidekiq-cron"));
        let keys = CRON_KEYS.map(|(key, add_on)| (key.to_owned(), add_on)).into_iter().chain(namespaces);
        Ok(keys.map(|(key, add_on)| (batch.of("EXISTS", format!("{}{key}", self.prefix)), add_on)).collect())
    }
}

#[async_trait::async_trait]
impl Layout for Sidekiq {
    async fn read(&mut self, request: &Request) -> Result<Reading, Error> {
        let mut batch = Batch::default();
        let cron = self.ask_cron(&mut batch, request.now).await?;
        let key = |name| format!("{}{name}", self.prefix);
        let sizes = self.schedules.each_ref().map(|schedule| schedule.ask_sizes(&mut batch, request.now));
        let queues = batch.members(key("queues"), "queues");
        let paused = batch.members(key("paused"), "paused queues");
        let identities = batch.members(key("processes"), "Sidekiq processes");
        let processed = batch.of::<Option<u64>>("GET", key("stat:processed"));
        let mut replies = self.redis.run(batch).await?;
        let (mut names, identities) = (replies.members(queues)?, replies.members(identities)?);
        let processed = replies.take(processed)?;

        let mut tally = Tally::new(request, idle_queue());
        names.iter().for_each(|name| _ = tally.queue(name));
        for (schedule, [all, due]) in self.schedules.iter_mut().zip(sizes) {
            schedule.count(&self.redis, replies.take(all)?, replies.take(due)?, &mut tally).await?;
        }
        names.extend(request.named_queues.iter().cloned());
        self.count_waiting(&names, &mut tally).await?;
        self.processes.count(&self.redis, &self.prefix, &identities, &mut tally).await?;
        self.schedules.iter().for_each(|schedule| schedule.wake_any_if_stranded(&mut tally));

        if tally.reading.queues.is_empty() && identities.is_empty() && processed.is_none() {
            tally.warn(no_keys("Sidekiq"));
        }
        for (exists, add_on) in cron {
            if replies.take(exists)? {
                tally.keep_awake(&format!("{add_on} enqueues its jobs"));
            }
        }
        replies.members(paused)?.iter().for_each(|name| tally.pause(name));
        tally.reading.completed_total = Some(processed.unwrap_or(0));
        tally.reading.promote_lag = FIRST_POLL;
        tally.finish()
    }

    fn interval(&self) -> Duration {
        INTERVAL
    }

    fn stopping(&self) -> Stopping {
        let grace = self.config.grace.map_or(Duration::from_secs(25), |grace| grace.0);
        Stopping { grace: Some(grace), raised_by: "Sidekiq's `--timeout`, repeated as `grace` in source.sidekiq" }
    }
}
