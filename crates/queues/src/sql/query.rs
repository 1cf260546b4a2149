//! The user's own query.

use super::row::Row;
use super::{Database, interval};
use crate::figures::{self, DEFAULT_QUEUE};
use crate::layout::Layout;
use crate::tally::MOST;
use crate::{Error, Request, SqlConfig};
use std::sync::Arc;
use std::time::Duration;
use tidegate_wire::reading::{QueueReading, Reading};

/// The column that tells a row of the query from the one that stands for none.
const PRESENT: &str = "tidegate_present";

pub struct Query {
    database: Arc<Database>,
    sql: String,
    interval: Duration,
}

impl Query {
    pub fn new(config: &SqlConfig, database: Arc<Database>) -> Self {
        // Only a SELECT can be a subquery. The outer join gives the columns' names even when it has no rows.
        let sql = format!(
            "SELECT result.* FROM (SELECT 1) one LEFT JOIN \
             (SELECT 1 AS {PRESENT}, query.* FROM (\n{}\n) query LIMIT {}) result ON 1 = 1",
            config.statement(),
            MOST + 1
        );
        Self { database, sql, interval: interval(config.interval) }
    }
}

/// The figures of a row, each read from its cell by `number`.
fn queue_of(row: &Row, number: impl Fn(Option<&str>) -> Option<f64>) -> Result<QueueReading, Error> {
    let cells: Vec<_> = row.cells().filter(|(column, _)| ![PRESENT, "queue"].contains(column)).collect();
    let mut queue = QueueReading::default();
    for (column, cell) in &cells {
        // So that a bare `count(*)` needs no name.
        let is_known = figures::set(&mut QueueReading::default(), column, Some(0.0)).is_ok();
        figures::set(&mut queue, if cells.len() == 1 && !is_known { "waiting" } else { column }, number(*cell))?;
    }
    queue.waiting.map(|_| queue).ok_or_else(|| Error("the query gives no `waiting` column".into()))
}

#[async_trait::async_trait]
impl Layout for Query {
    async fn read(&mut self, _: &Request) -> Result<Reading, Error> {
        let mut session = self.database.begin().await?;
        let rows = session.rows(&self.sql).await?;
        session.end().await;

        let mut reading = Reading::default();
        for row in rows {
            let is_grouped = row.cells().any(|(column, _)| column == "queue");
            if is_grouped {
                reading.unlisted = QueueReading { completed_total: None, ..queue_of(&row, |_| Some(0.0))? };
            }
            if row.text(PRESENT).is_none() {
                return if is_grouped { Ok(reading) } else { Err(Error("the query gave no row".into())) };
            }
            let name = if is_grouped { row.queue() } else { DEFAULT_QUEUE };
            if reading.queues.insert(name.into(), queue_of(&row, |cell| cell?.trim().parse().ok())?).is_some() {
                return Err(Error("the query must give one row, or one for each value of a `queue` column".into()));
            }
        }
        Ok(reading)
    }

    fn interval(&self) -> Duration {
        self.interval
    }
}
