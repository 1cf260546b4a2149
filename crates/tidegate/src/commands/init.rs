//! `tidegate init`.

use crate::output::plain;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tidegate_config::process_environment;
use tidegate_setup::{Console, Error, Output};

/// Write a first tidegate.toml for the application in this folder
///
/// It reads the Procfile, the package files and the environment, and runs nothing. Secrets are written as references.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cd shop && tidegate init && tidegate check")]
pub struct Args {
    #[command(flatten)]
    output: OutputFile,
}

#[derive(clap::Args)]
pub struct OutputFile {
    /// The file to write
    #[arg(long, short, global = true, alias = "config", value_name = "FILE", default_value = "tidegate.toml")]
    output: PathBuf,
    /// Replace that file if it exists
    #[arg(long, global = true)]
    force: bool,
}

impl From<OutputFile> for Output {
    fn from(file: OutputFile) -> Self {
        Self { path: file.output, force: file.force }
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    tidegate_setup::init(Path::new("."), &args.output.into(), &process_environment, &mut Terminal { agrees: true })?;
    Ok(ExitCode::SUCCESS)
}

pub struct Terminal {
    /// Every question is answered with yes, unasked.
    pub agrees: bool,
}

impl Console for Terminal {
    fn say(&mut self, line: &str) {
        // Unlike `say!`, a closed pipe must not end the command with its work half done.
        let _ = writeln!(std::io::stdout(), "{}", plain(line));
    }

    fn confirm(&mut self, question: &str) -> Result<bool, Error> {
        if self.agrees {
            return Ok(true);
        }
        let _ = write!(std::io::stderr(), "{} [y/N] ", plain(question));
        let answer = std::io::stdin().lines().next().and_then(Result::ok);
        let answer = answer.ok_or_else(|| Error("there is nobody to ask: agree beforehand with --yes".into()))?;
        Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
    }
}
