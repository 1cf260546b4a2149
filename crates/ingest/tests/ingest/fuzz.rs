//! Seeded fuzzing of the parsers.

use crate::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use tidegate_wire::stock::{Metric, Row, v2, v3};

const SEEDS: [(Endpoint, &str); 3] = [
    (Endpoint::V2Reports, "1799088720,3,,\n1799088720,11,,\n1799088722,11807,a,b,qt\n1799088722,3,a,qd\n"),
    (
        Endpoint::V3Reports,
        r#"{"container":"web.1","pid":1,"config":{"report_interval_seconds":10},"adapters":{"judoscale-ruby":{}},
        "metrics":[[1799088720,10,"qt",null],[1799088720, 48, "at", null],[1,5,"up"],[1,3,"qd","a"],[1,2,"busy","a"]]}"#,
    ),
    (
        Endpoint::CompactReports,
        r#"{"instance":"a","seq":1,"window_ms":1,"age_ms":1,"interval_ms":1,"web":{"first":1,"waits":[1,2],"dropped":1,
        "busy_ms":1},"queues":{"a":{"waiting":1,"busy":1}},"jobs":{"a":{"busy":1,"longest_ms":1,"completed":1}}}"#,
    ),
];

fn edit() -> impl Strategy<Value = (Index, usize, Vec<u8>)> {
    let tokens =
        ["", "9", "999999999", "844674407370955161", "-", ".5", "e99", ",", "[", "]", "\"", "\\", "null", "\n", "é"];
    let text = prop_oneof![4 => select(tokens.to_vec()).prop_map(Vec::from), 1 => vec(any::<u8>(), 0..3)];
    (any::<Index>(), 0..2_usize, text)
}

type Owned = (i64, i64, Metric, Option<String>);

fn rows(queue: &'static str) -> impl Strategy<Value = Vec<Owned>> {
    let metric =
        select(vec![Metric::QueueTime, Metric::AppTime, Metric::Utilization, Metric::QueueDepth, Metric::Busy]);
    vec((0..i64::MAX, prop_oneof![0..1000_i64, any::<i64>()], metric, proptest::option::of(queue)), 0..20)
}

fn borrowed((time, value, metric, queue): &Owned) -> Row<'_> {
    Row { time: *time, value: *value, metric: *metric, queue: queue.as_deref() }
}

fn owned(row: Option<Row>) -> Owned {
    row.map(|row| (row.time, row.value, row.metric, row.queue.map(Into::into))).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn a_damaged_body_is_refused_or_gives_sane_signals((endpoint, seed) in select(&SEEDS), edits in vec(edit(), 1..4)) {
        let mut body = seed.as_bytes().to_vec();
        for (at, removed, text) in edits {
            let at = at.index(body.len());
            body.splice(at..at + removed, text);
        }
        let result = parse(endpoint, "", &body);
        if endpoint == Endpoint::V3Reports && let Ok(json) = serde_json::from_slice::<Value>(&body) {
            prop_assert_eq!(result.is_ok(), json["metrics"].is_array() || json["metrics"].is_null());
        }
        if let Ok(report) = result {
            let forwarded = serde_json::from_str::<Report>(&serde_json::to_string(&report).unwrap()).unwrap();
            prop_assert_eq!(&forwarded, &report);
            let (mut inbox, mut again) = (Inbox::default(), forwarded);
            again.digest = None;
            to_web(&mut inbox, 0.0, &report);
            to_web(&mut inbox, 0.0, &again);
            inbox.jobs(0.0);
            if let Some(web) = inbox.take_web(0.0) {
                prop_assert!(web.late <= Some(web.completed) && web.wait_ms <= Some(600_000));
                prop_assert!([web.throughput, web.busy.unwrap_or(0.0)].iter().all(|rate| rate.is_finite() && *rate >= 0.0));
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn v2_reads_what_it_writes(rows in rows("[^\r\n]{1,9}")) {
        let mut read = Vec::new();
        v2::read(v2::write(rows.iter().map(borrowed)).as_bytes(), |row| read.push(owned(row))).unwrap();
        prop_assert_eq!(read, rows);
    }

    #[test]
    fn v3_reads_what_it_writes_in_any_layout(rows in rows("(?s).{0,9}"), container: String) {
        let header = v3::Header { container, has_metrics: true, ..v3::Header::default() };
        let tight = v3::write(&header, rows.iter().map(borrowed));
        for body in [format!("{:#}", serde_json::from_str::<Value>(&tight).unwrap()), tight] {
            let mut read = Vec::new();
            prop_assert_eq!(&v3::read(body.as_bytes(), |row| read.push(owned(row))).unwrap(), &header);
            prop_assert_eq!(&read, &rows);
        }
    }
}
