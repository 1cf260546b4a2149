//! A read of each platform's fake on loopback, beside a bare HTTP client that repeats the same requests.

use std::sync::Arc;
use std::time::{Duration, Instant};
use tidegate_fakes::{Fake, Request, TOKEN};
use tidegate_fleet::{Fleet, Fleets};
use tidegate_platforms::Change;
use tidegate_testkit::bench::{percentile, report, time_per_call};
use tokio::runtime::Runtime;

fn open(fake: &Fake) -> Fleet {
    Fleets::default().open(&serde_json::from_value(fake.settings("worker", TOKEN)).unwrap(), "worker").unwrap()
}

/// The time that a client which parses nothing takes over `requests`.
fn bare(runtime: &Runtime, fake: &Fake, requests: &[Request]) -> Duration {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let repeat = async |request: &Request| {
        let call = client.request(request.method.parse().unwrap(), fake.url() + &request.path).query(&request.query);
        let headers = request.headers.iter().filter(|(name, _)| *name != "content-length");
        let call = headers.fold(call, |call, (name, value)| call.header(name, value));
        let call = if request.body.is_null() { call } else { call.body(request.body.to_string()) };
        call.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap()
    };
    time_per_call(10, || {
        requests.iter().for_each(|request| drop(runtime.block_on(repeat(request))));
        fake.world().requests.clear();
    })
}

fn reads(runtime: &Runtime, platform: &str, replicas: u32) {
    let fake = Fake::start(platform, &[("worker", replicas)]);
    fake.edit("worker", |target| target.limit = Some(replicas));
    let fleet = open(&fake);
    let ours = time_per_call(10, || {
        fake.world().requests.clear();
        assert_eq!(runtime.block_on(fleet.read()).unwrap().replicas, replicas);
    });
    let requests = fake.requests();
    let beside = format!("{:.2?} for the same {} requests, unparsed", bare(runtime, &fake, &requests), requests.len());
    report(&format!("{platform}: read {replicas} replicas"), &format!("{ours:.2?}"), &beside, "at most 2x");
}

fn writes(runtime: &Runtime) {
    let fake = Fake::start("heroku", &[("worker", 0)]);
    let running = runtime.block_on(async { open(&fake).start(Arc::new(|| true)) });
    let write = async |count| {
        let asked = Instant::now();
        running.set(Change { count, ..Change::default() });
        running.watch().wait_for(|state| state.pending.is_none()).await.unwrap();
        asked.elapsed()
    };
    let ours = percentile((1..=100).map(|count| runtime.block_on(write(count))).collect(), 0.5);
    drop(running);
    let beside = format!("{:.2?} for the request alone", bare(runtime, &fake, &fake.writes()[..1]));
    report("heroku: from asking for a rise to its acceptance", &format!("{ours:.2?}"), &beside, "under 1 ms more");
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for platform in ["heroku", "railway", "kubernetes", "render", "fly", "ecs", "nomad"] {
        [10, 100].into_iter().for_each(|replicas| reads(&runtime, platform, replicas));
    }
    writes(&runtime);
}
