//! Sources that stop, or never answer.

use crate::TIDEGATE;
use crate::app::{application, assert_replays, count_is};
use std::net::TcpListener;
use tidegate_testkit::{Redis, Tidegate, http};

/// A worker that would shrink at once if its queue looked empty.
fn eager_worker(name: &str, source: &str) -> String {
    format!(
        r#"
        [service.{name}]
        kind = "worker"
        min = 0
        max = 5
        interruptible = true
        rule.backlog = {{ per_replica = 10, downscale_window = "0s", min_scale_interval = "0s" }}
        source.{source}
        platform.local = {{ command = ["sleep", "600"] }}
        "#
    )
}

const SIDEKIQ: &str = r#"sidekiq = { url = "${REDIS_URL}" }"#;

#[test]
fn stopping_redis_lowers_nothing_and_explain_says_why() {
    let mut redis = Redis::start();
    redis.enqueue_sidekiq("default", 30);
    let mut tidegate = application(&eager_worker("worker", SIDEKIQ), "REDIS_URL", &redis.url());
    tidegate.start();
    tidegate.wait_for("worker", "three replicas", 30, count_is(3));

    redis.stop();
    let stale =
        tidegate.wait_for("worker", "stale data", 60, |state| state["counters"]["source_errors"].as_u64() >= Some(3));
    assert_eq!(
        (&stale["state"], &stale["replicas"], &stale["decision"]["target"]),
        (&"stale".into(), &3.into(), &3.into())
    );
    let explained = tidegate.run(&["explain", "worker"]);
    assert!(explained.contains("cannot read sidekiq") && explained.contains("it stays at 3"), "{explained}");

    redis.resume();
    redis.command(&["DEL", "queue:default"]);
    tidegate.wait_for("worker", "zero replicas", 60, count_is(0));
    assert_replays(&mut tidegate, "worker");
}

#[test]
fn a_store_that_never_answers_raises_its_own_fleet_to_the_fallback_and_delays_no_other() {
    let (redis, silent) = (Redis::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let hanging = format!(r#"sidekiq = {{ url = "redis://{}" }}"#, silent.local_addr().unwrap());
    redis.enqueue_sidekiq("default", 20);
    let mut tidegate =
        application(&(eager_worker("a", &hanging) + &eager_worker("b", SIDEKIQ)), "REDIS_URL", &redis.url());
    tidegate.start();
    tidegate.wait_for("b", "two replicas", 30, count_is(2));
    assert_eq!(tidegate.wait_for("a", "the fallback", 60, count_is(1))["state"], "stale");
}

#[test]
fn agents_that_fall_silent_lower_nothing_and_explain_says_why() {
    let token = "an-agent-token-for-tests-only";
    let tidegate = Tidegate::serve(TIDEGATE, &eager_worker("worker", &format!(r#"agent = {{ token = "{token}" }}"#)));
    let report = format!("{},40,default,qd\n", tidegate_testkit::now() as u64);
    let reply = http().post(format!("{}/api/{token}/v2/reports?dyno=web.1&pid=1", tidegate.url())).send(report);
    assert_eq!(reply.unwrap().status(), 200);
    tidegate.wait_for("worker", "four replicas", 30, count_is(4));

    let stale = tidegate.wait_for("worker", "stale data", 90, |state| state["state"] == "stale");
    assert_eq!((&stale["replicas"], &stale["count"]), (&4.into(), &4.into()));
    assert!(tidegate.run(&["explain", "worker"]).contains("no agent has reported on queues for"));
}
