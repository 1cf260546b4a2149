//! One connection in use. Every statement has a time-out, and a session cut short leaves nothing open.

use crate::database::Database;
use crate::tables::{Table, Value};
use crate::{Error, Result};
use futures_util::TryStreamExt;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::pool::PoolConnection;
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AssertSqlSafe, Executor, FromRow, SqlSafeStr};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::OwnedSemaphorePermit;

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_ROWS_PER_INSERT: usize = 64;

pub(crate) struct Session {
    database: Arc<Database>,
    held: Option<(PoolConnection<Any>, OwnedSemaphorePermit)>,
    in_transaction: bool,
    in_statement: bool,
}

pub(crate) trait Row: for<'r> FromRow<'r, AnyRow> + Send {}
impl<T: for<'r> FromRow<'r, AnyRow> + Send> Row for T {}

impl Session {
    pub fn new(database: Arc<Database>, connection: PoolConnection<Any>, turn: OwnedSemaphorePermit) -> Self {
        Self { database, held: Some((connection, turn)), in_transaction: false, in_statement: false }
    }

    pub async fn begin(&mut self, statement: &'static str) -> Result<()> {
        self.in_transaction = true;
        self.script(statement).await
    }

    pub async fn commit(mut self) -> Result<()> {
        let is_remote = self.database.location.is_postgres();
        self.end("COMMIT").await.map_err(|error| match error {
            Error::Timeout(_) => Error::Unconfirmed(error.into()),
            _ if is_remote => Error::Unconfirmed(error.into()),
            _ => error,
        })
    }

    pub async fn roll_back(mut self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    async fn end(&mut self, statement: &'static str) -> Result<()> {
        self.script(statement).await?;
        self.in_transaction = false;
        Ok(())
    }

    /// Runs statements that take no values.
    pub async fn script(&mut self, sql: &'static str) -> Result<()> {
        let (database, connection) = self.start();
        timed(&database, connection.execute(sql)).await?;
        self.in_statement = false;
        Ok(())
    }

    /// Gives the number of rows affected.
    pub async fn execute(&mut self, sql: impl SqlSafeStr, values: Vec<Value>) -> Result<u64> {
        let query = bound(sql, values);
        let (database, connection) = self.start();
        let done = timed(&database, connection.execute(query)).await?;
        self.in_statement = false;
        Ok(done.rows_affected())
    }

    /// Hands over each row as it arrives.
    pub async fn each<T: Row>(
        &mut self,
        sql: impl SqlSafeStr,
        values: Vec<Value>,
        mut visit: impl FnMut(T) + Send,
    ) -> Result<()> {
        let query = bound(sql, values);
        let (database, connection) = self.start();
        let rows = connection.fetch(query).try_for_each(|row| std::future::ready(T::from_row(&row).map(&mut visit)));
        timed(&database, rows).await?;
        self.in_statement = false;
        Ok(())
    }

    pub async fn all<T: Row>(&mut self, sql: impl SqlSafeStr, values: Vec<Value>) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, values, |row| rows.push(row)).await?;
        Ok(rows)
    }

    /// For a query of at most one row.
    pub async fn optional<T: Row>(&mut self, sql: impl SqlSafeStr, values: Vec<Value>) -> Result<Option<T>> {
        Ok(self.all(sql, values).await?.pop())
    }

    /// Inserts rows with distinct keys, each replacing the stored row with its key.
    pub async fn upsert(&mut self, table: &Table, rows: &[Vec<Value>]) -> Result<()> {
        self.insert_by(rows, |count| table.upsert(count)).await
    }

    /// Inserts rows a few at a time, by the statement that `sql` gives for so many.
    pub async fn insert_by(&mut self, mut rows: &[Vec<Value>], sql: impl Fn(usize) -> String) -> Result<()> {
        while !rows.is_empty() {
            // Powers of two keep the prepared statements few.
            let (now, later) = rows.split_at(1 << rows.len().min(MOST_ROWS_PER_INSERT).ilog2());
            self.execute(AssertSqlSafe(sql(now.len())), now.concat()).await?;
            rows = later;
        }
        Ok(())
    }

    /// Raises a counter and gives its new value. Its row stays locked, so values are committed in order.
    pub async fn advance(&mut self, counter: &str, by: usize) -> Result<i64> {
        let sql = "INSERT INTO tidegate_counters (name, value) VALUES ($1, $2) \
            ON CONFLICT (name) DO UPDATE SET value = tidegate_counters.value + $2 RETURNING value";
        Ok(self.optional(sql, vec![counter.into(), (by as i64).into()]).await?.map_or(0, |(value,)| value))
    }

    pub async fn counter(&mut self, name: &str) -> Result<i64> {
        let row = self.optional("SELECT value FROM tidegate_counters WHERE name = $1", vec![name.into()]).await?;
        Ok(row.map_or(0, |(value,)| value))
    }

    /// Unix seconds on the database's clock, which for SQLite is this machine's.
    pub async fn now(&mut self) -> Result<f64> {
        if !self.database.location.is_postgres() {
            return Ok(crate::store::local_now());
        }
        let row = self.optional("SELECT extract(epoch FROM clock_timestamp())::float8", vec![]).await?;
        Ok(row.map_or(0.0, |(now,)| now))
    }

    /// Those of the generations that are still leased. None of them can be taken over until this transaction ends.
    pub async fn still_leased(&mut self, generations: &[i64]) -> Result<Vec<i64>> {
        if generations.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT generation FROM tidegate_leases WHERE generation = ANY($1::text::bigint[]) FOR SHARE";
        let rows = self.all(sql, vec![Value::array(generations)]).await?;
        Ok(rows.into_iter().map(|(generation,)| generation).collect())
    }

    pub fn connection(&mut self) -> &mut AnyConnection {
        &mut self.held.as_mut().expect("held until dropped").0
    }

    fn start(&mut self) -> (Arc<Database>, &mut AnyConnection) {
        self.in_statement = true;
        (self.database.clone(), self.connection())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Some((mut connection, turn)) = self.held.take() else { return };
        if self.database.location.is_postgres() {
            // It may be hung, and the pool would wait on it for ever. Closing the socket also rolls back.
            if self.in_transaction || self.in_statement {
                drop(connection.detach());
            }
        } else if self.in_transaction {
            tokio::spawn(async move {
                // After some errors SQLite has rolled back already, and says so.
                let _ = connection.execute("ROLLBACK").await;
                drop(turn);
            });
        }
    }
}

async fn timed<T>(database: &Database, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(STATEMENT_TIMEOUT, work).await.map_err(|_| database.timeout())?;
    outcome.map_err(|error| database.explain(error))
}

fn bound(sql: impl SqlSafeStr, values: Vec<Value>) -> Query<'static, Any, AnyArguments> {
    values.into_iter().fold(sqlx::query(sql), |query, value| match value {
        Value::Integer(number) => query.bind(number),
        Value::Real(number) => query.bind(number),
        Value::Text(text) => query.bind(text),
        Value::Blob(bytes) => query.bind(bytes),
    })
}
