//! A restart of tidegate, and changes that others make meanwhile, on a platform that outlives it.

use crate::app::{application, assert_replays, count_is, history};
use serde_json::Value;
use tidegate_fakes::{Fake, TOKEN};
use tidegate_testkit::{Redis, Signal, Tidegate, wait_until};

fn worker_on(heroku: &Fake, redis: &Redis) -> Tidegate {
    let config = r#"
        [service.worker]
        kind = "worker"
        max = 9
        interruptible = true
        rule.backlog = { per_replica = 10, downscale_window = "1h", min_scale_interval = "0s" }
        source.sidekiq = { url = "${REDIS_URL}" }
    "#;
    application(&format!("{config}{}", heroku.toml("worker", TOKEN)), "REDIS_URL", &redis.url())
}

fn has_decided(state: &Value) -> bool {
    state["counters"]["decisions"].as_u64() >= Some(3)
}

#[test]
fn a_restart_keeps_the_history_and_the_windows_and_changes_no_count() {
    let (heroku, redis) = (Fake::start("heroku", &[("worker", 1)]), Redis::start());
    let mut tidegate = worker_on(&heroku, &redis);
    tidegate.age_target("worker");
    redis.enqueue_sidekiq("default", 40);
    tidegate.start();
    tidegate.wait_for("worker", "four replicas", 30, count_is(4));
    redis.command(&["DEL", "queue:default"]);

    for signal in [Signal::TERM, Signal::KILL] {
        wait_until("the rise to be stored", 30, || {
            history(&tidegate, "worker").iter().any(|line| line["replicas"] == 4)
        });
        tidegate.stop(signal);
        let before = history(&tidegate, "worker");
        tidegate.start();
        assert_eq!(tidegate.wait_for("worker", "decisions", 30, has_decided)["holds"], serde_json::json!([]));
        assert_eq!((heroku.count("worker"), heroku.writes().len()), (4, 1));
        assert!(history(&tidegate, "worker").starts_with(&before));
    }
    assert_replays(&mut tidegate, "worker");
}

#[test]
fn maintenance_is_left_alone_and_survives_a_restart() {
    let (heroku, redis) = (Fake::start("heroku", &[("worker", 2)]), Redis::start());
    let mut tidegate = worker_on(&heroku, &redis);
    tidegate.start();
    tidegate.wait_for("worker", "two replicas", 30, count_is(2));
    heroku.edit("worker", |target| target.count = 0);
    let is_maintenance = |state: &Value| state["problems"][0]["kind"] == "maintenance";
    tidegate.wait_for("worker", "maintenance", 90, is_maintenance);

    tidegate.stop(Signal::TERM);
    redis.enqueue_sidekiq("default", 40);
    tidegate.start();
    let state = tidegate.wait_for("worker", "decisions", 30, |state| has_decided(state) && is_maintenance(state));
    assert_eq!((state["decision"]["target"].as_u64(), heroku.writes().len()), (Some(4), 0));
}
