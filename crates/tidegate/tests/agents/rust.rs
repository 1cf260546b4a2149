//! `tidegate-agent`, end to end.

#[path = "../../../agent/examples/axum.rs"]
mod example;

use crate::load::Nginx;
use crate::*;
use serde_json::json;
use std::time::Duration;
use tidegate_agent::{AdapterError, Agent, Protocol, Queue, WorkerAdapter};
use tidegate_testkit::{Signal, free_port, now};

const WEB: &str = r#"
    [service.web]
    kind = "web"
    max_wait = "200ms"
    max = 3
    source.agent = { token = "TOKEN" }
"#;

/// The example's replicas are this test program, run again for the one test that starts them.
fn scales_the_example_up_and_down(test: &str, rule: &str, seconds: u64) {
    if std::env::var_os("TIDEGATE_REPLICA_ID").is_some() {
        return example::main().unwrap();
    }
    let ports = [(); 3].map(|()| free_port());
    let script = format!(
        r#"PORT=$(echo {} | cut -d' ' -f$TIDEGATE_REPLICA_NUMBER) exec "$0" --include-ignored --exact rust::{test}"#,
        ports.map(|port| port.to_string()).join(" ")
    );
    let command = json!(["sh", "-c", script, std::env::current_exe().unwrap()]);
    let config = format!("{WEB}\n{rule}\nplatform.local = {{ command = {command} }}").replace("TOKEN", TOKEN);
    let tidegate = Tidegate::new(env!("CARGO_BIN_EXE_tidegate"), &config);
    let url = agent_url(&tidegate);
    let mut tidegate = tidegate
        .env("TIDEGATE_AGENT_URL", &url)
        .env("TIDEGATE_AGENT_REPORT_INTERVAL", "1")
        .env("TOKIO_WORKER_THREADS", "1");
    tidegate.start();

    let nginx = Nginx::start(&ports);
    let load = nginx.load(24, Duration::ZERO);
    let state = tidegate
        .wait_for("web", "three reporting replicas", 90, |state| state["agents"].as_array().unwrap().len() == 3);
    assert_eq!(state["agents"][0]["framework"], "axum 0.8");
    let requests = 1 + load.stop();
    let trickle = nginx.load(1, Duration::from_millis(500));
    tidegate.wait_for("web", "fall after the load", seconds, |state| state["replicas"] == 1);
    let requests = requests + trickle.stop();
    tidegate.wait_for("web", "count of requests", 60, |state| state["totals"]["requests"] == requests);
}

#[test]
fn a_band_scales_axum_behind_nginx() {
    let rule = r#"rule.band = { low = "100ms", high = "200ms", up_delay = "1s", down_delay = "2s" }"#;
    scales_the_example_up_and_down("a_band_scales_axum_behind_nginx", rule, 90);
}

#[test]
#[ignore = "slow: auto waits before it scales down"]
fn auto_scales_axum_behind_nginx() {
    scales_the_example_up_and_down("auto_scales_axum_behind_nginx", "", 240);
}

fn record(agent: &Agent, requests: u32) {
    (0..requests).for_each(|_| drop(agent.meter().begin(Some((now() - 0.5).to_string().as_bytes()), None)));
}

#[test]
fn every_protocol_is_counted_exactly() {
    let tidegate = serve(WEB);
    for (round, protocol) in (1..).zip([Protocol::Compact, Protocol::V2, Protocol::V3]) {
        let builder = Agent::builder().url(agent_url(&tidegate)).replica(format!("web.{round}"));
        let agent = builder.protocol(protocol).report_interval(Duration::from_millis(200)).start();
        record(&agent, 1000);
        tidegate.wait_for("web", "count of requests", 60, |state| state["totals"]["requests"] == round * 1000);
        agent.shutdown();
    }
    let state = tidegate.wait_for("web", "three agents", 60, |state| state["agents"].as_array().unwrap().len() == 3);
    assert_eq!(json!([state["totals"]["skipped_rows"], state["totals"]["dropped_values"]]), json!([0, 0]));
}

#[test]
fn requests_during_a_restart_of_the_server_arrive_after_it() {
    let mut tidegate = serve(WEB);
    let agent = Agent::builder().url(agent_url(&tidegate)).report_interval(Duration::from_millis(200)).start();
    tidegate.stop(Signal::TERM);
    record(&agent, 500);
    std::thread::sleep(Duration::from_millis(500));
    record(&agent, 500);
    tidegate.start();
    tidegate.wait_for("web", "count of requests", 60, |state| state["totals"]["requests"] == 1000);
}

struct Backlog;

impl WorkerAdapter for Backlog {
    fn name(&self) -> &str {
        "backlog"
    }

    fn read(&mut self) -> Result<Vec<Queue>, AdapterError> {
        Ok(vec![Queue::new("mail").waiting(500).oldest(Duration::from_secs(90))])
    }
}

#[test]
fn an_adapter_and_job_guards_feed_a_worker() {
    let tidegate = serve(&WEB.replace("web", "worker").replace("200ms", "30s"));
    let start = |replica| {
        Agent::builder().url(agent_url(&tidegate)).replica(replica).report_interval(Duration::from_millis(200))
    };
    let agents = [start("worker.1").adapter(Backlog).start(), start("worker.2").start()];
    let _running = agents.each_ref().map(|agent| agent.jobs("mail").begin());
    (0..7).for_each(|_| drop(agents[1].jobs("mail").begin()));
    let state = tidegate.wait_for("worker", "figures of the queue", 60, |state| {
        let mail = &state["queues"]["mail"];
        json!([mail["waiting"], mail["wait_ms"], mail["busy"], mail["completed_total"]]) == json!([500, 90_000, 2, 7])
            && target(state) > 1
    });
    assert_eq!(state["observation"]["waiting"], 500);
}
