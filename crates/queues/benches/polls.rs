//! The cost of one poll of a large store, beside what the stock agents do to get fewer figures.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/readers/support/mod.rs"]
mod support;

use redis::Commands;
use serde_json::json;
use std::time::{Duration, Instant};
use support::{Database, Reader, at, fixture, lua, statement};
use tidegate_testkit::bench::{percentile, report};
use tidegate_testkit::now;

const ROWS: u32 = 2_000_000;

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
    let (time, queue) = (at(now() - 60.0), "CASE WHEN n <= 5 THEN 'small' ELSE 'large' END");
    let delayed_job = format!("delayed_jobs (id, handler, queue, run_at) SELECT n, '', {queue}, {time}");
    let que = format!("que_jobs (id, job_class, job_schema_version, queue, run_at) SELECT n, '', 2, {queue}, {time}");
    let good_job = format!("good_jobs (queue_name, scheduled_at) SELECT {queue}, {time}");
    let solid_queue = format!("solid_queue_ready_executions SELECT n, {queue}, 0, {time}");
    poll_table(&postgres, "delayed_job", "delayed_job-4.1.9.sql", &delayed_job, "queue, min(run_at)");
    poll_table(&postgres, "que", "que-2.4.1.sql", &que, "queue, min(run_at)");
    poll_table(&postgres, "good_job", "good_job.sql", &good_job, "queue_name, min(scheduled_at)");
    poll_table(&postgres, "solid_queue", "solid_queue.sql", &solid_queue, "queue_name, min(created_at)");
    drop(postgres);
    poll_table(&Database::sqlite(), "delayed_job", "delayed_job-4.1.9-sqlite.sql", &delayed_job, "queue, min(run_at)");
    poll_table(&Database::mariadb(), "delayed_job", "delayed_job-mysql.sql", &delayed_job, "queue, min(run_at)");
    poll_sidekiq("1,000,000 jobs and 100,000 scheduled", 1, 1_000_000, 100_000);
    poll_sidekiq("1,000 queues", 1000, 10, 0);
}

fn poll_table(database: &Database, library: &str, schema: &str, rows: &str, grouped: &str) {
    let (name, numbers, tidy) = match database {
        Database::Postgres(_) => ("PostgreSQL", format!("generate_series(1, {ROWS}) n"), "VACUUM ANALYZE"),
        Database::Mariadb { .. } => {
            ("MariaDB", format!("(SELECT seq AS n FROM seq_1_to_{ROWS}) numbers"), "ANALYZE TABLE")
        }
        Database::Sqlite(_) => ("SQLite", format!("(SELECT value AS n FROM generate_series(1, {ROWS}))"), "ANALYZE"),
    };
    // Indexes are quicker to build after the rows, and no poll uses Que's GIN ones.
    let (table, schema) = (rows.split(' ').next().unwrap(), fixture(schema));
    let lines = schema.lines().filter(|line| !line.contains("USING gin"));
    let (indexes, tables): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("CREATE INDEX"));
    database.sql(&format!(
        "{}\nDELETE FROM {table}; INSERT INTO {rows} FROM {numbers}; {}",
        tables.join("\n"),
        indexes.concat()
    ));
    let reader = Reader::open(json!({library: {"url": database.url()}}));
    reader.advise().iter().for_each(|advice| drop(database.sql(statement(advice))));
    database.sql(&format!("{tidy} {table}"));

    let scan = format!("SELECT {grouped}, count(*) FROM {table} GROUP BY 1");
    let scan = median(1, || drop(database.sql(&scan)));
    let poll = median(31, || assert_eq!(reader.read().queues["small"].waiting, Some(5)));
    let what = format!("poll of 2,000,000 waiting: {library}, {name}");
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
