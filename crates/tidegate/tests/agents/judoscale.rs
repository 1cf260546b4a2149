//! The real Judoscale packages, in small applications behind nginx.

use crate::load::Nginx;
use crate::*;
use std::process::Command;
use std::time::Duration;
use tidegate_testkit::{Daemon, Signal, free_port, tool};

const BAND: &str = r#"rule.band = { low = "100ms", high = "200ms", up_delay = "1s", down_delay = "2s" }"#;

fn flask(port: u16) -> Command {
    let mut command = Command::new(tool("python/bin/python"));
    command.args(["-B", "-m", "gunicorn", "--bind", &format!("127.0.0.1:{port}"), "flask_app:app"]);
    command
}

fn express(port: u16) -> Command {
    let mut command = Command::new("node");
    command.arg("express_app.js").env("PORT", port.to_string()).env("NODE_PATH", tool("node/node_modules"));
    command
}

/// One application takes all the load, and the replicas that tidegate starts only stand for more.
struct Scene {
    nginx: Nginx,
    application: Daemon,
    tidegate: Tidegate,
}

impl Scene {
    fn start(application: fn(u16) -> Command, rule: &str) -> Self {
        let tidegate = serve(&format!(
            r#"[service.web]
            kind = "web"
            max_wait = "200ms"
            max = 3
            source.agent = {{ token = "TOKEN" }}
            platform.local = {{ command = ["sleep", "3600"] }}
            {rule}"#
        ));
        let port = free_port();
        let mut command = application(port);
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/apps"));
        let application = Daemon::spawn(command.env("JUDOSCALE_URL", agent_url(&tidegate)).env("DYNO", "web.1"));
        Self { nginx: Nginx::start(&[port]), application, tidegate }
    }

    /// Overloads it until the count has risen, and gives the number of requests so far.
    fn raise(&self) -> u64 {
        let load = self.nginx.load(16, Duration::ZERO);
        self.tidegate.wait_for("web", "rise under load", 90, |state| target(state) == 3 && state["replicas"] == 3);
        1 + load.stop()
    }

    fn rises_and_falls(&self, agent: &str, seconds: u64) {
        let requests = self.raise();
        let state =
            self.tidegate.wait_for("web", "count of requests", 90, |state| state["totals"]["requests"] == requests);
        assert!(state["agents"][0]["agent"].as_str().unwrap().starts_with(agent), "{state:#}");
        self.tidegate.wait_for("web", "fall after the load", seconds, |state| target(state) < 3);
    }
}

#[test]
fn python_raises_and_lowers_a_band() {
    Scene::start(flask, BAND).rises_and_falls("judoscale-python", 90);
}

#[test]
fn node_raises_and_lowers_a_band() {
    Scene::start(express, BAND).rises_and_falls("judoscale-node", 90);
}

#[test]
#[ignore = "slow: auto waits before it scales down"]
fn both_raise_and_lower_auto() {
    std::thread::scope(|scope| {
        scope.spawn(|| Scene::start(flask, "").rises_and_falls("judoscale-python", 240));
        scope.spawn(|| Scene::start(express, "").rises_and_falls("judoscale-node", 240));
    });
}

#[test]
#[ignore = "slow: an agent is silent only after 35 seconds"]
fn silence_lowers_nothing_and_is_explained() {
    let mut scene = Scene::start(express, BAND);
    let load = scene.nginx.load(16, Duration::ZERO);
    scene.tidegate.wait_for("web", "rise under load", 90, |state| state["replicas"] == 3);
    scene.application.stop(Signal::KILL);
    load.stop();
    scene.tidegate.wait_for("web", "stale data", 120, |state| {
        assert!(target(state) == 3 && state["replicas"] == 3, "{state:#}");
        state["state"] == "stale"
    });
    std::thread::sleep(Duration::from_secs(5));
    assert_eq!(scene.tidegate.service("web")["replicas"], 3);
    let explanation = scene.tidegate.run(&["explain", "web"]);
    assert!(explanation.contains("no agent has reported"), "{explanation}");
}
