//! Which database a URL names.

use crate::{Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use std::fmt;
use std::path::{Path, PathBuf};
use url::Url;

/// It has no `Debug`, and its `Display` leaves the password out.
#[derive(Clone)]
pub(crate) enum Location {
    Memory,
    File(PathBuf),
    Postgres(Url),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        match text.trim().split_once(':') {
            Some(("sqlite", rest)) => Self::sqlite(rest.strip_prefix("//").unwrap_or(rest)),
            Some(("postgres" | "postgresql", _)) => Self::postgres(text),
            _ => Err(Error::Url("is neither SQLite nor PostgreSQL")),
        }
    }

    fn sqlite(path: &str) -> Result<Self> {
        match path {
            ":memory:" => Ok(Self::Memory),
            "" => Err(Error::Url("names no file")),
            _ if path.contains('?') => Err(Error::Url("has options after `?`, which SQLite needs none of")),
            _ => Ok(Self::File(percent_decode_str(path).decode_utf8_lossy().into_owned().into())),
        }
    }

    fn postgres(text: &str) -> Result<Self> {
        let malformed = Error::Url("is malformed (a password's / ? and # must be percent-encoded)");
        let url = Url::parse(text).map_err(|_| malformed.clone())?;
        // Such a password can parse as a port and a path, which messages would then show.
        let strays = url.path().contains('@') || url.query_pairs().any(|(key, _)| key.contains('@'));
        if strays || url.fragment().is_some() { Err(malformed) } else { Ok(Self::Postgres(url)) }
    }

    /// The URL for the driver, which creates no file.
    pub fn driver_url(&self) -> String {
        match self {
            Self::Memory => "sqlite::memory:".into(),
            Self::File(path) => file_url(path),
            Self::Postgres(url) => url.to_string(),
        }
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    /// Words the driver's error for an operator.
    pub fn explain(&self, error: sqlx::Error) -> Error {
        const SQLITE_CORRUPT: u8 = 11;
        const SQLITE_NOTADB: u8 = 26;
        let database = self.to_string();
        match &error {
            sqlx::Error::PoolTimedOut => Error::Timeout(database),
            sqlx::Error::Database(refusal) => {
                let cause = refusal.message().to_owned();
                // The low byte of SQLite's extended code is its primary code.
                let code = refusal.code().and_then(|code| code.parse::<u32>().ok()).map(|code| code as u8);
                if !self.is_postgres() && matches!(code, Some(SQLITE_CORRUPT | SQLITE_NOTADB)) {
                    Error::Corrupt { database, cause }
                } else {
                    Error::Database { database, cause }
                }
            }
            _ => Error::Database { database, cause: error.to_string() },
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("the in-memory database"),
            Self::File(path) => path.display().fmt(f),
            Self::Postgres(url) => {
                let (host, port) = (url.host_str().unwrap_or("localhost"), url.port().unwrap_or(5432));
                write!(f, "PostgreSQL at {host}:{port}{}", url.path())
            }
        }
    }
}

pub(crate) fn file_url(path: &Path) -> String {
    format!("sqlite:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC))
}

/// The file that SQLite or tidegate keeps beside a database, such as `tidegate.db-wal`.
pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.canonicalize().unwrap_or_else(|_| path.into()).into_os_string();
    name.push(suffix);
    name.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(url: &str) -> String {
        Location::parse(url).map_or_else(|error| error.to_string(), |location| location.to_string())
    }

    #[test]
    fn urls_name_their_database() {
        assert_eq!(shown("sqlite:tidegate.db"), "tidegate.db");
        assert_eq!(shown("sqlite:///var/lib/my%20data/t.db"), "/var/lib/my data/t.db");
        assert_eq!(shown("postgresql://app:hunter2@db/shop?sslmode=require"), "PostgreSQL at db:5432/shop");
    }

    #[test]
    fn a_password_is_never_shown_however_it_breaks_the_url() {
        for password in ["hunter2", "1/hunter2", "1#hunter2", "1?hunter2", "a/hunter2", "hunter2@x", "x@y/hunter2"] {
            for scheme in ["postgres", "mysql"] {
                let text = shown(&format!("{scheme}://app:{password}@db/shop"));
                assert!(!text.contains("hunter2"), "{text}");
            }
        }
    }
}
