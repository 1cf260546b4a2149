//! Observations and snapshots, in the order in which the policy met them.

pub(crate) mod chunk;

use crate::tables::check_name;
use crate::{Error, Result, Store};
use std::collections::VecDeque;
use tidegate_policy::Observation;

const ROWS_PER_PAGE: i64 = 256;

/// The policy's state before the observations that follow it.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub at: f64,
    /// As it was recorded.
    pub state: String,
}

/// An observation, and the count that the policy chose for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    pub observation: Observation,
    pub target: u32,
}

/// What rebuilds a policy's state: restore the snapshot, then feed it the observations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resume {
    pub snapshot: Option<Snapshot>,
    pub observations: Vec<Recorded>,
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly every entry is the large one")]
pub enum Entry {
    /// The snapshot that an export begins with.
    Start(Snapshot),
    /// A later snapshot. A replay must take it up, since settings may have changed or lines been lost before it.
    Restart(Snapshot),
    Observation(Recorded),
}

impl Store {
    /// Whether to record a snapshot before the next observation: at first, about hourly, and after a loss.
    pub fn needs_snapshot(&self, service: &str) -> bool {
        self.writer().pending().needs_snapshot(self.author, service)
    }

    /// Queues the policy's state. It never waits.
    pub fn record_snapshot(&self, service: &str, at: f64, state: &str) {
        let body = miniz_oxide::deflate::compress_to_vec_zlib(state.as_bytes(), 3);
        self.writer().pending().snapshot(self.author, service, at, body);
    }

    /// Queues an observation, with the `max_wait` in force for the charts. It never waits.
    ///
    /// When the queue is full, this and later observations are dropped until the next snapshot, so that what is stored
    /// still replays exactly; [`Store::needs_snapshot`] then asks for one.
    pub fn record_observation(&self, service: &str, observation: &Observation, target: u32, max_wait_ms: Option<f64>) {
        self.writer().pending().observation(self.author, service, observation, target, max_wait_ms);
    }

    /// The newest snapshot and the observations after it.
    pub async fn resume(&self, service: &str) -> Result<Resume> {
        if self.writer().pending().has_recorded(self.author, service) {
            // On a full disk, an older state serves better than none.
            let _ = self.flush().await;
        }
        let (mut export, mut resume) = (self.export(service, f64::MAX), Resume::default());
        while let Some(entry) = export.next().await? {
            match entry {
                Entry::Observation(recorded) => resume.observations.push(recorded),
                Entry::Start(snapshot) | Entry::Restart(snapshot) => {
                    resume = Resume { snapshot: Some(snapshot), observations: Vec::new() };
                }
            }
        }
        Ok(resume)
    }

    /// A service's history from the newest snapshot at or before `since`, or else from the oldest that is kept.
    pub fn export(&self, service: &str, since: f64) -> Export {
        let (store, service) = (self.clone(), service.to_owned());
        Export { store, service, since, cursor: None, entries: VecDeque::new(), is_last_page: false }
    }
}

/// Reads a page at a time, and holds no connection or lock in between.
pub struct Export {
    store: Store,
    service: String,
    since: f64,
    /// The last row read, and how many entries it had. It may have grown since.
    cursor: Option<((i64, i64), usize)>,
    entries: VecDeque<Entry>,
    is_last_page: bool,
}

impl Export {
    pub async fn next(&mut self) -> Result<Option<Entry>> {
        while self.entries.is_empty() && !self.is_last_page {
            self.read_page().await?;
        }
        Ok(self.entries.pop_front())
    }

    async fn read_page(&mut self) -> Result<()> {
        check_name(&self.service)?;
        let (service, mut session) = (self.service.as_str(), self.store.database().read().await?);
        let (from, mut seen) = match self.cursor {
            Some(cursor) => cursor,
            None => {
                let sql = "SELECT generation, seq FROM tidegate_history WHERE service = $1 AND is_snapshot = 1 \
                    AND at <= $2 ORDER BY generation DESC, seq DESC LIMIT 1";
                (session.optional(sql, vec![service.into(), self.since.into()]).await?.unwrap_or((0, 0)), 0)
            }
        };
        let sql = "SELECT generation, seq, is_snapshot, at, body FROM tidegate_history \
            WHERE service = $1 AND (generation, seq) >= ($2, $3) ORDER BY generation, seq LIMIT $4";
        let values = vec![service.into(), from.0.into(), from.1.into(), ROWS_PER_PAGE.into()];
        let rows: Vec<(i64, i64, i64, f64, Vec<u8>)> = session.all(sql, values).await?;
        drop(session);

        let unreadable = |cause: String| Error::unreadable(format!("the history of {service}"), cause);
        if self.cursor.is_some() && rows.first().is_none_or(|row| (row.0, row.1) != from) {
            return Err(unreadable("its oldest part expired meanwhile; try again".into()));
        }
        self.is_last_page = rows.len() < ROWS_PER_PAGE as usize;
        for (generation, seq, is_snapshot, at, body) in rows {
            let entries = if is_snapshot == 1 {
                let snapshot = Snapshot { at, state: inflate(&body).map_err(unreadable)? };
                vec![if self.cursor.is_none() { Entry::Start(snapshot) } else { Entry::Restart(snapshot) }]
            } else {
                chunk::decode(&body).map_err(unreadable)?.into_iter().map(Entry::Observation).collect()
            };
            self.cursor = Some(((generation, seq), entries.len()));
            self.entries.extend(entries.into_iter().skip(std::mem::take(&mut seen)));
        }
        Ok(())
    }
}

fn inflate(body: &[u8]) -> Result<String, String> {
    let bytes = miniz_oxide::inflate::decompress_to_vec_zlib(body).map_err(|error| error.to_string())?;
    String::from_utf8(bytes).map_err(|error| error.to_string())
}
