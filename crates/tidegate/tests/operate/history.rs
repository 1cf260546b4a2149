use crate::{json, reaches, serve, worker};
use tidegate_testkit::{ADMIN_TOKEN, eventually, http};

const HOSTILE: &str = "a\"} 1\n\u{1b}[2J;=cmd()";

#[test]
fn changes_and_figures_export_as_json_and_csv() {
    let (tidegate, redis) = serve(&worker("a", "max = 9\nprice_per_hour = 2"));
    reaches(&tidegate, "a", 1);
    redis.enqueue_sidekiq("a", 4);
    reaches(&tidegate, "a", 4);
    let change = eventually("the change", 30, || {
        Some(json(&tidegate, &["history", "a"])[0].take()).filter(|change| change["to"] == 4)
    });
    assert_eq!((change["from"].as_u64(), change["inputs"]["observation"]["waiting"].as_u64()), (Some(1), Some(4)));
    assert!(tidegate.run(&["history", "a"]).contains(change["reason"].as_str().unwrap()));
    let csv = tidegate.run(&["history", "a", "--csv"]);
    assert!(csv.starts_with("time,from,to,reason,inputs\n") && csv.lines().nth(1).unwrap().contains("Z,1,4,"), "{csv}");

    let figures = || Some(json(&tidegate, &["history", "a", "--figures", "--since", "15m"]));
    let figures = eventually("a roll-up", 90, || figures().filter(|figures| figures["totals"]["peak_replicas"] == 4));
    let [hours, money, fixed] =
        ["replica_hours", "money", "fixed_money"].map(|name| figures["cost"][name].as_f64().unwrap());
    assert!(hours > 0.0 && money == 2.0 * hours && fixed >= money, "{figures}");
    assert!(figures["points"][0]["replicas"].is_null(), "the time before the start is a gap");
}

#[test]
fn a_hostile_queue_name_stays_text_in_metrics_commands_and_logs() {
    let (tidegate, redis) = serve(&worker("a", "max = 9"));
    [HOSTILE, &format!("x{HOSTILE}")].iter().for_each(|queue| redis.enqueue_sidekiq(queue, 2));
    tidegate.wait_for("a", "both queues", 30, |state| {
        state["replicas"] == 2 && state["warnings"].to_string().contains("cmd()")
    });

    let request = http().get(tidegate.url() + "/metrics").header("Authorization", format!("Bearer {ADMIN_TOKEN}"));
    let metrics = request.call().unwrap().body_mut().read_to_string().unwrap();
    let queue = "tidegate_queue_waiting{service=\"a\",queue=\"a\\\"} 1\\n\u{1b}[2J;=cmd()\"} 2.0";
    for line in
        ["tidegate_replicas{service=\"a\"} 2.0", queue, "tidegate_source_errors_total{service=\"a\"} 0", "# EOF"]
    {
        assert!(metrics.lines().any(|sample| sample == line), "{line} is not in {metrics}");
    }
    assert!(
        metrics.contains("tidegate_data_age_seconds{service=\"a\"}") && metrics.contains("tidegate_store_errors_total")
    );
    for text in [tidegate.run(&["explain", "a"]), tidegate.run(&["check"]), tidegate.server().log()] {
        assert!(text.contains("cmd()") && !text.contains('\u{1b}'), "{text}");
    }
}

#[test]
fn the_spec_describes_the_routes() {
    let spec = serve("").0.get("/openapi.json");
    assert_eq!(spec["info"]["title"], "tidegate");
    assert!(spec["paths"]["/v1/services/{name}/settings"]["patch"]["summary"].is_string());
    assert!(spec["paths"]["/api/{token}/{suffix}"]["post"].is_object());
}
