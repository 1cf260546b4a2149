//! What the real stock agents sent, posted to the real server.

use crate::*;
use serde_json::json;
use tidegate_testkit::{http, repository};

fn fixture(name: &str) -> Value {
    let path = repository(&format!("crates/ingest/tests/recordings/{name}.json"));
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// A web service and a worker that share a token.
fn pair(number: usize) -> String {
    let service = |kind| {
        let source = format!("source.agent = {{ token = \"TOKEN-{number}\" }}");
        format!("[service.{kind}{number}]\nkind = \"{kind}\"\nmax_wait = \"25ms\"\nmax = 5\n{source}\n")
    };
    service("web") + &service("worker")
}

fn post(url: &str, headers: &Value, body: &str) -> (u16, String) {
    let headers = headers.as_object().into_iter().flatten();
    let request =
        headers.fold(http().post(url), |request, (name, value)| request.header(name, value.as_str().unwrap()));
    let mut reply = request.send(body).unwrap();
    (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
}

fn replay(base: &str, name: &str) {
    let recording = fixture(name);
    let url = recording["path"].as_str().unwrap().replace("/api/TOKEN", base);
    assert_eq!(post(&url, &recording["headers"], recording["body"].as_str().unwrap()), (200, "{}".into()), "{name}");
}

#[test]
fn every_recording_gives_exact_numbers_and_counts_once() {
    let expected = fixture("expected");
    let cases = || expected.as_object().unwrap().iter().enumerate();
    let tidegate = serve(&cases().map(|(number, _)| pair(number)).collect::<String>());
    for (number, (name, _)) in cases() {
        replay(&format!("{}-{number}", agent_url(&tidegate)), name);
        replay(&format!("{}-{number}/", agent_url(&tidegate)), name);
    }
    for (number, (name, expected)) in cases() {
        let (web, worker) = (format!("web{number}"), format!("worker{number}"));
        if let Some(wanted) = expected.get("web") {
            let state = tidegate.wait_for(&web, name, 60, |state| {
                let seen = &state["observation"];
                seen["completed"] == wanted["completed"] && seen["late"] == wanted["late"]
            });
            assert_eq!(state["observation"]["wait_ms"].as_f64(), wanted["wait_ms"].as_f64(), "{name}");
            assert_eq!(state["totals"]["requests"], wanted["completed"], "{name}");
        }
        if let Some(wanted) = expected.get("queues") {
            tidegate.wait_for(&worker, name, 60, |state| {
                let queues = state["queues"].as_object().unwrap().iter();
                let figures = queues.map(|(name, q)| (name.clone(), json!([q["waiting"], q["wait_ms"], q["busy"]])));
                Value::Object(figures.collect()) == *wanted
            });
        }
        if name.ends_with("registration") {
            tidegate.wait_for(&web, name, 60, |state| state["agents"][0]["runtime"] == "ruby 3.1.2");
        }
        if name.ends_with("exception") {
            tidegate.wait_for(&worker, name, 60, |state| state["exceptions"][0]["count"] == 2);
        }
    }
    assert!(!tidegate.server().log().contains(TOKEN));
}

#[test]
fn bad_requests_are_refused_and_bad_rows_are_skipped() {
    let tidegate = serve(&pair(0));
    let base = format!("{}-0", agent_url(&tidegate));
    let status = |base: &str, suffix: &str, body: &str| post(&format!("{base}{suffix}"), &Value::Null, body).0;
    assert_eq!(status(&agent_url(&tidegate), "/v3/reports", "{}"), 401);
    assert_eq!(status(&base, "/v4/reports", "{}"), 404);
    for suffix in ["/v3/reports", "/v2/reports", "/compact/reports", "/registrations", "/exceptions"] {
        assert_eq!(status(&base, suffix, "{nonsense"), 400, "{suffix}");
    }
    let largest = "1799088720,12,,\n".repeat(8 << 20 >> 4);
    assert_eq!(status(&base, "/v2/reports", &format!("{largest}\n")), 413);
    assert_eq!(status(&base, "/v2/reports", &largest), 200);
    assert_eq!(status(&base, "/v2/reports", "1,5,,\nx\n1,1799088720000,,\n"), 200);
    tidegate.wait_for("web0", "totals", 60, |state| {
        let totals = &state["totals"];
        json!([totals["requests"], totals["skipped_rows"], totals["dropped_values"]]) == json!([524_290, 1, 1])
    });
}

#[test]
fn web_services_on_one_token_go_by_dyno() {
    let second = "[service.api]\nkind = \"web\"\nmax_wait = \"1s\"\nmax = 2\nsource.agent = { token = \"TOKEN-0\", dyno = \"public\" }";
    let tidegate = serve(&(pair(0) + second));
    for (dyno, rows) in [("public.1", 2), ("web.1", 3)] {
        let url = format!("{}-0/v2/reports?dyno={dyno}&pid=1", agent_url(&tidegate));
        assert_eq!(post(&url, &Value::Null, &"1,5,,\n".repeat(rows)).0, 200);
    }
    tidegate.wait_for("web0", "its requests", 60, |state| state["totals"]["requests"] == 3);
    tidegate.wait_for("api", "its requests", 60, |state| state["totals"]["requests"] == 2);
}
