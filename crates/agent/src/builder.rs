//! The agent's settings.

use crate::log::Log;
use crate::{Agent, Level, WorkerAdapter};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// The format of reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// tidegate's own: at most 2 KB a report, sent at once when requests are late.
    Compact,
    /// That of `rails_autoscale_agent`, with a row for each request.
    V2,
    /// Judoscale's, with two rows for each request.
    V3,
}

/// An agent's settings, from [`Agent::builder`].
///
/// Each starts from the environment, and a method overrides it. The variable `TIDEGATE_AGENT_X` can also be spelt
/// `RAILS_AUTOSCALE_X`. A value that makes no sense is logged and ignored.
///
/// ```
/// use std::time::Duration;
///
/// let agent = tidegate_agent::Agent::builder()
///     .framework("axum 0.8")
///     .report_interval(Duration::from_secs(5))
///     .logger(|level, line| eprintln!("{level:?}: {line}"))
///     .start();
/// ```
#[must_use = "nothing happens until `start` is called"]
pub struct Builder {
    pub(crate) settings: Settings,
    pub(crate) adapters: Vec<Box<dyn WorkerAdapter>>,
}

/// Not `Debug`, since the URLs hold secrets.
#[derive(Clone)]
pub(crate) struct Settings {
    /// Or why there is none.
    pub url: Result<String, String>,
    pub protocol: Option<Protocol>,
    /// What the service behind the URL is known to understand.
    pub url_protocol: Protocol,
    pub replica: String,
    /// Another dyno of the same type reads the queues.
    pub is_later_dyno: bool,
    pub framework: Option<String>,
    pub interval: Duration,
    pub max_request_size: Option<u64>,
    pub worker_adapters: Option<Vec<String>>,
    pub long_jobs: Option<bool>,
    pub max_queues: usize,
    pub redis_url: Option<String>,
    pub database_url: Option<String>,
    pub development: bool,
    pub log: Log,
    /// Kept until the logger is known.
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn protocol(&self) -> Protocol {
        self.protocol.unwrap_or(self.url_protocol)
    }

    pub fn wants_adapter(&self, name: &str) -> bool {
        self.worker_adapters.as_ref().is_none_or(|wanted| wanted.iter().any(|wanted| same_adapter(wanted, name)))
    }
}

/// `DelayedJob`, `delayed_job` and `delayed-job` are one.
pub(crate) fn same_adapter(a: &str, b: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    letters(a) == letters(b)
}

impl Builder {
    /// Where to report: `https://HOST/api/TOKEN`.
    ///
    /// The default is the first that is set of `TIDEGATE_AGENT_URL`, `RAILS_AUTOSCALE_URL` and `JUDOSCALE_URL`. With
    /// `TIDEGATE_AGENT_ADDON=NAME`, `NAME_URL` takes the place of the second.
    pub fn url(mut self, url: impl Into<String>) -> Self {
        (self.settings.url, self.settings.url_protocol) = (Ok(url.into()), Protocol::Compact);
        self
    }

    /// The format of reports (`TIDEGATE_AGENT_PROTOCOL`: `compact`, `v2` or `v3`).
    ///
    /// The default is compact, but v2 for a URL from `RAILS_AUTOSCALE_URL` and v3 for one from `JUDOSCALE_URL`, since
    /// those may name a hosted service.
    pub fn protocol(mut self, protocol: Protocol) -> Self {
        self.settings.protocol = Some(protocol);
        self
    }

    /// This replica's name (`TIDEGATE_AGENT_REPLICA`). The default is the one that its platform gives it.
    pub fn replica(mut self, name: impl Into<String>) -> Self {
        (self.settings.replica, self.settings.is_later_dyno) = (name.into(), false);
        self
    }

    /// The framework and its version, as the dashboard should show them. The default is `tower` or `actix-web 4`.
    pub fn framework(mut self, framework: impl Into<String>) -> Self {
        self.settings.framework = Some(framework.into());
        self
    }

    /// The pause between reports while nothing is late (`TIDEGATE_AGENT_REPORT_INTERVAL`, in seconds).
    ///
    /// The default is 10 seconds. It is kept between 0.1 seconds and 5 minutes.
    pub fn report_interval(mut self, interval: Duration) -> Self {
        self.settings.interval = interval;
        self
    }

    /// The largest `Content-Length` whose request has a queue time, since a slow upload looks like queueing
    /// (`TIDEGATE_AGENT_MAX_REQUEST_SIZE`). The default is 100,000 bytes; `None`, or `none`, is no limit.
    pub fn max_request_size(mut self, bytes: Option<u64>) -> Self {
        self.settings.max_request_size = bytes;
        self
    }

    /// Runs only the worker adapters with these names (`TIDEGATE_AGENT_WORKER_ADAPTER`, with commas between them).
    ///
    /// No names, or an empty variable, means none. The default is every custom adapter, and each of `sidekiq`,
    /// `resque`, `delayed_job` and `que` that is compiled in and has a URL.
    pub fn worker_adapters(mut self, names: &[&str]) -> Self {
        self.settings.worker_adapters = Some(names.iter().map(|name| name.to_string()).collect());
        self
    }

    /// Adds a worker adapter of your own.
    pub fn adapter(mut self, adapter: impl WorkerAdapter) -> Self {
        self.adapters.push(Box::new(adapter));
        self
    }

    /// The Redis of Sidekiq and Resque. The default is `TIDEGATE_AGENT_REDIS_URL`, or else `REDIS_URL`.
    pub fn redis_url(mut self, url: impl Into<String>) -> Self {
        self.settings.redis_url = Some(url.into());
        self
    }

    /// The database of Delayed Job and Que. The default is `TIDEGATE_AGENT_DATABASE_URL`, or else `DATABASE_URL`.
    pub fn database_url(mut self, url: impl Into<String>) -> Self {
        self.settings.database_url = Some(url.into());
        self
    }

    /// Whether worker adapters report running jobs, which keeps scaling down from cutting them short
    /// (`TIDEGATE_AGENT_LONG_JOBS`). The default is on for compact reports, and off for v2 and v3.
    pub fn long_jobs(mut self, report: bool) -> Self {
        self.settings.long_jobs = Some(report);
        self
    }

    /// With more queues than this, only the busiest are reported (`TIDEGATE_AGENT_MAX_QUEUES`). The default is 50.
    pub fn max_queues(mut self, queues: usize) -> Self {
        self.settings.max_queues = queues;
        self
    }

    /// Logs each request and report (`TIDEGATE_AGENT_DEBUG`), at `tracing`'s info level so that they show.
    pub fn debug(mut self, debug: bool) -> Self {
        self.settings.log.debug = debug;
        self
    }

    /// Drops the lines of [`Level::Info`] (`TIDEGATE_AGENT_QUIET`).
    pub fn quiet(mut self, quiet: bool) -> Self {
        self.settings.log.quiet = quiet;
        self
    }

    /// Logs reports instead of sending them, as the replica `dev.1` (`TIDEGATE_AGENT_DEV`).
    ///
    /// It needs no URL, and makes up a queue time of up to a second for a request without the header.
    pub fn development(mut self, development: bool) -> Self {
        self.settings.development = development;
        self
    }

    /// Sends the agent's lines to `logger` instead of `tracing`.
    pub fn logger(mut self, logger: impl Fn(Level, &str) + Send + Sync + 'static) -> Self {
        self.settings.log.sink = Some(Arc::new(logger));
        self
    }

    /// Starts the reporter, or logs why not. It neither fails nor waits for the server.
    pub fn start(self) -> Agent {
        Agent::start(self)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("replica", &self.settings.replica).finish_non_exhaustive()
    }
}
