//! One node's copy of a gate's stored state, with the time that this node has seen pass.

use crate::state::FORMAT;
use crate::{State, unix_ms};
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;
use tidegate_store::{AuditRecord, Document, Edit, Store};
use tokio::time::Instant;

const KIND: &str = "gate";
/// A node that was frozen or stalled for longer heard nobody meanwhile, so it must not count that as their silence.
const LONGEST_GAP: Duration = Duration::from_secs(2);
/// How much counted time a restart may lose.
const CHECKPOINT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub(crate) enum StorageError {
    #[error("cannot read its state: {0}")]
    Read(tidegate_store::Error),
    #[error("cannot store its state: {0}")]
    Write(tidegate_store::Error),
    #[error("its stored state has format {0}, from a newer release: upgrade tidegate")]
    Newer(u32),
    #[error("its stored state is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
}

pub(crate) struct Replica {
    store: Store,
    name: String,
    state: Arc<State>,
    /// Zero while nothing is stored.
    version: u64,
    /// Time is counted up to here. None is counted across a failure of the store, when members could not be heard.
    counted_to: Option<Instant>,
    stored_at: Instant,
}

impl Replica {
    pub fn new(store: Store, name: &str) -> Self {
        let state = Arc::new(State::new(unix_ms()));
        Self { store, name: name.into(), state, version: 0, counted_to: None, stored_at: Instant::now() }
    }

    pub fn state(&self) -> &Arc<State> {
        &self.state
    }

    /// Catches up with other nodes and with the clock.
    pub async fn refresh(&mut self) -> Result<(), StorageError> {
        let counted_to = self.counted_to.take();
        let is_current = self.store.version(KIND, &self.name).await.map_err(StorageError::Read)? == self.version;
        let newer = if is_current { None } else { Some(self.load().await?) };

        // The clock is read last, so that all that was loaded or queued had happened by `now`.
        let now = Instant::now();
        let elapsed = counted_to.map_or(Duration::ZERO, |counted_to| now - counted_to).min(LONGEST_GAP);
        // What is less than a millisecond carries over, or a busy gate would never see time pass.
        self.counted_to = Some(now - Duration::from_nanos(u64::from(elapsed.subsec_nanos() % 1_000_000)));
        Arc::make_mut(&mut self.state).advance(elapsed.as_millis() as u64);
        if let Some((version, mut state)) = newer {
            state.keep_time_from(&self.state);
            (self.state, self.version, self.stored_at) = (Arc::new(state), version, now);
        }
        Ok(())
    }

    async fn load(&self) -> Result<(u64, State), StorageError> {
        match self.store.get(KIND, &self.name).await.map_err(StorageError::Read)? {
            Some(Document { version, body, .. }) => Ok((version, parse(&body)?)),
            None => Ok((0, State::new(unix_ms()))),
        }
    }

    /// Makes `next` the state, unless another node has written since [`Replica::refresh`].
    pub async fn store(&mut self, next: State, audit: Vec<AuditRecord>) -> Result<bool, StorageError> {
        let is_checkpoint_due = next.is_counting() && self.stored_at.elapsed() >= CHECKPOINT;
        if next == *self.state && self.version != 0 && audit.is_empty() && !is_checkpoint_due {
            return Ok(true);
        }
        let edit = audit.into_iter().fold(Edit::put(KIND, &self.name, &next).if_version(self.version), Edit::audited);
        let written = self.store.apply(&[edit]).await.inspect_err(|_| self.counted_to = None);
        let Some(version) = written.map_err(StorageError::Write)? else { return Ok(false) };
        (self.state, self.version, self.stored_at) = (Arc::new(next), version, Instant::now());
        Ok(true)
    }
}

fn parse(body: &str) -> Result<State, StorageError> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    match serde_json::from_str(body)? {
        Header { format } if format > FORMAT => Err(StorageError::Newer(format)),
        _ => Ok(serde_json::from_str(body)?),
    }
}
