//! `tidegate gate switch`.

use crate::client::Server;
use crate::output::plain;
use crate::say;
use anyhow::Context;
use reqwest::Method;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use tidegate_gatekeeper::{GateStatus, Step, StepStatus, SwitchRequest, SwitchStarted, SwitchStatus};

const FIRST_POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_millis(250);
/// Long enough for the server to restart.
const OUTAGE: Duration = Duration::from_secs(120);

/// Make a cluster the active one
///
/// Warms the new cluster, drains the old one, and returns at the handover. It exits with 1 if the switch is undone
/// before that. The switch runs in the server: if this command is interrupted, run it again to follow the same switch.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate gate switch jobs green --wait")]
pub struct Args {
    /// The gate, as in [gate.NAME]
    gate: String,
    /// The cluster to make active
    cluster: String,
    /// Stay for the first minute, and exit with 1 if the new cluster's commands all fail in it
    #[arg(long)]
    wait: bool,
    /// Start the new cluster while the old one's long jobs finish
    #[arg(long)]
    overlap: bool,
    /// Do not wait out the leases of silent members. One that is still alive may then work beside the new cluster
    #[arg(long)]
    force: bool,
    /// Print only the outcome, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    crate::runtime().block_on(async {
        let request = SwitchRequest { cluster: args.cluster.clone(), overlap: args.overlap, force: args.force };
        let SwitchStarted { id, gate } =
            args.server.call(Method::POST, &["gates", &args.gate, "switch"], &request).await?;
        let (gate, succeeded) = match id {
            Some(id) => args.follow(id, gate).await?,
            None => {
                args.show(&format!("{} is already active", args.cluster));
                (gate, true)
            }
        };
        if args.json {
            say!("{}", serde_json::to_string_pretty(&SwitchStarted { id, gate })?);
        }
        Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}

impl Args {
    /// Shows each step once, and gives the last status and whether the switch succeeded.
    async fn follow(&self, id: u64, mut gate: GateStatus) -> anyhow::Result<(GateStatus, bool)> {
        let (mut shown, mut pause) = (Vec::<StepStatus>::new(), FIRST_POLL);
        loop {
            let switch = gate.switch_by_id(id).filter(|switch| switch.to == self.cluster);
            let switch = switch.context("the server no longer knows this switch; see `tidegate gate status`")?;
            for step in switch.steps.iter().filter(|step| !shown.contains(step)) {
                self.show(&step.text);
                if step.step == Step::Waiting && switch.step == Step::Waiting {
                    self.show(&waiting(&gate, switch));
                }
            }
            let has_handed_over = switch.steps.iter().any(|step| step.step.is_past_handover());
            if switch.step.is_final() || (has_handed_over && !self.wait) {
                let succeeded = if self.wait { switch.step == Step::Done } else { has_handed_over };
                return Ok((gate, succeeded));
            }
            shown.clone_from(&switch.steps);
            tokio::time::sleep(pause).await;
            pause = SLOWEST_POLL.min(2 * pause);
            gate = self.status().await?;
        }
    }

    async fn status(&self) -> anyhow::Result<GateStatus> {
        let start = Instant::now();
        loop {
            match self.server.get(&["gates", &self.gate]).await {
                Err(_) if start.elapsed() < OUTAGE => tokio::time::sleep(SLOWEST_POLL).await,
                outcome => return outcome.context("lost sight of the switch; run this command again to follow it"),
            }
        }
    }

    fn show(&self, line: &str) {
        if !self.json {
            say!("{}", plain(line));
        }
    }
}

fn waiting(gate: &GateStatus, switch: &SwitchStatus) -> String {
    let silent = gate.members.iter().filter(|member| switch.waiting_for.contains(&member.name));
    let seconds = silent.map(|member| member.lease_left_ms.div_ceil(1000)).max().unwrap_or(0);
    let (names, time) = (super::some_of(&switch.waiting_for), tidegate_wire::setting::Duration::from_secs(seconds));
    format!("  {names}: up to {time} more. If you know that it is dead, run this command again with --force")
}
