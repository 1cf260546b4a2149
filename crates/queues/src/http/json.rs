//! Figures that JSON pointers pick from a reply.

use super::client::Client;
use super::{interval, one_queue};
use crate::config::http_url;
use crate::layout::Layout;
use crate::{Error, HttpConfig, Request, figures};
use serde_json::Value;
use std::time::Duration;
use tidegate_wire::reading::{QueueReading, Reading};
use url::Url;

pub struct Json {
    client: Client,
    url: Url,
    config: HttpConfig,
}

impl Json {
    pub fn new(config: &HttpConfig) -> Result<Self, Error> {
        let url = http_url(config.url.expose(), "")?;
        // A parsed document takes many times the memory of its text.
        let client = Client { largest_reply: 1 << 20, ..Client::new(&url, config.token.as_ref(), &config.headers)? };
        Ok(Self { client, url, config: config.clone() })
    }
}

#[async_trait::async_trait]
impl Layout for Json {
    async fn read(&mut self, _: &Request) -> Result<Reading, Error> {
        let (reply, mut queue): (Value, _) = (self.client.json(&self.url, "JSON").await?, QueueReading::default());
        for (key, pointer) in self.config.figures() {
            figures::set(&mut queue, key, reply.pointer(pointer).and_then(Value::as_f64))
                .map_err(|error| Error(format!("{error} at {pointer:?} in the reply")))?;
        }
        Ok(one_queue(self.config.queue.as_deref(), queue))
    }

    fn interval(&self) -> Duration {
        interval(self.config.interval)
    }
}
