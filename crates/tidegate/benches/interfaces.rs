//! Start-up, each page and route, and each command of the real binary, with 20 and 200 services that have 90 days of
//! history each.

#[path = "../tests/dashboard/history.rs"]
mod history;

use std::process::Command;
use std::time::{Duration, Instant};
use tidegate_config::Config;
use tidegate_policy::Observation;
use tidegate_store::{ChangeRecord, Store};
use tidegate_testkit::bench::{percentile, report};
use tidegate_testkit::{ADMIN_TOKEN, Signal, Tidegate, http, now, run};

const SIZES: [usize; 2] = [20, 200];
const DAY: f64 = 86_400.0;
/// A call is repeated until it has used this much time, and at least three times.
const BUDGET: Duration = Duration::from_millis(400);

/// The first is the baseline of the others.
const ROUTES: &[(&str, &str)] = &[
    ("GET /readyz", ""),
    ("GET /", ""),
    ("GET /services/s9", ""),
    ("GET /assets/vendor/uPlot.iife.min.js", ""),
    ("GET /v1/overview", ""),
    ("GET /v1/overview/trends", ""),
    ("GET /v1/services", ""),
    ("GET /v1/services/s9", ""),
    ("GET /v1/services/s9/history?since=15m", ""),
    ("GET /v1/services/s9/history?since=24h", ""),
    ("GET /v1/services/s9/history?since=7d", ""),
    ("GET /v1/services/s9/history?since=90d", ""),
    ("GET /v1/services/s9/changes", ""),
    ("GET /v1/services/s9/settings", ""),
    ("GET /v1/gates", ""),
    ("GET /v1/tokens", ""),
    ("GET /v1/audit", ""),
    ("GET /metrics", ""),
    ("GET /openapi.json", ""),
    ("PATCH /v1/services/s8/settings", r#"{"max": 11}"#),
    ("PUT /v1/services/s8/pin", r#"{"count": 2, "for": "1h"}"#),
    ("POST /v1/services/s8/pause", ""),
    ("POST /v1/reload", ""),
    ("POST /v1/services/s9/preview", r#"{"max_wait": "1m"}"#),
];

/// The first is the baseline of the others.
const COMMANDS: &[&str] = &[
    "--version",
    "check",
    "status",
    "explain s9",
    "history s9",
    "history s9 --figures --since 90d --csv",
    "set s8 max=10",
    "pin s8 3 --for 1h",
    "pause --all",
    "resume --all",
    "reload",
    "token list",
    "gate status",
    "export s9",
    "schema",
    "completions bash",
    "simulate s9",
];

fn main() {
    let mut servers = SIZES.map(with_history);
    compare("start-up, until every service has resumed", servers.each_mut().map(start), "1 s");
    for (route, body) in ROUTES {
        let goal = if route.starts_with("GET") { "50 ms" } else { "none" };
        compare(route, servers.each_ref().map(|server| median(|| call(server, route, body))), goal);
    }
    for command in COMMANDS {
        let arguments = Vec::from_iter(command.split(' '));
        let took = servers.each_ref().map(|server| median(|| drop(server.run(&arguments))));
        compare(&format!("tidegate {command}"), took, "none");
    }
}

fn compare(what: &str, [small, large]: [Duration; 2], goal: &str) {
    let beside = format!("{} services: {small:.1?}", SIZES[0]);
    report(&format!("{} services: {what}", SIZES[1]), &format!("{large:.1?}"), &beside, goal);
}

fn median(mut call: impl FnMut()) -> Duration {
    let (begun, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || begun.elapsed() < BUDGET {
        let start = Instant::now();
        call();
        times.push(start.elapsed());
    }
    percentile(times, 0.5)
}

fn call(server: &Tidegate, route: &str, body: &str) {
    let (method, path) = route.split_once(' ').unwrap();
    let request = axum::http::Request::builder().method(method).uri(server.url() + path);
    let request = request.header("authorization", format!("Bearer {ADMIN_TOKEN}"));
    let reply = match method {
        "GET" => http().run(request.body(()).unwrap()),
        _ => http().run(request.header("content-type", "application/json").body(body).unwrap()),
    };
    let (head, mut body) = reply.unwrap().into_parts();
    let text = body.read_to_string().unwrap();
    assert_eq!(head.status, 200, "{route}: {text}");
}

/// The first start is left out, since it reads the file from the disk.
fn start(server: &mut Tidegate) -> Duration {
    server.start();
    assert!(server.stop(Signal::TERM).success());
    let start = Instant::now();
    server.start();
    while server.get("/v1/overview").to_string().contains("no node runs it") {
        std::thread::sleep(Duration::from_millis(10));
    }
    start.elapsed()
}

fn with_history(services: usize) -> Tidegate {
    let service = |index| {
        let source = format!("source.agent.token = '{index:024}'");
        format!("[service.s{index}]\nkind = 'worker'\nmax_wait = '30s'\nmax = 12\n{source}\n")
    };
    let gate = "[gate.jobs]\nclusters = ['blue', 'green']\ntoken = 'a-gate-token-for-benchmarks'\n";
    let text = String::from_iter((0..services).map(service)) + gate;
    let (server, config) = (Tidegate::new(env!("CARGO_BIN_EXE_tidegate"), &text), Config::parse("", &text, &|_| None));
    let file = server.folder().join("tidegate.db").display().to_string();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = Store::open(&format!("sqlite:{file}")).await.unwrap();
        record_earlier_days(&store).await;
        history::record(&store, "s0", &config.unwrap().services["s0"], DAY).await;
        store.sweep(now()).await.unwrap();
        store.close().await.unwrap();
    });
    copy_to_the_others(&file, services);
    server
}

/// With a change of count every two hours. Roll-ups have the same size whatever the step.
async fn record_earlier_days(store: &Store) {
    let (end, mut count) = (now() - DAY, 0);
    for at in (0..(89.0 * DAY / 100.0) as u32).rev().map(|step| end - f64::from(step + 1) * 100.0) {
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
        if store.health().queued_bytes > 4 << 20 {
            store.flush().await.unwrap();
        }
    }
}

/// Interleaved by time, as a server would have written them. Recording each in turn would take minutes.
fn copy_to_the_others(file: &str, services: usize) {
    let others = format!("(SELECT value FROM generate_series(1, {services} - 1))");
    let sql = format!(
        "INSERT INTO tidegate_rollups SELECT 's' || value, resolution, start, generation, seq, body
            FROM tidegate_rollups CROSS JOIN {others} ORDER BY seq;
        INSERT INTO tidegate_history SELECT 's' || value, generation, seq, is_snapshot, at, body
            FROM tidegate_history CROSS JOIN {others} ORDER BY seq;
        INSERT INTO tidegate_logs SELECT log, 10000 + id * {services} + value, -value, seq, 's' || value, at, body
            FROM tidegate_logs CROSS JOIN {others} ORDER BY id;
        UPDATE tidegate_counters SET value = (SELECT max(id) FROM tidegate_logs) WHERE name = 'log:changes'"
    );
    run(Command::new("sqlite3").args([file, &sql]));
}
