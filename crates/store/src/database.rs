//! Connections to one database, in lanes, so that charts never hold up writes and neither holds up a lease.

use crate::location::Location;
use crate::session::Session;
use crate::{Error, Result};
use sqlx::AnyPool;
use sqlx::any::AnyPoolOptions;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::sync::Semaphore;

/// The longest wait for a connection, and for a queue of callers to move.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// Commits are durable, and the write-ahead log shrinks again after a burst.
const SQLITE_SETTINGS: &str = "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608";

/// The server ends the transaction of a frozen node, whose locks would otherwise stall the others.
const POSTGRES_BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL idle_in_transaction_session_timeout = '4s'; SET LOCAL statement_timeout = '10s'";

pub(crate) struct Database {
    pub location: Location,
    pub reads: Lane,
    pub writes: Lane,
    pub leases: Lane,
    /// Once set, why nothing may be written.
    pub refusal: OnceLock<Error>,
    is_corrupt: AtomicBool,
}

#[derive(Clone)]
pub(crate) struct Lane {
    pool: AnyPool,
    turns: Arc<Semaphore>,
    served: Arc<AtomicU64>,
}

impl Lane {
    fn new(location: &Location, connections: u32) -> Result<Self> {
        let mut options = AnyPoolOptions::new().max_connections(connections).acquire_timeout(CONNECT_TIMEOUT);
        if !location.is_postgres() {
            options = options.test_before_acquire(false).idle_timeout(None).max_lifetime(None);
            options = options.after_connect(|connection, _| {
                Box::pin(async move { sqlx::Executor::execute(connection, SQLITE_SETTINGS).await.map(drop) })
            });
        }
        let pool = options.connect_lazy(&location.driver_url()).map_err(|error| location.explain(error))?;
        Ok(Self { pool, turns: Arc::new(Semaphore::new(connections as usize)), served: Arc::default() })
    }
}

impl Database {
    /// Connects only when first used.
    pub fn new(location: Location) -> Result<Arc<Self>> {
        let lane = |connections| Lane::new(&location, connections);
        let (reads, writes, leases) = match location {
            Location::Postgres(_) => (lane(3)?, lane(2)?, lane(3)?),
            Location::File(_) => (lane(2)?, lane(1)?, lane(1)?),
            Location::Memory => lane(1).map(|only| (only.clone(), only.clone(), only))?,
        };
        Ok(Arc::new(Self { location, reads, writes, leases, refusal: OnceLock::new(), is_corrupt: false.into() }))
    }

    pub async fn session(self: &Arc<Self>, lane: &Lane) -> Result<Session> {
        // Thousands of services may start at once, so a long queue is no fault for as long as it moves.
        let mut next_turn = pin!(lane.turns.clone().acquire_owned());
        let turn = loop {
            let served = lane.served.load(Relaxed);
            match tokio::time::timeout(CONNECT_TIMEOUT, &mut next_turn).await {
                Ok(turn) => break turn.expect("the semaphore is never closed"),
                Err(_) if lane.served.load(Relaxed) == served => return Err(self.timeout()),
                Err(_) => {}
            }
        };
        let connection = lane.pool.acquire().await.map_err(|error| self.explain(error))?;
        lane.served.fetch_add(1, Relaxed);
        Ok(Session::new(self.clone(), connection, turn))
    }

    pub async fn read(self: &Arc<Self>) -> Result<Session> {
        self.session(&self.reads).await
    }

    /// Begins a transaction, which is undone unless committed.
    pub async fn write(self: &Arc<Self>) -> Result<Session> {
        self.write_in(&self.writes).await
    }

    pub async fn write_in(self: &Arc<Self>, lane: &Lane) -> Result<Session> {
        if let Some(refusal) = self.refusal.get() {
            return Err(refusal.clone());
        }
        let mut session = self.session(lane).await?;
        session.begin(if self.location.is_postgres() { POSTGRES_BEGIN } else { "BEGIN IMMEDIATE" }).await?;
        Ok(session)
    }

    /// Words a driver's error, and stops all writing at the first sign of corruption.
    pub fn explain(&self, error: sqlx::Error) -> Error {
        let error = self.location.explain(error);
        if matches!(error, Error::Corrupt { .. }) && !self.is_corrupt.swap(true, Relaxed) {
            self.refusal.get_or_init(|| error.clone());
            // Closing the last connection would fold the write-ahead log into the damaged file.
            std::mem::forget([&self.reads, &self.leases, &self.writes].map(|lane| lane.pool.clone()));
        }
        error
    }

    pub fn timeout(&self) -> Error {
        Error::Timeout(self.location.to_string())
    }

    pub async fn close(&self) {
        for lane in [&self.reads, &self.leases, &self.writes] {
            if self.is_corrupt.load(Relaxed) || tokio::time::timeout(CONNECT_TIMEOUT, lane.pool.close()).await.is_err()
            {
                break;
            }
        }
    }
}
