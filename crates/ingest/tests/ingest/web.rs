use crate::*;
use tidegate_ingest::WebSignals;

#[test]
fn staggered_reports_give_a_steady_load_and_count_once() {
    for names in [["web.1", "web.2", "web.3"], ["", "", ""]] {
        let (mut inbox, mut completed) = (Inbox::default(), 0);
        for round in 0..6 {
            for (replica, offset) in names.into_iter().zip([0, 1, 3]) {
                let now = round * 10 + offset;
                to_web(&mut inbox, now.into(), &v3(replica, requests(now, 100, 5, 200)));
                let signals = inbox.take_web(now.into()).unwrap();
                completed += signals.completed;
                if round > 0 {
                    let reporting = (!replica.is_empty()).then_some(3);
                    assert_eq!((signals.throughput, signals.busy, signals.reporting), (30.0, Some(6.0), reporting));
                }
                assert_eq!(inbox.take_web(now.into()), None);
            }
        }
        assert_eq!((completed, inbox.totals().requests), (1800, 1800));
    }
}

#[test]
fn the_first_reports_after_a_restart_or_a_silence_do_not_pass_for_the_whole_fleet() {
    let mut inbox = Inbox::restored(vec![Default::default(); 2], Vec::new());
    for start in [0, 40, 400] {
        let mut report = |replica, offset: u32| {
            let now = start + offset;
            to_web(&mut inbox, now.into(), &v3(replica, requests(now, 100, 5, 200)));
            inbox.take_web(now.into()).map(|signals| (signals.completed, signals.reporting))
        };
        assert_eq!([report("web.1", 0), report("web.2", 5), report("web.1", 11)], [None, None, Some((300, Some(2)))]);
    }
    to_web(&mut inbox, 900.0, &v3("web.1", requests(900, 100, 500, 200)));
    assert_eq!(inbox.take_web(900.0).unwrap().late, Some(100));
}

#[test]
fn a_replica_that_stops_leaves_the_rates() {
    let mut inbox = Inbox::default();
    let load = json!({"web": {"waits": [100], "busy_ms": 20_000}});
    to_web(&mut inbox, 0.0, &v3("web.1", requests(0, 100, 5, 200)));
    to_web(&mut inbox, 1.0, &compact("web.2", 1, load.clone()));
    to_web(&mut inbox, 2.0, &compact("web.2", 2, json!({"last": true, "web": {"waits": [5]}})));
    let signals = inbox.take_web(2.0).unwrap();
    assert_eq!((signals.completed, signals.throughput), (205, 10.0));
    to_web(&mut inbox, 17.0, &compact("web.3", 1, load));
    assert_eq!(inbox.take_web(17.0).unwrap().busy, Some(2.0));
}

#[test]
fn a_lost_report_does_not_halve_the_rate_nor_a_buffered_one_raise_it() {
    let mut inbox = Inbox::default();
    to_web(&mut inbox, 0.0, &v3("web.1", requests(0, 100, 5, 200)));
    to_web(&mut inbox, 20.0, &v3("web.1", requests(20, 100, 5, 200)));
    assert_eq!(inbox.take_web(20.0).unwrap().throughput, 10.0);
    to_web(
        &mut inbox,
        80.0,
        &v2("web.1", &(0..600).map(|row| format!("{},5,,\n", 20 + row * 61 / 600)).collect::<String>()),
    );
    assert_eq!(inbox.take_web(80.0).unwrap().throughput, 10.0);
}

#[test]
fn a_request_that_spans_two_reports_counts_once() {
    let mut inbox = Inbox::default();
    to_web(&mut inbox, 0.0, &v3("web.1", json!([[0, 5, "qt"], [0, 5, "qt"], [0, 9, "at"]])));
    to_web(&mut inbox, 10.0, &v3("web.1", json!([[0, 9000, "at"], [9, 1, "at"]])));
    assert_eq!(inbox.totals().requests, 3);
}

#[test]
fn late_requests_are_urgent_and_copies_are_not() {
    let mut inbox = Inbox::default();
    assert_eq!(to_web(&mut inbox, 0.0, &v2("web.1", "1,25,,\n")), Accepted::New { urgent: false });
    assert_eq!(to_web(&mut inbox, 0.0, &v2("web.1", "1,26,,\n")), Accepted::New { urgent: true });
    assert_eq!(to_web(&mut inbox, 5.0, &v2("web.1", "1,26,,\n")), Accepted::Duplicate);
    assert_eq!(to_web(&mut inbox, 5.0, &v2("web.2", "1,26,,\n")), Accepted::New { urgent: true });
    let signals = inbox.take_web(5.0).unwrap();
    assert_eq!((signals.completed, signals.late, signals.busy, inbox.totals().duplicates), (3, Some(2), None, 1));
}

#[test]
fn idle_reports_are_data_each_time() {
    for idle in [v2("web.1", ""), v3("web.1", json!([])), v3("5497f74465", json!([]))] {
        let mut inbox = Inbox::default();
        for now in [0.0, 30.0, 60.0] {
            to_web(&mut inbox, now, &idle);
            let expected = WebSignals { wait_ms: Some(0), late: Some(0), reporting: Some(1), ..WebSignals::default() };
            assert_eq!(inbox.take_web(now), Some(expected));
        }
        assert!(inbox.is_fresh(95.0) && !inbox.is_fresh(96.0) && !inbox.is_fresh(0.0));
    }
}

#[test]
fn a_workers_reports_never_pass_for_an_idle_web_fleet() {
    let celery = json!({"container": "a1b2", "adapters": {"judoscale-celery": {}}, "metrics": []});
    let reports = [
        v3("worker.2", json!([])),
        v3("a1b2", json!([[1, 0, "qd", "default"]])),
        from_json(Endpoint::V3Reports, celery),
        compact("a1b2", 1, json!({})),
    ];
    let mut inbox = Inbox::default();
    for report in reports {
        to_web(&mut inbox, 0.0, &report);
    }
    assert!(!inbox.is_fresh(0.0) && inbox.take_web(0.0).is_none());
}

#[test]
fn a_hung_process_is_not_idle_but_express_is_not_believed() {
    let signals = |adapter: &str| {
        let body = json!({"container": "web.1", "adapters": {adapter: {}}, "metrics": [[1, 100, "up", null]]});
        let mut inbox = Inbox::default();
        to_web(&mut inbox, 0.0, &from_json(Endpoint::V3Reports, body));
        inbox.take_web(0.0).map(|signals| (signals.busy, signals.wait_ms))
    };
    assert_eq!(signals("judoscale-ruby"), Some((Some(1.0), None)));
    assert_eq!(signals("judoscale-node"), Some((Some(0.0), Some(0))));
}

#[test]
fn busy_is_unknown_while_part_of_the_fleet_cannot_say() {
    let mut inbox = Inbox::default();
    to_web(&mut inbox, 0.0, &v3("web.1", requests(0, 10, 5, 200)));
    to_web(&mut inbox, 0.0, &v2("web.2", "1,5,,\n"));
    assert_eq!(inbox.take_web(0.0).unwrap().busy, None);
}

#[test]
fn header_problems_raise_a_warning_until_they_end() {
    let mut inbox = Inbox::default();
    to_web(&mut inbox, 0.0, &v3("web.1", (0..100).map(|_| json!([0, 5, "at"])).collect()));
    let signals = inbox.take_web(0.0).unwrap();
    assert_eq!((signals.completed, signals.wait_ms, signals.late), (100, None, None));
    assert!(inbox.warnings()[0].contains("set X-Request-Start"));
    to_web(&mut inbox, 10.0, &v3("web.1", requests(10, 1000, 0, 5)));
    assert!(inbox.warnings()[0].contains("every queue time is 0"));
    to_web(&mut inbox, 20.0, &v3("web.1", requests(20, 1, 1, 5)));
    assert!(inbox.warnings().is_empty());
}

#[test]
fn what_an_agent_held_back_is_counted_once_and_decides_nothing() {
    let mut inbox = Inbox::default();
    let late = json!({"first": 100, "waits": [7], "unmeasured": 2, "dropped": 1});
    to_web(&mut inbox, 0.0, &compact("a", 1, json!({"age_ms": 60_000, "web": late})));
    to_web(&mut inbox, 500.0, &compact("a", 1, json!({"age_ms": 560_000, "web": late})));
    to_web(&mut inbox, 500.0, &compact("a", 2, json!({"window_ms": 560_000, "web": late})));
    assert_eq!((inbox.totals().requests, inbox.totals().dropped_values, inbox.take_web(500.0)), (20, 2, None));
}

#[test]
fn a_very_short_window_does_not_make_a_spike() {
    let mut inbox = Inbox::default();
    to_web(&mut inbox, 0.0, &compact("a", 1, json!({"web": {"waits": [100]}})));
    to_web(&mut inbox, 0.01, &compact("a", 2, json!({"window_ms": 10, "web": {"waits": [1]}})));
    assert_eq!(inbox.take_web(0.01).unwrap().throughput, 10.9);
}
