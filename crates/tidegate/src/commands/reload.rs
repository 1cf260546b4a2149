//! `tidegate reload`.

use crate::client::Server;
use crate::options::Format;
use crate::say;
use std::process::ExitCode;
use tidegate_server::ServerFacts;

/// Have the server read its configuration again
///
/// A bad file leaves the running one in force. With several nodes, reload each.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate reload")]
pub struct Args {
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let facts: ServerFacts = crate::runtime().block_on(args.server.call(reqwest::Method::POST, &["reload"], &()))?;
    args.format.print(&facts, || say!("Reloaded. Services: {}. Gates: {}.", facts.services, facts.gates))
}
