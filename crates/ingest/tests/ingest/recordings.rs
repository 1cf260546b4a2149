//! What the real agents sent.

use crate::*;
use tidegate_ingest::{Software, Totals};

fn fixture(name: &str) -> Value {
    let path = format!("{}/tests/recordings/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// As it is after another node has forwarded it.
fn recorded(name: &str) -> Report {
    let recording = fixture(name);
    let target = recording["path"].as_str().unwrap().strip_prefix("/api/TOKEN").unwrap();
    let (suffix, query) = target.split_once('?').unwrap_or((target, ""));
    let report = parse(Endpoint::from_suffix(suffix).unwrap(), query, recording["body"].as_str().unwrap().as_bytes());
    serde_json::from_str(&serde_json::to_string(&report.unwrap()).unwrap()).unwrap()
}

#[test]
fn every_recording_gives_exact_numbers_however_often_it_is_sent() {
    let expected = fixture("expected");
    assert_eq!(expected.as_object().unwrap().len(), 18);
    for (name, expected) in expected.as_object().unwrap() {
        let (mut web, mut worker) = (Inbox::default(), Inbox::default());
        for now in [100.0, 105.25, 110.75] {
            to_web(&mut web, now, &recorded(name));
            to_worker(&mut worker, now, &recorded(name));
        }
        let signals = web.take_web(111.0).map(|web| {
            assert_eq!(web.throughput, web.completed as f64 / 10.0, "{name}");
            let app_ms = web.busy.map(|busy| (busy * 10_000.0).round() as u64);
            json!({"completed": web.completed, "wait_ms": web.wait_ms, "late": web.late, "app_ms": app_ms})
        });
        assert_eq!(signals.unwrap_or_default(), expected["web"], "{name}");
        assert_eq!(queues(&worker, 111.0), expected["queues"], "{name}");
        let requests = expected["web"]["completed"].as_u64().unwrap_or(0);
        assert_eq!(Totals { duplicates: 0, ..web.totals() }, Totals { requests, ..Totals::default() }, "{name}");
        assert_eq!(web.is_fresh(111.0), !expected["web"].is_null(), "{name}");
        assert_eq!(worker.is_fresh(111.0), !expected["queues"].is_null(), "{name}");
    }
}

#[test]
fn a_registration_is_kept_through_later_reports_and_a_restart() {
    let mut inbox = Inbox::default();
    to_web(&mut inbox, 1.0, &recorded("rails_autoscale_agent-0.12.0-registration"));
    let stored = serde_json::to_string(&inbox.agents()).unwrap();
    let mut inbox = Inbox::restored(serde_json::from_str(&stored).unwrap(), Vec::new());
    to_web(&mut inbox, 9.0, &recorded("rails_autoscale_agent-0.12.0-sidekiq-long-jobs"));
    let expected = json!([{
        "replica": "web.1", "pid": 20264, "agent": "rails_autoscale_agent 0.12.0", "runtime": "ruby 3.1.2",
        "adapters": ["Sidekiq"], "first_seen": 1.0, "last_seen": 9.0,
    }]);
    assert_eq!(json!(inbox.agents()), expected);
}

#[test]
fn judoscale_adapters_give_their_versions() {
    let software = |name| {
        let mut inbox = Inbox::default();
        inbox.accept(0.0, &recorded(name), recorded(name).has_web_rows(), None);
        let Software { agent, runtime, framework, adapters } = inbox.agents().remove(0).software;
        json!([agent, runtime, framework, adapters])
    };
    let express = json!(["judoscale-node 2.5.5", "node v20.20.2", "express 5.3.0", []]);
    assert_eq!(software("judoscale-node-2.5.5-express"), express);
    let celery = json!(["judoscale-python 1.14.0", "python 3.11.7", null, ["celery 5.7.0"]]);
    assert_eq!(software("judoscale-python-1.14.0-celery"), celery);
    let java = json!(["judoscale-spring-boot 0.1.5", null, "spring-boot 3.2.2", []]);
    assert_eq!(software("judoscale-java-0.1.5-web"), java);
}

#[test]
fn a_repeated_exception_is_kept_once_and_is_no_data() {
    let mut inbox = Inbox::default();
    for now in [1.0, 11.0] {
        to_worker(&mut inbox, now, &recorded("rails_autoscale_agent-0.12.0-exception"));
    }
    let [exception] = &inbox.exceptions()[..] else { panic!("{:?}", inbox.exceptions()) };
    assert!(exception.message.starts_with("#<Redis::CannotConnectError") && exception.backtrace.contains("client.rb"));
    assert_eq!((exception.count, exception.last_seen), (2, 11.0));
    assert!(!inbox.is_fresh(11.0) && inbox.agents().is_empty());
}
