//! From zero to several workers and back.

use crate::app::{application, assert_each_ran_once, assert_replays, count_is, history, journal, ruby};
use tidegate_testkit::{Postgres, Redis, Tidegate, now, wait_until};

const SIDEKIQ: &str = r#"
[service.worker]
kind = "worker"
max_wait = "5s"
min = 0
max = 4
source.sidekiq = { url = "${REDIS_URL}" }
platform.local = { command = ["sidekiq", "--require", "APPS/sidekiq.rb", "--concurrency", "2"] }
"#;

const DELAYED_JOB: &str = r#"
[service.worker]
kind = "worker"
max_wait = "5s"
min = 0
max = 4
source.delayed_job = { url = "${DATABASE_URL}" }
platform.local = { command = ["ruby", "APPS/delayed_job.rb", "work"] }
"#;

/// Gives the seconds from the burst until its last job ended.
fn burst(tidegate: &mut Tidegate, app: &str, jobs: usize) -> f64 {
    tidegate.start();
    tidegate.wait_for("worker", "an empty queue", 30, |state| state["observation"]["waiting"] == 0);
    assert_eq!(tidegate.service("worker")["replicas"], 0);
    let began = now();
    ruby(tidegate, app, &["job", &jobs.to_string(), "1"]);
    wait_until("every job to end", 120, || journal(tidegate, "end").len() >= jobs);
    tidegate.wait_for("worker", "zero replicas", 180, count_is(0));

    assert_each_ran_once(tidegate, jobs);
    assert_replays(tidegate, "worker");
    let most = history(tidegate, "worker").iter().filter_map(|line| line["ready"].as_u64()).max();
    assert!(most >= Some(3), "at most {most:?} were ready");
    journal(tidegate, "end").into_iter().map(|(_, at)| at - began).fold(0.0, f64::max)
}

#[test]
fn sidekiq_workers_finish_a_burst_within_forty_seconds_of_a_cold_start_and_go_back_to_zero() {
    let redis = Redis::start();
    let took = burst(&mut application(SIDEKIQ, "REDIS_URL", &redis.url()), "sidekiq", 100);
    println!("100 jobs took {took:.1} s");
    assert!(took <= 40.0, "100 jobs took {took:.1} s");
}

#[test]
fn delayed_job_workers_finish_a_burst_and_go_back_to_zero() {
    let postgres = Postgres::start();
    let mut tidegate = application(DELAYED_JOB, "DATABASE_URL", &postgres.url());
    ruby(&tidegate, "delayed_job", &["migrate"]);
    println!("50 jobs took {:.1} s", burst(&mut tidegate, "delayed_job", 50));
}

#[test]
fn a_scheduled_job_finds_a_worker_ready_when_it_falls_due() {
    let redis = Redis::start();
    let mut tidegate = application(&format!("{SIDEKIQ}boot = \"10s\""), "REDIS_URL", &redis.url());
    ruby(&tidegate, "sidekiq", &["later", "1", "0", "45"]);
    tidegate.start();
    let waiting = tidegate.wait_for("worker", "the job", 30, |state| state["queues"]["default"]["next_due"].is_f64());
    wait_until("the job to end", 120, || journal(&tidegate, "end").len() == 1);

    let lines = history(&tidegate, "worker");
    let first_ready = lines.iter().find(|line| line["ready"] == 1).unwrap()["at"].as_f64();
    assert_eq!(waiting["replicas"], 0);
    assert!(first_ready < waiting["queues"]["default"]["next_due"].as_f64());
}
