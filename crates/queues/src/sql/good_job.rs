//! GoodJob 4.

use super::backlog::{ALL, Backlog, Timing};
use super::database::Session;
use super::finished::Finished;
use super::index::Index;
use super::{Database, interval};
use crate::layout::Layout;
use crate::tally::{Tally, idle_queue};
use crate::{Error, GoodJobConfig, Request, Stopping};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tidegate_wire::reading::{Reading, Worker};

/// A process refreshes its row every 30 seconds, and GoodJob gives it up after five minutes.
const FRESH_FOR: f64 = 60.0;
const DEAD_AFTER: f64 = 300.0;

pub struct GoodJob {
    database: Arc<Database>,
    config: GoodJobConfig,
    index: Index,
    finished: Finished,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProcessState {
    hostname: String,
    pid: Option<u32>,
    schedulers: Vec<Scheduler>,
    cron_enabled: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scheduler {
    queues: String,
    max_threads: u16,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pauses {
    queues: Vec<String>,
    job_classes: Vec<String>,
    labels: Vec<String>,
}

struct Process {
    worker: Worker,
    alive_at: f64,
    runs_cron: bool,
}

impl Process {
    fn new(state: ProcessState, alive_at: f64) -> Self {
        let names = state.schedulers.iter().flat_map(|scheduler| scheduler.queues.trim_start_matches('+').split(','));
        let mut queues: Vec<String> = names.map(|name| name.trim().into()).collect();
        if queues.iter().any(|name| name.is_empty() || name.contains('*') || name.starts_with('-')) {
            queues.clear();
        }
        let slots =
            state.schedulers.iter().map(|scheduler| u32::from(scheduler.max_threads)).reduce(u32::saturating_add);
        let worker = Worker { host: state.hostname, pid: state.pid, queues, slots, ..Default::default() };
        Self { worker, alive_at, runs_cron: state.cron_enabled == Some(true) }
    }
}

impl GoodJob {
    pub fn new(config: &GoodJobConfig, database: Arc<Database>) -> Self {
        let table = format!("{}good_jobs", config.prefix);
        let index = Index { table, columns: "queue_name, scheduled_at", where_null: &["finished_at"] };
        Self { database, config: config.clone(), index, finished: Finished::default() }
    }

    /// By id. A process is live by its advisory lock if it took one, and otherwise by its heartbeat.
    async fn live_processes(&self, session: &mut Session<'_>, now: f64) -> Result<BTreeMap<String, Process>, Error> {
        let table = format!("{}good_job_processes", self.config.prefix);
        let (fresh, dead) = (session.time(now - FRESH_FOR), session.time(now - DEAD_AFTER));
        // The lock's hash function can be changed, so a fresh process is doubted only if nobody holds any lock.
        let sql = format!(
            "WITH held AS (SELECT (classid::bigint << 32) | objid::bigint AS key FROM pg_locks WHERE locktype = 'advisory' \
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database())) \
             SELECT id, state, updated_at FROM {table} WHERE CASE WHEN lock_type IS NULL THEN updated_at > {dead} \
             ELSE ('x' || substr(md5('{table}-' || id::text), 1, 16))::bit(64)::bigint IN (SELECT key FROM held) \
             OR updated_at > {fresh} AND EXISTS (SELECT FROM held) END"
        );
        let mut processes = BTreeMap::new();
        for row in session.rows(&sql).await? {
            let state = row.text("state").and_then(|state| serde_json::from_str(state).ok()).unwrap_or_default();
            let process = Process::new(state, row.time("updated_at")?.unwrap_or(now));
            processes.insert(row.text("id").unwrap_or_default().into(), process);
        }
        Ok(processes)
    }

    async fn pauses(&self, session: &mut Session<'_>) -> Result<Pauses, Error> {
        let sql = format!("SELECT value FROM {}good_job_settings WHERE key = 'pauses'", self.config.prefix);
        let rows = session.rows(&sql).await?;
        Ok(rows.first().and_then(|row| serde_json::from_str(row.text("value")?).ok()).unwrap_or_default())
    }
}

#[async_trait::async_trait]
impl Layout for GoodJob {
    async fn read(&mut self, request: &Request) -> Result<Reading, Error> {
        let (mut session, mut tally) = (self.database.begin().await?, Tally::new(request, idle_queue()));
        let mut processes = self.live_processes(&mut session, request.now).await?;
        let (table, pauses) = (&self.index.table, self.pauses(&mut session).await?);

        // A crash leaves a job marked as running, though any worker may take it. So all but these are waiting.
        let mut running = Vec::new();
        let locked = format!(
            "SELECT id, queue_name AS queue, locked_by_id, performed_at FROM {table} \
             WHERE locked_by_id IS NOT NULL AND finished_at IS NULL"
        );
        for job in session.rows(&locked).await? {
            let started = job.time("performed_at")?;
            if let Some(process) = job.text("locked_by_id").and_then(|id| processes.get_mut(id))
                && !tally.is_dead(&process.worker, job.queue(), process.alive_at.max(started.unwrap_or(0.0)))
            {
                tally.running(&mut process.worker, job.queue(), started);
                running.extend(job.text("id").map(String::from));
            }
        }

        let list = |texts: &[String]| texts.iter().map(|text| session.text(text)).collect::<Vec<_>>().join(", ");
        let mut only = vec![ALL.to_owned()];
        only.extend((!running.is_empty()).then(|| format!("id NOT IN ({})", list(&running))));
        only.extend(
            (!pauses.job_classes.is_empty())
                .then(|| format!("(job_class IN ({})) IS NOT TRUE", list(&pauses.job_classes))),
        );
        only.extend(
            (!pauses.labels.is_empty()).then(|| format!("(labels && ARRAY[{}]) IS NOT TRUE", list(&pauses.labels))),
        );
        let (index, timing, only) = (&self.index, Timing::ReadyAt("scheduled_at"), &only.join(" AND "));
        let backlog = Backlog { index, within: ALL, queue: "queue_name", by_priority: false, timing, only };
        backlog.count(&mut session, request, &mut tally).await?;
        self.finished.count(&mut session, table, &mut tally).await?;

        let runs_cron = processes.values().any(|process| process.runs_cron);
        let cron_jobs = format!("{table} WHERE cron_key IS NOT NULL ORDER BY cron_key");
        if !self.config.cron_elsewhere && (runs_cron || session.has_rows(&cron_jobs).await?) {
            tally.keep_awake("GoodJob's cron enqueues its jobs");
        }
        session.end().await;
        pauses.queues.iter().for_each(|name| tally.pause(name));
        tally.all_workers(processes.into_values().map(|process| process.worker));
        tally.finish()
    }

    async fn advise(&mut self) -> Result<Vec<String>, Error> {
        self.index.advice(&self.database).await
    }

    fn interval(&self) -> Duration {
        interval(self.config.interval)
    }

    fn stopping(&self) -> Stopping {
        let raised_by = "GoodJob's `shutdown_timeout`, repeated as `grace` in source.good_job";
        Stopping { grace: self.config.grace.map(|grace| grace.0), raised_by }
    }
}
