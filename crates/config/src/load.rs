//! From a file or a variable to a valid [`Config`].

use crate::diagnostic::{Diagnostic, render};
use crate::expand::Expander;
use crate::{Config, Error, Problem};
use serde::Deserialize;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Far more than ten thousand services need.
const LARGEST_FILE: u64 = 16 << 20;
const TEXT_VARIABLE: &str = "TIDEGATE_CONFIG_TEXT";

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn process_environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Where the configuration is kept, so that it can be read again.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    File(PathBuf),
    Text(String),
}

impl Origin {
    /// `--config`, else `TIDEGATE_CONFIG`, else the text in `TIDEGATE_CONFIG_TEXT`, else `tidegate.toml`.
    pub fn find(flag: Option<PathBuf>, environment: Environment) -> Self {
        let set = |name| environment(name).filter(|value| !value.is_empty());
        let file = flag.or_else(|| set("TIDEGATE_CONFIG").map(PathBuf::from)).map(Self::File);
        file.or_else(|| set(TEXT_VARIABLE).map(Self::Text)).unwrap_or_else(|| Self::File("tidegate.toml".into()))
    }

    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Text(_) => TEXT_VARIABLE.into(),
        }
    }

    pub fn load(&self, environment: Environment) -> Result<Config, Error> {
        match self {
            Self::File(path) => Config::parse(&self.name(), &read(path)?, environment),
            Self::Text(text) => Config::parse(&self.name(), text, environment),
        }
    }
}

fn read(path: &Path) -> Result<String, Error> {
    let mut text = String::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text));
    let fault = match read {
        Ok(size) if size as u64 <= LARGEST_FILE => return Ok(text),
        Ok(_) => format!("it is larger than {} MiB", LARGEST_FILE >> 20),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            "there is no such file. Name one with --config, or write one with `tidegate init`".into()
        }
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
            "it is not UTF-8. Save it in that encoding".into()
        }
        Err(error) => error.to_string(),
    };
    Err(Error(format!("cannot read {}: {fault}", path.display())))
}

impl Config {
    /// `name` says where the text came from, in messages.
    pub fn parse(name: &str, text: &str, environment: Environment) -> Result<Self, Error> {
        let mut document = DeTable::parse(text).map_err(|error| render(name, text, &[syntax(error, text)], &[]))?;
        let mut expander = Expander::new(environment);
        document.get_mut().iter_mut().for_each(|(_, value)| expander.expand_all(value));
        let refuse = |diagnostics: &[Diagnostic]| render(name, text, diagnostics, &expander.used);
        if !expander.faults.is_empty() {
            return Err(refuse(&expander.faults));
        }
        let mut config =
            Self::deserialize(toml::Deserializer::from(document)).map_err(|error| refuse(&[error.into()]))?;
        config.services.values_mut().for_each(|service| Arc::make_mut(service).complete());
        let problems = config.problems();
        if problems.is_empty() {
            return Ok(config);
        }
        let document = DeTable::parse(text).map_err(|error| refuse(&[error.into()]))?;
        let locate = |Problem { path, message, help }| Diagnostic { message, span: span_of(&document, &path), help };
        Err(refuse(&problems.into_iter().map(locate).collect::<Vec<_>>()))
    }
}

/// Text that was pasted from a page or a chat can look right and not be.
fn syntax(error: toml::de::Error, text: &str) -> Diagnostic {
    let mut fault = Diagnostic::from(error);
    let quoted = fault.span.clone().and_then(|span| text.get(span.start..)?.lines().next()).unwrap_or_default();
    if let Some(odd) = quoted.chars().find(|c| "\u{a0}\u{200b}“”‘’".contains(*c)) {
        fault.help =
            Some(format!("this line has the character U+{:04X}: retype its spaces and quotes", u32::from(odd)));
    }
    fault
}

/// The last key of `path` that the file has.
fn span_of(document: &Spanned<DeTable>, path: &[String]) -> Option<Range<usize>> {
    let (mut table, mut span) = (Some(document.get_ref()), None);
    for name in path {
        let Some((key, value)) = table.and_then(|table| table.get_key_value(name.as_str())) else { break };
        (table, span) = (DeValue::as_table(value.get_ref()), Some(key.span()));
    }
    span
}
