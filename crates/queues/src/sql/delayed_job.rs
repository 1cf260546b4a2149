//! Delayed Job with its Active Record back end.

use super::backlog::{ALL, Backlog, Timing, count_row};
use super::index::Index;
use super::row::Row;
use super::{Database, interval};
use crate::layout::Layout;
use crate::tally::{Tally, idle_queue};
use crate::{DelayedJobConfig, Error, Request, Stopping};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tidegate_wire::reading::{Reading, Worker};

/// The seconds between looks for the index, which the library does not ship.
const INDEX_CHECK_EVERY: f64 = 10.0;

pub struct DelayedJob {
    database: Arc<Database>,
    config: DelayedJobConfig,
    index: Index,
    has_index: bool,
    index_checked_at: f64,
}

impl DelayedJob {
    pub fn new(config: &DelayedJobConfig, database: Arc<Database>) -> Self {
        let index =
            Index { table: config.table().into(), columns: "locked_at, queue, run_at", where_null: &["failed_at"] };
        Self { database, config: config.clone(), index, has_index: false, index_checked_at: f64::NEG_INFINITY }
    }

    /// A row for each lock, and without the index a row for each queue's unlocked jobs too.
    fn grouped_pass(&self, now: &str) -> String {
        format!(
            "SELECT queue, locked_at, locked_by, count(*) AS jobs, count(CASE WHEN run_at <= {now} THEN 1 END) AS ready, \
             min(CASE WHEN run_at <= {now} THEN run_at END) AS oldest, \
             min(CASE WHEN run_at > {now} THEN run_at END) AS next_due \
             FROM {} WHERE failed_at IS NULL {} GROUP BY locked_at, queue, locked_by",
            self.index.table,
            // SQLite uses an index for a range, and not for IS NOT NULL.
            if self.has_index { "AND locked_at > '1000-01-01'" } else { "" }
        )
    }

    fn count_lock(
        &self,
        row: &Row,
        locked_at: f64,
        workers: &mut BTreeMap<String, Worker>,
        tally: &mut Tally<'_>,
    ) -> Result<(), Error> {
        let (queue, name, jobs) = (row.queue(), row.text("locked_by").unwrap_or_default(), row.number("jobs")?);
        let free_at = locked_at + self.config.max_run_time.map_or(4.0 * 3600.0, |limit| limit.seconds());
        let worker = Worker { queues: vec![queue.into()], ..describe(name) };
        if free_at < tally.now() {
            tally.waiting(queue, row.number("ready")?, Some(free_at));
            tally.upcoming(queue, row.time("next_due")?);
        } else if tally.is_dead(&worker, queue, locked_at) {
            tally.upcoming(queue, Some(free_at));
        } else {
            let worker = workers.entry(name.into()).or_insert(worker);
            (0..jobs).for_each(|_: u64| tally.running(worker, queue, Some(locked_at)));
        }
        Ok(())
    }
}

/// A worker from its name, which ends in `host:HOST pid:PID` unless the application chose another.
fn describe(name: &str) -> Worker {
    let part = |label| name.split(' ').find_map(|word| word.strip_prefix(label));
    let (host, pid) = (part("host:").unwrap_or(name).into(), part("pid:").and_then(|pid| pid.parse().ok()));
    Worker { host, pid, slots: Some(1), ..Default::default() }
}

#[async_trait::async_trait]
impl Layout for DelayedJob {
    async fn read(&mut self, request: &Request) -> Result<Reading, Error> {
        let (mut session, mut tally) = (self.database.begin().await?, Tally::new(request, idle_queue()));
        session.zone = self.config.zone()?;
        if (request.now - self.index_checked_at).abs() >= INDEX_CHECK_EVERY {
            self.has_index = self.index.exists(&mut session).await?;
            self.index_checked_at = request.now;
        }
        if self.has_index {
            let (index, timing) = (&self.index, Timing::ReadyAt("run_at"));
            let unlocked =
                Backlog { index, within: "locked_at IS NULL", queue: "queue", by_priority: false, timing, only: ALL };
            unlocked.count(&mut session, request, &mut tally).await?;
        }
        let rows = session.rows(&self.grouped_pass(&session.time(request.now))).await?;
        tally.reading.completed_total = session.deleted_rows(&self.index.table).await?;
        session.end().await;

        let mut workers = BTreeMap::new();
        for row in rows {
            match row.time("locked_at")? {
                Some(locked_at) => self.count_lock(&row, locked_at, &mut workers, &mut tally)?,
                None => count_row(&row, &mut tally)?,
            }
        }
        tally.reading.workers = Some(workers.into_values().collect());
        tally.finish()
    }

    async fn advise(&mut self) -> Result<Vec<String>, Error> {
        self.index.advice(&self.database).await
    }

    fn interval(&self) -> Duration {
        interval(self.config.interval)
    }

    fn stopping(&self) -> Stopping {
        let raised_by = "turning off Delayed Job's `raise_signal_exceptions`, and `grace` in source.delayed_job";
        Stopping { grace: self.config.grace.map(|grace| grace.0), raised_by }
    }
}
