//! A database that readers share, and one read-only transaction on it.

use super::driver::Driver;
use super::row::Row;
use crate::Error;
use crate::config::{DatabaseUrl, Dialect};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use std::time::Duration;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::timeout;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);

pub struct Database {
    url: DatabaseUrl,
    idle: Mutex<Option<Driver>>,
}

/// Dropped without [`Session::end`], as by a time-out, it closes the connection.
pub struct Session<'a> {
    url: &'a DatabaseUrl,
    idle: MutexGuard<'a, Option<Driver>>,
    driver: Option<Driver>,
    /// The zone of the stored times that name none.
    pub zone: TimeZone,
}

impl Database {
    pub fn new(url: DatabaseUrl) -> Self {
        Self { url, idle: Mutex::default() }
    }

    pub fn supports(url: &DatabaseUrl) -> bool {
        Driver::supports(url.dialect)
    }

    pub(super) async fn begin(&self) -> Result<Session<'_>, Error> {
        let mut idle = self.idle.lock().await;
        let begin = async {
            // Servers and proxies close idle connections, which is no reason to fail a read.
            if let Some(mut driver) = idle.take()
                && driver.begin().await.is_ok()
            {
                return Ok(driver);
            }
            let mut driver = Driver::connect(&self.url).await?;
            driver.begin().await.map(|()| driver)
        };
        let late = |_| Error(format!("cannot read {}: no answer within {CONNECT_LIMIT:?}", self.url.place));
        let driver = timeout(CONNECT_LIMIT, begin).await.map_err(late)?.map_err(|error| explain(&self.url, &error))?;
        Ok(Session { url: &self.url, idle, driver: Some(driver), zone: TimeZone::UTC })
    }
}

impl Session<'_> {
    pub fn dialect(&self) -> Dialect {
        self.url.dialect
    }

    /// A failure ends the session.
    pub async fn rows(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        let driver = self.driver.as_mut().ok_or_else(|| Error("the read has already failed".into()))?;
        let rows = driver.rows(sql, &self.zone).await;
        // A statement that fails at every read should not cost a new connection each time.
        if let Err(sqlx::Error::Database(_)) = rows {
            self.end().await;
        }
        rows.map_err(|error| explain(self.url, &error))
    }

    pub async fn has_rows(&mut self, from: &str) -> Result<bool, Error> {
        Ok(!self.rows(&format!("SELECT 1 FROM {from} LIMIT 1")).await?.is_empty())
    }

    /// Keeps the connection for the next session, but not to SQLite: it would go on reading a file that was replaced.
    pub async fn end(&mut self) {
        if let Some(mut driver) = self.driver.take()
            && driver.execute("ROLLBACK").await.is_ok()
            && self.dialect() != Dialect::Sqlite
        {
            *self.idle = Some(driver);
        }
    }

    /// A literal for a time in Unix seconds, spelt as Active Record stores it.
    pub fn time(&self, seconds: f64) -> String {
        let timestamp = Timestamp::from_microsecond((seconds * 1e6).round() as i64).unwrap_or_default();
        format!("'{}'", self.zone.to_datetime(timestamp).strftime("%Y-%m-%d %H:%M:%S%.6f"))
    }

    /// A literal for any text, whatever the server's settings for backslashes.
    pub fn text(&self, text: &str) -> String {
        match self.dialect() {
            Dialect::Postgres => format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''")),
            Dialect::Mysql => {
                format!("_utf8mb4 X'{}'", text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>())
            }
            Dialect::Sqlite => format!("'{}'", text.replace('\'', "''")),
        }
    }

    /// The rows deleted from a table so far. PostgreSQL counts them for free, on the primary.
    pub async fn deleted_rows(&mut self, table: &str) -> Result<Option<u64>, Error> {
        if self.dialect() != Dialect::Postgres {
            return Ok(None);
        }
        let sql = format!(
            "SELECT pg_stat_get_tuples_deleted(oid) AS deleted FROM pg_class \
             WHERE oid = '{table}'::regclass AND relkind = 'r' AND NOT pg_is_in_recovery()"
        );
        self.rows(&sql).await?.first().map(|row| row.number("deleted")).transpose()
    }
}

fn explain(url: &DatabaseUrl, error: &sqlx::Error) -> Error {
    let Some(refusal) = error.as_database_error() else { return Error(format!("cannot read {}: {error}", url.place)) };
    let message = refusal.message();
    let remedy = match refusal.code().as_deref().unwrap_or_default() {
        "42P01" | "42S02" => ": check that `url` names the database that holds the jobs",
        "1" if message.starts_with("no such table") => ": check that `url` names the file that holds the jobs",
        "42501" => ": grant this user SELECT on it",
        "57014" | "70100" | "9" => ": `tidegate check` names any index that is missing",
        _ => "",
    };
    Error(format!("cannot read {}: {message}{remedy}", url.place))
}
