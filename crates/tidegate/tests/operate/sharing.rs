use crate::{json, reaches, serve, worker};

#[test]
fn a_budget_is_never_exceeded_and_goes_to_the_higher_priority() {
    let (low, high) =
        (worker("low", "max = 9\nuses = { db = 10 }"), worker("high", "max = 9\nuses = { db = 5 }\npriority = 1"));
    let (tidegate, redis) = serve(&format!("[budget.db]\nlimit = 55\n{low}{high}"));
    redis.enqueue_sidekiq("low", 9);
    reaches(&tidegate, "low", 5);
    assert!(tidegate.run(&["explain", "low"]).contains("the budget `db` of 55"));
    redis.enqueue_sidekiq("high", 7);
    reaches(&tidegate, "high", 7);
    reaches(&tidegate, "low", 2);

    let mut changes = Vec::new();
    tidegate_testkit::wait_until("the changes to be stored", 30, || {
        changes = ["low", "high"]
            .iter()
            .flat_map(|name| json(&tidegate, &["history", name]).as_array().unwrap().clone())
            .collect();
        changes.iter().any(|change| change["to"] == 7)
    });
    changes.sort_by_key(|change| change["id"].as_u64());
    let mut used = 0;
    for change in changes {
        let each = if change["service"] == "low" { 10 } else { 5 };
        used += each * (change["to"].as_i64().unwrap() - change["from"].as_i64().unwrap());
        assert!(used <= 55, "{used} after {change}");
    }
    assert_eq!(used, 55);
}

#[test]
fn a_service_is_told_when_one_that_it_protects_is_late() {
    let (live, bulk) = (worker("live", "max = 1\nmax_wait = \"1s\""), worker("bulk", "max = 5\nprotect = [\"live\"]"));
    let (tidegate, redis) = serve(&(live + &bulk));
    redis.enqueue_sidekiq("live", 1);
    tidegate.wait_for("bulk", "word of live", 30, |state| state["observation"]["protected_late"] == "live");
}

#[test]
fn a_queue_that_nobody_claims_is_a_warning() {
    let (tidegate, redis) = serve(&(worker("a", "max = 1") + &worker("b", "max = 1")));
    ["b", "orphans"].iter().for_each(|queue| redis.enqueue_sidekiq(queue, 1));
    let warning = "no service claims the queue \"orphans\", where jobs wait: add it to a worker's `queues`";
    tidegate.wait_for("a", "the warning", 30, |state| state["warnings"] == serde_json::json!([warning]));
    assert!(tidegate.run(&["check"]).contains(warning));
}
