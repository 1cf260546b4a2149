//! What both commands do with a draft: save it, and say what comes next.

use crate::Error;
use crate::draft::{Draft, Source};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use tidegate_config::Environment;

/// The user.
pub trait Console {
    /// Shows one line, which may hold names from outside.
    fn say(&mut self, line: &str);

    fn confirm(&mut self, question: &str) -> Result<bool, Error>;
}

/// The file to write.
pub struct Output {
    pub path: PathBuf,
    /// Whether a different file there may be replaced.
    pub force: bool,
}

impl Output {
    /// Shows and writes `text`, and says whether the file now holds it.
    pub(crate) fn save(&self, text: &str, console: &mut dyn Console) -> Result<bool, Error> {
        let path = self.path.display();
        let failed = |error| Error(format!("cannot write {path}: {error}"));
        let replaces = match std::fs::read(&self.path) {
            Ok(existing) if existing == text.as_bytes() => {
                console.say(&format!("{path} is up to date."));
                return Ok(true);
            }
            Ok(_) if self.force => true,
            Ok(_) => {
                return Err(Error(format!(
                    "{path} exists: name another file with --output, or replace it with --force"
                )));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            Err(error) => return Err(failed(error)),
        };
        text.lines().chain([""]).for_each(|line| console.say(format!("    {line}").trim_end()));
        if !console.confirm(&if replaces {
            format!("Replace {path} with this?")
        } else {
            format!("Write this to {path}?")
        })? {
            console.say("Nothing was changed.");
            return Ok(false);
        }
        let file = std::fs::File::options().write(true).create_new(!replaces).truncate(true).open(&self.path);
        file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(failed)?;
        console.say(&format!("{} {path}.", if replaces { "Replaced" } else { "Wrote" }));
        Ok(true)
    }
}

/// A random token that fits in a URL.
pub fn new_token() -> String {
    hex::encode(rand::random::<[u8; 24]>())
}

pub fn agent_url(server: &str, token: &str) -> String {
    format!("{}/api/{token}", server.trim_end_matches('/'))
}

/// What the user must still do.
pub struct NextSteps<'a> {
    pub draft: &'a Draft,
    pub output: &'a Output,
    /// tidegate's own variables.
    pub environment: Environment<'a>,
    /// Where the application reaches tidegate.
    pub server: &'a str,
    /// The variables of the file beside agent tokens, each with what to set it to.
    pub variables: Vec<(String, String)>,
    /// A token that the application already sends, to be used for the first agent in place of a new one.
    pub first_token: Option<String>,
}

impl NextSteps<'_> {
    pub fn tell(mut self, console: &mut dyn Console) {
        let (mut settings, mut agents) = (Vec::new(), Vec::new());
        for (variable, service) in self.draft.agent_tokens() {
            // A token that the user already has is named, never shown.
            let mut token = format!("${variable}");
            if self.is_unset(variable) {
                token = self.first_token.take().unwrap_or_else(new_token);
                settings.push(format!("    export {variable}={token}"));
            }
            agents.push(format!("    JUDOSCALE_URL={}  # for {}", agent_url(self.server, &token), service.name));
        }
        let unset = self.variables.iter().filter(|(name, _)| self.is_unset(name));
        settings.extend(unset.map(|(name, value)| format!("    export {name}={value}")));

        let mut section = |title: &str, lines: &[String]| {
            if !lines.is_empty() {
                ["", title].into_iter().chain(lines.iter().map(String::as_str)).for_each(|line| console.say(line));
            }
        };
        section("Set these where tidegate runs, and keep them secret:", &settings);
        section(
            "Give the application a Judoscale adapter and this URL (RAILS_AUTOSCALE_URL for rails_autoscale_agent):",
            &agents,
        );
        section("Workers without a reader shrink only if their agent reports busy jobs:", &self.busy_settings());
        let path = self.output.path.display().to_string();
        let config = if path == "tidegate.toml" { String::new() } else { format!(" --config {path}") };
        section("Then:", &["check", "serve"].map(|command| format!("    tidegate {command}{config}")));
    }

    fn is_unset(&self, variable: &str) -> bool {
        (self.environment)(variable).is_none_or(|value| value.is_empty())
    }

    fn busy_settings(&self) -> Vec<String> {
        let settings = [
            "    Judoscale for Ruby:     config.sidekiq.track_busy_jobs = true, or the same for your library",
            "    Judoscale for Python:   \"TRACK_BUSY_JOBS\": True, under \"CELERY\" or \"RQ\"",
            "    Judoscale for Node:     it always does",
            "    rails_autoscale_agent:  RAILS_AUTOSCALE_LONG_JOBS=true",
        ];
        let mut workers = self.draft.services.iter().filter(|service| !service.is_web);
        let needed = workers.any(|worker| matches!(worker.source, Source::Agent { .. }));
        if needed { settings.map(String::from).into() } else { Vec::new() }
    }
}

/// The store variables of a draft, where nothing is known of their values.
pub fn store_placeholders(draft: &Draft) -> Vec<(String, String)> {
    draft.store_variables().into_iter().map(|name| (name.into(), "...  # the same as the workers'".into())).collect()
}
