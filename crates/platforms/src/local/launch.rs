//! Starting a user's program: its arguments, folder and environment.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use tidegate_wire::setting::Secret;

/// Tokens that give power over tidegate itself. A child gets them under no name, unless `env` says so.
const TOKENS: [&str; 2] = ["TIDEGATE_ADMIN_TOKEN", "TIDEGATE_READ_TOKEN"];
/// What may hold such a token, or other credentials of tidegate's.
const PRIVATE: [&str; 2] = ["TIDEGATE_TOKEN", "TIDEGATE_CONFIG_TEXT"];
/// Shorter values are no credentials, and replacing them would garble a message.
const SHORTEST_SECRET: usize = 6;

pub(crate) struct Launch<'a> {
    /// The setting that holds `arguments`, for messages.
    pub key: &'static str,
    /// The program, then its arguments.
    pub arguments: &'a [String],
    pub env: &'a BTreeMap<String, Secret>,
    pub dir: Option<&'a Path>,
}

impl Launch<'_> {
    pub fn validate(&self) -> Result<(), String> {
        let key = self.key;
        if self.program().is_empty() {
            return Err(format!("`{key}` needs a program, then each argument as a string of its own"));
        }
        if let Some(name) = self.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(format!("{name:?} in `env` is not the name of a variable"));
        }
        let mut texts = self.arguments.iter().map(String::as_str).chain(self.env.values().map(Secret::expose));
        if texts.any(|text| text.contains('\0')) {
            return Err(format!("`{key}` and `env` cannot hold a NUL character"));
        }
        Ok(())
    }

    pub fn command(&self, service: &str) -> Command {
        let mut command = Command::new(self.program());
        command.args(self.arguments.iter().skip(1)).stdin(Stdio::null());
        for name in private_names(env::vars_os().collect()) {
            command.env_remove(name);
        }
        command.env("TIDEGATE_SERVICE", service).envs(self.env.iter().map(|(name, value)| (name, value.expose())));
        if let Some(dir) = self.dir {
            command.current_dir(dir);
        }
        command
    }

    /// Why the program cannot start, found without starting it.
    pub fn obstacle(&self) -> Option<String> {
        let (key, program, dir) = (self.key, self.program(), self.dir.unwrap_or(Path::new(".")));
        if !dir.is_dir() {
            return Some(format!("`dir` names {}, which is not a folder", dir.display()));
        }
        let path = self.env.get("PATH").map(|path| path.expose().into()).or_else(|| env::var_os("PATH"));
        let advice = tidegate_process::why_unrunnable(program, dir, path)?;
        Some(self.scrub(&format!("`{key}` names `{program}`, which cannot be run: {advice}")))
    }

    /// `text` without the values of `env`, or of inherited variables that look secret or were put in an argument.
    pub fn scrub(&self, text: &str) -> String {
        let inherited = env::vars_os().filter_map(|(name, value)| {
            let (name, value) = (name.to_str()?.to_ascii_uppercase(), value.to_str()?);
            let named_so = ["TOKEN", "KEY", "SECRET", "PASS", "URL"].iter().any(|word| name.contains(word));
            let passed = self.arguments.iter().skip(1).any(|argument| argument.contains(value));
            (named_so || passed).then(|| Secret::from(value))
        });
        let secrets = inherited.chain(self.env.values().cloned());
        let mut secrets: Vec<Secret> = secrets.filter(|secret| secret.expose().len() >= SHORTEST_SECRET).collect();
        // Longest first, since one may hold another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose().len()));
        secrets.iter().fold(text.to_owned(), |text, secret| secret.scrub(&text))
    }

    pub fn program(&self) -> &str {
        self.arguments.first().map_or("", String::as_str)
    }
}

fn private_names(variables: Vec<(OsString, OsString)>) -> Vec<OsString> {
    let among = |names: [&str; 2], name: &OsString| names.iter().any(|known| name == known);
    let tokens = variables.iter().filter(|(name, _)| among(TOKENS, name));
    let tokens: Vec<&[u8]> = tokens.map(|(_, token)| token.as_encoded_bytes().trim_ascii()).collect();
    let is_token = |value: &OsString| !value.is_empty() && tokens.contains(&value.as_encoded_bytes().trim_ascii());
    let private = variables.iter().filter(|(name, value)| among(PRIVATE, name) || is_token(value));
    private.map(|(name, _)| name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tidegates_tokens_are_withheld_under_any_name() {
        let variables = [
            ("TIDEGATE_ADMIN_TOKEN", "admin\n"),
            ("TIDEGATE_READ_TOKEN", "read"),
            ("TIDEGATE_TOKEN", "generated"),
            ("TIDEGATE_CONFIG_TEXT", "[server]"),
            ("COPY", "admin"),
            ("TIDEGATE_URL", "http://127.0.0.1:7700"),
            ("REDIS_URL", "redis://cache"),
        ];
        let withheld = private_names(variables.map(|(name, value)| (name.into(), value.into())).into());
        assert_eq!(withheld, variables[..5].iter().map(|(name, _)| *name).collect::<Vec<_>>());
    }
}
