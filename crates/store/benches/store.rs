//! What history costs to write, keep and read.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sqlx::{AnyConnection, Connection};
use std::time::{Duration, Instant};
use tidegate_policy::Observation;
use tidegate_store::Store;
use tidegate_testkit::bench::{cpu_time, percentile, report};
use tidegate_testkit::{Postgres, now};

const DAY: f64 = 86_400.0;
const MAX_WAIT_MS: Option<f64> = Some(30_000.0);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (folder, postgres) = (tempfile::tempdir().unwrap(), Postgres::start());
    let file = |name: &str| format!("sqlite:{}/{name}.db", folder.path().display());
    for step in [10.0, 1.0] {
        size(&file(&format!("size{step}")), step).await;
    }
    for (name, reads, writes) in [
        ("SQLite", file("reads"), file("writes")),
        ("PostgreSQL", postgres.create_database("reads"), postgres.create_database("writes")),
    ] {
        reading(name, &reads).await;
        writing(name, &writes).await;
    }
}

/// A busy service, in which nearly every figure changes on every line.
fn line(at: f64, random: &mut ChaCha8Rng) -> Observation {
    Observation {
        at: (at * 1e3 + random.random_range(0.0..50.0)).round() / 1e3,
        replicas: 4,
        ready: Some(4),
        waiting: Some(random.random_range(0..200)),
        wait_ms: Some(random.random_range(0..20_000).into()),
        busy: Some(random.random_range(0..20).into()),
        completed: Some(random.random_range(0..100)),
        ..Observation::default()
    }
}

/// Ninety days up to now, as a server leaves them: the last day at `step`, with an hourly snapshot of about 40 KB.
/// Gives the size of that day as plain JSON.
async fn fill(store: &Store, step: f64) -> usize {
    let (mut random, end, mut plain) = (ChaCha8Rng::seed_from_u64(1), now(), 0);
    let (mut at, mut next_snapshot) = (end - 90.0 * DAY, 0.0);
    while at < end {
        let is_recent = at > end - DAY - 3600.0;
        if at >= next_snapshot {
            let figures = (0..if is_recent { 2100 } else { 0 }).map(|_| random.random::<f64>());
            let state = serde_json::to_string(&Vec::from_iter(figures)).unwrap();
            store.record_snapshot("s0", at, &state);
            (next_snapshot, plain) = (at + 3600.0, plain + state.len());
        }
        let observation = line(at, &mut random);
        store.record_observation("s0", &observation, 4, MAX_WAIT_MS);
        plain += if is_recent { serde_json::to_string(&observation).unwrap().len() } else { 0 };
        at += if is_recent { step } else { 100.0 };
        if store.health().queued_bytes > 4 << 20 {
            store.flush().await.unwrap();
            store.sweep(at).await.unwrap();
        }
    }
    store.flush().await.unwrap();
    store.sweep(end).await.unwrap();
    plain
}

async fn size(url: &str, step: f64) {
    let store = Store::open(url).await.unwrap();
    let plain = fill(&store, step).await;
    let in_use = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    let mut connection = AnyConnection::connect(url).await.unwrap();
    let bytes: i64 = sqlx::query_scalar(in_use).fetch_one(&mut connection).await.unwrap();
    let (figure, beside) =
        (format!("{:.1} MB", bytes as f64 / 1e6), format!("one day as JSON lines: {:.1} MB", plain as f64 / 1e6));
    report(&format!("SQLite: 90 days of a service, a line every {step} s"), &figure, &beside, "bounded");
}

async fn median<T>(mut call: impl AsyncFnMut() -> tidegate_store::Result<T>) -> String {
    let mut samples = Vec::new();
    for _ in 0..5 {
        let start = Instant::now();
        call().await.unwrap();
        samples.push(start.elapsed());
    }
    format!("{:.1?}", percentile(samples, 0.5))
}

async fn reading(name: &str, url: &str) {
    let empty = median(async || Store::open(url).await?.close().await).await;
    let store = Store::open(url).await.unwrap();
    fill(&store, 10.0).await;
    // The same history under 199 more names, interleaved by time as a server would have written it.
    let clone = "WITH RECURSIVE more (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM more WHERE n < 199)";
    let sql = format!(
        "{clone} INSERT INTO tidegate_rollups SELECT 's' || n, resolution, start, generation, seq, body \
            FROM tidegate_rollups CROSS JOIN more ORDER BY seq; \
        {clone} INSERT INTO tidegate_history SELECT 's' || n, generation, seq, is_snapshot, at, body \
            FROM tidegate_history CROSS JOIN more ORDER BY seq; {}",
        if store.is_shared() { "ANALYZE" } else { "" }
    );
    let mut connection = AnyConnection::connect(url).await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();

    let lookup = format!("one document: {}", median(async || store.get("gate", "jobs").await).await);
    for (range, seconds) in [("15 minutes", 900.0), ("a day", DAY), ("7 days", 7.0 * DAY), ("90 days", 90.0 * DAY)] {
        let chart = median(async || store.series("s99", now() - seconds, now(), 600).await).await;
        report(&format!("{name}: a chart of {range}, 200 services"), &chart, &lookup, "50 ms");
    }
    for (range, seconds) in [("an hour", 3600.0), ("a day", DAY)] {
        let trends = median(async || store.trends(now() - seconds, now(), 30).await).await;
        report(&format!("{name}: trends over {range} of 200 services"), &trends, &lookup, "50 ms");
    }
    store.close().await.unwrap();
    drop(store);
    let start_up = median(async || {
        let store = Store::open(url).await?;
        for service in 0..200 {
            store.resume(&format!("s{service}")).await?;
        }
        store.close().await
    });
    report(
        &format!("{name}: open and resume 200 services"),
        &start_up.await,
        &format!("open when empty: {empty}"),
        "1 s",
    );
}

/// The CPU of this process in real time, which for PostgreSQL leaves out the server's.
async fn writing(name: &str, url: &str) {
    let (store, mut random) = (Store::open(url).await.unwrap(), ChaCha8Rng::seed_from_u64(1));
    let services = Vec::from_iter((0..10_000).map(|number| format!("service-{number}")));
    for earlier in (1..=8).rev() {
        let at = now() - f64::from(earlier) * 10.0;
        services.iter().for_each(|service| store.record_observation(service, &line(at, &mut random), 4, MAX_WAIT_MS));
    }
    store.flush().await.unwrap();
    let (start, cpu) = (Instant::now(), cpu_time(std::process::id()));
    let mut ticks = tokio::time::interval(Duration::from_millis(100));
    for services in services.chunks(100) {
        ticks.tick().await;
        services
            .iter()
            .for_each(|service| store.record_observation(service, &line(now(), &mut random), 4, MAX_WAIT_MS));
    }
    let share = (cpu_time(std::process::id()) - cpu).as_secs_f64() / start.elapsed().as_secs_f64();
    store.flush().await.unwrap();

    let cpu = cpu_time(std::process::id());
    for service in &services[..200] {
        store.put("baseline", service, &line(now(), &mut random)).await.unwrap();
    }
    let unbatched = (cpu_time(std::process::id()) - cpu).as_secs_f64() * 1000.0 / 200.0;
    let (figure, beside) =
        (format!("{:.1}% of a core", share * 100.0), format!("a transaction for each line: {:.0}%", unbatched * 100.0));
    report(&format!("{name}: writing 10,000 services, a line every 10 s"), &figure, &beside, "a fraction of a core");
}
