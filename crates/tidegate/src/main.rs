//! The `tidegate` command line.

mod commands;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(commands::demo::Args),
    Init(commands::init::Args),
    Connect(commands::connect::Args),
    Simulate(commands::simulate::Args),
    Gate(commands::gate::Args),
    Db(commands::db::Args),
    Quivr(commands::quivr::Args),
}

fn main() -> anyhow::Result<ExitCode> {
    let _ = rustls::crypto::ring::default_provider().install_default();
    match Cli::parse().command {
        Command::Demo(args) => commands::demo::run(args),
        Command::Init(args) => commands::init::run(args),
        Command::Connect(args) => commands::connect::run(args),
        Command::Simulate(args) => commands::simulate::run(args),
        Command::Gate(args) => commands::gate::run(args),
        Command::Db(args) => commands::db::run(args),
        Command::Quivr(args) => commands::quivr::run(args),
    }
}
