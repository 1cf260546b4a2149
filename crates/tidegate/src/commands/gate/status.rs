//! `tidegate gate status`.

use crate::client::Server;
use crate::output::{plain, table};
use crate::say;
use std::process::ExitCode;
use tidegate_gatekeeper::{GateStatus, MemberStatus};
use tidegate_wire::setting::Duration;

/// Show a gate's active cluster, its members and its latest switch
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate gate status jobs")]
pub struct Args {
    /// The gate [default: every gate]
    gate: Option<String>,
    /// Print the API's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runtime = crate::runtime();
    let gates: Vec<GateStatus> = match &args.gate {
        Some(gate) => vec![runtime.block_on(args.server.get(&["gates", gate]))?],
        None => runtime.block_on(args.server.get(&["gates"]))?,
    };
    match &gates[..] {
        [gate] if args.json && args.gate.is_some() => say!("{}", serde_json::to_string_pretty(gate)?),
        _ if args.json => say!("{}", serde_json::to_string_pretty(&gates)?),
        [] => say!("There is no gate. Declare one as [gate.NAME] in the server's config."),
        _ => say!("{}", gates.iter().map(describe).collect::<Vec<_>>().join("\n\n")),
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(gate: &GateStatus) -> String {
    let name = &gate.name;
    let mut lines = vec![match &gate.active {
        Some(active) => format!("{name}: {active} is active, in generation {}", gate.generation),
        None if gate.switch.is_some() => format!("{name}: no cluster is active until the handover"),
        None if gate.listening => format!("{name}: no stored state, so it is listening for a working cluster"),
        None => format!("{name}: no cluster is active; choose one with `tidegate gate switch {name} CLUSTER`"),
    }];
    // An undo is shown with the switch that it undoes, which says why.
    let mut latest = gate.switch.iter().chain(&gate.history).take(2).collect::<Vec<_>>();
    latest.truncate(if latest.first().is_some_and(|switch| switch.undoes.is_some()) { 2 } else { 1 });
    for switch in latest.into_iter().rev() {
        lines.extend(switch.steps.last().map(|step| format!("Switch {} to {}. {}", switch.id, switch.to, step.text)));
        if !switch.waiting_for.is_empty() {
            lines.push(format!("It waits for {}", super::some_of(&switch.waiting_for)));
        }
    }
    let members = match gate.members.is_empty() {
        true => "No members.".into(),
        false => table(["CLUSTER", "MEMBER", "STATE", "LAST HEARD", "LEASE"], by_cluster(&gate.members).map(row)),
    };
    lines.iter().map(|line| plain(line)).chain([members]).collect::<Vec<_>>().join("\n")
}

fn by_cluster(members: &[MemberStatus]) -> impl Iterator<Item = &MemberStatus> {
    let mut members = Vec::from_iter(members);
    members.sort_by_key(|member| &member.cluster);
    members.into_iter()
}

fn row(member: &MemberStatus) -> [String; 5] {
    let whole_seconds = |ms: u64| Duration::from_secs(ms / 1000);
    [
        member.cluster.clone(),
        member.name.clone(),
        if member.silent { format!("silent, was {}", member.activity) } else { member.activity.clone() },
        format!("{} ago", whole_seconds(member.last_heard_ms)),
        if member.lease_left_ms > 0 { format!("{} left", whole_seconds(member.lease_left_ms)) } else { "none".into() },
    ]
}
