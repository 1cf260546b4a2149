//! States that real workers left, read at the moment of their capture.

use crate::support::{Connection, Database, Reader, fixture, redis, statement};
use serde_json::json;
use tidegate_wire::reading::Reading;

/// A line for each queue: waiting, wait_ms, busy, due, and the seconds until next_due.
fn table(reading: &Reading, now: f64) -> Vec<String> {
    let rows = reading.queues.iter().map(|(name, queue)| {
        let [waiting, wait_ms, busy, due] = [queue.waiting, queue.wait_ms, queue.busy, queue.due].map(Option::unwrap);
        let next_due = queue.next_due.map_or("-".into(), |at| format!("{:.0}", at - now));
        format!("{name}: {waiting} {wait_ms} {busy} {due} {next_due}")
    });
    rows.collect()
}

/// A line for each worker.
fn workers(reading: &Reading) -> Vec<String> {
    let rows = reading.workers.iter().flatten().map(|worker| {
        let (queues, quiet) = (worker.queues.join(","), if worker.quiet { " quiet" } else { "" });
        format!("{} [{queues}] {}/{}{quiet}", worker.host, worker.busy, worker.slots.unwrap())
    });
    rows.collect()
}

fn replay(library: &str, version: &str, prefix: &str, now: f64) -> Reading {
    let (redis, url) = redis();
    let commands: Vec<Vec<String>> =
        serde_json::from_str(&fixture(&format!("{library}-{version}.redis.json"))).unwrap();
    for mut command in commands {
        command[1].insert_str(0, prefix);
        redis.command(&command.iter().map(String::as_str).collect::<Vec<_>>());
    }
    let prefix = Some(prefix.trim_end_matches(':')).filter(|prefix| !prefix.is_empty());
    Reader::open(json!({library: {"url": url, "prefix": prefix}})).read_at(now)
}

#[test]
fn sidekiq_6_7_and_8() {
    let recordings = [
        ("6.4.1", "shop:", 1_799_088_874.899, [52_136, 42_119, 40_116], [35, 86_360, 3536], 10.0),
        ("7.3.10", "", 1_799_088_874.186, [47_231, 37_220, 35_216], [40, 86_365, 3538], 20.0),
        ("8.1.7", "", 1_799_088_874.503, [47_186, 37_180, 35_179], [40, 86_365, 3540], 20.0),
    ];
    for (version, prefix, now, [default, mailers, reports], [soon, tomorrow, retry], busy_lag) in recordings {
        let reading = replay("sidekiq", version, prefix, now);
        let queues = [
            format!("default: 4 {default} 2 1 -"),
            "drained: 0 0 0 0 -".into(),
            "imports: 0 0 0 0 -".into(),
            format!("mailers: 2 {mailers} 1 0 {soon}"),
            format!("nightly: 0 0 0 1 {tomorrow}"),
            format!("reports: 1 {reports} 1 0 -"),
            format!("webhooks: 0 0 0 1 {retry}"),
        ];
        assert_eq!(table(&reading, now), queues, "{version}");
        // worker.5 was killed too lately to tell from a stall, so its replica is not offered as idle.
        let listed = ["worker.2 [default,mailers] 3/3", "worker.3 [reports] 1/2 quiet", "worker.5 [imports] 1/1 quiet"];
        assert_eq!(workers(&reading), listed, "{version}");
        assert_eq!(
            reading.queues["default"].busy_since,
            Some(if version == "7.3.10" { 1_799_088_813.0 } else { 1_799_088_814.0 })
        );
        assert_eq!((reading.completed_total, reading.busy_lag, reading.warnings), (Some(8), busy_lag, vec![]));
    }
}

#[test]
fn resque() {
    let now = 1_799_089_220.672;
    let reading = replay("resque", "3.0.0", "", now);
    let queues = [
        "default: 4 0 1 0 -",
        "drained: 0 0 0 0 -",
        "imports: 0 0 0 0 -",
        "mailers: 2 0 1 0 34",
        "nightly: 0 0 0 0 86084",
        "reports: 1 0 0 0 -",
    ];
    assert_eq!(table(&reading, now), queues);
    let listed = [
        "worker.2 [default] 1/1",
        "worker.3 [mailers,default] 1/1",
        "worker.5 [drained] 0/1",
        "worker.6 [reports] 0/1",
    ];
    assert_eq!(workers(&reading), listed);
    assert!(reading.queues["default"].wait_is_lower_bound && reading.warnings[0].contains("resque-scheduler"));
    assert_eq!(reading.completed_total, Some(4));
}

#[test]
fn delayed_job_with_and_without_the_advised_index() {
    let recordings = [
        (Database::postgres(), "delayed_job-4.1.9.sql", 1_799_089_003.628, [8017, 15_034, 3_615_533, 4010, 9369]),
        (Database::sqlite(), "delayed_job-4.1.9-sqlite.sql", 1_799_089_003.666, [8021, 15_047, 3_615_588, 4014, 9387]),
    ];
    for (database, file, now, [unnamed, default, imports, nightly, webhooks]) in recordings {
        database.sql(&fixture(file));
        let queues = [
            format!(": 2 {unnamed} 0 0 -"),
            format!("default: 4 {default} 1 0 -"),
            // It has waited since its stale lock ran out.
            format!("imports: 1 {imports} 0 0 -"),
            "mailers: 0 0 1 0 34".into(),
            format!("nightly: 1 {nightly} 0 0 86394"),
            format!("webhooks: 1 {webhooks} 0 0 3585"),
        ];
        let open = || Reader::open(json!({"delayed_job": {"url": database.url()}}));
        let scanned = open().read_at(now);
        assert_eq!(table(&scanned, now), queues, "{file}");
        assert_eq!(workers(&scanned), ["worker.3 [default] 1/1", "worker.4 [mailers] 1/1"]);

        database.sql(statement(&open().advise()[0]));
        assert_eq!((open().read_at(now), open().advise()), (scanned, vec![]), "{file}");
        assert_eq!(table(&open().read_without_replicas(now), now)[1], format!("default: 4 {default} 0 0 14385"));
    }
}

#[test]
fn que() {
    let (database, now) = (Database::postgres(), 1_799_088_916.562_1);
    database.sql(&(fixture("que-2.4.1.sql") + "UPDATE que_lockers SET pid = -pid"));
    // The last is no worker: others use advisory locks too.
    let _connections = [(30_482, 20, 20), (30_486, 7, 17), (0, 21, 21)].map(|(pid, first, last)| {
        let mut connection = Connection::open(&database);
        connection.sql(&format!(
            "UPDATE que_lockers SET pid = pg_backend_pid() WHERE pid = -{pid}; \
             SELECT pg_advisory_lock(id) FROM generate_series({first}::bigint, {last}) id"
        ));
        connection
    });
    let reader = Reader::open(json!({"que": {"url": database.url()}}));
    let reading = reader.read_at(now);
    let queues = [
        // Of 11 locked jobs 3 run, and the rest wait with the 2 that are not locked.
        "default: 10 10894 3 0 -",
        "imports: 1 8868 0 0 -",
        "mailers: 0 0 1 0 32",
        "nightly: 1 6143 0 0 86392",
        "webhooks: 1 7624 0 0 3588",
    ];
    assert_eq!(table(&reading, now), queues);
    let mut listed = workers(&reading);
    listed.sort();
    assert_eq!(listed, ["worker.2 [default] 3/3", "worker.3 [mailers] 1/2"]);
    assert_eq!(reader.advise(), [""; 0]);

    // Que 1.0 has no such column, and dropping it drops the index.
    database.sql("ALTER TABLE que_jobs DROP COLUMN job_schema_version");
    assert_eq!(table(&reader.read_at(now), now), queues);
    database.sql(statement(&reader.advise()[0]));
    assert_eq!(reader.advise(), [""; 0]);
}
