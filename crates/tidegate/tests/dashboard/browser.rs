//! Sets the scene for each script in `browser/`, which then uses the dashboard as an operator would.

use crate::*;
use serde_json::json;
use std::process::Command;
use tidegate_store::Store;
use tidegate_testkit::{Daemon, eventually, repository, run, tool};

/// It follows the backlog that its agent reports, with real processes.
const WORKER: &str = r#"
    [service.worker]
    kind = "worker"
    max_wait = "30s"
    max = 12
    price_per_hour = 0.07
    interruptible = true
    source.agent.token = "an-agent-token-for-tests-only"
    platform.local = { command = ["sleep", "600"], grace = "1s" }
"#;

fn browse(script: &str, url: &str) {
    let mut node = Command::new("node");
    node.arg(repository(&format!("crates/tidegate/tests/dashboard/browser/{script}.cjs")));
    let scene = json!({"url": url, "admin": ADMIN_TOKEN, "read": READ_TOKEN, "agent": AGENT_TOKEN});
    run(node.env("NODE_PATH", tool("node/node_modules")).env("SCENE", scene.to_string()));
}

fn serve_with_history() -> Tidegate {
    let mut tidegate = Tidegate::new(BINARY, WORKER).env("TIDEGATE_READ_TOKEN", READ_TOKEN);
    let config = tidegate_config::Config::parse("the test's configuration", WORKER, &|_| None).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = Store::open(&format!("sqlite:{}/tidegate.db", tidegate.folder().display())).await.unwrap();
        history::record(&store, "worker", &config.services["worker"], 3600.0).await;
        store.close().await.unwrap();
    });
    tidegate.start();
    tidegate
}

#[test]
fn an_operator_signs_in_watches_a_change_and_reads_its_reason() {
    browse("watch", &serve(&format!("{WORKER}rule.backlog.per_replica = 10")).url());
}

#[test]
fn history_is_charted_with_its_gap_and_a_setting_is_previewed_and_saved() {
    let tidegate = serve_with_history();
    browse("settings", &tidegate.url());
    let settings = tidegate.get("/v1/services/worker/settings");
    assert_eq!(settings["overridden"], json!(["rule", "schedule"]));
    assert_eq!(settings["values"]["rule"]["backlog"]["per_replica"], 25);
    let schedules = json!([
        {"time_zone": "UTC", "cron": "0 2 1 * *", "length": "2h", "max": 9},
        {"name": "Office hours", "time_zone": "Europe/Paris", "days": "weekdays", "hours": "8-18", "min": 2},
    ]);
    assert_eq!(settings["values"]["schedule"], schedules);
}

#[test]
fn a_gate_is_switched_with_its_steps_in_view() {
    let tidegate = serve(&config(""));
    let _members = ["blue", "green"].map(|cluster| {
        let mut member = tidegate.command(&["gate", "run", "jobs", "--cluster", cluster, "--", "sleep", "600"]);
        Daemon::spawn(member.env("TIDEGATE_TOKEN", GATE_TOKEN))
    });
    browse("gate", &tidegate.url());
    assert_eq!(tidegate.get("/v1/gates/jobs")["active"], "green");
}

#[test]
fn hostile_names_stay_text_and_every_page_fits_a_phone() {
    browse("hostile", &serve(&format!("{WORKER}[gate.jobs]\nclusters = ['a', 'b']\ntoken = '{GATE_TOKEN}'")).url());
}

#[test]
fn the_overview_puts_problems_first_and_finds_what_it_leaves_out() {
    let web = |name: &str, token: &str| {
        format!("[service.{name}]\nkind = 'web'\nmax_wait = '1s'\nmax = 2\nsource.agent.token = '{token}'\n")
    };
    let idle = String::from_iter((100..305).map(|n| web(&format!("Idle-{n}"), &format!("{n:024}"))));
    let tidegate = serve(&(idle + &web("Paused-worker", AGENT_TOKEN) + &WORKER.replace("max = 12", "max = 1")));
    browse("overview", &tidegate.url());
}

#[test]
fn the_demo_prints_a_link_that_signs_in_once() {
    let mut demo = Daemon::spawn(Command::new(BINARY).arg("demo"));
    let printed = || demo.log().lines().find(|line| line.contains("/login?code=")).map(|line| line.trim().to_owned());
    browse("link", &eventually("the link", PATIENCE, printed));
    assert!(demo.stop(tidegate_testkit::Signal::INT).success());
}
