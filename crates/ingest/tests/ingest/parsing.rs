//! Variations, bad rows and bad bodies.

use crate::*;
use tidegate_ingest::ParseError;

/// Requests, p95, skipped rows and dropped values.
fn outcome(report: &Report) -> (u64, Option<u64>, u64, u64) {
    let mut inbox = Inbox::default();
    to_web(&mut inbox, 0.0, report);
    let totals = inbox.totals();
    (totals.requests, inbox.take_web(0.0).unwrap().wait_ms, totals.skipped_rows, totals.dropped_values)
}

fn queues_of(report: &Report) -> Value {
    let mut inbox = Inbox::default();
    to_worker(&mut inbox, 0.0, report);
    queues(&inbox, 0.0)
}

#[test]
fn v2_queue_names_are_not_quoted() {
    let report = v2("web.1", "1,5,low,slow,qd\n1,7,\"é\",\n1,9,old\r\n");
    assert_eq!(
        queues_of(&report),
        json!({"low,slow": [5, null, null], "\"é\"": [null, 7, null], "old": [null, 9, null]})
    );
}

#[test]
fn v2_skips_bad_rows_and_takes_short_ones() {
    let body = "\u{feff}1,3,,\r\n\n1,4\n1,x,,\nnonsense\n1,,,\n1,5,,new\n1,6.5,,qt\n1,7,,";
    assert_eq!(outcome(&v2("web.1", body)), (4, Some(7), 3, 0));
}

#[test]
fn v2_reads_its_query() {
    let sender = |query| parse(Endpoint::V2Reports, query, b"").map(|r| (r.sender.replica, r.sender.pid)).unwrap();
    assert_eq!(sender("dyno&pid=42"), (String::new(), Some(42)));
    assert_eq!(sender("pid=x&dyno=my%20web.1"), ("my web.1".into(), None));
}

#[test]
fn v3_takes_every_known_variation() {
    let body = r#" { "metrics" : [ [1, 5, "queue_time", null] , [ 1,6,"qt" ],[1.5,7.9,"\u0071t",null,"more"],
        [1,9,"new",null], [1,3,"qd","a\"b"] ], "dyno": "web.7", "pid": "12", "config": {"log_level": 3},
        "adapters": {"judoscale-ruby": {"language_version": "3.1"}}, "metadata": {"a": [1, {}]} } "#;
    let report = parse(Endpoint::V3Reports, "", body.as_bytes()).unwrap();
    assert_eq!((&*report.sender.replica, report.sender.pid), ("web.7", Some(12)));
    assert_eq!(outcome(&report), (3, Some(7), 0, 0));
    assert_eq!(queues_of(&report), json!({"a\"b": [3, null, null]}));
}

#[test]
fn v3_skips_bad_rows() {
    let rows = json!([
        [1, null, "qt", null],
        [],
        [1],
        [1, 2],
        null,
        7,
        {},
        [1, "2", "qt"],
        [1, 2, 3],
        [1, 2, "qd", 4],
        [1, 2, "qd", "q".repeat(256)],
        [1, 8, "qt"]
    ]);
    assert_eq!(outcome(&v3("web.1", rows)), (1, Some(8), 11, 0));
}

#[test]
fn absurd_values_are_dropped() {
    let rows = json!([[1, 8, "qt"], [1, 1_799_088_720_000_u64, "qt"], [1, -1, "qt"], [1, 1e30, "at"]]);
    assert_eq!(outcome(&v3("web.1", rows)), (3, Some(8), 0, 3));
    let rows =
        json!([[1, 1_799_088_720_000_u64, "qt", "a"], [1, 2, "qd", "a"], [1, -5, "qt", "b"], [1, -5, "qd", "b"]]);
    assert_eq!(queues_of(&v3("worker.1", rows)), json!({"a": [2, null, null], "b": [null, 0, null]}));
}

#[test]
fn a_v3_body_without_rows_is_taken_but_is_no_data() {
    for body in ["", "{}", r#"{"container":"web.1","metrics":null}"#] {
        let mut inbox = Inbox::default();
        to_web(&mut inbox, 0.0, &parse(Endpoint::V3Reports, "", body.as_bytes()).unwrap());
        assert!(!inbox.is_fresh(0.0), "{body}");
    }
}

#[test]
fn malformed_bodies_are_refused() {
    let deep = format!(r#"{{"instance":"a","seq":1,"window_ms":1,"x":{}{}}}"#, "[".repeat(99_999), "]".repeat(99_999));
    let v3 =
        ["[]", "{", "null", r#"{"metrics":3}"#, r#"{"metrics":[[1,2,"qt"],]}"#, r#"{"metrics":[[1,2,"#, "{}x", &deep];
    let compact = ["{}", r#"{"instance":"a","seq":1,"window_ms":1,"web":{"first":396,"waits":[1]}}"#, &deep];
    let cases = [
        (Endpoint::V3Reports, &v3[..]),
        (Endpoint::CompactReports, &compact),
        (Endpoint::V2Reports, &["<html>", r#"{"metrics":[[1,2,"qt"]]}"#]),
        (Endpoint::Registrations, &["", "{}", "dyno=1"]),
        (Endpoint::Exceptions, &["", "{}"]),
    ];
    for (endpoint, bodies) in cases {
        for body in bodies {
            let result = parse(endpoint, "", body.as_bytes());
            std::assert_matches!(result, Err(ParseError::Malformed(_)), "{body:.80}: {result:?}");
        }
    }
}

#[test]
fn bodies_past_a_limit_are_refused() {
    let refusal =
        |query: &str, body: &str| parse(Endpoint::V2Reports, query, body.as_bytes()).err().map(|e| e.to_string());
    let queues = |count| (0..count).map(|number| format!("1,1,{number},qd\n")).collect::<String>();
    assert_eq!(refusal("", &queues(1000)), None);
    assert_eq!(refusal("", &queues(1001)).unwrap(), "the report has more than 1000 queues");
    assert_eq!(refusal("", &"1,1,,\n".repeat(1_000_001)).unwrap(), "the report has more than 1000000 rows");
    assert!(refusal(&format!("dyno={}", "x".repeat(256)), "").unwrap().contains("replica's name"));
}

#[test]
fn exceptions_lose_the_secrets_in_their_urls() {
    let message = "no (redis://:hun/ter@2@cache:6379/0) nor\nhttps://scale.example/api/TOKEN?x=1 today";
    let mut inbox = Inbox::default();
    to_web(
        &mut inbox,
        0.0,
        &from_json(Endpoint::Exceptions, json!({"message": message, "backtrace": "é".repeat(9000)})),
    );
    assert_eq!(inbox.exceptions()[0].message, "no (redis://cache:6379 nor\nhttps://scale.example today");
    assert_eq!(inbox.exceptions()[0].backtrace.len(), 4000);
}
