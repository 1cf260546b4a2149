//! `tidegate gate`.

mod run;
mod status;
mod switch;

use std::process::ExitCode;

/// Let only the active cluster's workers work in a blue/green release
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate gate switch jobs green")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Run(run::Args),
    Status(status::Args),
    Switch(switch::Args),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Run(args) => run::run(args),
        Command::Status(args) => status::run(args),
        Command::Switch(args) => switch::run(args),
    }
}

/// The first few of many members' names.
fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 3;
    match names.split_at_checked(SHOWN) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
