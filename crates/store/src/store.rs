//! The handle. Each kind of data adds its methods in its own module.

use crate::database::Database;
use crate::location::Location;
use crate::tables::GENERATION;
use crate::writer::Writer;
use crate::{Error, Health, Result, open, retention};
use std::fmt;
use std::fs::File;
use std::sync::Arc;
use tokio::task::JoinSet;

/// A database, cheap to clone. Every call that waits for it has a time-out.
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    pub(crate) author: Author,
}

struct Shared {
    database: Arc<Database>,
    writer: Arc<Writer>,
    _tasks: JoinSet<()>,
    _lock: Option<File>,
}

/// Who writes through a handle: a process, or the holder of a lease. A later one has a higher generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Author {
    pub generation: i64,
    /// Whether the writes count only while a lease of this generation stands.
    pub is_fenced: bool,
}

impl Store {
    /// Opens a database for a server, creating and migrating it as needed. Only one process may so open a SQLite file.
    pub async fn open(url: &str) -> Result<Self> {
        let location = Location::parse(url)?;
        let lock = open::prepare(&location).await?;
        let database = Database::new(location)?;
        if let Location::Memory = database.location {
            open::migrate(&database.location, database.read().await?.connection()).await?;
        }
        let mut session = database.write().await?;
        let generation = session.advance(GENERATION, 1).await?;
        session.commit().await?;

        let (writer, mut tasks) = (Arc::new(Writer::default()), JoinSet::new());
        tasks.spawn(writer.clone().run(database.clone()));
        tasks.spawn(retention::run(database.clone()));
        let shared = Arc::new(Shared { database, writer, _tasks: tasks, _lock: lock });
        Ok(Self { shared, author: Author { generation, is_fenced: false } })
    }

    /// Opens a database for reading, beside a running server or without one. It creates and migrates nothing.
    pub async fn open_existing(url: &str) -> Result<Self> {
        let location = Location::parse(url)?;
        open::require(&location).await?;
        let database = Database::new(location)?;
        database.refusal.get_or_init(|| Error::ReadOnly);
        let shared = Arc::new(Shared { database, writer: Arc::default(), _tasks: JoinSet::new(), _lock: None });
        Ok(Self { shared, author: Author { generation: 0, is_fenced: false } })
    }

    /// Says what is wrong with a database URL, without using it.
    pub fn validate_url(url: &str) -> Result<()> {
        Location::parse(url).map(drop)
    }

    /// Whether other nodes may be using this database too.
    pub fn is_shared(&self) -> bool {
        self.database().location.is_postgres()
    }

    /// Unix seconds on the database's clock, which all nodes share.
    pub async fn now(&self) -> Result<f64> {
        if self.is_shared() { self.database().read().await?.now().await } else { Ok(local_now()) }
    }

    /// The generation that this handle writes under: its lease's, or else the process's.
    pub fn generation(&self) -> u64 {
        self.author.generation as u64
    }

    /// A handle whose history and documents are written only while the lease of this generation stands.
    pub fn fenced(&self, generation: u64) -> Self {
        Self { shared: self.shared.clone(), author: Author { generation: generation as i64, is_fenced: true } }
    }

    /// Waits until everything recorded so far is stored. After an error it is still queued, and tried again.
    pub async fn flush(&self) -> Result<()> {
        self.check_writable()?;
        self.writer().flush().await.map_err(|error| error.unwrap_or_else(|| self.database().timeout()))
    }

    pub fn health(&self) -> Health {
        self.writer().health()
    }

    /// Flushes, and closes the connections of every clone.
    pub async fn close(&self) -> Result<()> {
        let flushed = self.flush().await;
        self.database().close().await;
        flushed.or_else(|error| if error == Error::ReadOnly { Ok(()) } else { Err(error) })
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        self.database().refusal.get().cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn database(&self) -> &Arc<Database> {
        &self.shared.database
    }

    pub(crate) fn writer(&self) -> &Writer {
        &self.shared.writer
    }
}

/// Names the database, without its password.
impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.database().location.fmt(f)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({self})")
    }
}

pub(crate) fn local_now() -> f64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
