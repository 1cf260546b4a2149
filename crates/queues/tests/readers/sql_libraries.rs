//! The traps of each library in a database.

use crate::support::{Backlog, Database, Reader, at, fixture, live, statement};
use serde_json::json;
use std::collections::BTreeMap;
use tidegate_queues::Request;

const NOW: f64 = 1_800_000_000.0;

/// Seeded jobs in awkwardly named queues: the index walk must agree with plain arithmetic.
fn check_walk(database: Database) {
    database.sql(&fixture("solid_queue.sql"));
    let names = ["a", "a'; DROP TABLE x --", "b\\", "é\"%", "z"];
    let (mut seed, mut rows, mut expected) = (1_u64, Vec::new(), BTreeMap::new());
    for id in 0..300 {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let (name, priority, age) =
            (names[(seed >> 33) as usize % 5], (seed >> 40) as i64 % 7 - 3, (seed >> 48) % 1000);
        let literal = name.replace('\'', "''");
        let literal =
            if matches!(database, Database::Mariadb { .. }) { literal.replace('\\', "\\\\") } else { literal };
        rows.push(format!("({id}, '{literal}', {priority}, {})", at(NOW - age as f64)));
        let (count, oldest): &mut (u64, u64) = expected.entry(name).or_default();
        (*count, *oldest) = (*count + 1, (*oldest).max(age * 1000));
    }
    database.sql(&format!("INSERT INTO solid_queue_ready_executions VALUES {}", rows.join(", ")));
    let reader = Reader::open(json!({"solid_queue": {"url": database.url()}}));
    let reading = reader.read_at(NOW);
    let figures =
        reading.queues.iter().map(|(name, queue)| (name.as_str(), (queue.waiting.unwrap(), queue.wait_ms.unwrap())));
    assert_eq!(figures.collect::<BTreeMap<_, _>>(), expected);

    assert_eq!(reader.advise(), [""; 0]);
    let on_table = if matches!(database, Database::Mariadb { .. }) { " ON solid_queue_ready_executions" } else { "" };
    database.sql(&format!("DROP INDEX poll_by_queue{on_table}"));
    database.sql(statement(&reader.advise()[0]));
    assert_eq!((reader.advise(), reader.read_at(NOW)), (vec![], reading));
}

#[test]
fn the_walk_in_postgres() {
    check_walk(Database::postgres());
}

#[test]
fn the_walk_in_sqlite() {
    check_walk(Database::sqlite());
}

#[test]
#[ignore = "slow: sets up MariaDB"]
fn the_walk_in_mariadb() {
    check_walk(Database::mariadb());
}

#[test]
fn counting_stops_at_a_cap_that_the_caller_may_raise() {
    let database = Database::postgres();
    database.sql(&fixture("good_job.sql"));
    database.sql(&format!(
        "INSERT INTO good_jobs (queue_name, scheduled_at) SELECT 'live', {} FROM generate_series(1, 12000)",
        at(NOW - 9.0)
    ));
    let reader = Reader::open(json!({"good_job": {"url": database.url()}}));
    for (count_up_to, waiting, capped) in [(0, 10_000, true), (20_000, 12_000, false)] {
        let queue = live(&reader.ask(&Request { now: NOW, count_up_to, ..Default::default() }).unwrap()).clone();
        assert_eq!((queue.waiting, queue.capped, queue.wait_ms), (Some(waiting), capped, Some(9000)));
    }
}

#[test]
fn good_job_pauses_cron_and_finished_rows() {
    let database = Database::postgres();
    database.sql(&fixture("good_job.sql"));
    let (reader, time) = (Reader::open(json!({"good_job": {"url": database.url()}})), at(NOW));
    database.sql(&format!(
        "INSERT INTO good_jobs (queue_name, scheduled_at, job_class, labels) VALUES \
         ('live', {time}, 'It''s\\', NULL), ('live', {time}, 'Other', '{{slow}}'), ('live', {time}, NULL, NULL)"
    ));
    database
        .sql(r#"INSERT INTO good_job_settings VALUES ('pauses', '{"job_classes": ["It''s\\"], "labels": ["slow"]}')"#);
    let reading = reader.read_at(NOW);
    assert_eq!((live(&reading).waiting, live(&reading).completed_total, &reading.keep_awake), (Some(1), None, &None));

    database.sql(&format!("UPDATE good_jobs SET finished_at = {}, cron_key = 'nightly'", at(NOW + 5.0)));
    let completed = [1.0, 10.0, 10.0, 20.0].map(|later| live(&reader.read_at(NOW + later)).completed_total);
    assert_eq!(completed, [0, 3, 3, 3].map(Some));
    assert!(reader.read_at(NOW).keep_awake.unwrap().contains("cron"));
}

#[test]
fn solid_queue_blocked_jobs_and_recurring_tasks() {
    let database = Database::sqlite();
    database.sql(&fixture("solid_queue.sql").replace("solid_queue_", "shop_solid_queue_"));
    let reader = Reader::open(json!({"solid_queue": {"url": database.url(), "prefix": "shop_"}}));
    database.sql(&format!(
        "INSERT INTO shop_solid_queue_blocked_executions VALUES (1, 'live', {0}), (2, 'live', {0})",
        at(NOW)
    ));
    let figures = |now| (live(&reader.read_at(now)).waiting, live(&reader.read_at(now)).due);
    assert_eq!([NOW - 1.0, NOW + 1.0].map(figures), [(Some(0), Some(0)), (Some(0), Some(1))]);
    database.sql("INSERT INTO shop_solid_queue_recurring_tasks VALUES ('every hour')");
    assert!(reader.read().keep_awake.unwrap().contains("recurring"));
}

#[test]
fn delayed_job_in_a_table_and_a_zone_of_its_own() {
    let database = Database::postgres();
    database.sql(&(fixture("delayed_job-4.1.9.sql") + "ALTER TABLE delayed_jobs RENAME TO tasks"));
    let settings =
        json!({"url": database.url(), "table": "public.tasks", "time_zone": "Europe/Paris", "max_run_time": "6h"});
    let reader = Reader::open(json!({"delayed_job": settings}));
    let reading = reader.read_at(1_799_089_003.628 - 3600.0);
    assert_eq!((reading.queues["default"].wait_ms, reading.queues["imports"].busy), (Some(15_034), Some(1)));
    assert_eq!(reading.completed_total, Some(0));
    database.sql("DELETE FROM tasks WHERE queue = 'nightly'");
    tidegate_testkit::wait_until("PostgreSQL to count two jobs", 120, || reader.read().completed_total == Some(2));
}

/// Polls a backlog of 100,000 jobs, and counts the rows that the database touched for it.
fn check_cost(database: &Database, library: &str, rows_read: impl Fn(&str) -> String) {
    let Backlog { reader, table, grouped_scan } = Backlog::fill(database, library, 100_000);
    let rows_read = || database.sql(&rows_read(table)).parse::<u64>().unwrap();
    let before = rows_read();
    let reading = reader.read();
    assert_eq!(["large", "small"].map(|name| reading.queues[name].waiting), [Some(10_000), Some(5)]);
    // PostgreSQL publishes a connection's counts when it closes.
    drop(reader);
    let touched =
        tidegate_testkit::eventually("the counts", 120, || Some(rows_read() - before).filter(|rows| *rows >= 10_000));
    assert!(touched < 40_000, "{library} in {} touched {touched} rows", database.name());
    assert_eq!(database.sql(&grouped_scan).lines().count(), 2);
}

#[test]
fn a_poll_of_postgres_touches_few_rows() {
    let database = Database::postgres();
    for library in ["delayed_job", "que", "good_job", "solid_queue"] {
        // A scan of the table in place of the walk would never reach the count that is awaited.
        check_cost(&database, library, |table| {
            format!("SELECT coalesce(sum(idx_tup_read), 0) FROM pg_stat_user_indexes WHERE relname = '{table}'")
        });
    }
}

#[test]
#[ignore = "slow: sets up MariaDB"]
fn a_poll_of_mariadb_touches_few_rows() {
    let database = Database::mariadb();
    for library in ["delayed_job", "solid_queue"] {
        check_cost(&database, library, |_| {
            "SELECT sum(variable_value) FROM information_schema.global_status WHERE variable_name LIKE 'handler_read%'"
                .into()
        });
    }
}
