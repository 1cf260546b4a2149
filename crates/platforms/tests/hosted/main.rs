//! What is particular to each hosted platform. What they all share is the contract, in the fleet's tests.

mod config;
mod kubernetes;
mod railway;
mod real;
mod schemas;
mod traps;

use serde_json::Value;
use std::sync::Arc;
use tidegate_fakes::{Fake, TOKEN};
use tidegate_platforms::{Change, Platform, PlatformConfig};

fn open(settings: Value) -> Arc<dyn Platform> {
    serde_json::from_value::<PlatformConfig>(settings).unwrap().open("worker").unwrap()
}

/// A fake with two replicas of `worker`, and the platform that scales them.
fn worker_on(platform: &str) -> (Fake, Arc<dyn Platform>) {
    let fake = Fake::start(platform, &[("worker", 2)]);
    let platform = open(fake.settings("worker", TOKEN));
    (fake, platform)
}

fn to(count: u32) -> Change {
    Change { count, reason: "a test".into(), ..Change::default() }
}

/// The first block of this language on a page of the docs.
fn documented(page: &str, language: &str) -> String {
    let text = std::fs::read_to_string(tidegate_testkit::repository(&format!("docs/platforms/{page}.md"))).unwrap();
    text.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.into()
}

/// Polls until `probe` gives a value.
async fn eventually<T>(what: &str, probe: impl AsyncFn() -> Option<T>) -> T {
    let poll = async {
        loop {
            match probe().await {
                Some(value) => return value,
                None => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
            }
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(120), poll).await.unwrap_or_else(|_| panic!("no {what}"))
}
