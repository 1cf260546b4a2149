use crate::*;
use tidegate_ingest::JobReporter;

fn depth(replica: &str, time: u32, queue: &str, waiting: u64) -> Report {
    v3(replica, json!([[time, waiting, "qd", queue]]))
}

#[test]
fn the_newest_gauge_wins_and_none_is_summed() {
    let mut inbox = Inbox::default();
    to_worker(&mut inbox, 0.0, &v3("web.1", json!([[101, 5, "qd", "a"], [100, 9, "qd", "a"], [101, 2, "busy", "a"]])));
    assert_eq!(queues(&inbox, 0.0), json!({"a": [5, null, 2]}));
    to_worker(&mut inbox, 1.0, &depth("worker.1", 102, "a", 4));
    to_worker(&mut inbox, 2.0, &depth("worker.2", 95, "a", 50));
    assert_eq!(queues(&inbox, 2.0), json!({"a": [4, null, 2]}));
    // A host whose clock is behind is believed once the others are quiet.
    to_worker(&mut inbox, 20.0, &depth("worker.2", 96, "a", 3));
    assert_eq!(queues(&inbox, 20.0), json!({"a": [3, null, null]}));
    assert_eq!(queues(&inbox, 56.0), Value::Null);
}

#[test]
fn only_the_first_waiting_job_is_urgent() {
    let mut inbox = Inbox::default();
    let mut urgent = |time, waiting| to_worker(&mut inbox, 0.0, &depth("web.1", time, "a", waiting));
    let expected = [false, true, false].map(|urgent| Accepted::New { urgent });
    assert_eq!([urgent(1, 0), urgent(2, 3), urgent(3, 4)], expected);
}

#[test]
fn a_dropped_queue_goes_but_a_silent_reporters_is_unknown_for_a_while() {
    let mut inbox = Inbox::default();
    to_worker(&mut inbox, 0.0, &depth("one", 0, "dropped", 5));
    to_worker(&mut inbox, 0.0, &depth("two", 0, "silent", 5));
    to_worker(&mut inbox, 40.0, &depth("one", 40, "kept", 1));
    assert_eq!(queues(&inbox, 40.0), json!({"kept": [1, null, null], "silent": [null, null, null]}));
    assert_eq!(inbox.jobs(40.0).unwrap().warnings.len(), 1);
    to_worker(&mut inbox, 601.0, &depth("one", 601, "kept", 1));
    assert_eq!(queues(&inbox, 601.0), json!({"kept": [1, null, null]}));
}

#[test]
fn an_unlisted_queue_is_empty_unless_the_agent_may_have_left_it_out() {
    let unlisted = |report: Report| {
        let mut inbox = Inbox::default();
        to_worker(&mut inbox, 0.0, &report);
        inbox.jobs(0.0).map(|reading| (reading.unlisted.waiting, reading.unlisted.busy)).unwrap()
    };
    let stock = |count| v3("web.1", (0..count).map(|queue: u32| json!([1, 1, "qd", queue.to_string()])).collect());
    assert_eq!(unlisted(stock(19)), (Some(0), None));
    assert_eq!(unlisted(stock(20)), (None, None));
    assert_eq!(unlisted(compact("a", 1, json!({"queues": {"a": {"waiting": 1}}, "more_queues": true}))), (None, None));
}

#[test]
fn reporters_say_whether_they_outlive_the_workers() {
    let mut inbox = Inbox::default();
    to_worker(&mut inbox, 0.0, &v2("web.1", "1,0,default,qd\n"));
    to_worker(&mut inbox, 30.0, &depth("worker.1", 30, "default", 0));
    let reporter = |replica: &str, serves_web| JobReporter { replica: replica.into(), serves_web };
    assert_eq!(inbox.job_reporters(30.0), [reporter("web.1", true), reporter("worker.1", false)]);
    assert_eq!(inbox.job_reporters(40.0), [reporter("worker.1", false)]);
}

#[test]
fn job_guards_add_up_and_name_idle_replicas() {
    let mut inbox = Inbox::default();
    let busy = json!({"jobs": {"mail": {"busy": 2, "longest_ms": 4000, "completed": 10, "duration_ms": 900}}});
    to_worker(&mut inbox, 100.0, &compact("w1", 1, busy.clone()));
    to_worker(&mut inbox, 100.0, &compact("w1", 1, busy.clone()));
    to_worker(&mut inbox, 101.0, &compact("w2", 1, busy));
    to_worker(&mut inbox, 102.0, &compact("w3", 1, json!({"jobs": {"mail": {}}, "queues": {"mail": {"waiting": 7}}})));
    let reading = inbox.jobs(102.0).unwrap();
    assert_eq!(
        json!(reading.queues),
        json!({"mail": {"waiting": 7, "busy": 4, "busy_since": 96.0, "completed_total": 20}})
    );
    let workers = |inbox: &Inbox| {
        json!(inbox.jobs(103.0).unwrap().workers.unwrap().iter().map(|w| (&w.host, w.busy)).collect::<Vec<_>>())
    };
    assert_eq!(workers(&inbox), json!([["w1", 2], ["w2", 2], ["w3", 0]]));
    assert_eq!(inbox.jobs_of(102.0, |queue| queue == "other").unwrap().workers, None);

    to_worker(&mut inbox, 103.0, &compact("w2", 2, json!({"last": true, "jobs": {"mail": {"completed": 2}}})));
    assert_eq!(workers(&inbox), json!([["w1", 2], ["w3", 0]]));
    assert_eq!((inbox.totals().jobs, inbox.totals().job_ms), (22, 1800));
}
