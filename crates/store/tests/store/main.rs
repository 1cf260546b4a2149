//! One suite, run on SQLite and on PostgreSQL.

mod charts;
mod copying;
mod documents;
mod faults;
mod formats;
mod history;
mod logs;
mod opening;
mod retention;

use sqlx::Connection;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use tempfile::TempDir;
use tidegate_policy::Observation;
use tidegate_store::{ChangeRecord, Entry, Store};
use tidegate_testkit::Postgres;

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;

/// Makes two tests of each `async fn(Database)`.
#[macro_export]
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test] async fn $test() { super::$test($crate::Database::sqlite()).await })*
        }
        mod postgres {
            $(#[tokio::test] async fn $test() { super::$test($crate::Database::postgres()).await })*
        }
    };
}

/// An empty database of a test's own.
struct Database {
    url: String,
    folder: TempDir,
    _server: Option<Arc<Postgres>>,
}

impl Database {
    fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { url: format!("sqlite:{}/tidegate.db", folder.path().display()), folder, _server: None }
    }

    /// Tests that run at the same time share a server.
    fn postgres() -> Self {
        static SHARED: Mutex<(Weak<Postgres>, u32)> = Mutex::new((Weak::new(), 0));
        let mut shared = SHARED.lock().unwrap();
        let server = shared.0.upgrade().unwrap_or_else(|| Postgres::start().into());
        *shared = (Arc::downgrade(&server), shared.1 + 1);
        let url = server.create_database(&format!("test{}", shared.1));
        Self { url, folder: TempDir::new().unwrap(), _server: Some(server) }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("tidegate.db")
    }

    fn files(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    async fn open(&self) -> Store {
        Store::open(&self.url).await.unwrap()
    }

    /// Runs SQL behind the store's back, and gives the first column of the first row, if any.
    async fn sql(&self, sql: &str) -> Option<i64> {
        sqlx::any::install_default_drivers();
        let mut connection = sqlx::AnyConnection::connect(&self.url).await.unwrap();
        let rows = sqlx::query_scalar(sqlx::AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        rows.first().copied()
    }
}

fn line(at: f64) -> Observation {
    let (waiting, wait_ms) = (Some(at as u64 % 97), Some(at % 7.0 / 3.0));
    Observation { at, replicas: 3, ready: Some(2), waiting, wait_ms, completed: Some(5), ..Observation::default() }
}

fn change(service: &str, at: f64) -> ChangeRecord {
    let (reason, inputs) = ("120 waiting\0 in \"mail\"'; --".into(), serde_json::json!({"waiting": 120}));
    ChangeRecord { service: service.into(), at, from: 1, to: 2, reason, inputs }
}

/// A recent time on the hour.
fn this_hour() -> f64 {
    (tidegate_testkit::now() / HOUR).floor() * HOUR
}

async fn exported(store: &Store, service: &str, since: f64) -> Vec<Entry> {
    let (mut export, mut entries) = (store.export(service, since), Vec::new());
    while let Some(entry) = export.next().await.unwrap() {
        entries.push(entry);
    }
    entries
}

/// An export in a few words, such as `start:a 1 2 restart:b 3`.
async fn outline(store: &Store, service: &str, since: f64) -> String {
    let word = |entry| match entry {
        Entry::Start(snapshot) => format!("start:{}", snapshot.state),
        Entry::Restart(snapshot) => format!("restart:{}", snapshot.state),
        Entry::Observation(recorded) => recorded.target.to_string(),
    };
    Vec::from_iter(exported(store, service, since).await.into_iter().map(word)).join(" ")
}

async fn eventually(what: &str, mut probe: impl AsyncFnMut() -> bool) {
    let deadline = tidegate_testkit::now() + 60.0;
    while !probe().await {
        assert!(tidegate_testkit::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}
