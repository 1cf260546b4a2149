//! Memory follows neither the traffic nor the number of names.

use crate::*;

#[test]
fn a_report_stays_small_whatever_its_rows() {
    let body: String = (0..300_000).map(|ms| format!("1,{},,\n", ms * 2)).collect();
    assert!(serde_json::to_string(&v2("web.1", &body)).unwrap().len() < 40_000);
}

#[test]
fn an_inbox_stops_growing_while_names_keep_changing() {
    let mut inbox = Inbox::default();
    let mut size_after = |numbers: std::ops::Range<u64>| {
        for number in numbers {
            let name = format!("{number:09}");
            let fields = json!({"web": {"waits": [1]}, "queues": {&name: {}}, "jobs": {&name: {}}, "error": name});
            to_web(&mut inbox, 0.0, &compact(&name, number, fields));
        }
        format!("{inbox:?}").len() as f64
    };
    let (full, later) = (size_after(0..20_000), size_after(20_000..30_000));
    assert!(later < full * 1.1, "{full} grew to {later}");
    assert_eq!((inbox.totals().requests, inbox.exceptions().len()), (30_000, 10));
    assert!(inbox.agents().len() <= 200);
}
