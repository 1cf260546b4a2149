//! RabbitMQ, through its management API.

use super::client::Client;
use super::interval;
use crate::config::http_url;
use crate::layout::Layout;
use crate::tally::Tally;
use crate::{Error, RabbitmqConfig, Request};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::time::Duration;
use tidegate_wire::reading::{QueueReading, Reading};
use url::Url;

/// Queues report their statistics every five seconds.
const STATISTICS_LAG: f64 = 10.0;
const COLUMNS: &str = "name,messages_ready,messages_unacknowledged,head_message_timestamp,message_stats.ack";

pub struct Rabbitmq {
    client: Client,
    url: Url,
    interval: Duration,
    /// Celery acknowledges a task as it starts, so for its queues unacknowledged is not running.
    serves_celery: bool,
}

/// A new queue has no figures yet.
#[derive(Deserialize)]
struct Queue {
    name: String,
    messages_ready: Option<u64>,
    messages_unacknowledged: Option<u64>,
    /// Seconds, or empty text where the publisher set none.
    #[serde(default)]
    head_message_timestamp: serde_json::Value,
    message_stats: Option<Statistics>,
}

#[derive(Deserialize)]
struct Statistics {
    ack: Option<u64>,
}

impl Rabbitmq {
    pub fn new(config: &RabbitmqConfig) -> Result<Self, Error> {
        let mut url = http_url(config.url.expose(), "")?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/api").to_owned();
        let vhost = percent_encoding::utf8_percent_encode(config.vhost(), percent_encoding::NON_ALPHANUMERIC);
        url.set_path(&format!("{base}/api/queues/{vhost}"));
        url.query_pairs_mut().append_pair("columns", COLUMNS);
        let client = Client::new(&url, None, &BTreeMap::new())?;
        Ok(Self { client, url, interval: interval(config.interval), serves_celery: false })
    }
}

#[async_trait::async_trait]
impl Layout for Rabbitmq {
    async fn read(&mut self, request: &Request) -> Result<Reading, Error> {
        let queues: Vec<Queue> = self.client.json(&self.url, "RabbitMQ's list of queues").await?;
        let is_celerys = |queue: &Queue| queue.name.ends_with(".pidbox") || queue.name.starts_with("celeryev.");
        self.serves_celery |= queues.iter().any(|queue| is_celerys(queue) || queue.name == "celery");
        let held = |count| if self.serves_celery { (None, count) } else { (count, None) };

        let (busy, reserved) = held(Some(0));
        let mut tally = Tally::new(request, QueueReading { waiting: Some(0), busy, reserved, ..Default::default() });
        if queues.is_empty() {
            tally.warn(
                "RabbitMQ shows no queues: unless the application is new, check `vhost` and the user's permissions",
            );
        }
        for queue in queues.into_iter().filter(|queue| !is_celerys(queue)) {
            let (waiting, (busy, reserved)) = (queue.messages_ready, held(queue.messages_unacknowledged));
            // The time is that of the oldest message, which may be one that a consumer holds.
            let stamped = queue.head_message_timestamp.as_f64().filter(|_| queue.messages_unacknowledged == Some(0));
            let since = stamped.map(crate::time::seconds_or_milliseconds);
            *tally.queue(&queue.name) = QueueReading {
                waiting,
                wait_ms: since.map(|since| ((request.now - since) * 1000.0) as u64),
                busy,
                reserved,
                completed_total: queue.message_stats.and_then(|statistics| statistics.ack),
                ..Default::default()
            };
        }
        tally.reading.busy_lag = STATISTICS_LAG;
        tally.finish()
    }

    fn interval(&self) -> Duration {
        self.interval
    }
}
