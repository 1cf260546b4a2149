//! Options that several commands share.

use std::io::IsTerminal;
use std::path::PathBuf;
use tidegate_config::{Config, Origin, process_environment};
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct ConfigFile {
    /// The configuration [default: $TIDEGATE_CONFIG, else the text in $TIDEGATE_CONFIG_TEXT, else tidegate.toml]
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigFile {
    pub fn origin(&self) -> Origin {
        Origin::find(self.config.clone(), &process_environment)
    }

    pub fn load(&self) -> anyhow::Result<Config> {
        Ok(self.origin().load(&process_environment)?)
    }
}

#[derive(clap::Args)]
pub struct Format {
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

impl Format {
    pub fn print(
        &self,
        answer: &impl serde::Serialize,
        in_words: impl FnOnce(),
    ) -> anyhow::Result<std::process::ExitCode> {
        if self.json {
            crate::say!("{}", serde_json::to_string(answer)?);
        } else {
            in_words();
        }
        Ok(std::process::ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct Logging {
    /// How log lines are written to standard error
    #[arg(long, env = "TIDEGATE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// The least severe lines that are logged: error, warn, info or debug
    #[arg(long, env = "TIDEGATE_LOG", value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Logging {
    pub fn start(&self) {
        // Libraries' own lines can hold URLs and headers, and so secrets.
        let ours = EnvFilter::new(format!("tidegate={}", self.log_level));
        let lines = tracing_subscriber::fmt().with_env_filter(ours).with_target(false).with_writer(std::io::stderr);
        let lines = lines.log_internal_errors(false);
        let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
        match self.log_format {
            LogFormat::Text => lines.with_ansi(colour).init(),
            LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).init(),
        }
    }
}
