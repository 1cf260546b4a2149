//! `tidegate schema` and `tidegate completions`.

use crate::say;
use clap::CommandFactory;
use std::process::ExitCode;

/// Print the JSON Schema of the configuration file, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate schema > tidegate.schema.json")]
pub struct Schema {}

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate completions bash > ~/.local/share/bash-completion/completions/tidegate")]
pub struct Completions {
    shell: clap_complete::Shell,
}

pub fn schema(_: Schema) -> anyhow::Result<ExitCode> {
    say!("{:#}", tidegate_config::Config::json_schema());
    Ok(ExitCode::SUCCESS)
}

pub fn completions(args: Completions) -> anyhow::Result<ExitCode> {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "tidegate", &mut script);
    say!("{}", String::from_utf8(script)?.trim_end());
    Ok(ExitCode::SUCCESS)
}
