//! A reader that a test can call without a runtime of its own.

use serde_json::Value;
use std::sync::{Arc, LazyLock};
use tidegate_queues::{Claim, Connections, Error, QueueReader, Request, Roster, SourceConfig};
use tidegate_testkit::{eventually, now};
use tidegate_wire::reading::{QueueReading, Reading};
use tokio::runtime::{Builder, Runtime};

pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

pub fn source(settings: Value) -> SourceConfig {
    serde_json::from_value(settings).unwrap()
}

pub struct Reader(pub Arc<dyn QueueReader>);

impl Reader {
    pub fn open(settings: Value) -> Self {
        Self(Connections::default().open(&source(settings)).unwrap())
    }

    pub fn ask(&self, request: &Request) -> Result<Reading, Error> {
        RUNTIME.block_on(self.0.read(request))
    }

    pub fn try_read(&self) -> Result<Reading, Error> {
        self.ask(&Request { now: now(), ..Default::default() })
    }

    #[track_caller]
    pub fn read(&self) -> Reading {
        self.try_read().unwrap()
    }

    #[track_caller]
    pub fn read_at(&self, now: f64) -> Reading {
        self.ask(&Request { now, ..Default::default() }).unwrap()
    }

    /// Reads as told by a caller who knows that no replica runs.
    #[track_caller]
    pub fn read_without_replicas(&self, now: f64) -> Reading {
        self.ask(&Request { now, roster: Some(Arc::new(NoReplicas)), ..Default::default() }).unwrap()
    }

    #[track_caller]
    pub fn error(&self) -> String {
        self.try_read().unwrap_err().0
    }

    pub fn advise(&self) -> Vec<String> {
        RUNTIME.block_on(self.0.advise())
    }

    /// Reads until the queue `live` is as wanted, and shows the last outcome if it never is.
    #[track_caller]
    pub fn wait_for(&self, what: &str, wanted: impl Fn(&QueueReading) -> bool) -> Reading {
        let deadline = now() + 120.0;
        eventually(what, 180, || {
            let outcome = self.try_read();
            assert!(now() < deadline, "never saw {what}: {outcome:#?}");
            outcome.ok().filter(|reading| wanted(live(reading)))
        })
    }
}

/// The queue that the tests' applications use.
pub fn live(reading: &Reading) -> &QueueReading {
    reading.queues.get("live").unwrap_or(&reading.unlisted)
}

#[derive(Debug)]
struct NoReplicas;

impl Roster for NoReplicas {
    fn is_dead(&self, _: &Claim<'_>) -> bool {
        true
    }
}
