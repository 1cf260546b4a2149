//! `tidegate alert`.

use crate::options::ConfigFile;
use crate::say;
use anyhow::ensure;
use std::process::ExitCode;

/// Try the alerts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate alert test")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Send a test alert to each destination in the configuration
    #[command(after_help = "Example:\n  tidegate alert test --config tidegate.toml")]
    Test(ConfigFile),
}

pub fn run(Args { command: Command::Test(file) }: Args) -> anyhow::Result<ExitCode> {
    let config = file.load()?;
    let outcomes =
        crate::runtime().block_on(tidegate_alerts::send_test(&config.alerts, config.server.public_url.as_ref()));
    ensure!(!outcomes.is_empty(), "there is nowhere to send alerts: add `slack` or `webhook` under [alerts]");
    for (destination, outcome) in &outcomes {
        say!("{destination}: {}", outcome.as_ref().map_or_else(ToString::to_string, |()| "delivered".into()));
    }
    Ok(if outcomes.iter().all(|(_, outcome)| outcome.is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
