//! The user's own programs read and set the count.

mod run;
#[cfg(test)]
mod tests;

use crate::local::launch::Launch;
use crate::{Change, Error, ErrorKind, Facts, Finding, Manner, Platform, Replica, Status};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::PathBuf;
use tidegate_wire::setting::{Duration, Secret};

/// Programs of your own that read and set the count.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CommandPlatform")]
pub struct Config {
    /// A program and its arguments. It prints the count, or a JSON object with `replicas`.
    pub read: Vec<String>,
    /// A program and its arguments. It sets the count, which replaces `{count}` and is in `TIDEGATE_COUNT`.
    pub set: Vec<String>,
    /// Variables to set for both, on top of those that tidegate has.
    #[serde(default)]
    pub env: BTreeMap<String, Secret>,
    /// The folder to run them in. The default is tidegate's own.
    pub dir: Option<PathBuf>,
    /// How long either may run before it is killed.
    #[serde(default = "default_timeout")]
    pub timeout: Duration,
    /// How long a removed replica gets to finish its work. Without it, that is unknown.
    pub grace: Option<Duration>,
}

fn default_timeout() -> Duration {
    Duration::from_secs(30)
}

impl Config {
    pub fn validate(&self) -> Result<(), String> {
        if self.timeout.0.is_zero() {
            return Err("`timeout` must be above zero".into());
        }
        self.launches().iter().try_for_each(Launch::validate)
    }

    fn launches(&self) -> [Launch<'_>; 2] {
        [self.launch("read", &self.read), self.launch("set", &self.set)]
    }

    fn launch<'a>(&'a self, key: &'static str, arguments: &'a [String]) -> Launch<'a> {
        Launch { key, arguments, env: &self.env, dir: self.dir.as_deref() }
    }
}

pub fn open(config: &Config, service: &str) -> Result<Programs, Error> {
    config.validate().map_err(|message| Error::new(ErrorKind::Refused, message))?;
    Ok(Programs { config: config.clone(), service: service.to_owned() })
}

pub struct Programs {
    config: Config,
    service: String,
}

/// What `read` may print in place of a bare count.
#[derive(Default, Deserialize)]
struct Report {
    replicas: u32,
    ready: Option<u32>,
    draining: Option<u32>,
    #[serde(default)]
    deploying: bool,
    /// Listing them says that `set` honours `TIDEGATE_REMOVE_FIRST`.
    members: Option<Vec<String>>,
}

impl Programs {
    /// Runs a program that must succeed, and gives its standard output.
    async fn run(&self, launch: &Launch<'_>, variables: &[(&str, &str)]) -> Result<String, Error> {
        let mut command = launch.command(&self.service);
        command.envs(variables.iter().copied());
        let failure = |kind, what: String| Error::new(kind, format!("the `{}` program {what}", launch.key));
        let output = tokio::time::timeout(self.config.timeout.0, run::output(command)).await.map_err(|_| {
            failure(ErrorKind::Unavailable, format!("was killed after its `timeout` of {}", self.config.timeout))
        })?;
        let output = output.map_err(|error| match launch.obstacle() {
            Some(obstacle) => Error::new(ErrorKind::Refused, obstacle),
            None => failure(ErrorKind::Unavailable, format!("failed: {error}")),
        })?;
        if !output.status.success() {
            let said = excerpt(launch, &String::from_utf8_lossy(&output.stderr));
            return Err(failure(
                kind_of(output.status.code()),
                format!("ended with {} and said {said}", output.status),
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

#[async_trait::async_trait]
impl Platform for Programs {
    fn facts(&self) -> Facts {
        Facts {
            target: format!("command:{}", self.service),
            hosted: true,
            grace: self.config.grace.map(|grace| grace.0),
            grace_raised_by: "the time that your `set` program gives a replica, stated as `grace` under `platform.command`",
            ..Facts::default()
        }
    }

    fn manner(&self) -> Manner {
        // A little longer than our own limit, whose message names the setting.
        Manner { timeout: self.config.timeout.0 + std::time::Duration::from_secs(5), ..Manner::default() }
    }

    async fn read(&self) -> Result<Status, Error> {
        let launch = self.config.launch("read", &self.config.read);
        let printed = self.run(&launch, &[]).await?;
        parse(&printed).ok_or_else(|| {
            let wanted = r#"it must print a count such as 3, or JSON such as {"replicas":3,"ready":2}"#;
            Error::new(
                ErrorKind::Unavailable,
                format!("the `read` program printed {}: {wanted}", excerpt(&launch, &printed)),
            )
        })
    }

    async fn set(&self, change: &Change) -> Result<(), Error> {
        let count = change.count.to_string();
        // Only the count may enter an argument, which could be a shell's script. Text from outside stays in variables.
        let arguments: Vec<String> =
            self.config.set.iter().map(|argument| argument.replace("{count}", &count)).collect();
        let (names, reason) = (change.remove_first.join("\n"), change.reason.replace('\0', " "));
        let variables = [("TIDEGATE_COUNT", &*count), ("TIDEGATE_REMOVE_FIRST", &names), ("TIDEGATE_REASON", &reason)];
        self.run(&self.config.launch("set", &arguments), &variables).await.map(drop)
    }

    async fn probe(&self) -> Vec<Finding> {
        let launches = self.config.launches();
        launches.iter().filter_map(Launch::obstacle).map(|message| Finding { fatal: true, message }).collect()
    }
}

fn parse(printed: &str) -> Option<Status> {
    let printed = printed.trim_start_matches('\u{feff}').trim();
    let report = if printed.starts_with('{') {
        serde_json::from_str(printed).ok()?
    } else {
        Report { replicas: printed.parse().ok()?, ..Report::default() }
    };
    let Report { replicas, ready, draining, deploying, members } = report;
    let can_choose = members.is_some();
    let member = |id: String| (!id.contains(char::is_control)).then(|| Replica { id, ready: true, pids: Vec::new() });
    let members = members.into_iter().flatten().map(member).collect::<Option<_>>()?;
    let (draining, shows_draining) = (draining.unwrap_or(0), draining.is_some());
    Some(Status { replicas, ready, draining, shows_draining, deploying, members, can_choose, ..Status::default() })
}

/// Exit codes mean what they do in `sysexits.h`.
fn kind_of(exit_code: Option<i32>) -> ErrorKind {
    match exit_code {
        Some(64 | 65 | 78) => ErrorKind::Refused,
        Some(66) => ErrorKind::NotFound,
        Some(75) => ErrorKind::Deploying,
        Some(77) => ErrorKind::Denied,
        _ => ErrorKind::Unavailable,
    }
}

/// The end of a program's output, quoted on one line and without secrets.
fn excerpt(launch: &Launch<'_>, output: &str) -> String {
    let output = launch.scrub(output.trim());
    match &output[output.ceil_char_boundary(output.len().saturating_sub(300))..] {
        "" => "nothing".into(),
        end => format!("{end:?}"),
    }
}
