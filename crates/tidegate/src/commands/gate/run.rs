//! `tidegate gate run`.

use crate::client::Server;
use crate::options::Logging;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::ffi::OsString;
use std::process::ExitCode;
use tidegate_gate::supervisor::{DEFAULT_STOP, Hooks, PRESETS, Signal, Stop, Supervisor};
use tidegate_wire::setting::Duration;

/// Run a command only while its cluster is active
///
/// Starts the command when the cluster becomes active, stops it gracefully when the cluster must drain, and stays
/// alive on standby. If the command ends by itself, this exits with its status. TIDEGATE_TOKEN is the gate's token.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate gate run jobs --cluster blue --preset sidekiq -- bundle exec sidekiq")]
pub struct Args {
    /// The gate, as in [gate.NAME]
    gate: String,
    /// The cluster that this worker belongs to
    #[arg(long, env = "TIDEGATE_CLUSTER", value_name = "NAME")]
    cluster: String,
    /// The job system, which sets the stop signal and the grace period. Resque needs it: TERM kills its running job
    #[arg(long, value_name = "SYSTEM", value_parser = presets())]
    preset: Option<Stop>,
    /// The signal that makes the command finish its work and exit [default: TERM]
    #[arg(long, value_name = "SIGNAL", value_parser = signal)]
    stop_signal: Option<Signal>,
    /// How long after the stop signal the command is killed [default: 1h]
    #[arg(long, value_name = "DURATION")]
    grace: Option<Duration>,
    /// A shell command that makes a lasting process take work. COMMAND then starts at once, stays up, and must start idle
    #[arg(long, value_name = "SCRIPT", requires = "on_deactivate")]
    on_activate: Option<String>,
    /// A shell command that returns once that process takes no work and holds none
    #[arg(long, value_name = "SCRIPT", requires = "on_activate")]
    on_deactivate: Option<String>,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    logging: Logging,
    /// The worker's program and arguments
    #[arg(last = true, required_unless_present = "on_activate")]
    command: Vec<OsString>,
}

fn presets() -> impl TypedValueParser<Value = Stop> {
    let stop_of =
        |name: String| PRESETS.iter().find(|preset| preset.name == name).map_or(DEFAULT_STOP, |preset| preset.stop);
    PossibleValuesParser::new(PRESETS.iter().map(|preset| preset.name)).map(stop_of)
}

fn signal(name: &str) -> Result<Signal, &'static str> {
    match name.to_ascii_uppercase().trim_start_matches("SIG") {
        "TERM" => Ok(Signal::TERM),
        "INT" => Ok(Signal::INT),
        "QUIT" => Ok(Signal::QUIT),
        "HUP" => Ok(Signal::HUP),
        "USR1" => Ok(Signal::USR1),
        "USR2" => Ok(Signal::USR2),
        "WINCH" => Ok(Signal::WINCH),
        _ => Err("use TERM, INT, QUIT, HUP, USR1, USR2 or WINCH"),
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.logging.start();
    let preset = args.preset.unwrap_or(DEFAULT_STOP);
    let hooks = args.on_activate.zip(args.on_deactivate);
    let supervisor = Supervisor {
        server: tidegate_gate::Server::new(args.server.url.as_str(), &args.gate, &args.server.token()?)?,
        cluster: args.cluster,
        command: args.command,
        stop: Stop {
            signal: args.stop_signal.unwrap_or(preset.signal),
            grace: args.grace.map_or(preset.grace, |grace| grace.0),
        },
        hooks: hooks.map(|(on_activate, on_deactivate)| Hooks { on_activate, on_deactivate }),
    };
    match supervisor.run() {
        Err(tidegate_gate::Error::Refused(why)) if why.starts_with("401") => {
            anyhow::bail!(
                "the server refused this member: {why}; check the gate's name, and set TIDEGATE_TOKEN to its `token`"
            )
        }
        status => Ok(status?.into()),
    }
}
