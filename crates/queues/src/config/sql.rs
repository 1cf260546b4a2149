//! Sources in PostgreSQL, MySQL and SQLite.

use super::{Settings, canonical_host, check_interval, decode, digest, parse_url};
use crate::Error;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegate_wire::setting::{Duration, Secret};

/// Declares a library's settings after those of the connection. `serde(flatten)` would lose the lines of errors.
macro_rules! sql_source {
    ($(#[$doc:meta])* $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// The database that holds the jobs: `postgres://…`, `mysql://…` or `sqlite:PATH`.
            pub url: Secret,
            /// The time between reads, if half a second is too often.
            pub interval: Option<Duration>,
            $($fields)*
        }

        impl Settings for $name {
            fn locate(&self) -> Result<String, Error> {
                check_interval(self.interval)?;
                let database = DatabaseUrl::parse(&self.url)?;
                Ok(format!("{} {}", database.place, self.locate_in(database.dialect)?))
            }

            fn secrets(&self) -> Vec<Secret> {
                let as_connected = DatabaseUrl::parse(&self.url).map(|database| database.url);
                [self.url.clone()].into_iter().chain(as_connected).collect()
            }
        }
    };
}

sql_source!(
    /// `source.delayed_job`
    DelayedJobConfig {
    /// The table, if it is not `delayed_jobs`. It may name a schema.
    pub table: Option<String>,
    /// The application's `Delayed::Worker.max_run_time`, if it is not four hours.
    pub max_run_time: Option<Duration>,
    /// The zone of the table's times, such as `Europe/Paris`, if Active Record's `default_timezone` is `:local`.
    pub time_zone: Option<String>,
    /// How long a job may run after TERM. Set "0s" if the application sets `raise_signal_exceptions`.
    pub grace: Option<Duration>,
});

sql_source!(
    /// `source.que`
    QueConfig {}
);

sql_source!(
    /// `source.good_job`
    GoodJobConfig {
    /// What precedes the tables' names, such as `shop_` or `jobs.`.
    #[serde(default)]
    pub prefix: String,
    /// GoodJob's `shutdown_timeout`, if it is set.
    pub grace: Option<Duration>,
    /// Another process runs GoodJob's cron, so this service may go to zero.
    #[serde(default)]
    pub cron_elsewhere: bool,
});

sql_source!(
    /// `source.solid_queue`
    SolidQueueConfig {
    /// What precedes the tables' names, such as `shop_` or `jobs.`.
    #[serde(default)]
    pub prefix: String,
    /// Solid Queue's `shutdown_timeout`, if it is not five seconds.
    pub grace: Option<Duration>,
    /// Another process schedules the recurring tasks, so this service may go to zero.
    #[serde(default)]
    pub cron_elsewhere: bool,
});

sql_source!(
    /// `source.sql`
    SqlConfig {
    /// One SELECT that gives `waiting`, and any of `queue`, `wait_ms`, `wait_seconds`, `busy` and `completed`.
    pub query: String,
});

impl DelayedJobConfig {
    pub(crate) fn table(&self) -> &str {
        self.table.as_deref().unwrap_or("delayed_jobs")
    }

    pub(crate) fn zone(&self) -> Result<TimeZone, Error> {
        let Some(name) = &self.time_zone else { return Ok(TimeZone::UTC) };
        TimeZone::get(name).map_err(|_| Error(format!("{name:?} is not a time zone: write one like \"Europe/Paris\"")))
    }

    fn locate_in(&self, _: Dialect) -> Result<String, Error> {
        self.zone()?;
        if self.max_run_time == Some(Duration::default()) {
            return Err(Error("`max_run_time` must be above zero".into()));
        }
        table_name("table", self.table())
    }
}

impl QueConfig {
    fn locate_in(&self, dialect: Dialect) -> Result<String, Error> {
        needs_postgres("Que", dialect).map(|()| "que_jobs".into())
    }
}

impl GoodJobConfig {
    fn locate_in(&self, dialect: Dialect) -> Result<String, Error> {
        needs_postgres("GoodJob", dialect)?;
        table_name("prefix", &format!("{}good_jobs", self.prefix))
    }
}

impl SolidQueueConfig {
    fn locate_in(&self, _: Dialect) -> Result<String, Error> {
        table_name("prefix", &format!("{}solid_queue_jobs", self.prefix))
    }
}

impl SqlConfig {
    pub(crate) fn statement(&self) -> &str {
        self.query.trim().trim_end_matches(';')
    }

    fn locate_in(&self, _: Dialect) -> Result<String, Error> {
        // A second statement could end the read-only transaction.
        if self.statement().is_empty() || self.statement().contains(';') {
            return Err(Error("`query` must be one SELECT, with no semicolon inside it".into()));
        }
        Ok(digest(self.statement()))
    }
}

fn needs_postgres(library: &str, dialect: Dialect) -> Result<(), Error> {
    let refusal = || Error(format!("{library} is read from PostgreSQL: `url` must start with postgres://"));
    (dialect == Dialect::Postgres).then_some(()).ok_or_else(refusal)
}

/// Table names are written into statements, so only plain ones pass.
fn table_name(key: &str, name: &str) -> Result<String, Error> {
    let is_plain = |part: &str| {
        part.starts_with(|first: char| !first.is_ascii_digit())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    if name.splitn(2, '.').all(is_plain) {
        return Ok(name.into());
    }
    Err(Error(format!("`{key}` may hold only letters, digits and underscores, and one dot after a schema")))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Dialect {
    Postgres,
    Mysql,
    Sqlite,
}

/// How to reach one database. Sources with equal values share a connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DatabaseUrl {
    pub dialect: Dialect,
    /// What the driver is given.
    pub url: Secret,
    /// The host and database, or the file, without credentials.
    pub place: String,
}

impl DatabaseUrl {
    /// Takes the names of Rails' adapters as schemes too, since `DATABASE_URL` holds them.
    pub fn parse(url: &Secret) -> Result<Self, Error> {
        let (scheme, rest) = url.expose().split_once(':').unwrap_or_default();
        let (dialect, scheme, default_port) = match scheme {
            "postgres" | "postgresql" | "postgis" => (Dialect::Postgres, "postgres", 5432),
            "mysql" | "mysql2" | "trilogy" | "mariadb" => (Dialect::Mysql, "mysql", 3306),
            "sqlite" | "sqlite3" => return Self::sqlite(rest),
            _ => return Err(Error("`url` must start with postgres://, mysql:// or sqlite:".into())),
        };
        let text = format!("{scheme}:{rest}");
        // Without a host, the driver uses a local socket.
        let with_host = text.replacen(":///", "://localhost/", 1);
        let url = parse_url("url", &with_host, &[scheme], &format!("{scheme}://user:password@host/database"))?;
        let host = canonical_host(url.host_str().unwrap_or_default());
        let place = format!("{host}:{}{}", url.port().unwrap_or(default_port), decode(url.path()));
        Ok(Self { dialect, url: text.into(), place })
    }

    fn sqlite(rest: &str) -> Result<Self, Error> {
        let path = decode(rest.strip_prefix("//").unwrap_or(rest).split('?').next().unwrap_or_default());
        if path.is_empty() || path == ":memory:" {
            return Err(Error("`url` must name the application's file, like \"sqlite:storage/queue.sqlite3\"".into()));
        }
        let place = std::path::absolute(&path).map_or(path, |path| path.display().to_string());
        Ok(Self { dialect: Dialect::Sqlite, url: Secret::default(), place })
    }
}
