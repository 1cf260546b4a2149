//! Solid Queue.

use super::backlog::{ALL, Backlog, Timing};
use super::database::Session;
use super::finished::Finished;
use super::index::Index;
use super::{Database, interval};
use crate::layout::Layout;
use crate::tally::{Tally, idle_queue};
use crate::{Error, Request, SolidQueueConfig, Stopping};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tidegate_wire::reading::{Reading, Worker};

/// The seconds without a heartbeat after which Solid Queue itself prunes a process.
const DEAD_AFTER: f64 = 300.0;
/// No index sorts scheduled or blocked jobs by queue, so this many of the first are looked at.
const SAMPLE: u64 = 2000;

pub struct SolidQueue {
    database: Arc<Database>,
    config: SolidQueueConfig,
    index: Index,
    finished: Finished,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    queues: String,
    thread_pool_size: Option<u32>,
}

fn table(config: &SolidQueueConfig, name: &str) -> String {
    format!("{}solid_queue_{name}", config.prefix)
}

impl SolidQueue {
    pub fn new(config: &SolidQueueConfig, database: Arc<Database>) -> Self {
        let index = Index {
            table: table(config, "ready_executions"),
            columns: "queue_name, priority, job_id",
            where_null: &[],
        };
        Self { database, config: config.clone(), index, finished: Finished::default() }
    }

    /// The dispatcher, which runs beside the workers, promotes due jobs and releases blocked ones that have expired.
    async fn count_undispatched(&self, session: &mut Session<'_>, tally: &mut Tally<'_>) -> Result<(), Error> {
        let now = session.time(tally.now());
        let first = |name, time, comparison| {
            format!(
                "SELECT queue_name AS queue, count(*) AS jobs, min({time}) AS soonest FROM (SELECT queue_name, {time} \
                 FROM {} WHERE {time} {comparison} {now} ORDER BY {time} LIMIT {SAMPLE}) head GROUP BY queue_name",
                table(&self.config, name)
            )
        };
        let due = session.rows(&first("scheduled_executions", "scheduled_at", "<=")).await?;
        let is_capped = due.iter().map(|row| row.number::<u64>("jobs")).sum::<Result<u64, _>>()? >= SAMPLE;
        for row in due {
            tally.due(row.queue(), row.number("jobs")?);
            tally.queue(row.queue()).capped |= is_capped;
        }
        for row in session.rows(&first("scheduled_executions", "scheduled_at", ">")).await? {
            tally.upcoming(row.queue(), row.time("soonest")?);
        }
        // Blocked jobs run one after another, so however many there are they ask for one worker.
        for row in session.rows(&first("blocked_executions", "expires_at", "<=")).await? {
            tally.due(row.queue(), 1);
        }
        Ok(())
    }

    /// A replica is a supervisor, so the workers that one has forked are reported as one, under its pid.
    async fn count_running(&self, session: &mut Session<'_>, tally: &mut Tally<'_>) -> Result<(), Error> {
        let [processes, claims, jobs] =
            ["processes", "claimed_executions", "jobs"].map(|name| table(&self.config, name));
        let live = format!(
            "SELECT worker.id, worker.hostname, coalesce(parent.pid, worker.pid) AS pid, worker.metadata, \
             worker.last_heartbeat_at FROM {processes} worker LEFT JOIN {processes} parent ON parent.id = worker.supervisor_id \
             WHERE worker.kind = 'Worker' AND worker.last_heartbeat_at > {}",
            session.time(tally.now() - DEAD_AFTER)
        );
        let (mut replicas, mut by_process) = (BTreeMap::new(), BTreeMap::new());
        for row in session.rows(&live).await? {
            let (host, pid) = (row.text("hostname").unwrap_or_default().to_owned(), row.number("pid").ok());
            let metadata: Metadata =
                row.text("metadata").and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
            let new = || Worker { host: host.clone(), pid, ..Default::default() };
            let worker = replicas.entry((host.clone(), pid)).or_insert_with(new);
            worker.queues.extend(metadata.queues.split(',').map(String::from));
            worker.slots = worker.slots.into_iter().chain(metadata.thread_pool_size).reduce(u32::saturating_add);
            by_process.insert(row.number::<i64>("id")?, ((host, pid), row.time("last_heartbeat_at")?));
        }

        // A dead worker's jobs are failed, not retried, so they are neither busy nor due.
        let claimed = format!(
            "SELECT claim.process_id, claim.created_at, (SELECT queue_name FROM {jobs} job WHERE job.id = claim.job_id) AS queue \
             FROM {claims} claim WHERE claim.process_id IS NOT NULL"
        );
        for claim in session.rows(&claimed).await? {
            let started = claim.time("created_at")?;
            if let Some((replica, heartbeat)) = by_process.get(&claim.number("process_id")?)
                && let Some(worker) = replicas.get_mut(replica)
                && !tally.is_dead(worker, claim.queue(), heartbeat.unwrap_or(0.0).max(started.unwrap_or(0.0)))
            {
                tally.running(worker, claim.queue(), started);
            }
        }
        for worker in replicas.values_mut() {
            worker.queues.sort();
            worker.queues.dedup();
            if worker.queues.iter().any(|name| name.is_empty() || name.contains('*')) {
                worker.queues.clear();
            }
        }
        tally.all_workers(replicas.into_values());
        Ok(())
    }
}

#[async_trait::async_trait]
impl Layout for SolidQueue {
    async fn read(&mut self, request: &Request) -> Result<Reading, Error> {
        let (mut session, mut tally) = (self.database.begin().await?, Tally::new(request, idle_queue()));
        let (index, timing) = (&self.index, Timing::ReadySince("created_at"));
        let ready = Backlog { index, within: ALL, queue: "queue_name", by_priority: true, timing, only: ALL };
        ready.count(&mut session, request, &mut tally).await?;
        self.count_undispatched(&mut session, &mut tally).await?;
        self.count_running(&mut session, &mut tally).await?;
        self.finished.count(&mut session, &table(&self.config, "jobs"), &mut tally).await?;
        let pauses = format!("SELECT queue_name AS queue FROM {}", table(&self.config, "pauses"));
        session.rows(&pauses).await?.iter().for_each(|row| tally.pause(row.queue()));
        if !self.config.cron_elsewhere && session.has_rows(&table(&self.config, "recurring_tasks")).await? {
            tally.keep_awake("Solid Queue enqueues its recurring tasks");
        }
        session.end().await;
        tally.finish()
    }

    async fn advise(&mut self) -> Result<Vec<String>, Error> {
        self.index.advice(&self.database).await
    }

    fn interval(&self) -> Duration {
        interval(self.config.interval)
    }

    fn stopping(&self) -> Stopping {
        let raised_by = "Solid Queue's `shutdown_timeout`, repeated as `grace` in source.solid_queue";
        Stopping { grace: Some(self.config.grace.map_or(Duration::from_secs(5), |grace| grace.0)), raised_by }
    }
}
