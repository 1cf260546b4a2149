mod histories;
mod nodes;
mod switching;

use serde_json::{Value, json};
use tidegate_gatekeeper::{GateConfig, SwitchRequest};
use tidegate_wire::gate::{Activity, Report};

/// A gate of blue and green, with some settings changed.
fn config(mut settings: Value) -> GateConfig {
    settings["clusters"] = json!(["blue", "green"]);
    settings["token"] = json!("a-gate-token-for-tests-only");
    serde_json::from_value(settings).unwrap()
}

fn to(cluster: &str) -> SwitchRequest {
    SwitchRequest { cluster: cluster.into(), overlap: false, force: false }
}

/// The first report of a member named like `blue-1`.
fn first_report(member: &str) -> Report {
    let cluster = member.split('-').next().unwrap().into();
    let activity = Activity::Standby;
    Report { member: member.into(), cluster, sequence: 1, activity, generation: 0, roll_call: 0, order: None }
}
