//! Everything that waits for the writer, within fixed bounds. Nothing here does I/O.

use super::Health;
use super::batch::Batch;
use super::stream::{Key, Stream};
use crate::documents::Published;
use crate::logs::LogEntry;
use crate::store::Author;
use crate::tables::check_name;
use crate::{Error, Result};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tidegate_policy::Observation;

/// Each has its own limit, so that history never crowds out a change.
const MOST_HISTORY_BYTES: usize = 32 << 20;
const MOST_CHANGE_BYTES: usize = 32 << 20;
const MOST_DOCUMENT_BYTES: usize = 128 << 20;

const BATCH_BYTES: usize = 1 << 20;
const BATCH_ROWS: usize = 1024;

/// With more services than this, each is written less often, so that the cost of writing levels off.
const SERVICES_PER_TICK: usize = 400;
const FORGET_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Pending {
    seq: i64,
    streams: HashMap<Key, Stream>,
    /// The streams that have something to write, longest waiting first.
    queue: VecDeque<Key>,
    history_bytes: usize,
    /// Each stays until it is stored, so that it can be read back meanwhile.
    documents: BTreeMap<(String, String), Arc<Published>>,
    document_bytes: usize,
    changes: VecDeque<LogEntry>,
    change_bytes: usize,
    round: Round,
    health: Health,
}

/// What is left of the writer's current round. It is fixed at the start, so that a round ends however busy callers are.
#[derive(Default)]
struct Round {
    is_flush: bool,
    streams: usize,
    changes: usize,
    documents: Vec<Arc<Published>>,
}

impl Pending {
    /// A number that this process has not used before.
    pub fn next_seq(&mut self) -> i64 {
        self.seq += 1;
        self.seq
    }

    pub fn needs_snapshot(&self, author: Author, service: &str) -> bool {
        match self.streams.get(&(author, service.to_owned())) {
            // Not before there is room for it and for some lines after it.
            Some(stream) if stream.is_broken => self.history_bytes < MOST_HISTORY_BYTES / 2,
            Some(stream) => stream.next_snapshot.is_none_or(|due| Instant::now() >= due),
            None => true,
        }
    }

    /// Whether this author has lately recorded anything of the service, which may not be stored yet.
    pub fn has_recorded(&self, author: Author, service: &str) -> bool {
        self.streams.contains_key(&(author, service.to_owned()))
    }

    pub fn snapshot(&mut self, author: Author, service: &str, at: f64, body: Vec<u8>) {
        let (seq, has_room) = (self.next_seq(), self.history_bytes < MOST_HISTORY_BYTES);
        let is_kept = self.update(author, service, |stream| {
            stream.is_broken = !(has_room && at.is_finite());
            if !stream.is_broken {
                stream.snapshot(seq, at, body);
            }
            !stream.is_broken
        });
        self.health.dropped_snapshots += u64::from(!is_kept);
    }

    pub fn observation(&mut self, author: Author, service: &str, line: &Observation, target: u32, limit: Option<f64>) {
        let (seq, has_room) = (self.next_seq(), self.history_bytes < MOST_HISTORY_BYTES);
        let mut dropped_rollups = 0;
        let is_kept = self.update(author, service, |stream| {
            stream.is_broken |= !(has_room && line.at.is_finite());
            if !stream.is_broken {
                stream.observation(seq, line, target);
            }
            if line.at.is_finite() {
                for row in stream.roll_up(seq, line, target, limit) {
                    if has_room { stream.close(row) } else { dropped_rollups += 1 }
                }
            }
            !stream.is_broken
        });
        self.health.dropped_observations += u64::from(!is_kept);
        self.health.dropped_rollups += dropped_rollups;
    }

    fn update(&mut self, author: Author, service: &str, change: impl FnOnce(&mut Stream) -> bool) -> bool {
        if check_name(service).is_err() {
            return false;
        }
        let stream =
            self.streams.entry((author, service.to_owned())).or_insert_with_key(|key| Stream::new(key.clone()));
        let bytes_before = stream.closed_bytes;
        let is_kept = change(stream);
        self.history_bytes += stream.closed_bytes - bytes_before;
        stream.touched = Instant::now();
        if !std::mem::replace(&mut stream.is_queued, true) {
            self.queue.push_back((author, service.to_owned()));
        }
        is_kept
    }

    pub fn change(&mut self, entry: Result<LogEntry>) -> Result<()> {
        let has_room = self.change_bytes < MOST_CHANGE_BYTES;
        let entry = entry.and_then(|entry| if has_room { Ok(entry) } else { Err(Error::Overloaded) });
        let entry = entry.inspect_err(|_| self.health.dropped_changes += 1)?;
        self.change_bytes += entry.size();
        self.changes.push_back(entry);
        Ok(())
    }

    pub fn publish(&mut self, document: Result<Published>) {
        let (Ok(document), ..MOST_DOCUMENT_BYTES) = (document, self.document_bytes) else {
            self.health.dropped_documents += 1;
            return;
        };
        let name = (document.kind.clone(), document.key.clone());
        let is_superseded = |newer: &Arc<Published>| newer.author.generation > document.author.generation;
        if !(document.author.is_fenced && self.documents.get(&name).is_some_and(is_superseded)) {
            self.document_bytes += document.body.len();
            self.document_bytes -= self.documents.insert(name, document.into()).map_or(0, |old| old.body.len());
        }
    }

    /// What this author has published under a key, if it is not stored yet.
    pub fn published(&self, author: Author, kind: &str, key: &str) -> Option<Arc<Published>> {
        self.documents.get(&(kind.to_owned(), key.to_owned())).filter(|document| document.author == author).cloned()
    }

    /// A round always takes the changes. Each tick adds the documents and some streams, and a flush everything.
    pub fn begin_round(&mut self, is_tick: bool, is_flush: bool) {
        let is_filling = self.history_bytes > MOST_HISTORY_BYTES / 4;
        self.round = Round { is_flush, changes: self.changes.len(), ..Round::default() };
        if is_tick || is_flush {
            self.round.streams =
                self.queue.len().min(if is_flush || is_filling { usize::MAX } else { SERVICES_PER_TICK });
            self.round.documents = self.documents.values().cloned().collect();
        }
        if is_tick {
            let now = Instant::now();
            self.streams
                .retain(|_, stream| stream.is_queued || stream.is_broken || now < stream.touched + FORGET_AFTER);
        }
    }

    pub fn next_batch(&mut self) -> Option<Batch> {
        let (mut batch, mut room) = (Batch::default(), BATCH_BYTES);
        while self.round.changes > 0 && room > 0 {
            let entry = self.changes.pop_front().expect("counted when the round began");
            self.round.changes -= 1;
            self.change_bytes -= entry.size();
            room = room.saturating_sub(entry.size());
            batch.changes.push(entry);
        }
        while room > 0 && batch.documents.len() < BATCH_ROWS {
            let Some(document) = self.round.documents.pop() else { break };
            room = room.saturating_sub(document.body.len());
            batch.documents.push(document);
        }
        while self.round.streams > 0 && room > 0 && batch.rows.len() < BATCH_ROWS {
            let stream = self.streams.get_mut(&self.queue[0]).expect("a queued stream is kept");
            let bytes_before = stream.closed_bytes;
            let is_drained = stream.drain(&mut batch.rows, &mut room, self.round.is_flush);
            self.history_bytes -= bytes_before - stream.closed_bytes;
            if is_drained {
                self.round.streams -= 1;
                stream.is_queued = stream.holds_back_rollups();
                let key = self.queue.pop_front().filter(|_| stream.is_queued);
                self.queue.extend(key);
            }
        }
        (!batch.is_empty()).then_some(batch)
    }

    pub fn written(&mut self, batch: &Batch, fenced_rows: usize) {
        self.health.fenced_rows += fenced_rows as u64;
        for document in &batch.documents {
            let name = (document.kind.clone(), document.key.clone());
            if self.documents.get(&name).is_some_and(|newest| Arc::ptr_eq(newest, document)) {
                self.documents.remove(&name);
                self.document_bytes -= document.body.len();
            }
        }
    }

    /// Gives the error that was there before.
    pub fn set_error(&mut self, error: Option<String>) -> Option<String> {
        self.health.failed_writes += u64::from(error.is_some());
        std::mem::replace(&mut self.health.error, error)
    }

    pub fn health(&self) -> Health {
        Health { queued_bytes: self.history_bytes + self.change_bytes + self.document_bytes, ..self.health.clone() }
    }
}
