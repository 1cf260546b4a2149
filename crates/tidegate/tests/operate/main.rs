//! Operating the real binary: settings, reloads, budgets, schedules, history, metrics and alerts.

mod alerts;
mod history;
mod reload;
mod settings;
mod sharing;

use serde_json::Value;
use tidegate_testkit::{Redis, Tidegate};

const TIDEGATE: &str = env!("CARGO_BIN_EXE_tidegate");

/// A worker that wants a replica for each job in the queue of its own name, at once.
fn worker(name: &str, more: &str) -> String {
    format!(
        r#"
        [service.{name}]
        kind = "worker"
        interruptible = true
        queues = ["{name}*"]
        rule.backlog = {{ per_replica = 1, downscale_window = "0s", min_scale_interval = "0s" }}
        source.sidekiq = {{ url = "${{REDIS_URL}}" }}
        platform.local = {{ command = ["sleep", "600"] }}
        {more}
        "#
    )
}

fn serve(config: &str) -> (Tidegate, Redis) {
    let redis = Redis::start();
    let mut tidegate = Tidegate::new(TIDEGATE, config).env("REDIS_URL", &redis.url());
    tidegate.start();
    (tidegate, redis)
}

#[track_caller]
fn reaches(tidegate: &Tidegate, service: &str, count: u64) -> Value {
    tidegate.wait_for(service, &format!("{count} replicas"), 60, |state| {
        state["replicas"] == count && state["count"] == count && state["data_at"].is_number()
    })
}

#[track_caller]
fn json(tidegate: &Tidegate, arguments: &[&str]) -> Value {
    serde_json::from_str(&tidegate.run(&[arguments, &["--json"]].concat())).unwrap()
}

/// What a command that must fail says.
#[track_caller]
fn refusal(tidegate: &Tidegate, arguments: &[&str]) -> String {
    let output = tidegate.command(arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{arguments:?}");
    String::from_utf8(output.stderr).unwrap()
}
