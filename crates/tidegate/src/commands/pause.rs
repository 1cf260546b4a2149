//! `tidegate pause` and `tidegate resume`.

use crate::client::Server;
use crate::options::Format;
use crate::say;
use reqwest::Method;
use std::process::ExitCode;
use tidegate_server::{ServerFacts, ServiceSettings};

/// Stop changing a service's count, or every service's
///
/// tidegate goes on watching and learning. A pause outlasts a restart.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate pause worker\n  tidegate pause --all")]
pub struct Pause {
    #[command(flatten)]
    scope: Scope,
}

/// End a pause
///
/// --all ends the pause of everything, and leaves each service's own.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate resume worker\n  tidegate resume --all")]
pub struct Resume {
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
struct Scope {
    /// The service
    #[arg(required_unless_present = "all", conflicts_with = "all")]
    service: Option<String>,
    /// Every service at once, as in an emergency
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    format: Format,
}

pub fn pause(args: Pause) -> anyhow::Result<ExitCode> {
    run("pause", args.scope)
}

pub fn resume(args: Resume) -> anyhow::Result<ExitCode> {
    run("resume", args.scope)
}

fn run(action: &str, Scope { service, server, format, .. }: Scope) -> anyhow::Result<ExitCode> {
    let Some(name) = service else {
        let facts: ServerFacts = crate::runtime().block_on(server.call(Method::POST, &[action], &()))?;
        let state = if facts.all_paused {
            "Every service is paused."
        } else {
            "Every service scales again, unless it has a pause of its own."
        };
        return format.print(&facts, || say!("{state}"));
    };
    let settings: ServiceSettings =
        crate::runtime().block_on(server.call(Method::POST, &["services", &name, action], &()))?;
    format.print(&settings, || match (settings.paused, settings.all_paused) {
        (true, _) => say!("{name} is paused."),
        (false, true) => say!("{name} stays paused with every other service, until `tidegate resume --all`."),
        (false, false) => say!("{name} scales again."),
    })
}
