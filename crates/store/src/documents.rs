//! Versioned JSON documents by kind and key.
//!
//! Versions come from one counter for each kind. So they only rise, even across a deletion, and whatever changed in a
//! kind is whatever has a version above the last one seen.

use crate::session::Session;
use crate::store::{Author, local_now};
use crate::tables::{DOCUMENTS, Value, check_name, to_json};
use crate::{AuditRecord, Error, Result, Store, logs};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::sync::Arc;

const LARGEST_BODY: usize = 8 << 20;
const NEVER: f64 = f64::MAX;

#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub key: String,
    /// Above zero, unless it was just published and is not stored yet.
    pub version: u64,
    /// Unix seconds on the database's clock.
    pub updated_at: f64,
    /// JSON.
    pub body: String,
}

impl Document {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|error| Error::unreadable("a stored document", error))
    }
}

/// One write, for [`Store::apply`].
#[derive(Clone, Debug)]
pub struct Edit {
    kind: String,
    key: String,
    /// `None` deletes.
    body: Option<Result<String>>,
    version: Option<u64>,
    expires_at: f64,
    audits: Vec<AuditRecord>,
}

impl Edit {
    pub fn put(kind: &str, key: &str, body: &(impl Serialize + ?Sized)) -> Self {
        Self { body: Some(encode(body)), ..Self::delete(kind, key) }
    }

    pub fn delete(kind: &str, key: &str) -> Self {
        Self { kind: kind.into(), key: key.into(), body: None, version: None, expires_at: NEVER, audits: Vec::new() }
    }

    /// Only if the stored document has this version. Zero stands for none.
    pub fn if_version(self, version: u64) -> Self {
        Self { version: Some(version), ..self }
    }

    /// Has retention delete the document some time after this. Until then it is read like any other.
    pub fn expires_at(self, at: f64) -> Self {
        Self { expires_at: at.min(NEVER), ..self }
    }

    /// Appends a record to the audit log in the same transaction. There may be several.
    pub fn audited(mut self, record: AuditRecord) -> Self {
        self.audits.push(record);
        self
    }
}

pub(crate) struct Published {
    pub author: Author,
    pub kind: String,
    pub key: String,
    pub body: String,
}

impl Store {
    pub async fn get(&self, kind: &str, key: &str) -> Result<Option<Document>> {
        if check_name(kind).and(check_name(key)).is_err() {
            return Ok(None);
        }
        if let Some(published) = self.writer().pending().published(self.author, kind, key) {
            return Ok(Some(Document {
                key: key.into(),
                version: 0,
                updated_at: local_now(),
                body: published.body.clone(),
            }));
        }
        let sql = "SELECT key, version, updated_at, body FROM tidegate_documents WHERE kind = $1 AND key = $2";
        Ok(self.database().read().await?.optional(sql, vec![kind.into(), key.into()]).await?.map(document))
    }

    /// A stored document's version without its body, or zero if there is none.
    pub async fn version(&self, kind: &str, key: &str) -> Result<u64> {
        check_name(kind).and(check_name(key))?;
        stored_version(&mut self.database().read().await?, kind, key).await
    }

    /// Every stored document of a kind, by key.
    pub async fn list(&self, kind: &str) -> Result<Vec<Document>> {
        let mut documents = newer_than(&mut self.database().read().await?, kind, 0).await?;
        documents.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(documents)
    }

    /// Stores a document durably, and gives its version.
    pub fn put<T: Serialize + ?Sized>(
        &self,
        kind: &str,
        key: &str,
        body: &T,
    ) -> impl Future<Output = Result<u64>> + use<'_, T> {
        let edit = Edit::put(kind, key, body);
        async move { Ok(self.apply(&[edit]).await?.expect("an edit with no condition is applied")) }
    }

    /// Compare-and-set: gives the new version, or `None` if the stored one is not `version` (zero for absent).
    pub fn put_if<T: Serialize + ?Sized>(
        &self,
        kind: &str,
        key: &str,
        version: u64,
        body: &T,
    ) -> impl Future<Output = Result<Option<u64>>> + use<'_, T> {
        let edit = Edit::put(kind, key, body).if_version(version);
        async move { self.apply(&[edit]).await }
    }

    pub async fn delete(&self, kind: &str, key: &str) -> Result<()> {
        self.apply(&[Edit::delete(kind, key)]).await.map(drop)
    }

    /// Makes all the edits durably, and gives the last one's version; or makes none, if a version does not match.
    pub async fn apply(&self, edits: &[Edit]) -> Result<Option<u64>> {
        let mut versions = BTreeMap::new();
        for edit in edits {
            check_name(&edit.kind).and(check_name(&edit.key))?;
            versions.insert(edit.kind.as_str(), 0);
        }
        let audits = edits.iter().flat_map(|edit| &edit.audits);
        let audits = audits.map(|record| self.audit_entry(record)).collect::<Result<Vec<_>>>()?;

        let mut session = self.database().write().await?;
        if self.author.is_fenced && session.still_leased(&[self.author.generation]).await?.is_empty() {
            return Err(Error::Fenced);
        }
        // Every writer locks the kinds in the same order, so none deadlocks.
        for (kind, version) in &mut versions {
            *version = next_version(&mut session, kind).await?;
        }
        let now = session.now().await?;
        for edit in edits {
            if !write_edit(&mut session, edit, versions[edit.kind.as_str()], now).await? {
                return session.roll_back().await.map(|()| None);
            }
        }
        logs::append(&mut session, &audits).await?;
        session.commit().await?;
        Ok(Some(edits.last().map_or(0, |edit| versions[edit.kind.as_str()] as u64)))
    }

    /// Queues a document about a service, to be stored within about a second. It never waits, and the newest wins.
    ///
    /// Retention deletes it once it is 90 days old and the service has no history. Write a key either this way or
    /// with [`Store::put`], since the two are not ordered.
    pub fn publish(&self, kind: &str, service: &str, body: &(impl Serialize + ?Sized)) {
        let body = check_name(kind).and(check_name(service)).and_then(|()| encode(body));
        let document = body.map(|body| Published { author: self.author, kind: kind.into(), key: service.into(), body });
        self.writer().pending().publish(document);
    }
}

/// The `expires_at` of a published document, which goes with its service and not at a set time.
pub(crate) const WITH_SERVICE: f64 = f64::MIN;

pub(crate) async fn write_published(session: &mut Session, documents: &[&Arc<Published>]) -> Result<()> {
    if documents.is_empty() {
        return Ok(());
    }
    let mut versions: BTreeMap<_, _> = documents.iter().map(|document| (document.kind.as_str(), 0)).collect();
    for (kind, version) in &mut versions {
        *version = next_version(session, kind).await?;
    }
    let now = session.now().await?;
    let rows =
        documents.iter().map(|it| row(&it.kind, &it.key, versions[it.kind.as_str()], now, WITH_SERVICE, &it.body));
    session.upsert(&DOCUMENTS, &Vec::from_iter(rows)).await
}

/// Says whether the edit's condition held.
async fn write_edit(session: &mut Session, edit: &Edit, version: i64, now: f64) -> Result<bool> {
    if let Some(expected) = edit.version
        && stored_version(session, &edit.kind, &edit.key).await? != expected
    {
        return Ok(false);
    }
    let name = vec![edit.kind.as_str().into(), edit.key.as_str().into()];
    if let Some(body) = edit.body.clone().transpose()? {
        session.upsert(&DOCUMENTS, &[row(&edit.kind, &edit.key, version, now, edit.expires_at, &body)]).await?;
    } else if session.execute("DELETE FROM tidegate_documents WHERE kind = $1 AND key = $2", name).await? > 0 {
        session.advance(&deletions_counter(&edit.kind), 1).await?;
    }
    Ok(true)
}

async fn stored_version(session: &mut Session, kind: &str, key: &str) -> Result<u64> {
    let sql = "SELECT version FROM tidegate_documents WHERE kind = $1 AND key = $2";
    Ok(session.optional(sql, vec![kind.into(), key.into()]).await?.map_or(0, |(version,): (i64,)| version as u64))
}

pub(crate) async fn newer_than(session: &mut Session, kind: &str, version: i64) -> Result<Vec<Document>> {
    let sql = "SELECT key, version, updated_at, body FROM tidegate_documents WHERE kind = $1 AND version > $2";
    Ok(session.all(sql, vec![kind.into(), version.into()]).await?.into_iter().map(document).collect())
}

/// Also locks the kind until the transaction ends.
pub(crate) async fn next_version(session: &mut Session, kind: &str) -> Result<i64> {
    session.advance(&format!("version:{kind}"), 1).await
}

pub(crate) fn deletions_counter(kind: &str) -> String {
    format!("deletions:{kind}")
}

fn encode(body: &(impl Serialize + ?Sized)) -> Result<String> {
    let too_large = || Error::Invalid(format!("a stored document may have at most {} MiB", LARGEST_BODY >> 20));
    Some(to_json(body)?).filter(|json| json.len() <= LARGEST_BODY).ok_or_else(too_large)
}

fn row(kind: &str, key: &str, version: i64, now: f64, expires_at: f64, body: &str) -> Vec<Value> {
    vec![kind.into(), key.into(), version.into(), now.into(), expires_at.into(), body.into()]
}

fn document((key, version, updated_at, body): (String, i64, f64, String)) -> Document {
    Document { key, version: version as u64, updated_at, body }
}
