//! The built-in adapters, on real stores. The readers' own tests cover what they read.

use crate::server::Server;
use crate::*;
use tidegate_testkit::{Postgres, Redis};

#[test]
fn those_with_a_url_turn_themselves_on_and_one_without_its_tables_spoils_nothing() {
    let (server, redis, postgres) = (Server::up(), Redis::start(), Postgres::start());
    let job = format!(r#"{{"class":"Mail","queue":"mail","enqueued_at":{}}}"#, tidegate_testkit::now() - 60.0);
    redis.command(&["SADD", "queues", "mail"]);
    redis.command(&["LPUSH", "queue:mail", &job, &job]);
    redis.command(&["SADD", "resque:queues", "files"]);
    redis.command(&["RPUSH", "resque:queue:files", r#"{"class":"File","args":[]}"#]);
    postgres.sql(
        "CREATE TABLE delayed_jobs (id serial PRIMARY KEY, priority int DEFAULT 0, attempts int DEFAULT 0, queue text,
            run_at timestamp, locked_at timestamp, failed_at timestamp, locked_by text, created_at timestamp);
        INSERT INTO delayed_jobs (queue, run_at) VALUES ('mail', '2020-01-01'), ('reports', '2020-01-01')",
    );
    let _agent = quick_agent(&server.url()).0.redis_url(redis.url()).database_url(postgres.url()).start();
    server.next("a reading", |report| !report.queues.is_empty());
    let report = server.next("every store", |report| report.queues.len() == 4);
    assert_eq!(report.software.adapters, ["sidekiq", "resque", "delayed_job", "que"]);
    assert_eq!(["default", "files", "mail", "reports"].map(|name| report.queues[name].waiting), [0, 1, 3, 1].map(Some));
    assert!(report.error.unwrap().contains("adapter que failed"));
}
