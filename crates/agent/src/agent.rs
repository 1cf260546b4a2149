//! Starting and stopping.

use crate::adapters::{self, Watcher};
use crate::builder::Settings;
use crate::meter::Metering;
use crate::recorder::Recorder;
use crate::reporter::{Client, Message, Reporter, Shared, TICK};
use crate::{AgentLayer, Builder, Jobs, Meter};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{io, thread};

const LONGEST_INTERVAL: Duration = Duration::from_secs(300);

/// How long stopping waits for a server that does not answer.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The agent of this process. Start one, early in `main`.
///
/// Dropping it sends what is still unreported, waiting at most two seconds, and leaves the reporter running for the
/// layers and meters that came from it. Those are plain references, so about 50 KB of counters last as long as the
/// process. [`Agent::shutdown`] also stops the reporter.
#[derive(Debug)]
pub struct Agent(Option<Running>);

#[derive(Debug)]
struct Running {
    shared: &'static Shared,
    reporter: Sender<Message>,
}

impl Agent {
    /// Starts an agent with the settings in the environment. Without a URL there, it does nothing and logs why.
    pub fn from_env() -> Self {
        Self::builder().start()
    }

    /// The settings in the environment, to be changed in code.
    pub fn builder() -> Builder {
        Builder { settings: crate::environment::settings(&|name| std::env::var(name).ok()), adapters: Vec::new() }
    }

    /// Whether the reporter was started.
    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Middleware for axum, hyper, tonic and any other tower service. It goes outermost.
    pub fn layer(&self) -> AgentLayer {
        AgentLayer(self.meter_for(Some("tower")))
    }

    /// Middleware for actix-web. It goes outermost.
    #[cfg(feature = "actix-web")]
    pub fn actix(&self) -> crate::actix::Middleware {
        crate::actix::Middleware(self.meter_for(Some("actix-web 4")))
    }

    /// Measures requests in any other server.
    pub fn meter(&self) -> Meter {
        self.meter_for(None)
    }

    /// Measures the jobs that this process takes from `queue`. Keep it for as long as the process takes any.
    pub fn jobs(&self, queue: impl Into<String>) -> Jobs {
        self.0.as_ref().map_or_else(Jobs::new, |running| running.shared.jobs.jobs(queue.into()))
    }

    /// Sends a last report, which tells the server that this replica is leaving, and stops the reporter.
    ///
    /// It blocks for at most two seconds.
    pub fn shutdown(mut self) {
        self.flush(true);
    }

    fn meter_for(&self, framework: Option<&'static str>) -> Meter {
        Meter(self.0.as_ref().map(|Running { shared, .. }| {
            shared.framework.get_or_init(|| framework);
            &shared.metering
        }))
    }

    fn flush(&mut self, last: bool) {
        let (done, flushed) = mpsc::channel();
        if self.0.take().is_some_and(|running| running.reporter.send(Message::Flush { last, done }).is_ok()) {
            let _ = flushed.recv_timeout(FLUSH_TIMEOUT);
        }
    }

    pub(crate) fn start(Builder { mut settings, adapters }: Builder) -> Self {
        settings.interval = settings.interval.clamp(TICK, LONGEST_INTERVAL);
        if settings.development {
            (settings.log.debug, settings.replica, settings.is_later_dyno) = (true, "dev.1".into(), false);
        }
        let log = &settings.log;
        settings.warnings.iter().for_each(|warning| log.warn(format_args!("{warning}")));
        let client = match &settings.url {
            _ if settings.development => Ok(Client::Development),
            Ok(url) => Client::new(url),
            Err(unset) => {
                log.info(format_args!("Reporter not started: {unset}"));
                return Self(None);
            }
        };
        let running = client.and_then(|client| spawn(&settings, client, adapters::choose(&settings, adapters)));
        Self(running.inspect_err(|error| log.warn(format_args!("Reporter not started: {error}"))).ok())
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.flush(false);
    }
}

fn spawn(settings: &Settings, client: Client, mut sources: Vec<adapters::Source>) -> io::Result<Running> {
    if settings.is_later_dyno && !sources.is_empty() {
        settings.log.info(format_args!("Leaving the job queues to the first dyno of this type"));
        sources.clear();
    }
    let names: Vec<String> = sources.iter().map(|source| source.name.clone()).collect();
    let (interval, log) = (settings.interval, settings.log.clone());
    log.info(format_args!(
        "Reporter starting, will report every {} seconds to {client}. Worker adapters: [{}]",
        interval.as_secs_f64(),
        names.join(", ")
    ));

    let Settings { max_request_size, development, .. } = *settings;
    let shared =
        Box::leak(Box::new(Shared::new(Metering { recorder: Recorder::new(), max_request_size, development, log })));
    let shared: &'static Shared = shared;
    let (sender, messages) = mpsc::channel();
    let reporter = Reporter::new(settings, shared, client, names);
    // The thread holds a sender too, so that it outlives the `Agent`.
    let kept = sender.clone();
    thread::Builder::new().name("tidegate-agent".into()).spawn(move || {
        reporter.run(&messages);
        drop(kept);
    })?;

    // Apart from the reporter, so that a store that hangs delays no report.
    if !sources.is_empty() {
        let mut watcher = Watcher::new(sources, settings);
        thread::Builder::new().name("tidegate-queues".into()).spawn(move || {
            while !shared.is_stopped.load(Relaxed) {
                let snapshot = watcher.read();
                *crate::lock(&shared.snapshot) = Some(snapshot);
                thread::sleep(interval);
            }
        })?;
    }
    Ok(Running { shared, reporter: sender })
}
