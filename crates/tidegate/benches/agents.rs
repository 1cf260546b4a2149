//! What agents' reports cost the server, and how soon a late request leads to a decision.

use axum::body::Body;
use futures_util::StreamExt;
use serde_json::json;
use std::process::Command;
use std::time::{Duration, Instant};
use tidegate_agent::Agent;
use tidegate_testkit::bench::{cpu_time, percentile, report};
use tidegate_testkit::{Daemon, Tidegate, free_port, http, now, wait_until};

const TOKEN: &str = "an-agent-token-for-benchmarks";
const TRIALS: usize = 40;

fn main() {
    if let Ok(port) = std::env::var("DISCARD_ON") {
        return discard(&port);
    }
    let service = |number| {
        let source = format!("source.agent = {{ token = \"{TOKEN}-{number}\" }}");
        format!("[service.web{number}]\nkind = \"web\"\nmax_wait = \"250ms\"\nmax = 10\n{source}\n")
    };
    let tidegate = Tidegate::serve(env!("CARGO_BIN_EXE_tidegate"), &(0..=TRIALS).map(service).collect::<String>());
    ingest(&tidegate);
    reaction(&tidegate);
}

/// The same HTTP stack, reading each body and dropping it.
#[tokio::main]
async fn discard(port: &str) {
    let app = axum::Router::new().fallback(async |body: Body| {
        body.into_data_stream().count().await;
        "{}"
    });
    axum::serve(tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await.unwrap(), app).await.unwrap();
}

fn ingest(tidegate: &Tidegate) {
    let port = free_port();
    let baseline = Daemon::spawn(Command::new(std::env::current_exe().unwrap()).env("DISCARD_ON", port.to_string()));
    let baseline_url = format!("http://127.0.0.1:{port}");
    wait_until("the baseline to listen", 30, || http().get(&baseline_url).call().is_ok());

    let mut counted = 0;
    let cases = [
        ("v3", 100, 2000),
        ("v3", 1000, 500),
        ("v3", 20_000, 50),
        ("v2", 100, 2000),
        ("v2", 65_000, 50),
        ("compact", 10_000, 2000),
    ];
    for (protocol, requests, posts) in cases {
        let template = body(protocol, requests);
        let cost = |url: &str, pid| {
            let before = cpu_time(pid);
            for number in 0..posts {
                // A new connection each time, as the stock agents make.
                let request = http().post(format!("{url}/api/{TOKEN}-0/{protocol}/reports?dyno=web.1&pid=1"));
                let body = template.replacen(MARK, &(1_700_000_000 + number).to_string(), 1);
                assert_eq!(request.send(body).unwrap().status(), 200);
            }
            (cpu_time(pid) - before).as_secs_f64() * 1e6 / f64::from(posts)
        };
        let (discarding, ours) = (cost(&baseline_url, baseline.pid()), cost(&tidegate.url(), tidegate.server().pid()));
        counted += requests * posts;
        tidegate.wait_for("web0", "count of requests", 30, |state| state["totals"]["requests"] == counted);
        report(
            &format!("ingest CPU: {protocol}, {requests} requests in {:.1} kB", template.len() as f64 / 1000.0),
            &format!("{ours:.0} µs"),
            &format!("{discarding:.0} µs to discard the body: {:.1}x", ours / discarding),
            if requests <= 1000 || protocol == "compact" { "at most 2x" } else { "none" },
        );
    }
}

/// Replaced once in each body, so that none is a copy of another.
const MARK: &str = "1799088720";

fn body(protocol: &str, requests: u32) -> String {
    let time: u64 = MARK.parse().unwrap();
    let waits = (0..requests).map(|request| request * 7 % 50);
    let body = match protocol {
        "v2" => return waits.map(|wait| format!("{time},{wait},,\n")).collect(),
        "v3" => json!({
            "container": "web.1",
            "pid": 1,
            "config": {"log_level": null, "logger": "Logger", "report_interval_seconds": 10},
            "adapters": {
                "judoscale-ruby": {"adapter_version": "1.13.3", "runtime_version": "3.1.2"},
                "judoscale-rack": {"adapter_version": "1.13.3", "runtime_version": "2.2.22"},
            },
            "metrics": Vec::from_iter(waits.flat_map(|wait| [json!([time, wait, "qt", null]), json!([time, 20 + wait, "at", null])])),
        }),
        _ => json!({
            "instance": "9f2c41d07be35a18",
            "seq": time,
            "window_ms": 10_000,
            "replica": "web.1",
            "software": {"agent": "tidegate-agent 0.1.0", "runtime": "rust 1.100.1", "framework": "tower"},
            "web": {"waits": vec![requests / 50; 50], "busy_ms": 400_000},
        }),
    };
    body.to_string()
}

/// Each trial has a calm service of its own, and ends when the API shows a decision that has seen the late request.
fn reaction(tidegate: &Tidegate) {
    let trial = |number: usize| {
        let name = format!("web{number}");
        let agent = Agent::builder().url(format!("{}/api/{TOKEN}-{number}", tidegate.url())).start();
        let meter = agent.meter();
        tidegate.wait_for(&name, "first report", 30, |state| state["observation"]["completed"] == 0);
        std::thread::sleep(Duration::from_millis(number as u64 * 37 % 400));
        let start = Instant::now();
        drop(meter.begin(Some((now() - 1.0).to_string().as_bytes()), None));
        while tidegate.service(&name)["observation"]["late"] != 1 {
            assert!(start.elapsed().as_secs() < 30, "no decision on the late request");
            std::thread::sleep(Duration::from_millis(2));
        }
        let elapsed = start.elapsed();
        agent.shutdown();
        elapsed
    };
    let p95 = percentile((1..=TRIALS).map(trial).collect(), 0.95);
    let beside = "stock agents report every 10 s (not measured)";
    report("first late request to decision, p95", &format!("{} ms", p95.as_millis()), beside, "at most 1 s");
}
