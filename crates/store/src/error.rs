//! What can go wrong. No variant holds a database's URL or password.

use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the database URL {0}: write \"sqlite:tidegate.db\" or \"postgres://user:password@host/name\"")]
    Url(&'static str),
    #[error(
        "{0} is locked: another tidegate is already using it. Stop that one, or use PostgreSQL to run several nodes"
    )]
    Locked(PathBuf),
    #[error("{0} holds no tidegate data: check `server.database`, or run `tidegate serve` first")]
    Missing(String),
    #[error("{0} belongs to another program, and was left untouched: give tidegate a file of its own")]
    Foreign(String),
    #[error(
        "{database} is corrupt ({cause}), and nothing more is written to it: restore a backup, or move it away to start afresh"
    )]
    Corrupt { database: String, cause: String },
    #[error(
        "{database} has format {found}, which is newer than this tidegate's {}, and was left untouched: upgrade tidegate",
        crate::FORMAT
    )]
    NewerFormat { database: String, found: i64 },
    #[error("{0} already holds data, and was left untouched: name a new or empty one")]
    NotEmpty(String),
    #[error("{0} did not answer in time")]
    Timeout(String),
    #[error("{database}: {cause}")]
    Database { database: String, cause: String },
    #[error("{0}; the write may or may not have been saved")]
    Unconfirmed(Box<Error>),
    #[error("this node no longer holds the lease, so the write was refused")]
    Fenced,
    #[error("the database was opened for reading only")]
    ReadOnly,
    #[error("too much is already waiting for the database")]
    Overloaded,
    #[error("{0}")]
    Invalid(String),
    #[error("{what} cannot be read: {cause}")]
    Unreadable { what: String, cause: String },
}

impl Error {
    pub(crate) fn unreadable(what: impl Into<String>, cause: impl ToString) -> Self {
        Self::Unreadable { what: what.into(), cause: cause.to_string() }
    }

    pub(crate) fn file(path: &std::path::Path, cause: impl ToString) -> Self {
        Self::Database { database: path.display().to_string(), cause: cause.to_string() }
    }
}
