//! Amazon SQS.

use crate::layout::Layout;
use crate::{Error, Request, SqsConfig};
use serde::Deserialize;
use serde_json::json;
use std::collections::HashMap;
use std::time::Duration;
use tidegate_aws::{Api, Client, Keys};
use tidegate_wire::reading::{QueueReading, Reading};
use url::Url;

/// SQS's counts are approximate, and may take this many seconds to settle.
const SETTLES_IN: f64 = 60.0;
const VISIBLE: &str = "ApproximateNumberOfMessages";
/// Being worked on, or waiting out the visibility time-out after a failure.
const IN_FLIGHT: &str = "ApproximateNumberOfMessagesNotVisible";

pub struct Sqs {
    client: Client,
    queues: Vec<Url>,
    interval: Duration,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reply {
    attributes: HashMap<String, String>,
}

impl Sqs {
    pub fn new(config: &SqsConfig) -> Result<Self, Error> {
        let keys = config.access_key_id.clone().zip(config.secret_access_key.clone());
        let keys = keys.map(|(access_key_id, secret_access_key)| Keys {
            access_key_id,
            secret_access_key,
            session_token: None,
        });
        let first = config.queue_url()?;
        let beside =
            |path: &str| first.join(path).map_err(|error| Error(format!("{path:?} cannot follow `url`: {error}")));
        let client = Client::new(Api::SQS, &config.region()?, Some(&beside("/")?), keys.as_ref());
        let others = config.other_queues.iter().map(|name| beside(name));
        Ok(Self {
            client: client.map_err(|error| Error(error.to_string()))?,
            queues: [Ok(first.clone())].into_iter().chain(others).collect::<Result<_, _>>()?,
            interval: config.interval.map_or(Duration::from_secs(1), |interval| interval.0),
        })
    }

    async fn read_queue(&self, url: &Url) -> Result<(String, QueueReading), Error> {
        let name = url.path().rsplit('/').next().unwrap_or_default();
        let request = json!({"QueueUrl": url, "AttributeNames": [VISIBLE, IN_FLIGHT]});
        let reply: Reply = self.client.call("GetQueueAttributes", &request).await.map_err(|error| {
            let remedy = if error.is_denied() { " (it needs sqs:GetQueueAttributes)" } else { "" };
            Error(format!("cannot read the SQS queue {name}: {error}{remedy}"))
        })?;
        let count = |attribute: &str| {
            let count = reply.attributes.get(attribute).and_then(|count| count.parse().ok());
            count.map(Some).ok_or_else(|| Error(format!("SQS gave no {attribute} for the queue {name}")))
        };
        Ok((name.into(), QueueReading { waiting: count(VISIBLE)?, busy: count(IN_FLIGHT)?, ..Default::default() }))
    }
}

#[async_trait::async_trait]
impl Layout for Sqs {
    async fn read(&mut self, _: &Request) -> Result<Reading, Error> {
        let queues = futures_util::future::try_join_all(self.queues.iter().map(|url| self.read_queue(url))).await?;
        Ok(Reading { queues: queues.into_iter().collect(), busy_lag: SETTLES_IN, ..Default::default() })
    }

    fn interval(&self) -> Duration {
        self.interval
    }
}
