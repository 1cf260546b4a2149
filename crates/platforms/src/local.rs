//! Replicas as supervised processes on this machine.

pub(crate) mod launch;
mod output;
mod replica;
#[cfg(test)]
mod tests;

use crate::{Change, Error, ErrorKind, Facts, Finding, Platform, Status};
use launch::Launch;
use replica::Replica;
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tidegate_process::{Signal, Table};
use tidegate_wire::setting::{Duration, Secret};
use tokio::sync::Notify;

const MOST_REPLICAS: u32 = 1000;

/// Processes on this machine, which end when tidegate does.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "LocalPlatform")]
pub struct Config {
    /// The program and its arguments. No shell is involved.
    pub command: Vec<String>,
    /// Variables to set, on top of those that tidegate has.
    #[serde(default)]
    pub env: BTreeMap<String, Secret>,
    /// The folder to run in. The default is tidegate's own.
    pub dir: Option<PathBuf>,
    /// The signal that asks a replica to finish its work and exit: QUIT for Resque, and otherwise TERM.
    pub stop_signal: Option<StopSignal>,
    /// The time from that signal to KILL.
    #[serde(default = "default_grace")]
    pub grace: Duration,
}

fn default_grace() -> Duration {
    Duration::from_secs(30)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum StopSignal {
    #[default]
    #[serde(alias = "SIGTERM")]
    Term,
    #[serde(alias = "SIGINT")]
    Int,
    #[serde(alias = "SIGQUIT")]
    Quit,
    #[serde(alias = "SIGHUP")]
    Hup,
    #[serde(alias = "SIGUSR1")]
    Usr1,
    #[serde(alias = "SIGUSR2")]
    Usr2,
}

impl From<StopSignal> for Signal {
    fn from(signal: StopSignal) -> Self {
        match signal {
            StopSignal::Term => Self::TERM,
            StopSignal::Int => Self::INT,
            StopSignal::Quit => Self::QUIT,
            StopSignal::Hup => Self::HUP,
            StopSignal::Usr1 => Self::USR1,
            StopSignal::Usr2 => Self::USR2,
        }
    }
}

impl Config {
    pub fn validate(&self) -> Result<(), String> {
        self.launch().validate()
    }

    fn launch(&self) -> Launch<'_> {
        Launch { key: "command", arguments: &self.command, env: &self.env, dir: self.dir.as_deref() }
    }
}

/// A fleet with no replicas yet.
pub fn open(config: &Config, service: &str) -> Result<Local, Error> {
    config.validate().map_err(|message| Error::new(ErrorKind::Refused, message))?;
    let (config, service) = (Arc::new(config.clone()), service.to_owned());
    Ok(Local { config, service, replicas: Mutex::default(), changed: Arc::default() })
}

pub struct Local {
    config: Arc<Config>,
    service: String,
    /// By number. A removed replica keeps its number until it has ended, since that may stand for a port.
    replicas: Mutex<BTreeMap<u32, Arc<Replica>>>,
    changed: Arc<Notify>,
}

impl Local {
    /// The replicas that have not ended.
    fn replicas(&self) -> MutexGuard<'_, BTreeMap<u32, Arc<Replica>>> {
        let mut replicas = self.replicas.lock().unwrap_or_else(PoisonError::into_inner);
        replicas.retain(|_, replica| !replica.has_ended());
        replicas
    }

    /// Starts the replicas that are missing, and gives those that are too many.
    fn fill(&self, change: &Change) -> std::io::Result<Vec<Arc<Replica>>> {
        let mut replicas = self.replicas();
        let mut members: Vec<Arc<Replica>> = replicas.values().filter(|one| !one.is_removed()).cloned().collect();
        let missing = (change.count as usize).saturating_sub(members.len());
        let free: Vec<u32> = (1..).filter(|number| !replicas.contains_key(number)).take(missing).collect();
        for number in free {
            let (config, changed) = (Arc::clone(&self.config), Arc::clone(&self.changed));
            replicas.insert(number, Replica::start(config, self.service.clone(), number, changed)?);
        }
        members.sort_by_cached_key(|member| {
            let named = change.remove_first.iter().position(|id| *id == member.id);
            (named.unwrap_or(usize::MAX), std::cmp::Reverse(member.number))
        });
        members.truncate(members.len().saturating_sub(change.count as usize));
        Ok(members)
    }
}

#[async_trait::async_trait]
impl Platform for Local {
    fn facts(&self) -> Facts {
        Facts {
            target: format!("local:{}", self.service),
            ceiling: Some(MOST_REPLICAS),
            grace: Some(self.config.grace.0),
            grace_raised_by: "`grace` under `platform.local`",
            ..Facts::default()
        }
    }

    async fn read(&self) -> Result<Status, Error> {
        let (draining, members): (Vec<_>, Vec<_>) = self.replicas().values().cloned().partition(|one| one.is_removed());
        let table = Table::read();
        let described: Vec<crate::Replica> = members.iter().map(|member| member.describe(&table)).collect();
        let crashing: Vec<(&str, String)> = members.iter().filter_map(|one| Some((&*one.id, one.crash()?))).collect();
        let warning = crashing.first().map(|(id, end)| {
            format!("{} of {} replicas are in a crash loop; {id} last {end}", crashing.len(), members.len())
        });
        Ok(Status {
            replicas: members.len() as u32,
            ready: Some(described.iter().filter(|member| member.ready).count() as u32),
            draining: draining.len() as u32,
            members: described,
            can_choose: true,
            warnings: warning.into_iter().collect(),
            ..Status::default()
        })
    }

    async fn set(&self, change: &Change) -> Result<(), Error> {
        if change.count > MOST_REPLICAS {
            return Err(Error::new(ErrorKind::Refused, format!("a local fleet has at most {MOST_REPLICAS} replicas")));
        }
        let failed = |error| Error::new(ErrorKind::Unavailable, format!("cannot start a replica: {error}"));
        self.fill(change).map_err(failed)?.iter().for_each(|surplus| surplus.remove());
        Ok(())
    }

    async fn probe(&self) -> Vec<Finding> {
        self.config.launch().obstacle().map(|message| Finding { fatal: true, message }).into_iter().collect()
    }

    async fn changed(&self) {
        self.changed.notified().await;
    }

    async fn shut_down(&self) {
        let replicas: Vec<Arc<Replica>> = self.replicas().values().cloned().collect();
        replicas.iter().for_each(|replica| replica.remove());
        for replica in replicas {
            replica.ended().await;
        }
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        self.replicas().values().for_each(|replica| replica.remove());
    }
}
