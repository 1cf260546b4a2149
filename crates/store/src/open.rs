//! Opening a database: lock it, look before writing anything, then migrate.

use crate::database::CONNECT_TIMEOUT;
use crate::location::{Location, beside};
use crate::{Error, Result};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyConnection, Connection, Executor, SqlSafeStr};
use std::fs::{File, OpenOptions, TryLockError};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

/// The format that this build writes. It opens every earlier one.
pub const FORMAT: i64 = MIGRATIONS.len() as i64;

/// For each format, its SQL for SQLite and for PostgreSQL. A released file never changes: it is checksummed.
const MIGRATIONS: [(&str, &str); 1] =
    [(include_str!("../migrations/sqlite/1.sql"), include_str!("../migrations/postgres/1.sql"))];

/// A larger file is not read through at start-up; damage in it is caught when first met.
const LARGEST_CHECKED_WHOLE: u64 = 64 << 20;

/// A process that was just killed may take a moment to let go of its lock.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);

/// Readies a database for a server. Gives the lock on a SQLite file, which ends with the process however that ends.
pub(crate) async fn prepare(location: &Location) -> Result<Option<File>> {
    sqlx::any::install_default_drivers();
    let lock = match location {
        Location::Memory => return Ok(None),
        Location::Postgres(_) => None,
        Location::File(path) => Some(lock(path).await?),
    };
    let work = async {
        if inspect(location, true).await? < FORMAT {
            let mut connection = connect(location, &location.driver_url()).await?;
            migrate(location, &mut connection).await?;
            connection.close().await.map_err(|error| location.explain(error))?;
        }
        Ok(lock)
    };
    tokio::time::timeout(OPEN_TIMEOUT, work).await.map_err(|_| Error::Timeout(location.to_string()))?
}

/// Makes sure that a database is there and has this build's format, and changes nothing.
pub(crate) async fn require(location: &Location) -> Result<()> {
    sqlx::any::install_default_drivers();
    let missing = Error::Missing(location.to_string());
    if matches!(location, Location::File(path) if path.try_exists().is_ok_and(|exists| !exists)) {
        return Err(missing);
    }
    let format = tokio::time::timeout(OPEN_TIMEOUT, inspect(location, false)).await;
    if format.map_err(|_| Error::Timeout(location.to_string()))?? < FORMAT { Err(missing) } else { Ok(()) }
}

async fn lock(path: &Path) -> Result<File> {
    let private = |path: &Path| {
        let file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path);
        file.map_err(|error| Error::file(path, format!("{error}; tidegate needs to write in that file's folder")))
    };
    if !path.exists() {
        private(path)?;
    }
    // Not the database itself, where this lock and SQLite's own would disturb each other.
    let (lock, began) = (private(&beside(path, ".lock"))?, Instant::now());
    while let Err(error) = lock.try_lock() {
        match error {
            TryLockError::Error(error) => return Err(Error::file(path, format!("cannot be locked: {error}"))),
            TryLockError::WouldBlock if began.elapsed() > LOCK_PATIENCE => return Err(Error::Locked(path.into())),
            TryLockError::WouldBlock => tokio::time::sleep(Duration::from_millis(20)).await,
        }
    }
    // SQLite would rebuild a clobbered file from its write-ahead log, over whatever is there now.
    let mut header = Vec::new();
    private(path)?.take(16).read_to_end(&mut header).map_err(|error| Error::file(path, error))?;
    if !header.is_empty() && header != b"SQLite format 3\0" {
        return Err(Error::Corrupt { database: path.display().to_string(), cause: "file is not a database".into() });
    }
    Ok(lock)
}

async fn connect(location: &Location, url: &str) -> Result<AnyConnection> {
    let connection = tokio::time::timeout(2 * CONNECT_TIMEOUT, AnyConnection::connect(url)).await;
    connection.map_err(|_| Error::Timeout(location.to_string()))?.map_err(|error| location.explain(error))
}

/// Gives the stored format, or 0 for none, and refuses a database that must not be written to.
async fn inspect(location: &Location, check_pages: bool) -> Result<i64> {
    let (mut url, mut check_pages) = (location.driver_url(), check_pages && !location.is_postgres());
    if let Location::File(path) = location {
        check_pages &= path.metadata().is_ok_and(|file| file.len() <= LARGEST_CHECKED_WHOLE);
        // Closing a writable connection would fold a left-over log into the file; with none, it leaves no litter.
        if beside(path, "-wal").exists() {
            url += "?mode=ro";
        }
    }
    let mut connection = connect(location, &url).await?;
    let format = stored_format(location, &mut connection, check_pages).await;
    connection.close().await.map_err(|error| location.explain(error))?;
    format
}

async fn stored_format(location: &Location, connection: &mut AnyConnection, check_pages: bool) -> Result<i64> {
    let (database, explain) = (location.to_string(), |error| location.explain(error));
    let list_tables = match location {
        Location::Postgres(_) => "SELECT 'tidegate_migrations' WHERE to_regclass('tidegate_migrations') IS NOT NULL",
        _ => "SELECT name FROM sqlite_schema WHERE type = 'table'",
    };
    let tables: Vec<String> = sqlx::query_scalar(list_tables).fetch_all(&mut *connection).await.map_err(explain)?;
    if !tables.iter().any(|table| table == "tidegate_migrations") {
        return if tables.is_empty() { Ok(0) } else { Err(Error::Foreign(database)) };
    }
    let newest = sqlx::query_scalar("SELECT coalesce(max(version), 0) FROM tidegate_migrations");
    let found = newest.fetch_one(&mut *connection).await.map_err(explain)?;
    if found > FORMAT {
        return Err(Error::NewerFormat { database, found });
    }
    if check_pages {
        let verdict: String =
            sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(connection).await.map_err(explain)?;
        if verdict != "ok" {
            return Err(Error::Corrupt { database, cause: verdict.lines().last().unwrap_or_default().into() });
        }
    }
    Ok(found)
}

/// Each migration is one transaction, and on PostgreSQL nodes take turns.
pub(crate) async fn migrate(location: &Location, connection: &mut AnyConnection) -> Result<()> {
    if let Location::File(_) = location {
        connection.execute("PRAGMA journal_mode = WAL").await.map_err(|error| location.explain(error))?;
    }
    let migrations = (1..).zip(MIGRATIONS).map(|(version, (sqlite, postgres))| {
        let sql = if location.is_postgres() { postgres } else { sqlite };
        Migration::new(version, format!("format {version}").into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    migrator.dangerous_set_table_name("tidegate_migrations");
    // `run` would make this future not `Send`.
    migrator.run_direct(None, connection, false).await.map_err(|error| match error {
        MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => location.explain(error),
        other => Error::Database { database: location.to_string(), cause: other.to_string() },
    })
}
