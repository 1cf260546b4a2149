//! The `source.*` settings. They compile whichever drivers are built.

mod http;
mod redis;
mod sql;

pub(crate) use http::http_url;
pub use http::{HttpConfig, PrometheusConfig, QuivrConfig, RabbitmqConfig, SqsConfig};
pub(crate) use redis::{Address, RedisServer, Tls, Topology};
pub use redis::{BullmqConfig, CeleryConfig, ResqueConfig, RqConfig, SidekiqConfig};
pub(crate) use sql::{DatabaseUrl, Dialect};
pub use sql::{DelayedJobConfig, GoodJobConfig, QueConfig, SolidQueueConfig, SqlConfig};

use crate::Error;
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegate_wire::setting::{Duration, Secret};
use url::{Position, Url};

/// What every source's settings can say without a network.
trait Settings {
    /// Checks the settings, and names the queues that they lead to in words that hold no secret.
    fn locate(&self) -> Result<String, Error>;

    fn secrets(&self) -> Vec<Secret>;
}

macro_rules! sources {
    ($($(#[$doc:meta])* $name:literal => $variant:ident($settings:ty),)*) => {
        /// A store of jobs, and the library whose layout is read from it.
        #[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "snake_case")]
        pub enum SourceConfig {
            $($(#[$doc])* $variant($settings),)*
        }

        impl SourceConfig {
            /// Every key that may follow `source.`.
            pub const NAMES: &[&str] = &[$($name),*];

            /// This source's key in the configuration file.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }

            fn settings(&self) -> &dyn Settings {
                match self {
                    $(Self::$variant(settings) => settings,)*
                }
            }
        }
    };
}

sources! {
    /// Sidekiq 6, 7 or 8.
    "sidekiq" => Sidekiq(SidekiqConfig),
    /// Delayed Job with its Active Record back end.
    "delayed_job" => DelayedJob(DelayedJobConfig),
    /// Resque, with or without resque-scheduler.
    "resque" => Resque(ResqueConfig),
    /// Que 1 or 2.
    "que" => Que(QueConfig),
    /// GoodJob 4.
    "good_job" => GoodJob(GoodJobConfig),
    /// Solid Queue.
    "solid_queue" => SolidQueue(SolidQueueConfig),
    /// Celery with a Redis broker.
    "celery" => Celery(CeleryConfig),
    /// RQ.
    "rq" => Rq(RqConfig),
    /// BullMQ 5 or 6 on Redis.
    "bullmq" => Bullmq(BullmqConfig),
    /// RabbitMQ, through its management API.
    "rabbitmq" => Rabbitmq(RabbitmqConfig),
    /// Amazon SQS.
    "sqs" => Sqs(SqsConfig),
    /// Your own SQL query.
    "sql" => Sql(SqlConfig),
    /// Figures in a JSON reply.
    "http" => Http(HttpConfig),
    /// Prometheus queries.
    "prometheus" => Prometheus(PrometheusConfig),
    /// quivr's `bulk` and `live` queues.
    "quivr" => Quivr(QuivrConfig),
}

impl SourceConfig {
    /// Checks what can be checked without a network.
    pub fn validate(&self) -> Result<(), Error> {
        self.settings().locate().map(drop)
    }

    /// Equal for two valid configurations that see the same queues, whatever their credentials. It holds no secret.
    pub fn store_identity(&self) -> String {
        format!("{} at {}", self.name(), self.settings().locate().unwrap_or_else(|_| "an invalid address".into()))
    }

    /// `text` without this source's secrets.
    pub fn scrub(&self, text: &str) -> String {
        let secrets = self.settings().secrets();
        let parts = secrets.iter().flat_map(url_secrets);
        secrets.iter().cloned().chain(parts).fold(text.to_owned(), |text, secret| secret.scrub(&text))
    }
}

/// The parts of a URL that a server may echo on their own, as it received them.
fn url_secrets(secret: &Secret) -> Vec<Secret> {
    let Ok(url) = Url::parse(secret.expose()) else { return Vec::new() };
    let is_secret = |key: &str| ["pass", "token", "key", "secret"].iter().any(|word| key.to_lowercase().contains(word));
    let in_query = url.query_pairs().filter(|(key, _)| is_secret(key)).map(|(_, value)| Secret::from(value));
    in_query.chain(url.password().map(|password| decode(password).into())).collect()
}

pub(crate) fn decode(url_part: &str) -> String {
    percent_decode_str(url_part).decode_utf8_lossy().into_owned()
}

/// Parses a URL with a host and one of `schemes`. An error never repeats it, as it may hold a password.
fn parse_url(key: &str, text: &str, schemes: &[&str], example: &str) -> Result<Url, Error> {
    const ENCODE: &str = "percent-encode any / # ? or @ in a password or parameter";
    let fault = match Url::parse(text) {
        Ok(url) if !schemes.contains(&url.scheme()) => "has the wrong scheme".into(),
        // The rest of such a password would be taken for the path, and shown.
        Ok(url) if url[Position::BeforePath..].contains('@') => format!("has an @ after its host ({ENCODE})"),
        Ok(url) if url.host_str().is_none_or(str::is_empty) => "has no host".into(),
        Ok(url) => return Ok(url),
        Err(url::ParseError::RelativeUrlWithoutBase) => "is not a URL".into(),
        Err(error) => format!("is not a URL ({error}; {ENCODE})"),
    };
    Err(Error(format!("`{key}` {fault}: write one like \"{example}\"")))
}

/// One spelling for the names of a host.
fn canonical_host(host: &str) -> String {
    let host = host.to_lowercase();
    if ["127.0.0.1", "::1", "[::1]"].contains(&host.as_str()) { "localhost".into() } else { host }
}

/// Stands for text that tells two sources apart but may hold a secret.
fn digest(text: impl std::hash::Hash) -> String {
    format!("#{:08x}", crate::fingerprint(text) as u32)
}

fn check_interval(interval: Option<Duration>) -> Result<(), Error> {
    let allowed = Duration::from_millis(100)..=Duration::from_secs(3600);
    match interval {
        Some(interval) if !allowed.contains(&interval) => Err(Error("`interval` must be from 100ms to 1h".into())),
        _ => Ok(()),
    }
}
