//! Polls queue stores. Services with the same source share one round of reads.

use crate::census::Census;
use crate::now;
use crate::signals::{Failure, Poll};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tidegate_config::Service;
use tidegate_policy::Rule;
use tidegate_queues::{Claim, Connections, Error, QueueReader, Request, Roster, SourceConfig, Stopping};
use tidegate_wire::reading::Reading;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

/// Longer than any reader's own limit, which has the better message.
const TIME_OUT: Duration = Duration::from_secs(15);
/// A store is left alone for this many times as long as a read takes.
const REST_PER_READ: u32 = 10;
const LONGEST_REST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Feeds {
    connections: Connections,
    running: Mutex<Vec<(SourceConfig, Weak<Feed>)>>,
}

struct Feed {
    stopping: Stopping,
    polls: watch::Receiver<Option<Poll>>,
    audience: Arc<Audience>,
    _task: AbortOnDropHandle<()>,
}

/// The services that read one store.
#[derive(Debug, Default)]
struct Audience(Mutex<BTreeMap<String, (Arc<Service>, Census)>>);

/// One service's share of a feed. The polling stops with the last of them.
pub struct Subscription {
    name: String,
    feed: Arc<Feed>,
    polls: watch::Receiver<Option<Poll>>,
    /// A round that began before this service joined may lack the queues that it names.
    earlier: Option<f64>,
}

impl Feeds {
    pub fn subscribe(&self, name: &str, service: &Arc<Service>, source: &SourceConfig) -> Result<Subscription, Error> {
        let mut running = self.running.lock();
        running.retain(|(_, feed)| feed.strong_count() > 0);
        let join = |audience: &Audience| audience.0.lock().insert(name.into(), (service.clone(), Census::default()));
        let (feed, earlier) =
            match running.iter().find(|(other, _)| other == source).and_then(|(_, feed)| feed.upgrade()) {
                Some(feed) => {
                    join(&feed.audience);
                    (feed, Some(now()))
                }
                None => {
                    let (reader, audience) = (self.connections.open(source)?, Arc::<Audience>::default());
                    let (stopping, (sender, polls)) = (reader.stopping(), watch::channel(None));
                    join(&audience);
                    let _task = AbortOnDropHandle::new(tokio::spawn(poll_for_ever(reader, audience.clone(), sender)));
                    let feed = Arc::new(Feed { stopping, polls, audience, _task });
                    running.push((source.clone(), Arc::downgrade(&feed)));
                    (feed, None)
                }
            };
        Ok(Subscription { name: name.into(), polls: feed.polls.clone(), feed, earlier })
    }
}

impl Subscription {
    pub fn stopping(&self) -> Stopping {
        self.feed.stopping
    }

    pub fn latest(&mut self) -> Option<Poll> {
        let poll = self.polls.borrow_and_update().clone()?;
        // A time far in the past is a clock that was set back.
        self.earlier.take_if(|joined| !(0.0..2.0 * LONGEST_REST.as_secs_f64()).contains(&(*joined - poll.at)));
        self.earlier.is_none().then_some(poll)
    }

    pub async fn changed(&mut self) {
        self.polls.changed().await.expect("a feed polls while it has a subscriber");
    }

    pub fn update(&self, service: &Arc<Service>, census: &Census) {
        if let Some(entry) = self.feed.audience.0.lock().get_mut(&self.name) {
            *entry = (service.clone(), census.clone());
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.feed.audience.0.lock().remove(&self.name);
    }
}

impl Roster for Audience {
    fn is_dead(&self, claim: &Claim<'_>) -> bool {
        let services = self.0.lock();
        let mut takers = services.values().filter(|(service, _)| service.queues.claims(claim.queue)).peekable();
        takers.peek().is_some() && takers.all(|(_, census)| census.rules_out(claim))
    }
}

/// What a reader needs to know to serve these services.
pub fn request<'a>(services: impl Iterator<Item = &'a Service> + Clone) -> Request {
    let mut named_queues: Vec<String> =
        services.clone().flat_map(|service| service.queues.named()).map(str::to_owned).collect();
    named_queues.sort();
    named_queues.dedup();
    let countable = |service: &Service| match &service.rule {
        Rule::Backlog(rule) => rule.per_replica.saturating_mul(service.max.into()),
        _ => 0,
    };
    Request { now: now(), named_queues, count_up_to: services.map(countable).max().unwrap_or(0), roster: None }
}

/// One read, which ends in time and takes no other service with it if the reader panics.
pub async fn read(reader: &dyn QueueReader, request: &Request) -> Result<Reading, Error> {
    let read = futures_util::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(reader.read(request)));
    match tokio::time::timeout(TIME_OUT, read).await {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err(Error("the reader panicked".into())),
        Err(_) => Err(Error(format!("no answer within {} s", TIME_OUT.as_secs()))),
    }
}

async fn poll_for_ever(reader: Arc<dyn QueueReader>, audience: Arc<Audience>, polls: watch::Sender<Option<Poll>>) {
    let (mut failing_since, mut took_before) = (None, Duration::ZERO);
    loop {
        let request = request(audience.0.lock().values().map(|(service, _)| &**service));
        let (request, started) = (Request { roster: Some(audience.clone()), ..request }, Instant::now());
        let result = read(&*reader, &request).await;
        // One slow read is a hiccup, or a connection being made; two in a row are the price of this store.
        let took = if result.is_ok() { started.elapsed() } else { Duration::ZERO };
        let cost = took.min(std::mem::replace(&mut took_before, took));
        let rest = (cost * REST_PER_READ).min(LONGEST_REST).max(reader.interval());
        failing_since = result.is_err().then(|| failing_since.unwrap_or(request.now));
        let failure = |error: Error| Failure { since: failing_since.unwrap_or(request.now), message: error.0 };
        let next_at = now() + (rest + cost).as_secs_f64();
        polls.send_replace(Some(Poll { at: request.now, next_at, result: result.map(Arc::new).map_err(failure) }));
        tokio::time::sleep(rest).await;
    }
}
