//! The traps of each library on Redis.

use crate::support::{App, Reader, live, lua, redis};
use serde_json::json;
use tidegate_queues::Request;
use tidegate_testkit::{Signal, now, wait_until};

const NOW: f64 = 1_800_000_000.0;

#[test]
fn sidekiq_keeps_a_replica_for_a_cron_add_on() {
    for (key, add_on) in
        [("cron_jobs", "sidekiq-cron"), ("cron_jobs:billing", "sidekiq-cron"), ("schedules", "sidekiq-scheduler")]
    {
        let (redis, url) = redis();
        redis.command(&["SADD", key, "nightly"]);
        assert!(Reader::open(json!({"sidekiq": {"url": url}})).read().keep_awake.unwrap().starts_with(add_on));
        assert_eq!(Reader::open(json!({"sidekiq": {"url": url, "cron_elsewhere": true}})).read().keep_awake, None);
    }
}

#[test]
fn sidekiq_believes_a_heartbeat_that_it_saw_arrive_whatever_its_clock() {
    let (redis, url) = redis();
    let reader = Reader::open(json!({"sidekiq": {"url": url}}));
    redis.command(&["SADD", "processes", "box:7:abc"]);
    let beat = |at: f64| {
        redis.command(&[
            "HSET",
            "box:7:abc",
            "beat",
            &(at - 90.0).to_string(),
            "busy",
            "2",
            "info",
            r#"{"queues":["live"]}"#,
        ])
    };
    beat(NOW);
    reader.read_at(NOW + 9.0);
    beat(NOW + 10.0);
    assert_eq!([10.0, 28.0, 30.0].map(|later| live(&reader.read_at(NOW + later)).busy), [Some(2), Some(2), Some(0)]);
}

#[test]
fn sidekiq_wakes_any_worker_for_due_jobs_that_it_cannot_attribute() {
    let (redis, url) = redis();
    lua(
        &redis,
        r#"for i = 1, 3000 do redis.call('ZADD', 'schedule', 1800000000 + i / 1000, '{"queue":"unclaimed","n":' .. i .. '}') end"#,
    );
    redis.command(&["ZADD", "schedule", "1800000004", r#"{"queue":"live"}"#]);
    let reader = Reader::open(json!({"sidekiq": {"url": url}}));
    let soon = reader.read_at(NOW + 5.0);
    assert_eq!(
        (soon.queues["unclaimed"].due, soon.queues["unclaimed"].capped, live(&soon).due),
        (Some(1000), true, Some(0))
    );
    assert_eq!(live(&reader.read_at(NOW + 65.0)).due, Some(1));
    redis.command(&["DEL", "schedule"]);
    assert_eq!(reader.read_at(NOW + 65.1).queues, [].into());
}

#[test]
fn sidekiq_counts_jobs_that_are_large_or_not_json() {
    let (redis, url) = redis();
    lua(
        &redis,
        r#"for i = 1, 400 do redis.call('ZADD', 'retry', 1800000100 + i, '{"queue":"live","args":"' .. string.rep('x', 100000) .. i .. '"}') end"#,
    );
    lua(&redis, "redis.call('SADD', 'queues', 'live'); redis.call('LPUSH', 'queue:live', '\\255not json')");
    let reader = Reader::open(json!({"sidekiq": {"url": url}}));
    reader.read_at(NOW);
    let queue = live(&reader.read_at(NOW + 3.0)).clone();
    assert_eq!(
        (queue.waiting, queue.wait_ms, queue.wait_is_lower_bound, queue.next_due),
        (Some(1), Some(3000), true, Some(NOW + 101.0))
    );
}

#[test]
fn too_many_queues_are_refused() {
    let (redis, url) = redis();
    lua(&redis, "for i = 1, 10001 do redis.call('SADD', 'queues', 'q' .. i) end");
    assert!(Reader::open(json!({"sidekiq": {"url": url}})).error().contains("more than 10000 queues"));
}

#[test]
fn resque_does_not_take_a_repeated_payload_for_a_stall() {
    let (redis, url) = redis();
    lua(
        &redis,
        "redis.call('SADD', 'resque:queues', 'live'); redis.call('RPUSH', 'resque:queue:live', '{}', '{}', '{}')",
    );
    let reader = Reader::open(json!({"resque": {"url": url}}));
    let wait_ms = |later| live(&reader.read_at(NOW + later)).wait_ms.unwrap();
    assert_eq!([0.0, 4.0].map(wait_ms), [0, 4000]);
    redis.command(&["LPOP", "resque:queue:live"]);
    assert_eq!(wait_ms(5.0), 0);
    redis.command(&["LPUSH", "resque:queue:live", r#"{"timestamp": 1799999990.5}"#]);
    assert_eq!(wait_ms(6.0), 15_500);
}

#[test]
fn celery_tasks_with_an_eta_never_wait_as_workers_come_and_go() {
    let (redis, url) = redis();
    let (app, reader) = (App::new("celery_app.py", redis.url()), Reader::open(json!({"celery": {"url": url}})));
    app.run("later 3000 250");
    let before = live(&reader.read()).clone();
    assert_eq!((before.waiting, before.due, before.next_due.is_some()), (Some(0), Some(0), true));

    let mut worker = app.spawn("work");
    wait_until("the worker to take them all", 120, || redis.command(&["HLEN", "unacked"]) == "250");
    reader.wait_for("the same figures from the worker's tasks", |queue| *queue == before);
    worker.stop(Signal::TERM);
    assert_eq!((live(&reader.read()), redis.command(&["LLEN", "live"]).as_str()), (&before, "250"));

    // They go to all four lists of priorities, and some behind the 250.
    app.run("job 0 10");
    assert_eq!(live(&reader.read()).waiting, Some(10));
    assert_eq!(live(&reader.read_at(now() + 3001.0)).waiting, Some(260));
}

#[test]
fn rq_stops_waking_for_scheduled_jobs_once_a_worker_has_ignored_them() {
    let (redis, url) = redis();
    let (app, reader) = (App::new("rq_app.py", redis.url()), Reader::open(json!({"rq": {"url": url}})));
    app.run("later 0");
    assert_eq!(live(&reader.read()).due, Some(1));
    assert_eq!(live(&Reader::open(json!({"rq": {"url": url, "with_scheduler": false}})).read()).due, Some(0));

    let worker = app.spawn("work-without-scheduler");
    reader.wait_for("the job to stop being due", |queue| queue.due == Some(0));
    app.run("job 0 2");
    wait_until("two jobs to finish", 120, || reader.read().completed_total == Some(2));
    drop(worker);
    lua(&redis, "redis.call('DEL', unpack(redis.call('SMEMBERS', 'rq:workers')))");
    let reading = reader.read();
    assert_eq!((live(&reading).due, reading.completed_total), (Some(0), Some(2)));
    assert!(reading.warnings[0].contains("--with-scheduler"));
}

#[test]
fn bullmq_ages_markers_and_limits() {
    let (redis, url) = redis();
    let reader = Reader::open(json!({"bullmq": {"url": url, "prefix": "[x]"}}));
    lua(
        &redis,
        "redis.call('HSET', '[x]:live:meta', 'concurrency', 1); redis.call('LPUSH', '[x]:live:wait', '0:0', '1')",
    );
    redis.command(&["HSET", "[x]:live:1", "timestamp", "1799999900000", "opts", r#"{"delay": 60000}"#]);
    let figures = |later| {
        let queue = live(&reader.read_at(NOW + later)).clone();
        (queue.waiting.unwrap(), queue.wait_ms.unwrap(), queue.wait_is_lower_bound)
    };
    assert_eq!(figures(0.0), (1, 40_000, false));
    redis.command(&["HSET", "[x]:live:1", "processedOn", "1799999970000"]);
    assert_eq!([1.0, 3.0].map(figures), [(1, 0, true), (1, 2000, true)]);
    lua(&redis, "redis.call('LPUSH', '[x]:live:active', '2'); redis.call('SET', '[x]:live:2:lock', 'token')");
    assert_eq!(figures(4.0), (0, 0, true));
}

#[test]
fn where_scan_is_refused_named_queues_are_read_and_others_are_unknown() {
    let (redis, url) = redis();
    redis.command(&["ACL", "SETUSER", "reader", "-scan"]);
    redis.command(&["LPUSH", "bull:live:wait", "1"]);
    let request = Request { now: NOW, named_queues: vec!["live".into(), "idle".into()], ..Default::default() };
    for (library, live_waiting) in [("bullmq", 1), ("celery", 0)] {
        let reading = Reader::open(json!({library: {"url": url}})).ask(&request).unwrap();
        let waiting = [live(&reading), &reading.queues["idle"], &reading.unlisted].map(|queue| queue.waiting);
        assert_eq!(waiting, [Some(live_waiting), Some(0), None]);
    }
}

#[test]
fn celery_ages_a_task_from_when_it_was_first_seen_and_not_from_when_it_became_the_head() {
    let (redis, url) = redis();
    let reader = Reader::open(json!({"celery": {"url": url, "prefix": "shop_"}}));
    let figures = |later| {
        reader.read_at(NOW + later).queues.get("celery").map(|queue| (queue.waiting.unwrap(), queue.wait_ms.unwrap()))
    };
    redis.command(&["LPUSH", "shop_celery", "first", "second"]);
    assert_eq!(figures(0.0), Some((2, 0)));
    redis.command(&["RPOP", "shop_celery"]);
    redis.command(&["LPUSH", "shop_celery", "third"]);
    assert_eq!(figures(4.0), Some((2, 4000)));
    redis.command(&["RPOP", "shop_celery"]);
    assert_eq!(figures(5.0), Some((1, 1000)));
}
