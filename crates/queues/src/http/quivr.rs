//! quivr's queue endpoint, with the strictness and the error texts of quivr-autoscaler.

use super::client::{Client, Failure};
use crate::layout::Layout;
use crate::{Error, QuivrConfig, Request};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::time::Duration;
use tidegate_wire::reading::{QueueReading, Reading};
use url::Url;

/// quivr serves a snapshot until it is this many seconds old.
const SNAPSHOT_LAG: f64 = 60.0;

/// Reads quivr's queues. Its errors never hold a URL, a credential or a remote body.
pub struct QuivrReader {
    client: Client,
    url: Url,
    interval: Duration,
}

/// Each part is parsed only when it is asked for, so that a fault elsewhere does not matter.
type Object = BTreeMap<String, Box<RawValue>>;

#[derive(Deserialize)]
struct Reply {
    queues: Option<Object>,
}

impl QuivrReader {
    /// Does no I/O, and does not apply [`crate::SourceConfig::validate`].
    pub fn new(config: &QuivrConfig) -> Result<Self, Error> {
        let url = Url::parse(&config.url).map_err(|error| Error(format!("`url` is not a URL: {error}")))?;
        let mut client = Client { largest_reply: 1 << 20, ..Client::new(&url, Some(&config.token), &BTreeMap::new())? };
        client.time_limit = config.timeout.map_or(client.time_limit, |limit| limit.0);
        let interval = config.interval.map_or(Duration::from_secs(5), |interval| interval.0);
        Ok(Self { client, url, interval })
    }

    /// One queue's `waiting`, from one request.
    pub async fn waiting(&self, queue: &str) -> Result<u64, Error> {
        waiting(&figures(&self.queues().await?, queue)?, queue)
    }

    async fn queues(&self) -> Result<Object, Error> {
        let body = self.client.get(&self.url).await.map_err(|failure| match failure {
            Failure::Request(_) | Failure::Redirect => Error("API request failed".into()),
            Failure::Status(status) => Error(format!("API HTTP status {status}")),
            Failure::Body(_) => Error("API response unreadable or too large".into()),
        })?;
        let reply: Option<Reply> = serde_json::from_str(&String::from_utf8_lossy(&body)).map_err(invalid_json)?;
        Ok(reply.and_then(|reply| reply.queues).unwrap_or_default())
    }
}

fn invalid_json(_: serde_json::Error) -> Error {
    Error("invalid API JSON response".into())
}

fn figures(queues: &Object, queue: &str) -> Result<Object, Error> {
    let figures: Option<Object> =
        serde_json::from_str(queues.get(queue).map_or("null", |json| json.get())).map_err(invalid_json)?;
    Ok(figures.unwrap_or_default())
}

/// Only an integer literal that fits 63 bits.
fn count(figures: &Object, key: &str) -> Option<u64> {
    figures.get(key)?.get().parse::<i64>().ok()?.try_into().ok()
}

fn waiting(figures: &Object, queue: &str) -> Result<u64, Error> {
    count(figures, "waiting").ok_or_else(|| Error(format!("{queue} waiting count missing or invalid")))
}

#[async_trait::async_trait]
impl Layout for QuivrReader {
    async fn read(&mut self, request: &Request) -> Result<Reading, Error> {
        let (queues, mut reading) = (self.queues().await?, Reading { busy_lag: SNAPSHOT_LAG, ..Default::default() });
        for name in ["bulk", "live"] {
            let figures = figures(&queues, name)?;
            let is_wanted = request.named_queues.is_empty() || request.named_queues.iter().any(|named| named == name);
            let age = figures.get("oldest_waiting_age_seconds").and_then(|age| age.get().parse::<f64>().ok());
            let queue = QueueReading {
                waiting: if is_wanted { Some(waiting(&figures, name)?) } else { count(&figures, "waiting") },
                wait_ms: age.filter(|age| *age >= 0.0).map(|age| (age * 1000.0).round() as u64),
                busy: count(&figures, "in_progress"),
                ..Default::default()
            };
            reading.queues.insert(name.into(), queue);
        }
        Ok(reading)
    }

    fn interval(&self) -> Duration {
        self.interval
    }
}
