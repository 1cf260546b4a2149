//! A node's copy of the documents of one kind.

use crate::documents::{deletions_counter, newer_than};
use crate::{Document, Result, Store};
use std::collections::BTreeMap;

/// Refreshing it reads only what changed, unless something was deleted.
pub struct Mirror {
    store: Store,
    kind: String,
    version: i64,
    deletions: i64,
    documents: BTreeMap<String, Document>,
}

impl Store {
    /// It is empty until refreshed.
    pub fn mirror(&self, kind: &str) -> Mirror {
        Mirror { store: self.clone(), kind: kind.into(), version: 0, deletions: 0, documents: BTreeMap::new() }
    }
}

impl Mirror {
    /// Catches up, and gives the keys that were written or deleted. After an error it is as it was.
    pub async fn refresh(&mut self) -> Result<Vec<String>> {
        let mut session = self.store.database().read().await?;
        // A deletion leaves no row to find, so it takes a whole listing. One that slips in after this read is seen next time.
        let deletions = session.counter(&deletions_counter(&self.kind)).await?;
        let is_whole = deletions != self.deletions;
        let read = newer_than(&mut session, &self.kind, if is_whole { 0 } else { self.version }).await?;

        let mut unseen = if is_whole { std::mem::take(&mut self.documents) } else { BTreeMap::new() };
        let mut changed = Vec::new();
        for document in read {
            if unseen.remove(&document.key).is_none_or(|old| old.version != document.version) {
                changed.push(document.key.clone());
            }
            self.version = self.version.max(document.version as i64);
            self.documents.insert(document.key.clone(), document);
        }
        self.deletions = deletions;
        changed.extend(unseen.into_keys());
        changed.sort();
        Ok(changed)
    }

    pub fn get(&self, key: &str) -> Option<&Document> {
        self.documents.get(key)
    }

    /// By key.
    pub fn documents(&self) -> &BTreeMap<String, Document> {
        &self.documents
    }
}
