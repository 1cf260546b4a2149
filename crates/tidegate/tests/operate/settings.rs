use crate::{json, reaches, refusal, serve, worker};
use serde_json::json;
use tidegate_testkit::Signal;

#[test]
fn an_override_is_stored_shown_audited_and_dropped_for_good_when_its_key_changes_in_the_file() {
    let (mut tidegate, redis) = serve(&worker("a", "max = 3"));
    redis.enqueue_sidekiq("a", 9);
    reaches(&tidegate, "a", 3);
    let set = json(&tidegate, &["set", "a", "max=5", "min=2", "max_wait=90s"]);
    assert_eq!((&set["values"]["max_wait"], &set["file"]["max"]), (&json!("1m 30s"), &json!(3)));
    assert_eq!(reaches(&tidegate, "a", 5)["overridden"], json!(["max", "max_wait", "min"]));

    tidegate.stop(Signal::KILL);
    tidegate.start();
    reaches(&tidegate, "a", 5);
    for max in [4, 3] {
        tidegate.write_config(&worker("a", &format!("max = {max}")));
        tidegate.run(&["reload"]);
        assert_eq!(reaches(&tidegate, "a", max)["overridden"], json!(["max_wait", "min"]));
    }
    assert_eq!(json(&tidegate, &["set", "a", "--reset", "min"])["overridden"], json!(["max_wait"]));

    let log = json(&tidegate, &["history", "a", "--audit"]);
    let entries: Vec<_> =
        log.as_array().unwrap().iter().map(|entry| json!([entry["action"], entry["before"], entry["after"]])).collect();
    let expected = json!([
        ["set", {"min": 2}, {"min": 1}],
        ["drop override", {"max": 5}, {"max": 4}],
        ["set", {"max": 3, "max_wait": null, "min": 1}, {"max": 5, "max_wait": "1m 30s", "min": 2}],
    ]);
    assert_eq!(json!(entries), expected);
}

#[test]
fn a_setting_that_cannot_work_or_is_not_a_limit_is_refused_whole() {
    let (tidegate, _redis) = serve(&worker("a", "max = 3"));
    let refusals = [
        (&["set", "a", "min=4"][..], "`min` (4) is above `max` (3)"),
        (&["set", "a", "max=9", "max_wait=30"], "no unit"),
        (&["set", "a", "rule=auto"], "missing key `max_wait`"),
        (&["set", "a", "platform={local={command=['true']}}"], "cannot be overridden"),
        (&["set", "a", "source=x"], "cannot be overridden"),
        (&["set", "b", "max=2"], "no service `b`"),
        (&["pin", "a", "4"], "from 0 to its `max`, 3"),
        (&["set", "a", "max=2", "--preview"], "less than a minute of history"),
    ];
    for (arguments, words) in refusals {
        let said = refusal(&tidegate, arguments);
        assert!(said.contains(words), "{arguments:?}: {said}");
    }
    assert_eq!(json(&tidegate, &["set", "a"])["overridden"], json!([]));
    assert_eq!(json(&tidegate, &["history", "--audit"]), json!([]));
}

#[test]
fn a_pause_holds_the_count_and_a_pin_replaces_it_until_it_ends() {
    let (tidegate, redis) = serve(&worker("a", "max = 6"));
    reaches(&tidegate, "a", 1);
    tidegate.run(&["pause", "--all"]);
    assert!(tidegate.run(&["resume", "a"]).contains("stays paused"));
    redis.enqueue_sidekiq("a", 3);
    let paused = tidegate.wait_for("a", "a target of 3", 30, |state| state["decision"]["target"] == 3);
    assert_eq!((&paused["state"], &paused["count"]), (&json!("paused"), &json!(1)));
    tidegate.run(&["resume", "--all"]);
    reaches(&tidegate, "a", 3);

    tidegate.run(&["pin", "a", "5", "--for", "1h"]);
    assert_eq!(reaches(&tidegate, "a", 5)["holds"], json!(["pinned to 5"]));
    tidegate.run(&["pin", "a", "5", "--for", "1s"]);
    assert_eq!(reaches(&tidegate, "a", 3)["pin"], json!(null));
}

#[test]
fn a_schedule_and_a_rule_can_be_set_at_run_time() {
    let (tidegate, redis) = serve(&worker("a", "max = 9"));
    tidegate.run(&["set", "a", "schedule=[{name='always', time_zone='Asia/Tokyo', days='mon-sun', min=2}]"]);
    assert_eq!(reaches(&tidegate, "a", 2)["limits"]["schedules"], json!(["always"]));
    tidegate.run(&["set", "a", "rule={backlog={per_replica=10, min_scale_interval='0s'}}"]);
    redis.enqueue_sidekiq("a", 35);
    reaches(&tidegate, "a", 4);
}
