//! Real Sidekiq workers, with jobs longer than their grace period, are scaled down again and again.

use crate::app::{APPS, application, assert_each_ran_once, count_is, journal, ruby};
use std::process::Command;
use tidegate_testkit::{Redis, Tidegate, run, wait_until};

const SIDEKIQ: &str = r#""sidekiq", "--require", "APPS/sidekiq.rb", "--concurrency", "1", "--timeout", "2""#;
const ROUNDS: usize = 3;

/// The rule wants one replica again as soon as nothing waits, whatever is running.
fn worker_on(platform: &str, redis: &Redis) -> Tidegate {
    let config = r#"
        [service.worker]
        kind = "worker"
        max = 4
        rule.backlog = { per_replica = 1, downscale_window = "0s", min_scale_interval = "0s" }
        source.sidekiq = { url = "${REDIS_URL}" }
    "#;
    application(&format!("{config}platform.{platform}"), "REDIS_URL", &redis.url())
}

/// Gives the fewest replicas that were set while both long jobs of a round were running, after its short ones.
fn grow_and_shrink(tidegate: &Tidegate) -> u64 {
    let mut fewest = u64::MAX;
    for round in 1..=ROUNDS {
        ruby(tidegate, "sidekiq", &[&format!("short{round}"), "24", "0.5"]);
        ruby(tidegate, "sidekiq", &[&format!("long{round}"), "2", "25"]);
        tidegate.wait_for("worker", "four replicas", 60, count_is(4));
        let long = |event| {
            journal(tidegate, event).iter().filter(|(name, _)| name.starts_with(&format!("long{round}"))).count()
        };
        wait_until("a long job to end", 120, || {
            let replicas = tidegate.service("worker")["replicas"].as_u64().unwrap();
            let has_ended = long("end") > 0;
            fewest = if has_ended { fewest } else { fewest.min(replicas) };
            has_ended
        });
        wait_until("every job to end", 120, || journal(tidegate, "end").len() >= round * 26);
        tidegate.wait_for("worker", "one replica", 120, count_is(1));
    }
    assert_each_ran_once(tidegate, ROUNDS * 26);
    fewest
}

#[test]
#[ignore = "slow: waits for long jobs and Sidekiq's heartbeats"]
fn idle_replicas_go_and_no_job_is_cut_where_a_replica_can_be_chosen() {
    let redis = Redis::start();
    let mut tidegate = worker_on(&format!(r#"local = {{ command = [{SIDEKIQ}], grace = "3s" }}"#), &redis);
    tidegate.start();
    assert_eq!(grow_and_shrink(&tidegate), 2);
}

#[test]
#[ignore = "slow: waits for long jobs and Sidekiq's heartbeats"]
fn the_count_is_held_and_no_job_is_cut_where_the_highest_number_goes_first() {
    /// Its workers outlive tidegate, and must not outlive the test.
    struct Emptied(Tidegate);
    impl Drop for Emptied {
        fn drop(&mut self) {
            run(Command::new(format!("{APPS}/fleet")).args(["set", "0"]).current_dir(self.0.folder()));
        }
    }

    let redis = Redis::start();
    let programs = format!(r#"read = ["APPS/fleet", "read"], set = ["APPS/fleet", "set", "{{count}}", {SIDEKIQ}]"#);
    let mut fleet = Emptied(worker_on(&format!(r#"command = {{ {programs}, grace = "3s" }}"#), &redis));
    fleet.0.age_target("worker");
    fleet.0.start();
    assert_eq!(grow_and_shrink(&fleet.0), 4);
}
