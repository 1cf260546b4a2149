//! Delivers events in the background: in order and with retries, from one bounded queue for each destination.

use crate::client::{self, Error};
use crate::config::http_url;
use crate::{AlertsConfig, Event, Phase, Problem, ProblemKind, Subject, Tracker, message};
use backon::{ExponentialBuilder, Retryable};
use reqwest::header::CONTENT_TYPE;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, UNIX_EPOCH};
use tidegate_wire::setting::Secret;
use tokio::sync::{mpsc, watch};
use url::Url;

/// Enough for a problem in each of ten thousand services to start and end.
const QUEUE: usize = 20_000;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// About half an hour of tries.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).with_max_times(35);

/// Counts of requests, since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Tally {
    pub sent: u64,
    pub failed: u64,
    /// Never tried, for lack of room.
    pub dropped: u64,
}

#[derive(Default)]
pub(crate) struct Counters {
    sent: AtomicU64,
    failed: AtomicU64,
    pub dropped: AtomicU64,
}

impl Counters {
    pub fn count(&self, outcome: &Result<(), Error>) {
        if outcome.is_ok() { &self.sent } else { &self.failed }.fetch_add(1, Relaxed);
    }

    pub fn tally(&self) -> Tally {
        Tally { sent: self.sent.load(Relaxed), failed: self.failed.load(Relaxed), dropped: self.dropped.load(Relaxed) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Destination {
    Webhook,
    Slack,
}

impl Destination {
    const ALL: [Self; 2] = [Self::Webhook, Self::Slack];

    fn name(self) -> &'static str {
        match self {
            Self::Webhook => "webhook",
            Self::Slack => "slack",
        }
    }

    fn url(self, config: &AlertsConfig) -> Option<(&'static str, &Secret)> {
        match self {
            Self::Webhook => config.webhook.as_ref().map(|webhook| ("webhook.url", &webhook.url)),
            Self::Slack => config.slack.as_ref().map(|slack| ("slack.url", &slack.url)),
        }
    }

    /// One try. There is nothing to do if the destination is no longer configured.
    async fn post(self, settings: &Settings, event: &Event) -> Result<(), Error> {
        let Some((key, url)) = self.url(&settings.config) else { return Ok(()) };
        let (url, public_url) = (http_url(key, url)?, settings.public_url.as_ref());
        let (body, signer) = match self {
            Self::Webhook => (message::webhook(event, public_url).to_string(), settings.config.webhook.as_ref()),
            Self::Slack => (message::slack(event, public_url).to_string(), None),
        };
        let request = |client: &reqwest::Client, url| {
            let mut request = client.post(url).header(CONTENT_TYPE, "application/json");
            if let Some(webhook) = signer {
                let timestamp = unix_time().as_secs();
                let signature = message::signature(webhook.secret.expose(), timestamp, &body);
                request = request.header("X-Tidegate-Timestamp", timestamp).header("X-Tidegate-Signature", signature);
            }
            request.body(body)
        };
        client::send(url, request).await
    }
}

struct Settings {
    config: AlertsConfig,
    public_url: Option<Url>,
}

struct Shared {
    settings: RwLock<Arc<Settings>>,
    counters: Counters,
    unfinished: watch::Sender<usize>,
}

impl Shared {
    fn settings(&self) -> Arc<Settings> {
        self.settings.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// The sender, cheap to clone. Make it inside a tokio runtime.
#[derive(Clone)]
pub struct Alerts {
    shared: Arc<Shared>,
    queues: [(Destination, mpsc::Sender<Box<Event>>); 2],
}

impl Alerts {
    /// `public_url` is where the dashboard is, for links.
    pub fn start(config: &AlertsConfig, public_url: Option<&Url>) -> Self {
        let settings = RwLock::new(Settings { config: config.clone(), public_url: public_url.cloned() }.into());
        let shared = Arc::new(Shared { settings, counters: Counters::default(), unfinished: watch::Sender::new(0) });
        let queues = Destination::ALL.map(|destination| {
            let (queue, events) = mpsc::channel(QUEUE);
            tokio::spawn(deliver(shared.clone(), destination, events));
            (destination, queue)
        });
        Self { shared, queues }
    }

    /// Takes up a reloaded config, also for what is queued, so that mending a wrong URL loses nothing.
    pub fn reconfigure(&self, config: &AlertsConfig, public_url: Option<&Url>) {
        let settings = Settings { config: config.clone(), public_url: public_url.cloned() };
        *self.shared.settings.write().unwrap_or_else(PoisonError::into_inner) = settings.into();
    }

    /// [`Tracker::update`] under the current config, with its events sent. Says whether there were any.
    pub fn track(&self, tracker: &mut Tracker, subject: &Subject, now: f64, problems: &[Problem]) -> bool {
        let events = tracker.update(&self.shared.settings().config, subject, now, problems);
        events.iter().for_each(|event| self.send(event));
        !events.is_empty()
    }

    /// Logs an event and queues it. It never waits.
    pub fn send(&self, event: &Event) {
        let (subject, problem) = (event.subject.to_string(), event.kind.title());
        match event.phase {
            Phase::Started => tracing::warn!(subject, problem, detail = event.detail, "a problem started"),
            Phase::Ended => tracing::info!(subject, problem, "a problem ended"),
        }
        let settings = self.shared.settings();
        for (_, queue) in self.queues.iter().filter(|(destination, _)| destination.url(&settings.config).is_some()) {
            if let Ok(place) = queue.try_reserve() {
                self.shared.unfinished.send_modify(|count| *count += 1);
                place.send(event.clone().into());
            } else {
                self.shared.counters.dropped.fetch_add(1, Relaxed);
            }
        }
    }

    pub fn tally(&self) -> Tally {
        self.shared.counters.tally()
    }

    /// Waits for the queues to empty, as before exiting. Says whether they did in time.
    pub async fn drain(&self, patience: Duration) -> bool {
        let mut unfinished = self.shared.unfinished.subscribe();
        tokio::time::timeout(patience, unfinished.wait_for(|count| *count == 0)).await.is_ok()
    }
}

async fn deliver(shared: Arc<Shared>, destination: Destination, mut events: mpsc::Receiver<Box<Event>>) {
    let outage = client::Outage::default();
    let what = format!("sending alerts to `alerts.{}`", destination.name());
    while let Some(event) = events.recv().await {
        let attempt = || async {
            let outcome = destination.post(&shared.settings(), &event).await;
            outage.note(&what, &outcome);
            outcome
        };
        let outcome = attempt.retry(RETRIES).when(Error::may_pass).adjust(honour_retry_after).await;
        if let Err(error) = &outcome {
            tracing::error!(%error, destination = destination.name(), subject = event.subject.to_string(), "gave up on an alert");
        }
        shared.counters.count(&outcome);
        shared.unfinished.send_modify(|count| *count -= 1);
    }
}

fn honour_retry_after(error: &Error, pause: Option<Duration>) -> Option<Duration> {
    match error {
        Error::Refused { retry_after: Some(asked), .. } => pause.map(|pause| pause.max(*asked).min(LONGEST_PAUSE)),
        _ => pause,
    }
}

/// Sends one test alert to each destination, without retries, and gives each one's key in `[alerts]` with its outcome.
pub async fn send_test(config: &AlertsConfig, public_url: Option<&Url>) -> Vec<(&'static str, Result<(), Error>)> {
    let settings = Settings { config: config.clone(), public_url: public_url.cloned() };
    let (now, detail) = (unix_time().as_secs_f64(), "Alerts reach this destination. Nothing is wrong.".into());
    let event =
        Event { subject: Subject::Server, kind: ProblemKind::Test, phase: Phase::Started, detail, since: now, at: now };
    let mut outcomes = Vec::new();
    for destination in Destination::ALL.into_iter().filter(|destination| destination.url(config).is_some()) {
        outcomes.push((destination.name(), destination.post(&settings, &event).await));
    }
    outcomes
}

fn unix_time() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}
