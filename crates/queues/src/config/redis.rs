//! Sources on Redis: one description of the connection, and each library's own settings.

use super::{Settings, canonical_host, decode, parse_url};
use crate::Error;
use schemars::JsonSchema;
use serde::Deserialize;
use std::path::PathBuf;
use tidegate_wire::setting::{Duration, Secret};
use url::Url;

/// Declares a library's settings after those of the connection. `serde(flatten)` would lose the lines of errors.
macro_rules! redis_source {
    ($(#[$doc:meta])* $name:ident, prefix = $prefix:literal, { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// `redis://` or `rediss://`, with the database's number as its path, or the name of a variable that holds it.
            pub url: Secret,
            /// The Sentinels' URLs. With them, the host in `url` is the master's name.
            #[serde(default)]
            pub sentinels: Vec<Secret>,
            /// `url` is one node of a Redis Cluster.
            #[serde(default)]
            pub cluster: bool,
            /// A PEM file of the authorities to trust instead of the system's.
            pub ca_file: Option<PathBuf>,
            /// Encrypt without checking the server's certificate, as Heroku's Redis needs.
            #[serde(default)]
            pub skip_tls_verify: bool,
            /// The application's key prefix or namespace, if it is not the library's default.
            pub prefix: Option<String>,
            $($fields)*
        }

        impl $name {
            pub(crate) fn server(&self) -> Result<RedisServer, Error> {
                let tls = Tls { ca_file: self.ca_file.clone(), skip_verify: self.skip_tls_verify };
                RedisServer::new(&self.url, &self.sentinels, self.cluster, &tls)
            }

            /// What precedes each of the library's keys.
            pub(crate) fn key_prefix(&self) -> String {
                let prefix = self.prefix.as_deref().unwrap_or($prefix);
                let is_whole = prefix.is_empty() || prefix.ends_with(Self::AFTER_PREFIX);
                format!("{prefix}{}", if is_whole { "" } else { Self::AFTER_PREFIX })
            }
        }

        impl Settings for $name {
            fn locate(&self) -> Result<String, Error> {
                Ok(format!("{} {}", self.server()?, self.key_prefix()).trim_end().into())
            }

            fn secrets(&self) -> Vec<Secret> {
                self.sentinels.iter().cloned().chain([follow_provider(&self.url)]).collect()
            }
        }
    };
}

redis_source!(
    /// `source.sidekiq`
    SidekiqConfig, prefix = "", {
    /// The workers' `--timeout`, if it is not 25 seconds.
    pub grace: Option<Duration>,
    /// Another process runs the cron add-on, so this service may go to zero.
    #[serde(default)]
    pub cron_elsewhere: bool,
});

redis_source!(
    /// `source.resque`
    ResqueConfig, prefix = "resque", {
    /// How long a job may run after the stop signal. By default TERM kills it at once.
    pub grace: Option<Duration>,
});

redis_source!(
    /// `source.celery`
    CeleryConfig, prefix = "", {
    /// The transport option `priority_steps`, if it is not `[0, 3, 6, 9]`.
    pub priority_steps: Option<Vec<u8>>,
    /// The transport option `sep`, if it is set.
    pub separator: Option<String>,
    /// The transport option `visibility_timeout`, if it is not one hour.
    pub visibility_timeout: Option<Duration>,
});

redis_source!(
    /// `source.rq`
    RqConfig, prefix = "rq", {
    /// Whether the workers run `--with-scheduler`. By default this is learned by watching one.
    pub with_scheduler: Option<bool>,
});

redis_source!(
    /// `source.bullmq`
    BullmqConfig, prefix = "bull", {
    /// How long a job may run after TERM, if the application closes its workers then. By default it is cut off.
    pub grace: Option<Duration>,
});

/// What a library puts between its prefix and a key.
trait Prefixed {
    const AFTER_PREFIX: &str = ":";
}

impl Prefixed for SidekiqConfig {}
impl Prefixed for ResqueConfig {}
impl Prefixed for RqConfig {}
impl Prefixed for BullmqConfig {}
impl Prefixed for CeleryConfig {
    const AFTER_PREFIX: &str = "";
}

/// How to reach one Redis. Sources with equal values share a connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RedisServer {
    pub address: Address,
    pub topology: Topology,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topology {
    Single,
    Sentinels(Vec<Address>),
    Cluster,
}

/// One node, and how to sign in to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
    pub database: u16,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tls {
    pub ca_file: Option<PathBuf>,
    pub skip_verify: bool,
}

impl RedisServer {
    fn new(url: &Secret, sentinels: &[Secret], cluster: bool, tls: &Tls) -> Result<Self, Error> {
        let address = Address::parse("url", &follow_provider(url), 6379, tls)?;
        let sentinels = sentinels.iter().map(|url| Address::parse("sentinels", url, 26379, tls));
        let sentinels = sentinels.collect::<Result<Vec<_>, _>>()?;
        let topology = match (cluster, sentinels.is_empty()) {
            (false, true) => Topology::Single,
            (false, false) => Topology::Sentinels(sentinels),
            (true, false) => return Err(Error("set `cluster` or `sentinels`, not both".into())),
            (true, true) if address.database == 0 => Topology::Cluster,
            (true, true) => return Err(Error("a Redis Cluster has only database 0: drop the path of `url`".into())),
        };
        if tls.ca_file.is_some() && address.tls.is_none() {
            return Err(Error("`ca_file` needs a `url` that starts with rediss://".into()));
        }
        Ok(Self { address, topology })
    }
}

impl std::fmt::Display for RedisServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Address { host, port, database, .. } = &self.address;
        let Topology::Sentinels(sentinels) = &self.topology else {
            return write!(f, "{}:{port}/{database}", canonical_host(host));
        };
        // Unrelated deployments often give their masters one name.
        let first = sentinels.iter().map(|sentinel| (canonical_host(&sentinel.host), sentinel.port)).min();
        let (sentinel, port) = first.unwrap_or_default();
        write!(f, "{host}/{database} of Sentinel {sentinel}:{port}")
    }
}

impl Address {
    fn parse(key: &str, url: &Secret, default_port: u16, tls: &Tls) -> Result<Self, Error> {
        let example = format!("redis://:password@host:{default_port}");
        let url = parse_url(key, url.expose(), &["redis", "rediss", "valkey", "valkeys"], &example)?;
        let in_path = Some(url.path().trim_matches('/').to_owned()).filter(|path| !path.is_empty());
        let database = in_path.or_else(|| parameter(&url, "db")).map_or(Ok(0), |number| number.parse());
        let unverified = parameter(&url, "ssl_cert_reqs")
            .is_some_and(|value| ["none", "cert_none"].contains(&value.to_lowercase().as_str()));
        let tls = Tls { skip_verify: tls.skip_verify || unverified, ..tls.clone() };
        Ok(Self {
            host: url.host_str().unwrap_or_default().trim_matches(['[', ']']).into(),
            port: url.port().unwrap_or(default_port),
            database: database.map_err(|_| Error(format!("the path of `{key}` must be a database's number")))?,
            username: Some(decode(url.username())).filter(|name| !name.is_empty()),
            password: url.password().map(decode).or_else(|| parameter(&url, "password")).map(Secret::from),
            tls: matches!(url.scheme(), "rediss" | "valkeys").then_some(tls),
        })
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Sidekiq's `REDIS_PROVIDER` holds the name of the variable that holds the URL.
fn follow_provider(url: &Secret) -> Secret {
    let is_name = url.expose().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then(|| std::env::var(url.expose()).ok()).flatten().map_or_else(|| url.clone(), Secret::from)
}
