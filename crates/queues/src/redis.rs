//! The libraries that keep their jobs in Redis.
//!
//! A read-only account may use neither transactions nor scripts, so a read is a few plain pipelines. Each reads in the
//! direction that jobs move (scheduled, ready, running), so that a moving job is seen twice rather than missed.

mod batch;
mod bullmq;
mod celery;
mod connection;
mod key_scan;
mod resque;
mod rq;
mod sidekiq;
mod stream;

pub use bullmq::Bullmq;
pub use celery::Celery;
pub use connection::Redis;
pub use resque::Resque;
pub use rq::Rq;
pub use sidekiq::Sidekiq;

use serde::Deserialize;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(250);

fn no_keys(library: &str) -> String {
    format!(
        "Redis has none of {library}'s keys: unless the application is new, check the database's number and `prefix`"
    )
}

/// A job's payload, or `None` if it is not JSON of that shape. Such a job still counts.
fn parse<'a, T: Deserialize<'a>>(payload: &'a [u8]) -> Option<T> {
    serde_json::from_slice(payload).ok()
}

/// How many payloads to fetch at once, judged by the sizes of some.
fn affordable(sizes: impl Iterator<Item = usize>) -> usize {
    const BYTES: usize = 2 << 20;
    let (count, bytes) = sizes.fold((0, 1), |(count, bytes), size| (count + 1, bytes + size));
    (BYTES * count / bytes).clamp(FIRST_PAGE, 1000)
}

/// How many payloads to fetch before their size is known.
const FIRST_PAGE: usize = 10;
