//! Two append-only logs: changes of count, and who changed which setting.

use crate::session::Session;
use crate::tables::{Value, check_name, to_json};
use crate::{Error, Result, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

pub(crate) const CHANGES: &str = "changes";
pub(crate) const AUDIT: &str = "audit";
const MOST_RECORDS: u32 = 10_000;

/// A change of count, with why it was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChangeRecord {
    pub service: String,
    pub at: f64,
    pub from: u32,
    pub to: u32,
    pub reason: String,
    pub inputs: serde_json::Value,
}

/// Something that a person or a token did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AuditRecord {
    pub at: f64,
    pub actor: String,
    pub action: String,
    /// The service, gate or token that it was done to.
    pub subject: String,
    pub before: serde_json::Value,
    pub after: serde_json::Value,
}

/// A record with its place in the log. A later one has a higher id.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Logged<T> {
    pub id: u64,
    #[serde(flatten)]
    pub record: T,
}

/// Which records to read. The default is the newest hundred.
#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// A change's service, or an audit record's subject.
    pub subject: Option<String>,
    /// The earliest time, inclusive.
    pub from: Option<f64>,
    /// The latest time, inclusive.
    pub to: Option<f64>,
    /// Only ids below this. Pass the last id of one page to get the next.
    pub before: Option<u64>,
    /// At most 10,000.
    pub limit: u32,
}

impl Default for Filter {
    fn default() -> Self {
        Self { subject: None, from: None, to: None, before: None, limit: 100 }
    }
}

pub(crate) struct LogEntry {
    log: &'static str,
    /// A generation and a number within it, by which a repeated write is known.
    origin: (i64, i64),
    subject: String,
    at: f64,
    body: String,
}

impl LogEntry {
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.subject.len() + self.body.len()
    }
}

impl Store {
    /// Queues a change at once, whether or not the future is awaited. `Ok` means that it is stored durably.
    ///
    /// If the database is away, the error says so and the change stays queued until it is back: do not record it again.
    /// Only one that is refused as [`Error::Overloaded`] or [`Error::Invalid`] is not kept, and it goes to the process's log.
    pub fn record_change(&self, change: ChangeRecord) -> impl Future<Output = Result<()>> + use<> {
        let entry = self.check_writable().and_then(|()| self.log_entry(CHANGES, &change.service, change.at, &change));
        let queued = self.writer().pending().change(entry).inspect_err(|error| {
            let ChangeRecord { service, from, to, reason, .. } = &change;
            tracing::error!(%error, ?service, from, to, ?reason, "a change of count could not be stored");
        });
        let (stored, timeout) = (queued.map(|()| self.writer().flush_changes()), self.database().timeout());
        async move { stored?.await.map_err(|error| error.unwrap_or(timeout)) }
    }

    /// Changes of count, newest first.
    pub async fn changes(&self, filter: &Filter) -> Result<Vec<Logged<ChangeRecord>>> {
        self.read_log(CHANGES, filter).await
    }

    /// Appends to the audit log. To do so together with a document's change, see [`crate::Edit::audited`].
    pub async fn audit(&self, record: AuditRecord) -> Result<()> {
        let entry = self.audit_entry(&record)?;
        let mut session = self.database().write().await?;
        append(&mut session, &[entry]).await?;
        session.commit().await
    }

    /// The audit log, newest first.
    pub async fn audit_log(&self, filter: &Filter) -> Result<Vec<Logged<AuditRecord>>> {
        self.read_log(AUDIT, filter).await
    }

    pub(crate) fn audit_entry(&self, record: &AuditRecord) -> Result<LogEntry> {
        self.log_entry(AUDIT, &record.subject, record.at, record)
    }

    fn log_entry(&self, log: &'static str, subject: &str, at: f64, record: &impl Serialize) -> Result<LogEntry> {
        check_name(subject)?;
        if !at.is_finite() {
            return Err(Error::Invalid(format!("{at} is not a time")));
        }
        let origin = (self.author.generation, self.writer().pending().next_seq());
        Ok(LogEntry { log, origin, subject: subject.into(), at, body: to_json(record)? })
    }

    async fn read_log<T: DeserializeOwned>(&self, log: &str, filter: &Filter) -> Result<Vec<Logged<T>>> {
        let mut values = vec![
            log.into(),
            filter.before.and_then(|id| i64::try_from(id).ok()).unwrap_or(i64::MAX).into(),
            filter.from.unwrap_or(f64::MIN).into(),
            filter.to.unwrap_or(f64::MAX).into(),
            i64::from(filter.limit.min(MOST_RECORDS)).into(),
        ];
        let mut of_subject = "";
        if let Some(subject) = &filter.subject {
            check_name(subject)?;
            values.push(subject.as_str().into());
            of_subject = "AND subject = $6";
        }
        // Adding zero keeps the planner off the index by time, which would have it sort the whole range.
        let sql = format!(
            "SELECT id, body FROM tidegate_logs WHERE log = $1 AND id < $2 AND at + 0 BETWEEN $3 AND $4 {of_subject} \
            ORDER BY id DESC LIMIT $5"
        );
        let rows: Vec<(i64, String)> = self.database().read().await?.all(AssertSqlSafe(sql), values).await?;
        let parse = |(id, body): (i64, String)| match serde_json::from_str(&body) {
            Ok(record) => Ok(Logged { id: id as u64, record }),
            Err(error) => Err(Error::unreadable(format!("record {id} of the {log} log"), error)),
        };
        rows.into_iter().map(parse).collect()
    }
}

/// Appends entries of one log. Those of a transaction are all there or all missing, so the first tells of a repeat.
pub(crate) async fn append(session: &mut Session, entries: &[LogEntry]) -> Result<()> {
    let Some(first) = entries.first() else { return Ok(()) };
    // The counter's lock comes first: it waits out an earlier attempt that is still committing.
    let before = session.advance(&format!("log:{}", first.log), entries.len()).await? - entries.len() as i64;
    let sql = "SELECT id FROM tidegate_logs WHERE generation = $1 AND seq = $2";
    if session.optional::<(i64,)>(sql, vec![first.origin.0.into(), first.origin.1.into()]).await?.is_some() {
        return Ok(());
    }
    let row = |(id, entry): (i64, &LogEntry)| -> Vec<Value> {
        let LogEntry { log, origin: (generation, seq), subject, at, body } = entry;
        let (subject, body) = (subject.as_str().into(), body.as_str().into());
        vec![(*log).into(), id.into(), (*generation).into(), (*seq).into(), subject, (*at).into(), body]
    };
    session.upsert(&crate::tables::LOGS, &Vec::from_iter((before + 1..).zip(entries).map(row))).await
}
