//! `tidegate quivr`.

use crate::say;
use std::process::ExitCode;

/// Stand in for quivr-autoscaler, with its environment variables, log lines and exit codes
///
/// It needs no configuration file, database or port. The binary also does this when it is named quivr-autoscaler.
#[derive(Default, clap::Args)]
#[command(after_help = "Example:\n  QUIVR_AUTOSCALER_BACKEND=railway tidegate quivr --print-config > tidegate.toml")]
pub struct Args {
    /// Print the equivalent tidegate.toml, with secrets as references, and scale nothing
    #[arg(long)]
    print_config: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.print_config {
        say!("{}", tidegate_quivr::equivalent_config().map_err(anyhow::Error::msg)?.trim_end());
        return Ok(ExitCode::SUCCESS);
    }
    Ok(crate::runtime().block_on(tidegate_quivr::run()))
}
