//! The one background writer. It stores what is pending in batches, and repeats a batch until it is in.

mod batch;
mod pending;
mod stream;

use crate::database::Database;
use crate::{Error, Result};
use batch::Batch;
use pending::Pending;
use serde::Serialize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

const TICK: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// How writing is going. The counts are since the process started.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Health {
    /// Why the last write failed; `None` once one succeeds.
    pub error: Option<String>,
    pub failed_writes: u64,
    pub queued_bytes: usize,
    pub dropped_observations: u64,
    pub dropped_snapshots: u64,
    pub dropped_rollups: u64,
    pub dropped_changes: u64,
    pub dropped_documents: u64,
    /// Rows refused because their lease had passed to another node.
    pub fenced_rows: u64,
}

#[derive(Default)]
pub(crate) struct Writer {
    pending: Mutex<Pending>,
    waiters: Mutex<Vec<Waiter>>,
    wake: Notify,
}

struct Waiter {
    /// Whether it waits for history too, and not only for changes and documents.
    wants_history: bool,
    reply: oneshot::Sender<Result<()>>,
}

impl Writer {
    pub fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn health(&self) -> Health {
        self.pending().health()
    }

    /// Waits for everything pending. The error is `None` for a time-out.
    pub fn flush(&self) -> impl Future<Output = Result<(), Option<Error>>> + use<> {
        self.wait(true)
    }

    /// Starts on the pending changes at once, and waits for them.
    pub fn flush_changes(&self) -> impl Future<Output = Result<(), Option<Error>>> + use<> {
        self.wait(false)
    }

    fn wait(&self, wants_history: bool) -> impl Future<Output = Result<(), Option<Error>>> + use<> {
        let (reply, answer) = oneshot::channel();
        self.waiters().push(Waiter { wants_history, reply });
        self.wake.notify_one();
        async move { timeout(LONGEST_WAIT, answer).await.ok().and_then(Result::ok).ok_or(None)?.map_err(Some) }
    }

    fn waiters(&self) -> MutexGuard<'_, Vec<Waiter>> {
        self.waiters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn run(self: Arc<Self>, database: Arc<Database>) {
        let (mut unwritten, mut next_tick) = (None, Instant::now() + TICK);
        loop {
            let _ = timeout_at(next_tick, self.wake.notified()).await;
            let is_tick = Instant::now() >= next_tick;
            if is_tick {
                next_tick = Instant::now() + TICK;
            }
            let waiters = std::mem::take(&mut *self.waiters());
            let is_flush = waiters.iter().any(|waiter| waiter.wants_history);
            self.pending().begin_round(is_tick, is_flush);
            let outcome = self.write_round(&database, &mut unwritten).await;
            self.note(&outcome);
            for waiter in waiters {
                let _ = waiter.reply.send(outcome.clone());
            }
        }
    }

    async fn write_round(&self, database: &Arc<Database>, unwritten: &mut Option<Batch>) -> Result<()> {
        loop {
            if let Some(batch) = unwritten {
                let fenced_rows = batch.write(database).await?;
                self.pending().written(batch, fenced_rows);
            }
            *unwritten = self.pending().next_batch();
            if unwritten.is_none() {
                return Ok(());
            }
        }
    }

    /// Logs once when trouble starts, and once when it ends.
    fn note(&self, outcome: &Result<()>) {
        let error = outcome.as_ref().err().map(Error::to_string);
        let earlier = self.pending().set_error(error.clone());
        match (earlier, error) {
            (None, Some(error)) => tracing::error!(%error, "cannot write history; keeping it in memory and retrying"),
            (Some(_), None) => tracing::info!("history is being written again"),
            _ => {}
        }
    }
}
