//! What the server costs as services multiply, how soon it wakes a fleet, and whether it levels off.
//!
//! Arguments choose the parts: `small`, `wake`, `scale` (the default three), and `soak`, which takes 30 minutes.

use serde_json::Value;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};
use tidegate_fakes::{Fake, TOKEN as PLATFORM_TOKEN};
use tidegate_testkit::bench::{cpu_time, percentile, report, resident_mb};
use tidegate_testkit::{Postgres, Redis, Signal, Tidegate, now, wait_until};

const TIDEGATE: &str = env!("CARGO_BIN_EXE_tidegate");
const REPORT_EVERY: f64 = 10.0;

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, fn()); 4] = [("small", small), ("wake", wake), ("scale", scale), ("soak", soak)];
    for (name, part) in parts {
        if chosen.iter().any(|choice| choice == name) || chosen.is_empty() && name != "soak" {
            part();
        }
    }
}

fn token(service: usize) -> String {
    format!("an-agent-token-for-service-{service}")
}

fn agent_fed(services: usize, kind: &str) -> String {
    let service = |n| {
        format!(
            "[service.s{n}]\nkind = \"{kind}\"\nmax_wait = \"250ms\"\nmax = 10\nsource.agent.token = \"{}\"\n",
            token(n)
        )
    };
    (0..services).map(service).collect()
}

/// Posts a report of 50 requests on a new connection, as a stock agent does.
fn post(url: &str, service: usize, replica: &str, more_rows: &str) {
    let at = now() as u64;
    let rows: Vec<_> =
        (0..50).map(|n| format!("[{at},{},\"qt\",null],[{at},{},\"at\",null]", (n * 7 + at) % 90, 40 + n)).collect();
    let body =
        format!(r#"{{"container":"{replica}","pid":7,"adapters":{{}},"metrics":[{more_rows}{}]}}"#, rows.join(","));
    let head = format!(
        "POST /api/{}/v3/reports HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: {}",
        token(service),
        body.len()
    );
    let (mut stream, mut reply) = (TcpStream::connect(url.trim_start_matches("http://")).unwrap(), String::new());
    stream
        .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
        .and_then(|()| stream.read_to_string(&mut reply))
        .unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
}

/// Calls `send` for each service once in ten seconds, evenly spread, and gives the time of each call.
fn round(services: usize, mut send: impl FnMut(usize)) -> Vec<f64> {
    let start = Instant::now();
    let pause_until = |turn: usize| {
        std::thread::sleep(
            Duration::from_secs_f64(REPORT_EVERY * turn as f64 / services as f64).saturating_sub(start.elapsed()),
        )
    };
    let sent = (0..services).map(|service| {
        let at = now();
        send(service);
        pause_until(service + 1);
        at
    });
    sent.collect()
}

/// The share of a core that `work` costs the nodes, and what `work` gives.
fn measure<T>(nodes: &[Tidegate], work: impl FnOnce() -> T) -> (f64, T) {
    let used = || nodes.iter().map(|node| cpu_time(node.server().pid())).sum::<Duration>();
    let (before, start) = (used(), Instant::now());
    let result = work();
    (used().saturating_sub(before).as_secs_f64() / start.elapsed().as_secs_f64(), result)
}

fn small() {
    let redis = Redis::start();
    let worker = |n| {
        redis.enqueue_sidekiq(&format!("q{n}"), n);
        format!(
            "[service.w{n}]\nkind = \"worker\"\nmax_wait = \"30s\"\nmax = 10\nqueues = [\"q{n}\"]\nsource.sidekiq.url = \"{}\"\n",
            redis.url()
        )
    };
    let empty = resident_mb(Tidegate::serve(TIDEGATE, "").server().pid());
    let nodes = [Tidegate::serve(TIDEGATE, &(agent_fed(5, "web") + &(1..=5).map(worker).collect::<String>()))];
    let (cpu, ()) =
        measure(&nodes, || (0..3).for_each(|_| _ = round(5, |service| post(&nodes[0].url(), service, "web.1", ""))));
    let figure = format!("{:.1} MB, {:.2}%", resident_mb(nodes[0].server().pid()), 100.0 * cpu);
    report(
        "ten services, five on Sidekiq: memory, CPU",
        &figure,
        &format!("no services: {empty:.1} MB"),
        "25 MB, 1% of a core",
    );
}

fn wake() {
    const SERVICES: usize = 12;
    let (redis, names): (_, Vec<_>) = (Redis::start(), (0..SERVICES).map(|n| format!("w{n}")).collect());
    let mut took = Vec::new();
    for trial in 0..4 {
        let heroku = Fake::start("heroku", &names.iter().map(|name| (name.as_str(), 0)).collect::<Vec<_>>());
        let service = |name: &String| {
            let settings = format!("kind = \"worker\"\nmax_wait = \"30s\"\nmin = 0\nmax = 4\nqueues = [\"{name}\"]");
            format!(
                "[service.{name}]\n{settings}\nsource.sidekiq.url = \"{}\"\n{}\n",
                redis.url(),
                heroku.toml(name, PLATFORM_TOKEN)
            )
        };
        redis.command(&["FLUSHALL"]);
        let tidegate = Tidegate::serve(TIDEGATE, &names.iter().map(service).collect::<String>());
        for (index, name) in names.iter().enumerate() {
            tidegate.wait_for(name, "an empty queue", 30, |state| state["observation"]["waiting"] == 0);
            // Uneven pauses, so that jobs arrive at every phase of the polling.
            std::thread::sleep(Duration::from_millis((index * 131 + trial * 71) as u64 % 400));
            let start = Instant::now();
            redis.enqueue_sidekiq(name, 1);
            while heroku.count(name) == 0 && start.elapsed() < Duration::from_secs(30) {
                std::thread::sleep(Duration::from_millis(2));
            }
            took.push(start.elapsed());
        }
    }
    let figure = format!("{:.0?} at p95", percentile(took, 0.95));
    report(
        "from enqueue to the write, 12 services on one Redis",
        &figure,
        "a 30 s poll, as in KEDA and quivr: 28.5 s",
        "1 s",
    );
}

fn scale() {
    for (on_postgres, node_count, sizes) in
        [(false, 1, &[100, 1000, 10_000][..]), (true, 1, &[100, 1000, 10_000]), (true, 2, &[10_000])]
    {
        for &services in sizes {
            let postgres = on_postgres.then(Postgres::start);
            let database =
                postgres.as_ref().map(|postgres| format!("database = \"{}\"\n", postgres.url())).unwrap_or_default();
            let mut nodes: Vec<_> = (0..node_count)
                .map(|_| Tidegate::serve(TIDEGATE, &(database.clone() + &agent_fed(services, "web"))))
                .collect();
            let states = || nodes[0].get("/v1/services").as_array().unwrap().clone();
            let send = |service: usize| post(&nodes[service % node_count].url(), service, "web.1", "");
            // Time for the nodes to share out the services, and for each to learn its agent's pace.
            (0..2 + 2 * node_count).for_each(|_| _ = round(services, send));
            let (cpu, sent) = measure(&nodes, || [0, 1].map(|_| round(services, send)));
            let memory: f64 = nodes.iter().map(|node| resident_mb(node.server().pid())).sum();
            std::thread::sleep(Duration::from_secs(3));
            let delay = |state: &Value| {
                let sent = sent[1][state["name"].as_str().unwrap()[1..].parse::<usize>().unwrap()];
                // Times are stored to the millisecond, and a line older than the report never saw it.
                let delay = state["observation"]["at"].as_f64().unwrap() + 0.001 - sent;
                Duration::try_from_secs_f64(delay).unwrap_or(Duration::from_secs_f64(REPORT_EVERY))
            };
            let late = percentile(states().iter().map(delay).collect(), 0.99);
            let what = format!(
                "{services} services, {node_count} node(s) on {}",
                if on_postgres { "PostgreSQL" } else { "SQLite" }
            );
            let figure = format!("{:.1}%, {memory:.0} MB", 100.0 * cpu);
            report(&what, &figure, &format!("report to decision: {late:.0?} at p99"), "a core, 500 MB, 1 s");
            nodes.iter_mut().for_each(|node| assert!(node.stop(Signal::TERM).success()));
        }
    }
}

/// Replicas and queues whose names never come back, for half an hour.
fn soak() {
    const SERVICES: usize = 100;
    let config = agent_fed(SERVICES, "web") + &agent_fed(SERVICES, "worker").replace("service.s", "service.w");
    let tidegate = Tidegate::serve(TIDEGATE, &config);
    wait_until("the services to start", 30, || {
        tidegate.service("w99")["decision"]["reason"] == "waiting for the first data"
    });
    for number in 1..=180 {
        let queue = format!("[{},{},\"qd\",\"queue-{number}\"],", now() as u64, number % 7);
        round(SERVICES, |service| {
            (0..5).for_each(|n| post(&tidegate.url(), service, &format!("web-{number}-{n}"), &queue))
        });
        if number % 18 == 0 {
            let pid = tidegate.server().pid();
            let files = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
            let stored: u64 =
                std::fs::read_dir(tidegate.folder()).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
            let beside = format!("{files} open files, {:.1} MB stored", stored as f64 / 1e6);
            report(
                &format!("soak of 200 services, minute {}", number / 6),
                &format!("{:.1} MB", resident_mb(pid)),
                &beside,
                "levels off",
            );
        }
    }
}
