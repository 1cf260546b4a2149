//! What each page of the dashboard asks for, over HTTP, with 200 services that have 90 days of history each.

use std::process::Command;
use std::time::{Duration, Instant};
use tidegate_config::Config;
use tidegate_policy::Observation;
use tidegate_server::{Options, Server};
use tidegate_store::{ChangeRecord, Store};
use tidegate_testkit::bench::{percentile, report};
use tidegate_testkit::{ADMIN_TOKEN, http, now, run};
use tokio_util::sync::CancellationToken;

const SERVICES: usize = 200;
const DAY: f64 = 86_400.0;
const CALLS: usize = 40;

const REQUESTS: [(&str, &str); 12] = [
    ("the overview's page", "/"),
    ("the overview's states", "/v1/overview"),
    ("the overview's trends", "/v1/overview/trends"),
    ("a service's page", "/services/s99"),
    ("a service's state", "/v1/services/s99"),
    ("charts of 15 minutes", "/v1/services/s99/history?since=15m"),
    ("charts of a day", "/v1/services/s99/history?since=24h"),
    ("charts of 7 days", "/v1/services/s99/history?since=7d"),
    ("charts of 90 days", "/v1/services/s99/history?since=90d"),
    ("the newest changes", "/v1/services/s99/changes?limit=9"),
    ("a service's settings", "/v1/services/s99/settings"),
    ("the audit log", "/v1/audit?limit=51"),
];

fn main() {
    let (runtime, folder) = (tokio::runtime::Runtime::new().unwrap(), tempfile::tempdir().unwrap());
    let file = folder.path().join("tidegate.db").display().to_string();
    runtime.block_on(record_one_service(&file));
    copy_to_the_others(&file);

    let service = |index| {
        format!("[service.s{index}]\nkind = 'web'\nmax_wait = '1s'\nmax = 9\nsource.agent.token = '{index:024}'\n")
    };
    let text = format!("[server]\nlisten = '127.0.0.1:0'\ndatabase = 'sqlite:{file}'\n")
        + &String::from_iter((0..SERVICES).map(service));
    let config = Config::parse("the benchmark's configuration", &text, &|_| None).unwrap();
    let options = Options { config, admin_token: Some(ADMIN_TOKEN.into()), ..Options::default() };
    let server = runtime.block_on(Server::start(options, CancellationToken::new())).unwrap();
    let (client, link, url) = (http(), server.sign_in_link(), format!("http://{}", server.address()));
    runtime.spawn(server.run());

    let signed_in = client.get(link).call().unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let time = |path: &str| {
        let start = Instant::now();
        let mut reply = client.get(url.clone() + path).header("cookie", cookie).call().unwrap();
        let size = reply.body_mut().read_to_vec().unwrap().len();
        assert_eq!(reply.status(), 200, "{path}");
        (start.elapsed(), size)
    };
    for (what, path) in REQUESTS {
        let (times, probes): (Vec<Duration>, _) = (0..CALLS).map(|_| (time(path).0, time("/readyz").0)).unzip();
        let (median, p95, probe) = (percentile(times.clone(), 0.5), percentile(times, 0.95), percentile(probes, 0.5));
        let beside = format!("p95 {p95:.1?}, {} kB; /readyz: {probe:.1?}", time(path).1.div_ceil(1000));
        report(&format!("Dashboard, 200 services: {what}"), &format!("{median:.1?}"), &beside, "50 ms");
    }
}

/// Ninety days with a change of count every two hours. Roll-ups have the same size whatever the step.
async fn record_one_service(file: &str) {
    let (store, end) = (Store::open(&format!("sqlite:{file}")).await.unwrap(), now());
    let (mut at, mut count) = (end - 90.0 * DAY, 0);
    store.record_snapshot("s0", at, "{}");
    while at < end {
        let (load, replicas) = (50.0 + 40.0 * (at / 700.0).sin(), 2 + (at / 7200.0) as u32 % 7);
        let observation = Observation {
            at,
            replicas,
            ready: Some(replicas),
            waiting: Some(load as u64),
            wait_ms: Some(load * 3.0),
            completed: Some(load as u64 * 9),
            ..Observation::default()
        };
        store.record_observation("s0", &observation, replicas, Some(1000.0));
        let from = std::mem::replace(&mut count, replicas);
        if from != replicas {
            let (reason, inputs) = ("the load changed".into(), serde_json::json!({"observation": observation}));
            drop(store.record_change(ChangeRecord { service: "s0".into(), at, from, to: replicas, reason, inputs }));
        }
        at += if at > end - DAY { 10.0 } else { 100.0 };
        if store.health().queued_bytes > 4 << 20 {
            store.flush().await.unwrap();
        }
    }
    store.flush().await.unwrap();
    store.sweep(end).await.unwrap();
    store.close().await.unwrap();
}

/// Interleaved by time, as a server would have written them. Recording each in turn would take minutes.
fn copy_to_the_others(file: &str) {
    let others = format!("generate_series(1, {SERVICES} - 1)");
    let sql = format!(
        "INSERT INTO tidegate_rollups SELECT 's' || value, resolution, start, generation, seq, body
            FROM tidegate_rollups CROSS JOIN {others} ORDER BY seq;
        INSERT INTO tidegate_logs SELECT log, 10000 + id * {SERVICES} + value, -value, seq, 's' || value, at, body
            FROM tidegate_logs CROSS JOIN {others} ORDER BY id"
    );
    run(Command::new("sqlite3").args([file, &sql]));
}
