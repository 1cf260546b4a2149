//! The tables that both databases have, and the values in them. No column holds NULL.

use crate::{Error, Result};
use sqlx::Row;
use sqlx::any::{AnyRow, AnyTypeInfoKind};

/// The counter behind the generations of processes and leases, and the ids of nodes.
pub(crate) const GENERATION: &str = "generation";

/// Well within what PostgreSQL can index.
const LONGEST_NAME: usize = 1024;

pub(crate) struct Table {
    pub name: &'static str,
    /// The primary key, which leads each row.
    pub key: &'static [&'static str],
    pub rest: &'static [&'static str],
}

pub(crate) const COUNTERS: Table = Table { name: "tidegate_counters", key: &["name"], rest: &["value"] };
pub(crate) const HISTORY: Table =
    Table { name: "tidegate_history", key: &["service", "generation", "seq"], rest: &["is_snapshot", "at", "body"] };
pub(crate) const ROLLUPS: Table =
    Table { name: "tidegate_rollups", key: &["service", "resolution", "start", "generation", "seq"], rest: &["body"] };
pub(crate) const LOGS: Table =
    Table { name: "tidegate_logs", key: &["log", "id"], rest: &["generation", "seq", "subject", "at", "body"] };
pub(crate) const DOCUMENTS: Table =
    Table { name: "tidegate_documents", key: &["kind", "key"], rest: &["version", "updated_at", "expires_at", "body"] };

impl Table {
    pub fn columns(&self) -> String {
        [self.key, self.rest].concat().join(", ")
    }

    pub fn insert(&self, rows: usize) -> String {
        let width = self.key.len() + self.rest.len();
        let tuples: Vec<_> = (0..rows).map(|row| placeholders(row * width, width)).collect();
        format!("INSERT INTO {} ({}) VALUES {}", self.name, self.columns(), tuples.join(", "))
    }

    pub fn upsert(&self, rows: usize) -> String {
        let updates: Vec<_> = self.rest.iter().map(|column| format!("{column} = excluded.{column}")).collect();
        format!("{} ON CONFLICT ({}) DO UPDATE SET {}", self.insert(rows), self.key.join(", "), updates.join(", "))
    }
}

/// `($3, $4)` for two values after two.
pub(crate) fn placeholders(after: usize, count: usize) -> String {
    let each: Vec<_> = (after + 1..=after + count).map(|number| format!("${number}")).collect();
    format!("({})", each.join(", "))
}

/// Refuses a name that PostgreSQL would, so that both databases agree and no batch fails over one row.
pub(crate) fn check_name(name: &str) -> Result<()> {
    if name.len() > LONGEST_NAME || name.contains('\0') {
        return Err(Error::Invalid(format!("a stored name may have at most {LONGEST_NAME} bytes, and no NUL")));
    }
    Ok(())
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Integer(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
}

impl Value {
    /// Text that PostgreSQL casts to `bigint[]`.
    pub fn array(numbers: &[i64]) -> Self {
        let each: Vec<_> = numbers.iter().map(i64::to_string).collect();
        Self::Text(format!("{{{}}}", each.join(",")))
    }

    pub fn json(value: &impl serde::Serialize) -> Result<Self> {
        to_json(value).map(Self::Text)
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Integer(_) | Self::Real(_) => 0,
                Self::Text(text) => text.len(),
                Self::Blob(bytes) => bytes.len(),
            }
    }
}

pub(crate) fn to_json(value: &(impl serde::Serialize + ?Sized)) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::Invalid(format!("cannot be stored as JSON: {error}")))
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Real(number)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Blob(bytes)
    }
}

/// A row of any table.
pub(crate) struct Values(pub Vec<Value>);

impl sqlx::FromRow<'_, AnyRow> for Values {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let value = |index| match sqlx::ValueRef::type_info(&row.try_get_raw(index)?).kind() {
            AnyTypeInfoKind::Double => row.try_get(index).map(Value::Real),
            AnyTypeInfoKind::Text => row.try_get(index).map(Value::Text),
            AnyTypeInfoKind::Blob => row.try_get(index).map(Value::Blob),
            _ => row.try_get(index).map(Value::Integer),
        };
        (0..row.len()).map(value).collect::<sqlx::Result<_>>().map(Self)
    }
}
