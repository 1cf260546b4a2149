//! The cost of one poll of a large store, beside what the stock agents do to get fewer figures.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/readers/support/mod.rs"]
mod support;

use redis::Commands;
use serde_json::json;
use std::time::{Duration, Instant};
use support::{Backlog, Database, Reader, lua};
use tidegate_testkit::bench::{percentile, report};
use tidegate_testkit::now;

/// The median of some calls, after one that connects and warms the caches.
fn median(calls: usize, mut call: impl FnMut()) -> Duration {
    call();
    let time = |_| {
        let start = Instant::now();
        call();
        start.elapsed()
    };
    percentile((0..calls).map(time).collect(), 0.5)
}

fn main() {
    let postgres = Database::postgres();
    for library in ["delayed_job", "que", "good_job", "solid_queue"] {
        poll_table(&postgres, library, 2_000_000);
    }
    drop(postgres);
    poll_table(&Database::sqlite(), "solid_queue", 2_000_000);
    // Filling MariaDB takes several times as long.
    poll_table(&Database::mariadb(), "delayed_job", 200_000);
    poll_sidekiq("1,000,000 jobs and 100,000 scheduled", 1, 1_000_000, 100_000);
    poll_sidekiq("1,000 queues", 1000, 10, 0);
}

fn poll_table(database: &Database, library: &str, rows: u32) {
    let Backlog { reader, grouped_scan, .. } = Backlog::fill(database, library, rows);
    let scan = median(1, || drop(database.sql(&grouped_scan)));
    let poll = median(31, || assert_eq!(reader.read().queues["small"].waiting, Some(5)));
    let what = format!("poll of {rows} waiting: {library}, {}", database.name());
    report(&what, &format!("{poll:.1?}"), &format!("a grouped scan: {scan:.0?}"), "10 ms");
}

fn poll_sidekiq(what: &str, queues: u32, jobs: u32, scheduled: u32) {
    let (redis, url) = support::redis();
    let job = r#"'{"class":"Job","queue":"q' .. q .. '","enqueued_at":1700000000.5,"args":[' .. n .. ']}'"#;
    lua(
        &redis,
        &format!(
            "for q = 1, {queues} do redis.call('SADD', 'queues', 'q' .. q) for n = 1, {jobs} do redis.call('LPUSH', 'queue:q' .. q, {job}) end end"
        ),
    );
    lua(
        &redis,
        &format!(
            "local q = 1 for n = 1, {scheduled} do redis.call('ZADD', 'schedule', {} + n, {job}) end",
            now() + 3600.0
        ),
    );

    let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    let one_by_one = median(31, || {
        for queue in connection.smembers::<_, Vec<String>>("queues").unwrap() {
            let _: u64 = connection.llen(format!("queue:{queue}")).unwrap();
            let _: String = connection.lindex(format!("queue:{queue}"), -1).unwrap();
        }
    });
    // The mean over 100 polls on the reader's own clock, so that the dearer ones that resample the schedule count.
    let (reader, start) = (Reader::open(json!({"sidekiq": {"url": url}})), now());
    let mut polls = (0..).map(|poll| reader.read_at(start + f64::from(poll) / 4.0).queues.len());
    let poll = median(1, || polls.by_ref().take(100).for_each(|count| assert_eq!(count, queues as usize))) / 100;
    let beside = format!("length and age alone, queue by queue: {one_by_one:.1?}");
    report(&format!("poll of Sidekiq: {what}"), &format!("{poll:.1?}"), &beside, "10 ms");
}
