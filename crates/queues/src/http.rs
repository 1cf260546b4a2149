//! The sources that are read over HTTP.

mod client;
mod json;
mod prometheus;
mod quivr;
mod rabbitmq;

pub use json::Json;
pub use prometheus::Prometheus;
pub use quivr::QuivrReader;
pub use rabbitmq::Rabbitmq;

use crate::figures::DEFAULT_QUEUE;
use std::time::Duration;
use tidegate_wire::reading::{QueueReading, Reading};
use tidegate_wire::setting;

fn interval(configured: Option<setting::Duration>) -> Duration {
    configured.map_or(Duration::from_secs(1), |interval| interval.0)
}

fn one_queue(name: Option<&str>, queue: QueueReading) -> Reading {
    Reading { queues: [(name.unwrap_or(DEFAULT_QUEUE).into(), queue)].into(), ..Default::default() }
}
