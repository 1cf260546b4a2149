//! `tidegate export`.

use crate::options::ConfigFile;
use serde::Serialize;
use std::io::{BufWriter, Write};
use std::process::ExitCode;
use tidegate_policy::Observation;
use tidegate_store::{Entry, Recorded, Store};
use tidegate_wire::setting::Duration;

/// Print a service's stored observations, as `tidegate decide` reads them
///
/// The first line is a snapshot of the policy's state, and so is the line at each restart, so that any incident
/// replays exactly. Each observation's `target` is what the server's policy chose, before the guards. It reads the
/// database, so the server need not run.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate export worker --since 2h | tidegate decide worker")]
pub struct Args {
    /// The service whose history to print
    service: String,
    /// Start at the last snapshot before this long ago, such as 2h [default: all that is kept, about a day]
    #[arg(long, value_name = "DURATION")]
    since: Option<Duration>,
    #[command(flatten)]
    config: ConfigFile,
}

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    observation: Observation,
    target: u32,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.config.load()?;
    config.service(&args.service)?;
    let since = args.since.map_or(0.0, |since| tidegate_control::now() - since.seconds());
    crate::runtime().block_on(async {
        let store = Store::open_existing(config.server.database.expose()).await?;
        let (mut export, mut output) = (store.export(&args.service, since), BufWriter::new(std::io::stdout().lock()));
        while let Some(entry) = export.next().await? {
            let line = match entry {
                Entry::Start(snapshot) | Entry::Restart(snapshot) => format!("{{\"snapshot\":{}}}", snapshot.state),
                Entry::Observation(Recorded { observation, target }) => {
                    serde_json::to_string(&Line { observation, target })?
                }
            };
            writeln!(output, "{line}").unwrap_or_else(|error| crate::output::stop(&error));
        }
        output.flush().unwrap_or_else(|error| crate::output::stop(&error));
        Ok(ExitCode::SUCCESS)
    })
}
