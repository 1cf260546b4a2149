//! Copying one database into another, as it was at one moment.

use crate::location::file_url;
use crate::session::Session;
use crate::tables::{COUNTERS, DOCUMENTS, HISTORY, LOGS, ROLLUPS, Table, Value, Values, placeholders};
use crate::{Error, Result, Store};
use sqlx::AssertSqlSafe;
use std::fs::File;
use std::path::Path;

const DATA: [&Table; 4] = [&HISTORY, &ROLLUPS, &LOGS, &DOCUMENTS];
const ROWS_PER_PAGE: usize = 1024;

/// How many rows of each sort were copied.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Copied {
    pub history: usize,
    pub rollups: usize,
    pub log_records: usize,
    pub documents: usize,
}

impl Store {
    /// Copies everything but leases into a new or empty database, whole or not at all.
    pub async fn copy_to(&self, url: &str) -> Result<Copied> {
        let destination = Store::open(url).await?;
        let copied = self.copy_into(&destination).await;
        destination.close().await.and(copied)
    }

    /// Saves everything as a new SQLite file, which appears only once it is complete.
    pub async fn backup(&self, path: &Path) -> Result<Copied> {
        if path.symlink_metadata().is_ok() {
            return Err(Error::NotEmpty(path.display().to_string()));
        }
        let failed = |error| Error::file(path, error);
        let folder = path.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."));
        let scratch = tempfile::Builder::new().prefix(".tidegate-backup").tempdir_in(folder).map_err(failed)?;
        let draft = scratch.path().join("tidegate.db");
        let copied = self.copy_to(&file_url(&draft)).await?;
        // Closing folds the log into the file, but says nothing if that fails, as on a full disk.
        if crate::location::beside(&draft, "-wal").exists() {
            return Err(Error::file(path, "could not be written whole; is the disk full?"));
        }
        tempfile::TempPath::try_from_path(draft)
            .map_err(failed)?
            .persist_noclobber(path)
            .map_err(|error| failed(error.error))?;
        File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)?;
        Ok(copied)
    }

    async fn copy_into(&self, destination: &Store) -> Result<Copied> {
        let mut from = self.database().read().await?;
        from.begin(if self.is_shared() { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" } else { "BEGIN" }).await?;
        let mut to = destination.database().write().await?;
        let mut must_be_empty = Vec::from(DATA.map(|table| table.name));
        if destination.is_shared() {
            to.script("SET LOCAL idle_in_transaction_session_timeout = '1min'").await?;
            must_be_empty.push("tidegate_nodes");
        }
        for table in must_be_empty {
            if to.optional::<Values>(AssertSqlSafe(format!("SELECT 1 FROM {table} LIMIT 1")), vec![]).await?.is_some() {
                return Err(Error::NotEmpty(destination.to_string()));
            }
        }
        copy_table(&mut from, &mut to, &COUNTERS).await?;
        let mut counts = [0; DATA.len()];
        for (count, table) in counts.iter_mut().zip(DATA) {
            *count = copy_table(&mut from, &mut to, table).await?;
        }
        from.roll_back().await?;
        to.commit().await?;
        let [history, rollups, log_records, documents] = counts;
        Ok(Copied { history, rollups, log_records, documents })
    }
}

async fn copy_table(from: &mut Session, to: &mut Session, table: &Table) -> Result<usize> {
    let (name, columns, key) = (table.name, table.columns(), table.key.join(", "));
    let (mut last_key, mut count) = (Vec::<Value>::new(), 0);
    loop {
        let after =
            if count == 0 { String::new() } else { format!("WHERE ({key}) > {}", placeholders(0, last_key.len())) };
        let sql = format!("SELECT {columns} FROM {name} {after} ORDER BY {key} LIMIT {ROWS_PER_PAGE}");
        let rows = Vec::from_iter(from.all(AssertSqlSafe(sql), last_key).await?.into_iter().map(|Values(row)| row));
        let Some(last) = rows.last() else { return Ok(count) };
        last_key = last[..table.key.len()].to_vec();
        to.upsert(table, &rows).await?;
        count += rows.len();
    }
}
