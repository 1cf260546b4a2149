//! The real Judoscale package drives a Heroku formation.

use crate::{AGENT_TOKEN, BINARY, web};
use serde_json::Value;
use std::process::Command;
use tidegate_fakes::{Fake, TOKEN};
use tidegate_testkit::{Daemon, Tidegate, free_port, http, now, tool};

const BAND: &str = r#"rule.band = { low = "100ms", high = "200ms", up_delay = "1s", down_delay = "2s" }"#;

/// A Flask application with the stock agent.
struct Dyno {
    _process: Daemon,
    port: u16,
}

impl Dyno {
    fn start(tidegate: &Tidegate) -> Self {
        let (port, mut command) = (free_port(), Command::new(tool("python/bin/python")));
        command.args(["-B", "-m", "gunicorn", "--bind", &format!("127.0.0.1:{port}"), "flask_app:app"]);
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/apps")).env("DYNO", "web.1");
        command.env("JUDOSCALE_URL", format!("{}/api/{AGENT_TOKEN}-web", tidegate.url()));
        Self { _process: Daemon::spawn(&mut command), port }
    }

    /// Sends requests that seem to have waited this long behind Heroku's router, until `wanted` holds.
    fn serve_until(&self, waited: f64, tidegate: &Tidegate, what: &str, wanted: impl Fn(&Value) -> bool) {
        tidegate.wait_for("web", what, 120, |state| {
            let request = http().get(format!("http://127.0.0.1:{}/work", self.port));
            // The first few come before the application listens.
            let _ = request.header("X-Request-Start", format!("{:.0}", (now() - waited) * 1000.0)).call();
            wanted(state)
        });
    }
}

fn formation(rule: &str) -> (Fake, Tidegate) {
    let heroku = Fake::start("heroku", &[("web", 1), ("worker", 2)]);
    let config = web("web", &format!("max = 3\n{rule}\n{}", heroku.toml("web", TOKEN)));
    (heroku, Tidegate::new(BINARY, &config))
}

#[test]
fn queue_times_scale_the_formation_up() {
    let (heroku, mut tidegate) = formation("");
    tidegate.start();
    Dyno::start(&tidegate).serve_until(2.0, &tidegate, "rise", |_| heroku.count("web") > 1);
    assert_eq!(heroku.count("worker"), 2);
}

#[test]
#[ignore = "slow: an agent is silent only after 35 seconds"]
fn silence_scales_nothing_down_although_short_queue_times_do() {
    let (heroku, mut tidegate) = formation(BAND);
    tidegate.age_target("web");
    tidegate.start();

    let dyno = Dyno::start(&tidegate);
    dyno.serve_until(2.0, &tidegate, "rise to max", |_| heroku.count("web") == 3);
    drop(dyno);
    let stale = tidegate.wait_for("web", "stale data", 120, |state| state["state"] == "stale");
    tidegate
        .wait_for("web", "more silence", 60, |state| state["at"].as_f64() > stale["at"].as_f64().map(|at| at + 10.0));
    assert!(heroku.writes().iter().map(|write| write.body["quantity"].as_u64()).is_sorted());
    assert_eq!(heroku.count("web"), 3);

    Dyno::start(&tidegate).serve_until(0.0, &tidegate, "fall", |_| heroku.count("web") < 3);
}
