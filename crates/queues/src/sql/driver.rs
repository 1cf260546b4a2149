//! One connection to PostgreSQL, MySQL or SQLite.
//!
//! Statements go as plain text. Nothing is prepared and nothing is set for the session in PostgreSQL, because
//! PgBouncer would hand either to the application's connections.

use super::row::Row;
use crate::config::{DatabaseUrl, Dialect};
use crate::tally::MOST;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use jiff::tz::TimeZone;
use sqlx::{AssertSqlSafe, Column, ColumnIndex, ConnectOptions, Decode, Error, Type};
use std::sync::Arc;
use std::time::Duration;

/// The database itself ends a statement that runs longer.
const STATEMENT_LIMIT: Duration = Duration::from_secs(5);
const LARGEST_REPLY: usize = 16 << 20;

pub enum Driver {
    #[cfg(feature = "postgres")]
    Postgres(sqlx::PgConnection),
    #[cfg(feature = "mysql")]
    Mysql(sqlx::MySqlConnection),
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::SqliteConnection),
}

impl Driver {
    pub fn supports(dialect: Dialect) -> bool {
        match dialect {
            Dialect::Postgres => cfg!(feature = "postgres"),
            Dialect::Mysql => cfg!(feature = "mysql"),
            Dialect::Sqlite => cfg!(feature = "sqlite"),
        }
    }

    pub async fn connect(database: &DatabaseUrl) -> Result<Self, Error> {
        match database.dialect {
            #[cfg(feature = "postgres")]
            Dialect::Postgres => {
                let options: sqlx::postgres::PgConnectOptions = database.url.expose().parse()?;
                // PgBouncer refuses `extra_float_digits`.
                let options = options.extra_float_digits(None).application_name("tidegate");
                options.disable_statement_logging().connect().await.map(Self::Postgres)
            }
            #[cfg(feature = "mysql")]
            Dialect::Mysql => {
                let options: sqlx::mysql::MySqlConnectOptions = database.url.expose().parse()?;
                let mut driver = Self::Mysql(options.disable_statement_logging().connect().await?);
                // MySQL and MariaDB each read only the comment that is meant for it.
                let (milliseconds, seconds) = (STATEMENT_LIMIT.as_millis(), STATEMENT_LIMIT.as_secs());
                let limits = format!(
                    "SET SESSION /*!50708 max_execution_time = {milliseconds}, */ \
                     /*M! max_statement_time = {seconds}, */ lock_wait_timeout = {seconds}"
                );
                driver.execute(&limits).await.map(|()| driver)
            }
            #[cfg(feature = "sqlite")]
            Dialect::Sqlite => {
                let options = sqlx::sqlite::SqliteConnectOptions::new().filename(&database.place).read_only(true);
                options.busy_timeout(STATEMENT_LIMIT).disable_statement_logging().connect().await.map(Self::Sqlite)
            }
            #[allow(unreachable_patterns, reason = "reached in a build without some driver")]
            _ => Err(Error::Configuration("this build has no driver for it".into())),
        }
    }

    /// Starts a read-only transaction with one snapshot, so that a job that moves meanwhile is seen once.
    pub async fn begin(&mut self) -> Result<(), Error> {
        let statement = match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => format!(
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = {0}; \
                 SET LOCAL idle_in_transaction_session_timeout = {0}; SET LOCAL jit = off",
                STATEMENT_LIMIT.as_millis()
            ),
            #[cfg(feature = "mysql")]
            Self::Mysql(_) => "START TRANSACTION READ ONLY".to_owned(),
            #[cfg(feature = "sqlite")]
            Self::Sqlite(connection) => {
                let start = std::time::Instant::now();
                connection
                    .lock_handle()
                    .await?
                    .set_progress_handler(100_000, move || start.elapsed() < STATEMENT_LIMIT);
                "BEGIN".to_owned()
            }
        };
        self.execute(&statement).await
    }

    pub async fn execute(&mut self, sql: &str) -> Result<(), Error> {
        self.rows(sql, &TimeZone::UTC).await.map(drop)
    }

    pub async fn rows(&mut self, sql: &str, zone: &TimeZone) -> Result<Vec<Row>, Error> {
        let query = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => collect(query.fetch(connection), zone).await,
            #[cfg(feature = "mysql")]
            Self::Mysql(connection) => collect(query.fetch(connection), zone).await,
            #[cfg(feature = "sqlite")]
            Self::Sqlite(connection) => collect(query.fetch(connection), zone).await,
        }
    }
}

async fn collect<R: sqlx::Row>(stream: BoxStream<'_, Result<R, Error>>, zone: &TimeZone) -> Result<Vec<Row>, Error>
where
    usize: ColumnIndex<R>,
    for<'r> Option<String>: Decode<'r, R::Database> + Type<R::Database>,
{
    let (mut stream, mut rows, mut bytes, mut columns) = (stream.fuse(), Vec::new(), 0, None);
    while let Some(row) = stream.try_next().await? {
        let names = || row.columns().iter().map(|column| column.name().to_lowercase()).collect();
        let columns = Arc::clone(columns.get_or_insert_with(names));
        let cells =
            (0..row.len()).map(|index| row.try_get_unchecked(index)).collect::<Result<Vec<Option<String>>, _>>()?;
        bytes += cells.iter().flatten().map(String::len).sum::<usize>();
        if rows.len() == MOST || bytes > LARGEST_REPLY {
            let limits = format!("a reply has more than {MOST} rows or {} MiB", LARGEST_REPLY >> 20);
            return Err(Error::InvalidArgument(limits));
        }
        rows.push(Row { columns, cells, zone: zone.clone() });
    }
    Ok(rows)
}
