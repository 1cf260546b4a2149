//! Passes stock agents' reports on to the service that they used before, so that tidegate can be tried beside it.

use crate::client::{self, Outage};
use crate::config::http_url;
use crate::sender::Counters;
use crate::{ConfigError, Tally};
use reqwest::header::CONTENT_TYPE;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tidegate_wire::setting::Secret;
use tokio::sync::Semaphore;
use url::Url;

/// Twice the largest report.
const ROOM_BYTES: usize = 16 << 20;
/// About what a waiting report costs beside its body.
const OVERHEAD_BYTES: usize = 8 << 10;
const MOST_CONNECTIONS: usize = 32;
/// By then the agent has sent a newer one.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// One `forward_to` destination, cheap to clone.
#[derive(Clone)]
pub struct Forwarder(Arc<Shared>);

struct Shared {
    base: Url,
    room: Arc<Semaphore>,
    connections: Semaphore,
    counters: Counters,
    outage: Outage,
}

impl Forwarder {
    /// `base` is the URL that the agents had before, with its token.
    pub fn new(base: &Secret) -> Result<Self, ConfigError> {
        let (room, connections) = (Semaphore::new(ROOM_BYTES).into(), Semaphore::new(MOST_CONNECTIONS));
        let (base, counters, outage) = (http_url("forward_to", base)?, Counters::default(), Outage::default());
        Ok(Self(Arc::new(Shared { base, room, connections, counters, outage })))
    }

    /// Posts a report in the background, once, or drops it if too many are waiting. `suffix` is like `/v3/reports`.
    pub fn forward(&self, suffix: &str, query: Option<&str>, content_type: Option<&str>, body: &[u8]) {
        let size = u32::try_from(body.len() + OVERHEAD_BYTES).unwrap_or(u32::MAX);
        let Ok(room) = self.0.room.clone().try_acquire_many_owned(size) else {
            self.0.counters.dropped.fetch_add(1, Relaxed);
            return;
        };
        let mut url = client::join(&self.0.base, suffix.split('/').filter(|segment| !segment.is_empty()));
        let queries = Vec::from_iter([self.0.base.query(), query].into_iter().flatten());
        url.set_query((!queries.is_empty()).then(|| queries.join("&")).as_deref());
        let (shared, content_type, body) = (self.0.clone(), content_type.map(str::to_owned), body.to_vec());
        tokio::spawn(async move {
            shared.post(url, content_type, body).await;
            drop(room);
        });
    }

    pub fn tally(&self) -> Tally {
        self.0.counters.tally()
    }
}

impl Shared {
    async fn post(&self, url: Url, content_type: Option<String>, body: Vec<u8>) {
        let Ok(_connection) = tokio::time::timeout(LONGEST_WAIT, self.connections.acquire()).await else {
            self.counters.dropped.fetch_add(1, Relaxed);
            return;
        };
        let request = |client: &reqwest::Client, url| {
            // Said outright, because an empty body would otherwise go without a length.
            let request = client.post(url).header(reqwest::header::CONTENT_LENGTH, body.len()).body(body);
            content_type.into_iter().fold(request, |request, value| request.header(CONTENT_TYPE, value))
        };
        let outcome = client::send(url, request).await;
        self.outage.note("forwarding reports to `forward_to`", &outcome);
        self.counters.count(&outcome);
    }
}
