mod bounds;
mod fuzz;
mod jobs;
mod parsing;
mod recordings;
mod routing;
mod web;

use serde_json::{Value, json};
use std::time::Duration;
use tidegate_ingest::{Accepted, Endpoint, Inbox, Report, parse};

const MAX_WAIT: Option<Duration> = Some(Duration::from_millis(25));

fn v2(dyno: &str, body: &str) -> Report {
    parse(Endpoint::V2Reports, &format!("dyno={dyno}&pid=1"), body.as_bytes()).unwrap()
}

fn v3(container: &str, metrics: Value) -> Report {
    from_json(Endpoint::V3Reports, json!({"container": container, "pid": 1, "metrics": metrics}))
}

/// A ten-second report of our agent, with `fields` added.
fn compact(replica: &str, seq: u64, fields: Value) -> Report {
    let mut body = json!({"instance": replica, "replica": replica, "seq": seq, "window_ms": 10_000});
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    from_json(Endpoint::CompactReports, body)
}

fn from_json(endpoint: Endpoint, body: Value) -> Report {
    parse(endpoint, "", body.to_string().as_bytes()).unwrap()
}

/// The rows of `count` like requests.
fn requests(time: u32, count: usize, wait_ms: u64, app_ms: u64) -> Value {
    (0..count).flat_map(|_| [json!([time, wait_ms, "qt", null]), json!([time, app_ms, "at", null])]).collect()
}

fn to_web(inbox: &mut Inbox, now: f64, report: &Report) -> Accepted {
    inbox.accept(now, report, true, MAX_WAIT)
}

fn to_worker(inbox: &mut Inbox, now: f64, report: &Report) -> Accepted {
    inbox.accept(now, report, false, None)
}

/// Each queue's waiting, wait and busy.
fn queues(inbox: &Inbox, now: f64) -> Value {
    let Some(reading) = inbox.jobs(now) else { return Value::Null };
    let figures = reading.queues.into_iter().map(|(name, q)| (name, json!([q.waiting, q.wait_ms, q.busy])));
    Value::Object(figures.collect())
}
