//! The `tidegate` command line.

mod client;
mod commands;
#[cfg(test)]
mod manual;
mod options;
mod output;

use clap::{Parser, Subcommand};
use commands::*;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::LazyLock;
use tokio::runtime::Runtime;

#[derive(Parser)]
#[command(name = "tidegate", version, about, after_help = "Example:\n  tidegate demo --for 30s")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Connect(connect::Args),
    Check(check::Args),
    Serve(serve::Args),
    Status(status::Args),
    Explain(explain::Args),
    History(history::Args),
    Set(set::Args),
    Pin(pin::Args),
    Pause(pause::Pause),
    Resume(pause::Resume),
    Reload(reload::Args),
    Alert(alert::Args),
    Token(token::Args),
    Gate(gate::Args),
    Simulate(simulate::Args),
    Decide(decide::Args),
    Export(export::Args),
    Db(db::Args),
    Quivr(quivr::Args),
    Schema(reference::Schema),
    Completions(reference::Completions),
}

/// Started on first use, so that commands without I/O start no threads.
fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("threads for the runtime"));
    &RUNTIME
}

/// `--config` belongs to the commands that read the file, but may also stand before the command's name.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let width = match arguments.get(1).and_then(|first| first.to_str()) {
        Some("--config" | "-c") if arguments.len() > 2 => 2,
        Some(first) if first.starts_with("--config=") => 1,
        _ => 0,
    };
    let end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
    if end > width {
        arguments[1..end].rotate_left(width);
    }
    arguments
}

fn main() -> ExitCode {
    #[allow(deprecated, reason = "the only provider that builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let is_quivr = std::env::args_os().next().is_some_and(|name| Path::new(&name).ends_with("quivr-autoscaler"));
    let command = if is_quivr { Command::Quivr(quivr::Args::default()) } else { Cli::parse_from(arguments()).command };
    let result = match command {
        Command::Demo(args) => demo::run(args),
        Command::Init(args) => init::run(args),
        Command::Connect(args) => connect::run(args),
        Command::Check(args) => check::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Status(args) => status::run(args),
        Command::Explain(args) => explain::run(args),
        Command::History(args) => history::run(args),
        Command::Set(args) => set::run(args),
        Command::Pin(args) => pin::run(args),
        Command::Pause(args) => pause::pause(args),
        Command::Resume(args) => pause::resume(args),
        Command::Reload(args) => reload::run(args),
        Command::Alert(args) => alert::run(args),
        Command::Token(args) => token::run(args),
        Command::Gate(args) => gate::run(args),
        Command::Simulate(args) => simulate::run(args),
        Command::Decide(args) => decide::run(args),
        Command::Export(args) => export::run(args),
        Command::Db(args) => db::run(args),
        Command::Quivr(args) => quivr::run(args),
        Command::Schema(args) => reference::schema(args),
        Command::Completions(args) => reference::completions(args),
    };
    result.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "error: {error:#}");
        ExitCode::FAILURE
    })
}
