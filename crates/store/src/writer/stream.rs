//! One author's history of one service, on its way to the database.

use super::batch::Row;
use crate::history::chunk::Chunk;
use crate::rollup::builder::{self, Builder};
use crate::store::Author;
use std::collections::VecDeque;
use std::time::{Duration, Instant};
use tidegate_policy::Observation;

/// A chunk is rewritten each time that it grows, so it stays small. Four fit in a page of SQLite.
const CHUNK_BYTES: usize = 900;
const ROLLUP_INTERVAL: Duration = Duration::from_secs(5);

pub(super) type Key = (Author, String);

pub(super) struct Stream {
    key: Key,
    /// Rows that will not change again, oldest first.
    closed: VecDeque<Row>,
    /// Their size.
    pub closed_bytes: usize,
    chunk: Option<OpenChunk>,
    rollups: Builder,
    are_rollups_unwritten: bool,
    rollups_written: Option<Instant>,
    /// Whether a line was lost since the last snapshot, so that later ones would not replay.
    pub is_broken: bool,
    pub next_snapshot: Option<Instant>,
    pub is_queued: bool,
    pub touched: Instant,
}

struct OpenChunk {
    seq: i64,
    at: f64,
    lines: Chunk,
    is_unwritten: bool,
}

impl Stream {
    pub fn new(key: Key) -> Self {
        Self {
            key,
            closed: VecDeque::new(),
            closed_bytes: 0,
            chunk: None,
            rollups: Builder::default(),
            are_rollups_unwritten: false,
            rollups_written: None,
            is_broken: false,
            next_snapshot: None,
            is_queued: false,
            touched: Instant::now(),
        }
    }

    pub fn snapshot(&mut self, seq: i64, at: f64, body: Vec<u8>) {
        self.close_chunk();
        self.close(history_row(&self.key, seq, true, at, body));
        self.is_broken = false;
        // Spread over a quarter of an hour, so that services which started together drift apart.
        self.next_snapshot = Some(Instant::now() + Duration::from_secs(2700 + seq as u64 % 900));
    }

    pub fn observation(&mut self, seq: i64, observation: &Observation, target: u32) {
        let new = || OpenChunk { seq, at: 0.0, lines: Chunk::default(), is_unwritten: true };
        let chunk = self.chunk.get_or_insert_with(new);
        chunk.lines.push(observation, target);
        (chunk.at, chunk.is_unwritten) = (observation.at, true);
        if chunk.lines.bytes().len() >= CHUNK_BYTES {
            self.close_chunk();
        }
    }

    /// Gives the rows that the observation closes, for [`Stream::close`] if there is room.
    pub fn roll_up(&mut self, seq: i64, observation: &Observation, target: u32, max_wait_ms: Option<f64>) -> Vec<Row> {
        self.are_rollups_unwritten = true;
        let closed = self.rollups.add(observation, target, max_wait_ms, seq);
        closed.into_iter().map(|row| rollup_row(&self.key, row)).collect()
    }

    pub fn close(&mut self, row: Row) {
        self.closed_bytes += row.size();
        self.closed.push_back(row);
    }

    fn close_chunk(&mut self) {
        if let Some(chunk) = self.chunk.take().filter(|chunk| chunk.is_unwritten) {
            self.close(history_row(&self.key, chunk.seq, false, chunk.at, chunk.lines.bytes().into()));
        }
    }

    /// Moves unwritten rows out in order, while `room` bytes last. Says whether it got to the end.
    pub fn drain(&mut self, rows: &mut Vec<Row>, room: &mut usize, is_flush: bool) -> bool {
        while *room > 0 {
            let Some(row) = self.closed.pop_front() else { break };
            self.closed_bytes -= row.size();
            *room = room.saturating_sub(row.size());
            rows.push(row);
        }
        if !self.closed.is_empty() {
            return false;
        }
        if let Some(chunk) = self.chunk.as_mut().filter(|chunk| chunk.is_unwritten) {
            chunk.is_unwritten = false;
            rows.push(history_row(&self.key, chunk.seq, false, chunk.at, chunk.lines.bytes().into()));
        }
        let is_time = is_flush || self.rollups_written.is_none_or(|written| written.elapsed() >= ROLLUP_INTERVAL);
        if self.are_rollups_unwritten && is_time {
            (self.are_rollups_unwritten, self.rollups_written) = (false, Some(Instant::now()));
            rows.extend(self.rollups.open_rows().map(|row| rollup_row(&self.key, row)));
        }
        true
    }

    /// After a whole [`Stream::drain`], whether roll-ups still wait for their time.
    pub fn holds_back_rollups(&self) -> bool {
        self.are_rollups_unwritten
    }
}

fn history_row((author, service): &Key, seq: i64, is_snapshot: bool, at: f64, body: Vec<u8>) -> Row {
    let (service, generation) = (service.as_str().into(), author.generation.into());
    let values = vec![service, generation, seq.into(), i64::from(is_snapshot).into(), at.into(), body.into()];
    Row { author: *author, is_rollup: false, values }
}

fn rollup_row((author, service): &Key, row: builder::Row) -> Row {
    let (service, generation) = (service.as_str().into(), author.generation.into());
    let values = vec![service, row.resolution.into(), row.start.into(), generation, row.seq.into(), row.body.into()];
    Row { author: *author, is_rollup: true, values }
}
