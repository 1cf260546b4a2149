//! `tidegate check`.

use crate::options::ConfigFile;
use crate::output::plain;
use crate::say;
use anstyle::AnsiColor;
use std::process::ExitCode;
use tidegate_control::check::{Severity, check};

/// Validate the configuration, and try each source and platform read-only
///
/// Exits with 1 if anything would stop a service from scaling.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate check --config tidegate.toml")]
pub struct Args {
    #[command(flatten)]
    config: ConfigFile,
    /// Only validate the file, and contact nothing
    #[arg(long)]
    offline: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.config.load()?;
    tidegate_store::Store::validate_url(config.server.database.expose())?;
    let count = config.services.len();
    say!("{} is valid, with {count} service{}", args.config.origin().name(), if count == 1 { "" } else { "s" });
    let checked = if args.offline { Vec::new() } else { crate::runtime().block_on(check(&config)) };
    for service in &checked {
        say!("\n{}", service.service);
        for (severity, text) in &service.findings {
            let (word, style) = match severity {
                Severity::Ok => ("ok", AnsiColor::Green.on_default()),
                Severity::Warning => ("warning", AnsiColor::Yellow.on_default()),
                Severity::Error => ("error", AnsiColor::Red.on_default()),
            };
            say!("  {style}{word:<7}{style:#}  {}", plain(text));
        }
    }
    let fails = checked.iter().flat_map(|service| &service.findings).any(|(severity, _)| *severity == Severity::Error);
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
