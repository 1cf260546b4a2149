//! The sources whose figures the user points out, and quivr's.

use crate::support::{Database, RUNTIME, Reader, Server, live};
use serde_json::json;
use std::io::Write;
use std::time::Duration;
use tidegate_queues::{QuivrConfig, QuivrReader};
use tidegate_wire::reading::QueueReading;

#[test]
fn http_sends_its_credentials_and_takes_only_numbers() {
    let server = Server::start();
    let url = server.url() + "/stats?key=hunter2";
    let reader = Reader::open(json!({"http": {
        "url": url, "token": "hunter2", "headers": {"X-Team": "shop"}, "waiting": "/a~1b", "wait_seconds": "/age", "completed": "/done"
    }}));
    server.reply(200, json!({"a/b": 7, "age": 1.5, "done": 90}));
    let expected =
        QueueReading { waiting: Some(7), wait_ms: Some(1500), completed_total: Some(90), ..Default::default() };
    assert_eq!(reader.read().queues["default"], expected);
    let request = &server.requests()[0];
    assert!(request.contains("authorization: Bearer hunter2\r\n") && request.contains("x-team: shop\r\n"), "{request}");

    for bad in [json!(null), json!(-1), json!("7"), json!([7]), json!(true)] {
        server.reply(200, json!({"a/b": bad, "age": 1, "done": 1}));
        assert!(reader.error().starts_with("`waiting` is absent, null, negative or not a number"));
    }
    let deep = "[".repeat(100_000);
    let cases = [
        (200, r#"{"a/b": 1}"#, "`wait_seconds`"),
        (200, &deep, "not JSON"),
        (302, "", "redirect"),
        (401, "hunter2", "credentials"),
    ];
    for (status, body, words) in cases {
        server.reply(status, body);
        let error = reader.error();
        assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
    }
    assert!(server.requests().iter().all(|request| request.starts_with("GET /stats?")));

    server.answer(|_, stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        loop {
            stream.write_all(&[b' '; 65_536])?;
        }
    });
    assert!(reader.error().ends_with("it is over 1 MiB"));
}

#[test]
fn prometheus_wants_exactly_one_number() {
    let server = Server::start();
    let reader = Reader::open(json!({"prometheus": {"url": server.url(), "queue": "live", "waiting": "depth"}}));
    let series = |number| json!({"metric": {}, "value": [1.0, number]});
    let answer =
        |kind, result| server.reply(200, json!({"status": "success", "data": {"resultType": kind, "result": result}}));
    answer("scalar", json!([1.0, "0.25"]));
    assert_eq!(live(&reader.read()).waiting, Some(1));
    let cases = [
        ("vector", json!([]), "or vector(0)"),
        ("vector", json!([series("1"), series("2")]), "2 series"),
        ("vector", json!([series("NaN")]), "not a number"),
        ("vector", json!([series("+Inf")]), "not a number"),
        ("matrix", json!([]), "instant vector"),
    ];
    for (kind, result, words) in cases {
        answer(kind, result);
        assert!(reader.error().contains(words), "{}", reader.error());
    }
}

#[test]
fn quivr_is_as_strict_as_its_own_autoscaler() {
    let server = Server::start();
    let config = QuivrConfig { url: server.url() + "/v0/admin/queues", token: " key\n".into(), ..Default::default() };
    let reader = QuivrReader::new(&config).unwrap();
    let waiting = |status, body: &str| {
        server.reply(status, body);
        RUNTIME.block_on(reader.waiting("bulk")).map_err(|error| error.0)
    };
    let bulk = |count| format!(r#"{{"queues": {{"bulk": {{"waiting": {count}, "in_progress": "?"}}, "live": 5}}}}"#);
    assert_eq!(waiting(200, &bulk("9223372036854775807")), Ok(i64::MAX as u64));
    assert!(
        server.requests()[0].starts_with("GET /v0/admin/queues ") && server.requests()[0].contains("Bearer key\r\n")
    );
    for count in ["null", "-1", "\"3\"", "1.0", "1e3", "9223372036854775808"] {
        assert_eq!(waiting(200, &bulk(count)).unwrap_err(), "bulk waiting count missing or invalid", "{count}");
    }
    let largest = bulk("1") + &" ".repeat((1 << 20) - bulk("1").len());
    assert_eq!(waiting(200, &largest), Ok(1));
    let failures = [
        (200, "{}".into(), "bulk waiting count missing or invalid"),
        (200, bulk("1") + "{}", "invalid API JSON response"),
        (200, largest + " ", "API response unreadable or too large"),
        (503, bulk("1"), "API HTTP status 503"),
        (201, bulk("1"), "API HTTP status 201"),
        (307, bulk("1"), "API request failed"),
    ];
    for (status, body, error) in failures {
        assert_eq!(waiting(status, &body).unwrap_err(), error);
    }

    server.reply(200, json!({"queues": {"bulk": {"waiting": 0}, "live": {"waiting": 4200, "in_progress": 16, "oldest_waiting_age_seconds": 81.5}}}));
    let reading = Reader::open(json!({"quivr": {"url": config.url, "token": "key"}})).read();
    assert_eq!(
        *live(&reading),
        QueueReading { waiting: Some(4200), wait_ms: Some(81_500), busy: Some(16), ..Default::default() }
    );
    assert_eq!((reading.queues["bulk"].busy, reading.busy_lag), (None, 60.0));
}

#[test]
fn a_trickling_body_runs_into_the_time_limit() {
    let server = Server::start();
    server.answer(|_, stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        loop {
            stream.write_all(b" ")?;
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    let error = Reader::open(json!({"quivr": {"url": server.url(), "token": "key", "timeout": "1s"}})).error();
    assert!(["API response unreadable or too large", "API request failed"].contains(&error.as_str()), "{error}");
}

#[test]
fn rabbitmq_figures_that_are_absent_or_celerys_are_unknown() {
    let server = Server::start();
    let reader = Reader::open(json!({"rabbitmq": {"url": server.url(), "vhost": "a/b"}}));
    server.reply(200, json!([{"name": "live"}]));
    assert_eq!(*live(&reader.read()), QueueReading::default());
    assert!(server.requests()[0].starts_with("GET /api/queues/a%2Fb?columns="));

    let queue =
        json!({"name": "live", "messages_ready": 2, "messages_unacknowledged": 4, "head_message_timestamp": ""});
    server.reply(200, json!([queue, {"name": "celery@box.celery.pidbox"}]));
    let expected = QueueReading { waiting: Some(2), reserved: Some(4), ..Default::default() };
    assert_eq!(reader.read().queues, [("live".into(), expected)].into());
}

fn check_own_queries(database: Database) {
    database.sql(
        "CREATE TABLE tasks (queue varchar(20), age real); INSERT INTO tasks VALUES ('a', 1.5), ('a', 2.5), ('b', 0)",
    );
    // As the owner, so that only the reader stands between a query and the table.
    let reader = |query: &str| Reader::open(json!({"sql": {"url": database.owner_url(), "query": query}}));
    assert_eq!(reader("SELECT count(*) FROM tasks -- all of them").read().queues["default"].waiting, Some(3));
    let grouped = |filter| {
        format!("SELECT queue, count(*) AS waiting, max(age) AS wait_seconds FROM tasks WHERE {filter} GROUP BY queue")
    };
    let queue =
        |waiting, wait_ms| QueueReading { waiting: Some(waiting), wait_ms: Some(wait_ms), ..Default::default() };
    assert_eq!(reader(&grouped("age > 0")).read().queues, [("a".into(), queue(2, 2500))].into());
    assert_eq!(reader(&grouped("age > 9")).read().unlisted, queue(0, 0));

    let mistakes = [
        ("SELECT max(age) FROM tasks WHERE age > 9", "null"),
        ("SELECT -1 AS waiting", "negative"),
        ("SELECT 'many' AS waiting", "not a number"),
        ("SELECT age FROM tasks WHERE age > 9", "no row"),
        ("SELECT age FROM tasks", "one row"),
        ("SELECT 1 AS busy", "no `waiting`"),
        ("SELECT 1 AS waiting, 2 AS bussy", "\"bussy\" is not a figure"),
        ("DELETE FROM tasks RETURNING 1", "syntax"),
        ("DROP TABLE tasks", "syntax"),
    ];
    for (query, words) in mistakes {
        let error = reader(query).error();
        assert!(error.contains(words), "{query}: {error}");
    }
    match database {
        Database::Postgres(_) => {
            database.sql("CREATE FUNCTION purge() RETURNS int LANGUAGE sql AS 'DELETE FROM tasks RETURNING 1'");
            assert!(reader("SELECT purge()").error().contains("read-only"));
            assert!(reader("SELECT count(*) FROM pg_sleep(60)").error().contains("statement timeout"));
        }
        Database::Mariadb { .. } => {
            assert!(reader("SELECT sleep(60) AS waiting").error().contains("max_statement_time"))
        }
        Database::Sqlite(_) => {
            let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
            assert!(reader(endless).error().contains("interrupted"));
        }
    }
    assert_eq!(database.sql("SELECT count(*) FROM tasks"), "3");
}

#[test]
fn own_queries_in_postgres() {
    check_own_queries(Database::postgres());
}

#[test]
#[ignore = "slow: spins until the statement limit"]
fn own_queries_in_sqlite() {
    check_own_queries(Database::sqlite());
}

#[test]
#[ignore = "slow: sets up MariaDB"]
fn own_queries_in_mariadb() {
    check_own_queries(Database::mariadb());
}
