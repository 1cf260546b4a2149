//! Figures from Prometheus's instant queries.

use super::client::Client;
use super::{interval, one_queue};
use crate::config::http_url;
use crate::layout::Layout;
use crate::{Error, PrometheusConfig, Request, figures};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::time::Duration;
use tidegate_wire::reading::{QueueReading, Reading};
use url::Url;

/// Figures trail the truth by a scrape, which by default comes once a minute.
const SCRAPE_LAG: f64 = 60.0;

pub struct Prometheus {
    client: Client,
    endpoint: Url,
    config: PrometheusConfig,
}

#[derive(Deserialize)]
struct Reply {
    data: Data,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    result_type: String,
    result: Box<RawValue>,
}

#[derive(Deserialize)]
struct Series {
    value: Sample,
}

/// A time, and a number as text.
type Sample = (f64, String);

impl Prometheus {
    pub fn new(config: &PrometheusConfig) -> Result<Self, Error> {
        let mut endpoint = http_url(config.url.expose(), "")?;
        let base = endpoint.path().trim_end_matches('/').trim_end_matches("/api/v1/query").to_owned();
        endpoint.set_path(&format!("{base}/api/v1/query"));
        Ok(Self {
            client: Client::new(&endpoint, config.token.as_ref(), &config.headers)?,
            endpoint,
            config: config.clone(),
        })
    }

    async fn evaluate(&self, key: &'static str, query: &str) -> Result<(&'static str, Option<f64>), Error> {
        let mut url = self.endpoint.clone();
        url.query_pairs_mut().append_pair("query", query);
        let failed = |fault: &str| Error(format!("the query for `{key}` {fault}"));
        let reply = self.client.json::<Reply>(&url, "the result of a Prometheus query").await;
        let Data { result_type, result } = reply.map_err(|error| failed(&format!("failed: {error}")))?.data;
        let samples: Option<Vec<Sample>> = match result_type.as_str() {
            "scalar" => serde_json::from_str(result.get()).ok().map(|sample| vec![sample]),
            "vector" => (serde_json::from_str::<Vec<Series>>(result.get()).ok())
                .map(|series| series.into_iter().map(|series| series.value).collect()),
            _ => None,
        };
        match samples.as_deref() {
            Some([(_, number)]) => Ok((key, number.parse().ok())),
            Some([]) => Err(failed("matches no series: if that means zero, add `or vector(0)`")),
            Some(many) => Err(failed(&format!("gives {} series: wrap it in `sum` or `max`", many.len()))),
            None => Err(failed("must give a scalar or an instant vector")),
        }
    }
}

#[async_trait::async_trait]
impl Layout for Prometheus {
    async fn read(&mut self, _: &Request) -> Result<Reading, Error> {
        let queries: Vec<_> = self.config.figures().map(|(key, query)| self.evaluate(key, query)).collect();
        let mut queue = QueueReading::default();
        for (key, number) in futures_util::future::try_join_all(queries).await? {
            figures::set(&mut queue, key, number)?;
        }
        Ok(Reading { busy_lag: SCRAPE_LAG, ..one_queue(self.config.queue.as_deref(), queue) })
    }

    fn interval(&self) -> Duration {
        interval(self.config.interval)
    }
}
