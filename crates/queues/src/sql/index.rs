//! The index that a cheap read needs: whether it is there, and the statement that adds it.

use super::database::{Database, Session};
use crate::Error;
use crate::config::Dialect;

pub struct Index {
    pub table: String,
    /// As SQL lists them.
    pub columns: &'static str,
    /// It covers the rows in which these columns are null.
    pub where_null: &'static [&'static str],
}

impl Index {
    pub fn covered_rows(&self) -> String {
        let conditions = self.where_null.iter().map(|column| format!("{column} IS NULL"));
        conditions.reduce(|all, next| format!("{all} AND {next}")).unwrap_or_else(|| "1 = 1".into())
    }

    /// MySQL has no partial indexes, so there the null columns lead.
    fn key(&self, dialect: Dialect) -> String {
        let leading = if dialect == Dialect::Mysql { self.where_null } else { &[] };
        [leading, &[self.columns]].concat().join(", ")
    }

    pub async fn exists(&self, session: &mut Session<'_>) -> Result<bool, Error> {
        let (table, (schema, name)) = (&self.table, self.schema_and_name());
        let sql = match session.dialect() {
            Dialect::Postgres => format!(
                "SELECT split_part(split_part(pg_get_indexdef(indexrelid), '(', 2), ')', 1) AS listed \
                 FROM pg_index WHERE indrelid = '{table}'::regclass AND indisvalid"
            ),
            Dialect::Mysql => format!(
                "SELECT group_concat(column_name ORDER BY seq_in_index SEPARATOR ', ') AS listed \
                 FROM information_schema.statistics WHERE table_schema = {} AND table_name = '{name}' \
                 GROUP BY index_name",
                schema.map_or_else(|| "database()".into(), |schema| format!("'{schema}'"))
            ),
            Dialect::Sqlite => format!(
                "SELECT (SELECT group_concat(name, ', ') FROM pragma_index_info(i.name)) AS listed \
                 FROM pragma_index_list('{name}') i"
            ),
        };
        let (wanted, indexes) = (self.key(session.dialect()), session.rows(&sql).await?);
        Ok(indexes.iter().filter_map(|row| row.text("listed")).any(|columns| columns.starts_with(&wanted)))
    }

    pub async fn advice(&self, database: &Database) -> Result<Vec<String>, Error> {
        let (table, mut session) = (&self.table, database.begin().await?);
        // Fails if there is no such table, for which an index is not the remedy.
        session.has_rows(table).await?;
        let exists = self.exists(&mut session).await?;
        session.end().await;
        let advice = || format!("reading {table} is far cheaper with an index: {}", self.statement(session.dialect()));
        Ok(Vec::from_iter((!exists).then(advice)))
    }

    fn statement(&self, dialect: Dialect) -> String {
        let concurrently = if dialect == Dialect::Postgres { " CONCURRENTLY" } else { "" };
        let is_partial = dialect != Dialect::Mysql && !self.where_null.is_empty();
        let rows = if is_partial { format!(" WHERE {}", self.covered_rows()) } else { String::new() };
        let (table, name, key) = (&self.table, self.schema_and_name().1, self.key(dialect));
        format!("CREATE INDEX{concurrently} {name}_tidegate ON {table} ({key}){rows};")
    }

    fn schema_and_name(&self) -> (Option<&str>, &str) {
        self.table.split_once('.').map_or((None, &self.table), |(schema, name)| (Some(schema), name))
    }
}
