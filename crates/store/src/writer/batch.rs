//! One transaction of the writer. Writing it twice has the effect of once, since a commit's answer can be lost.

use crate::Result;
use crate::database::Database;
use crate::documents::{self, Published};
use crate::logs::{self, LogEntry};
use crate::store::Author;
use crate::tables::{HISTORY, ROLLUPS, Value};
use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) struct Row {
    pub author: Author,
    pub is_rollup: bool,
    pub values: Vec<Value>,
}

impl Row {
    pub fn size(&self) -> usize {
        self.values.iter().map(Value::size).sum()
    }
}

#[derive(Default)]
pub(crate) struct Batch {
    pub rows: Vec<Row>,
    pub documents: Vec<Arc<Published>>,
    pub changes: Vec<LogEntry>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.documents.is_empty() && self.changes.is_empty()
    }

    /// Gives the number of rows that were left out because their lease has ended.
    pub async fn write(&self, database: &Arc<Database>) -> Result<usize> {
        let authors =
            self.rows.iter().map(|row| row.author).chain(self.documents.iter().map(|document| document.author));
        let fences: BTreeSet<_> = authors.filter(|author| author.is_fenced).map(|author| author.generation).collect();

        let mut session = database.write().await?;
        let leased = BTreeSet::from_iter(session.still_leased(&Vec::from_iter(fences)).await?);
        let may_write = |author: Author| !author.is_fenced || leased.contains(&author.generation);
        let mut written = 0;
        for (table, is_rollup) in [(&HISTORY, false), (&ROLLUPS, true)] {
            let rows = self.rows.iter().filter(|row| row.is_rollup == is_rollup && may_write(row.author));
            let rows: Vec<_> = rows.map(|row| row.values.clone()).collect();
            session.upsert(table, &rows).await?;
            written += rows.len();
        }
        let documents: Vec<_> = self.documents.iter().filter(|document| may_write(document.author)).collect();
        documents::write_published(&mut session, &documents).await?;
        // A change happened on the platform whoever holds the lease now, so it is never fenced.
        logs::append(&mut session, &self.changes).await?;
        session.commit().await?;
        Ok(self.rows.len() + self.documents.len() - written - documents.len())
    }
}
