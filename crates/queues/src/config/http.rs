//! Sources that are read over HTTP.

use super::{Settings, canonical_host, check_interval, digest, parse_url};
use crate::Error;
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use tidegate_wire::setting::{Duration, Secret};
use url::Url;

/// Declares a source whose figures the user points out, each in the way that `$how` describes.
macro_rules! general_source {
    ($(#[$doc:meta])* $name:ident, url = $url:literal, how = $how:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            #[doc = $url]
            pub url: Secret,
            /// Sent as `Authorization: Bearer`.
            pub token: Option<Secret>,
            /// Further request headers.
            #[serde(default)]
            pub headers: BTreeMap<String, Secret>,
            /// The time between reads, if it is not one second.
            pub interval: Option<Duration>,
            /// The queue's name, if it is not `default`.
            pub queue: Option<String>,
            #[doc = concat!($how, " the number of jobs that a worker could take now.")]
            pub waiting: String,
            #[doc = concat!($how, " the oldest job's age in milliseconds.")]
            pub wait_ms: Option<String>,
            #[doc = concat!($how, " the oldest job's age in seconds.")]
            pub wait_seconds: Option<String>,
            #[doc = concat!($how, " the number of running jobs.")]
            pub busy: Option<String>,
            #[doc = concat!($how, " a running total of finished jobs.")]
            pub completed: Option<String>,
        }

        impl $name {
            /// The key and the text of each figure that is set.
            pub(crate) fn figures(&self) -> impl Iterator<Item = (&'static str, &str)> {
                let figures = [
                    ("waiting", Some(&self.waiting)),
                    ("wait_ms", self.wait_ms.as_ref()),
                    ("wait_seconds", self.wait_seconds.as_ref()),
                    ("busy", self.busy.as_ref()),
                    ("completed", self.completed.as_ref()),
                ];
                figures.into_iter().filter_map(|(key, text)| Some((key, text?.as_str())))
            }
        }

        impl Settings for $name {
            fn locate(&self) -> Result<String, Error> {
                check_interval(self.interval)?;
                if self.wait_ms.is_some() && self.wait_seconds.is_some() {
                    return Err(Error("set `wait_ms` or `wait_seconds`, not both".into()));
                }
                self.figures().try_for_each(|(key, text)| Self::check_figure(key, text))?;
                self.token.iter().try_for_each(|token| check_header("token", token))?;
                self.headers.iter().try_for_each(|(name, value)| check_header(name, value))?;
                let url = http_url(self.url.expose(), "https://host/path")?;
                Ok(format!("{} {}", origin(&url), digest((url.path(), url.query(), &self.headers, &self.waiting))))
            }

            fn secrets(&self) -> Vec<Secret> {
                [&self.url].into_iter().chain(&self.token).chain(self.headers.values()).cloned().collect()
            }
        }
    };
}

general_source!(
    /// `source.http`
    HttpConfig,
    url = "Answers a GET with JSON.",
    how = "A JSON pointer, such as `/queue/depth`, to"
);

general_source!(
    /// `source.prometheus`
    PrometheusConfig,
    url = "The server, without `/api/v1/query`.",
    how = "A query with one result:"
);

impl HttpConfig {
    fn check_figure(key: &str, pointer: &str) -> Result<(), Error> {
        let refusal = || Error(format!("`{key}` must be a JSON pointer, like \"/queue/depth\""));
        (pointer.is_empty() || pointer.starts_with('/')).then_some(()).ok_or_else(refusal)
    }
}

impl PrometheusConfig {
    fn check_figure(key: &str, query: &str) -> Result<(), Error> {
        let refusal = || Error(format!("`{key}` must be a query, like \"sum(jobs_waiting)\""));
        (!query.trim().is_empty()).then_some(()).ok_or_else(refusal)
    }
}

/// `source.rabbitmq`
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RabbitmqConfig {
    /// The management API, such as `https://user:password@host:15671`. The user needs the `monitoring` tag.
    pub url: Secret,
    /// The virtual host, if it is not `/`.
    pub vhost: Option<String>,
    /// The time between reads, if it is not one second.
    pub interval: Option<Duration>,
}

impl RabbitmqConfig {
    pub(crate) fn vhost(&self) -> &str {
        self.vhost.as_deref().unwrap_or("/")
    }
}

impl Settings for RabbitmqConfig {
    fn locate(&self) -> Result<String, Error> {
        check_interval(self.interval)?;
        let url = http_url(self.url.expose(), "http://user:password@host:15672")
            .map_err(|error| Error(format!("{error}, which is the management API and not the AMQP port")))?;
        Ok(format!("{} {}", origin(&url), self.vhost()))
    }

    fn secrets(&self) -> Vec<Secret> {
        vec![self.url.clone()]
    }
}

/// `source.quivr`
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuivrConfig {
    /// The queue endpoint, which normally ends in `/v0/admin/queues`.
    pub url: String,
    /// An API key with `queues:read` on all corpora.
    pub token: Secret,
    /// The time between reads, if it is not five seconds.
    pub interval: Option<Duration>,
    /// The limit on one request with its body, if it is not ten seconds.
    pub timeout: Option<Duration>,
}

impl Settings for QuivrConfig {
    fn locate(&self) -> Result<String, Error> {
        check_interval(self.interval)?;
        check_header("token", &self.token)?;
        let url = http_url(&self.url, "https://host/v0/admin/queues")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(Error("`url` must have no credentials or query: put the API key in `token`".into()));
        }
        Ok(format!("{}{}", origin(&url), url.path()))
    }

    fn secrets(&self) -> Vec<Secret> {
        vec![self.token.clone()]
    }
}

/// `source.sqs`
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SqsConfig {
    /// The queue's URL, such as `https://sqs.eu-west-1.amazonaws.com/123456789012/jobs`.
    pub url: String,
    /// The names of further queues in the same account and region.
    #[serde(default)]
    pub other_queues: Vec<String>,
    /// The region, if `url` does not name it.
    pub region: Option<String>,
    /// With `secret_access_key`, used instead of the environment's credentials.
    pub access_key_id: Option<Secret>,
    /// The secret of `access_key_id`.
    pub secret_access_key: Option<Secret>,
    /// The time between reads, if it is not one second. AWS bills each read of each queue.
    pub interval: Option<Duration>,
}

impl SqsConfig {
    pub(crate) fn queue_url(&self) -> Result<Url, Error> {
        const EXAMPLE: &str = "https://sqs.eu-west-1.amazonaws.com/123456789012/jobs";
        let url = http_url(self.url.trim_end_matches('/'), EXAMPLE)?;
        let refusal = || Error(format!("`url` must end in an account and a queue, like \"{EXAMPLE}\""));
        (url.path().matches('/').count() >= 2).then_some(url).ok_or_else(refusal)
    }

    pub(crate) fn region(&self) -> Result<String, Error> {
        let url = self.queue_url()?;
        let mut labels = url.host_str().unwrap_or_default().split('.');
        let in_host = labels.find(|label| label.starts_with("sqs")).and_then(|_| labels.next());
        let region = self.region.as_deref().or(in_host).map(String::from);
        region.ok_or_else(|| Error("`url` names no region: set `region`".into()))
    }
}

impl Settings for SqsConfig {
    fn locate(&self) -> Result<String, Error> {
        check_interval(self.interval)?;
        self.region()?;
        if self.access_key_id.is_some() != self.secret_access_key.is_some() {
            return Err(Error("set both `access_key_id` and `secret_access_key`, or neither".into()));
        }
        let is_name = |name: &str| name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
        if !self.other_queues.iter().all(|name| !name.is_empty() && is_name(name)) {
            return Err(Error("`other_queues` takes the names of queues, not their URLs".into()));
        }
        let url = self.queue_url()?;
        Ok(format!("{}{} {}", origin(&url), url.path(), self.other_queues.join(" ")).trim_end().into())
    }

    fn secrets(&self) -> Vec<Secret> {
        self.access_key_id.iter().chain(&self.secret_access_key).cloned().collect()
    }
}

pub(crate) fn http_url(text: &str, example: &str) -> Result<Url, Error> {
    parse_url("url", text, &["http", "https"], example)
}

fn origin(url: &Url) -> String {
    let port = url.port_or_known_default().unwrap_or_default();
    format!("{}:{port}", canonical_host(url.host_str().unwrap_or_default()))
}

fn check_header(name: &str, value: &Secret) -> Result<(), Error> {
    if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter)) {
        return Err(Error(format!("{name:?} is not the name of a header")));
    }
    if value.expose().is_empty() || value.expose().contains(char::is_control) {
        return Err(Error(format!("`{name}` must be one line of text")));
    }
    Ok(())
}
