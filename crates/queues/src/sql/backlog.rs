//! Counts a table's waiting jobs by walking an index, at a cost that does not grow with the backlog.
//!
//! The index sorts jobs into lanes: one for each queue, or for each queue and priority. The walk jumps from lane to
//! lane, and in each counts up to a cap and takes the first job, which is the oldest.

use super::database::Session;
use super::index::Index;
use super::row::Row;
use crate::config::Dialect;
use crate::tally::{MOST, Tally, too_many};
use crate::{Error, Request};

const LEAST_CAP: u64 = 10_000;
/// In a lane that is not in order of time, the oldest job is looked for among this many.
const AGE_SAMPLE: u64 = 1000;

pub struct Backlog<'a> {
    pub index: &'a Index,
    /// Fixes the index's columns that come before the queue.
    pub within: &'a str,
    pub queue: &'a str,
    /// Whether `priority` follows the queue in the index.
    pub by_priority: bool,
    pub timing: Timing<'a>,
    /// Holds for all but a few jobs, such as those that run.
    pub only: &'a str,
}

#[derive(Clone, Copy)]
pub enum Timing<'a> {
    /// Lanes are in the order of this column, which says when a job becomes ready.
    ReadyAt(&'a str),
    /// Every job is ready, since the time in this column.
    ReadySince(&'a str),
}

pub const ALL: &str = "1 = 1";

/// What one walk's statements have in common.
struct Walk<'a> {
    backlog: &'a Backlog<'a>,
    /// `FROM … WHERE …`, to which conditions are added.
    rows: String,
    order: String,
    now: String,
    cap: u64,
    dialect: Dialect,
}

impl Backlog<'_> {
    /// The order that makes the database read the index instead of sorting. PostgreSQL needs the columns that
    /// `within` fixes to be named, and MySQL needs them left out.
    fn order(&self, dialect: Dialect) -> &str {
        let columns = self.index.columns;
        &columns[columns.find(self.queue).filter(|_| dialect == Dialect::Mysql).unwrap_or(0)..]
    }

    pub async fn count(
        &self,
        session: &mut Session<'_>,
        request: &Request,
        tally: &mut Tally<'_>,
    ) -> Result<(), Error> {
        let walk = Walk {
            backlog: self,
            dialect: session.dialect(),
            rows: format!("FROM {} WHERE {} AND {}", self.index.table, self.index.covered_rows(), self.within),
            order: format!("ORDER BY {}", self.order(session.dialect())),
            now: session.time(request.now),
            cap: request.count_up_to.clamp(LEAST_CAP, i32::MAX as u64),
        };
        let lanes = match session.dialect() {
            // For a small queue beside a large one, the planner would expect a scan to fill the LIMIT at once.
            Dialect::Postgres => session.rows(&format!("SET LOCAL enable_seqscan = off; {}", walk.all_lanes())).await?,
            Dialect::Sqlite => session.rows(&walk.all_lanes()).await?,
            Dialect::Mysql => walk.lane_by_lane(session).await?,
        };
        for lane in lanes {
            let ready: u64 = lane.number("ready")?;
            if ready > 0 || lane.text("queue").is_some() || lane.text("next_due").is_some() {
                count_row(&lane, tally)?;
                let queue = tally.queue(lane.queue());
                queue.capped |= ready >= walk.cap;
                queue.wait_is_lower_bound |= matches!(self.timing, Timing::ReadySince(_)) && ready > AGE_SAMPLE;
            }
        }
        Ok(())
    }
}

/// Counts a row of `queue`, `ready`, `oldest` and `next_due`.
pub fn count_row(row: &Row, tally: &mut Tally<'_>) -> Result<(), Error> {
    tally.waiting(row.queue(), row.number("ready")?, row.time("oldest")?);
    tally.upcoming(row.queue(), row.time("next_due")?);
    Ok(())
}

impl Walk<'_> {
    /// The columns `ready`, `oldest` and `next_due` for the jobs that `lane` selects.
    fn figures(&self, lane: &str) -> String {
        let Self { order, now, cap, .. } = self;
        let jobs = format!("{} AND {lane} AND {}", self.rows, self.backlog.only);
        let (ready, oldest, next_due) = match self.backlog.timing {
            Timing::ReadyAt(time) => (
                format!("{jobs} AND {time} <= {now} {order}"),
                format!("SELECT {time} {jobs} AND {time} <= {now} {order} LIMIT 1"),
                format!("SELECT {time} {jobs} AND {time} > {now} {order} LIMIT 1"),
            ),
            Timing::ReadySince(time) => (
                format!("{jobs} {order}"),
                format!("SELECT min({time}) FROM (SELECT {time} {jobs} {order} LIMIT {AGE_SAMPLE}) head"),
                "SELECT NULL".into(),
            ),
        };
        format!(
            "(SELECT count(*) FROM (SELECT 1 {ready} LIMIT {cap}) capped) AS ready, ({oldest}) AS oldest, ({next_due}) AS next_due"
        )
    }

    fn without_queue(&self) -> String {
        format!("SELECT NULL AS queue, {}", self.figures(&format!("{} IS NULL", self.backlog.queue)))
    }

    fn all_lanes(&self) -> String {
        let Self { rows, order, backlog: Backlog { index, queue, by_priority, .. }, .. } = self;
        // Given `=`, PostgreSQL drops the queue from the order, and may then filter an index that mixes all queues.
        let in_queue = if self.dialect == Dialect::Postgres && index.columns.starts_with(queue) {
            format!("{queue} = ANY (ARRAY[lane.name])")
        } else {
            format!("{queue} = lane.name")
        };
        let (later, same) = if *by_priority {
            // Given `>` between rows, SQLite would step through the whole lane.
            (
                format!("({queue}, priority) >= (lane.name, lane.rank + 1)"),
                format!("{in_queue} AND priority = lane.rank"),
            )
        } else {
            (format!("{queue} > lane.name"), in_queue)
        };
        let first = |condition: &str| {
            let column = |column| format!("(SELECT {column} {rows} AND {condition} {order} LIMIT 1)");
            format!("{}, {}", column(*queue), if *by_priority { column("priority") } else { "0".into() })
        };
        let (start, step) = (first(&format!("{queue} IS NOT NULL")), first(&later));
        // No job of the libraries that index by priority can lack a queue.
        let without_queue = if *by_priority { String::new() } else { format!("UNION ALL {}", self.without_queue()) };
        format!(
            "WITH RECURSIVE lane(name, rank) AS (SELECT {start} UNION ALL SELECT {step} FROM lane WHERE name IS NOT NULL) \
             SELECT name AS queue, {} FROM lane WHERE name IS NOT NULL {without_queue}",
            self.figures(&same)
        )
    }

    /// MySQL seeks only to values that are written out.
    async fn lane_by_lane(&self, session: &mut Session<'_>) -> Result<Vec<Row>, Error> {
        let Self { rows, order, backlog: Backlog { queue, by_priority, .. }, .. } = self;
        let priority = if *by_priority { "priority" } else { "0" };
        let (mut lanes, mut later) = (session.rows(&self.without_queue()).await?, format!("{queue} IS NOT NULL"));
        while lanes.len() <= MOST {
            let next = format!("SELECT {queue} AS queue, {priority} AS level {rows} AND ({later}) {order} LIMIT 1");
            let Some(next) = session.rows(&next).await?.pop() else { return Ok(lanes) };
            let (name, level): (_, i64) = (session.text(next.queue()), next.number("level")?);
            let figures = self.figures(&format!("{queue} = {name} AND {priority} = {level}"));
            lanes.extend(session.rows(&format!("SELECT {name} AS queue, {figures}")).await?);
            later = format!("{queue} > {name} OR {queue} = {name} AND {priority} > {level}");
        }
        Err(too_many("queues"))
    }
}
