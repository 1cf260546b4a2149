//! Services that join a gate.

use crate::*;
use tidegate_testkit::Redis;

#[test]
fn the_new_cluster_is_warmed_and_inherits_and_the_old_one_rests() {
    let redis = Redis::start();
    let job = r#"{"class":"Job","args":[],"queue":"default","enqueued_at":1700000000.0}"#;
    redis.command(&["SADD", "queues", "default"]);
    redis.command(&[&["LPUSH", "queue:default"][..], &[job; 30]].concat());
    let service = |cluster| {
        let command = [BINARY, "gate", "run", "jobs", "--cluster", cluster, "--", "sh", "-c", WORKER];
        format!(
            r#"
            [service.{cluster}]
            kind = "worker"
            max = 5
            rule.backlog = {{ per_replica = 10 }}
            gate = {{ name = "jobs", cluster = "{cluster}" }}
            source.sidekiq = {{ url = "{}" }}
            platform.local = {{ command = {command:?}, env = {{ TIDEGATE_TOKEN = "{GATE_TOKEN}" }} }}
            "#,
            redis.url()
        )
    };
    let site = Site::with_blue_active(&format!("standby = 0\nwatch = \"2s\"\n{}{}", service("blue"), service("green")));
    let count = |event: &str| site.events().iter().filter(|seen| *seen == event).count();
    wait_until("blue to scale on the backlog", PATIENCE, || count("blue starts") == 3);
    site.wait_for("green", "its standby count, whatever the backlog", PATIENCE, |state| state["replicas"] == 0);

    site.switch(&["green", "--wait"]);
    wait_until("green to be as large as blue was", PATIENCE, || count("green starts") == 3);
    let events = site.events();
    assert!(
        events.iter().rposition(|event| event == "blue stops")
            < events.iter().position(|event| event == "green starts")
    );
    site.wait_for("blue", "rest", PATIENCE, |state| state["replicas"] == 0);
    wait_until("the inheritance", PATIENCE, || site.server().log().contains("inherited what blue has learned"));
    site.wait_for_gate("blue's members to leave", |gate| {
        gate["members"][2].is_object() && gate["members"][3].is_null()
    });
}
