//! Que 1 and 2.

use super::backlog::{ALL, Backlog, Timing};
use super::database::Session;
use super::index::Index;
use super::row::Row;
use super::{Database, interval};
use crate::layout::Layout;
use crate::tally::{Tally, idle_queue};
use crate::time::FirstSeen;
use crate::{Error, QueConfig, Request};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tidegate_wire::reading::{Reading, Worker};

const JOBS: &str = "public.que_jobs";
const DEFAULT_PRIORITY: i64 = 100;

/// A killed worker's row stays, but its connection does not.
const LOCKERS: &str = "SELECT pid, ruby_hostname, ruby_pid, to_json(worker_priorities) AS threads, to_json(queues) AS queues \
    FROM public.que_lockers WHERE pid IN (SELECT pid FROM pg_stat_get_activity(NULL))";

/// In the order in which a worker's threads take them.
const LOCKED_JOBS: &str = "SELECT held.pid, job.id, job.queue, job.priority FROM pg_locks held \
    JOIN public.que_jobs job ON job.id = (held.classid::bigint << 32) + held.objid::bigint \
    WHERE held.locktype = 'advisory' AND held.granted AND held.objsubid = 1 \
    AND held.database = (SELECT oid FROM pg_database WHERE datname = current_database()) \
    AND job.finished_at IS NULL AND job.expired_at IS NULL ORDER BY job.priority, job.run_at, job.id";

pub struct Que {
    database: Arc<Database>,
    interval: Duration,
    /// Que does not record when a job starts.
    started: FirstSeen<i64>,
}

struct Locker {
    worker: Worker,
    /// For each free thread, the least urgent priority that it accepts, in rising order.
    free_threads: Vec<i64>,
}

impl Locker {
    fn new(row: &Row) -> Self {
        let json = |column| row.text(column).unwrap_or("[]");
        let threads: Vec<Option<i64>> = serde_json::from_str(json("threads")).unwrap_or_default();
        let worker = Worker {
            host: row.text("ruby_hostname").unwrap_or_default().into(),
            pid: row.number("ruby_pid").ok(),
            queues: serde_json::from_str(json("queues")).unwrap_or_default(),
            slots: Some(
                threads.iter().filter(|limit| limit.is_none_or(|limit| limit >= DEFAULT_PRIORITY)).count().max(1)
                    as u32,
            ),
            ..Default::default()
        };
        let mut free_threads: Vec<i64> = threads.into_iter().map(|limit| limit.unwrap_or(i64::MAX)).collect();
        free_threads.sort_unstable();
        Self { worker, free_threads }
    }

    /// A locker also buffers jobs, which are locked and yet wait for a thread.
    fn take_thread(&mut self, priority: i64) -> bool {
        let thread = self.free_threads.iter().position(|limit| priority <= *limit);
        thread.map(|thread| self.free_threads.remove(thread)).is_some()
    }
}

impl Que {
    pub fn new(config: &QueConfig, database: Arc<Database>) -> Self {
        Self { database, interval: interval(config.interval), started: FirstSeen::default() }
    }
}

/// The index that Que polls by, and the conditions that split it by the jobs' version. Que 1.0 has no versions.
async fn poll_index(session: &mut Session<'_>) -> Result<(Index, &'static [&'static str]), Error> {
    let column = format!("pg_attribute WHERE attrelid = '{JOBS}'::regclass AND attname = 'job_schema_version'");
    let (columns, versions): (_, &[_]) = match session.has_rows(&column).await? {
        true => ("job_schema_version, queue, priority, run_at", &["job_schema_version = 1", "job_schema_version = 2"]),
        false => ("queue, priority, run_at", &[ALL]),
    };
    Ok((Index { table: JOBS.into(), columns, where_null: &["finished_at", "expired_at"] }, versions))
}

#[async_trait::async_trait]
impl Layout for Que {
    async fn read(&mut self, request: &Request) -> Result<Reading, Error> {
        let (mut session, mut tally) = (self.database.begin().await?, Tally::new(request, idle_queue()));
        let (index, versions) = poll_index(&mut session).await?;
        let mut lockers = BTreeMap::new();
        for row in session.rows(LOCKERS).await? {
            lockers.insert(row.number::<i64>("pid")?, Locker::new(&row));
        }

        let mut running = vec!["0".to_owned()];
        for job in session.rows(LOCKED_JOBS).await? {
            if let Some(locker) = lockers.get_mut(&job.number("pid")?)
                && locker.take_thread(job.number("priority")?)
            {
                let id = job.number("id")?;
                tally.running(&mut locker.worker, job.queue(), Some(self.started.since(id, request.now)));
                running.push(id.to_string());
            }
        }
        self.started.end_read();

        let (only, timing) = (&format!("id NOT IN ({})", running.join(", ")), Timing::ReadyAt("run_at"));
        for within in versions {
            let backlog = Backlog { index: &index, within, queue: "queue", by_priority: true, timing, only };
            backlog.count(&mut session, request, &mut tally).await?;
        }
        tally.reading.completed_total = session.deleted_rows(JOBS).await?;
        session.end().await;
        tally.all_workers(lockers.into_values().map(|locker| locker.worker));
        tally.finish()
    }

    async fn advise(&mut self) -> Result<Vec<String>, Error> {
        let mut session = self.database.begin().await?;
        let (index, _) = poll_index(&mut session).await?;
        session.end().await;
        drop(session);
        index.advice(&self.database).await
    }

    fn interval(&self) -> Duration {
        self.interval
    }
}
