//! A process group on Fly.io. Fly has no count, so this starts and stops Machines that exist already.

mod machine;

use crate::api::{Api, Hints, Token, address};
use crate::{Change, Error, ErrorKind, Facts, Finding, Manner, Platform, Quota, Replica, Status, validate};
use futures_util::future::join_all;
use machine::{Machine, stopping_order};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;
use tidegate_wire::setting::Secret;
use url::Url;

const HINTS: Hints = Hints {
    platform: "Fly",
    denied: "`token` must be a deploy token for the app, from `fly tokens create deploy`",
    missing: "check `app`",
};
const DEFAULT_GRACE: Duration = Duration::from_secs(5);
const CALLS_AT_ONCE: usize = 16;

/// A process group of an app on Fly.io.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "FlyPlatform")]
pub struct Config {
    /// The app's name.
    pub app: String,
    /// The process group, as in fly.toml; Fly calls the default one `app`.
    pub process: String,
    /// A deploy token for the app, with or without `FlyV1` before it.
    pub token: Secret,
    /// Replaces `https://api.machines.dev/v1`.
    #[schemars(with = "Option<String>")]
    pub api_url: Option<Url>,
}

impl Config {
    pub(crate) fn validate(&self) -> Result<(), String> {
        validate::name("app", &self.app)?;
        validate::name("process", &self.process)?;
        validate::token(&self.token)?;
        validate::api_url(self.api_url.as_ref())
    }

    pub(crate) fn facts(&self) -> Facts {
        Facts {
            target: format!("fly:{}/{}", self.app, self.process),
            hosted: true,
            grace: Some(DEFAULT_GRACE),
            grace_raised_by: "kill_timeout in fly.toml",
            ..Facts::default()
        }
    }

    /// A token can be several macaroons, each a secret by itself.
    pub(crate) fn scrub(&self, text: &str) -> String {
        self.credential().secret.expose().split(',').fold(text.into(), |text, part| Secret::from(part).scrub(&text))
    }

    fn credential(&self) -> Token {
        let pasted = self.token.expose();
        let token = pasted.strip_prefix("FlyV1 ").unwrap_or(pasted);
        let is_macaroon = token != pasted || ["fm1r_", "fm1a_", "fm2_"].iter().any(|kind| token.starts_with(kind));
        Token { scheme: if is_macaroon { "FlyV1 " } else { "Bearer " }, ..Token::bearer(token.into()) }
    }
}

pub(crate) struct Fly {
    config: Config,
    api: Api,
    /// The pool, if the last read found it all stopped: waking it then needs no listing.
    asleep: Mutex<Option<Vec<Machine>>>,
}

impl Fly {
    pub fn new(config: &Config) -> Self {
        let base = address(config.api_url.as_ref(), "https://api.machines.dev/v1");
        Self { config: config.clone(), api: Api::new(&HINTS, base, config.credential()), asleep: Mutex::default() }
    }

    /// The Machines of the group that may be started and stopped.
    async fn pool(&self) -> Result<Vec<Machine>, Error> {
        let Config { app, process, .. } = &self.config;
        let machines: Vec<Machine> = self.api.get(&["apps", app, "machines"]).fetch().await?;
        let groups: BTreeSet<&str> = machines.iter().filter_map(Machine::group).collect();
        if !groups.contains(&**process) {
            let known = if groups.is_empty() { "none".into() } else { Vec::from_iter(groups).join(", ") };
            let message = format!(
                "the Fly app {app} has no Machines in the group {process} (its groups: {known}): check `process`, or \
                 create them with `fly scale count`"
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        Ok(machines.into_iter().filter(|machine| machine.group() == Some(process) && machine.is_scalable()).collect())
    }

    /// A stop has no body, so that the Machine's own signal and time-out apply.
    async fn act(&self, machine: &Machine, action: &str) -> Result<(), Error> {
        let path = ["apps", &self.config.app, "machines", &machine.id, action];
        let call = self.api.call(http::Method::POST, &path).header("content-length", "0");
        call.send().await.map(drop).map_err(|fault| {
            let kind = fault.refusal().and_then(|refusal| {
                let is_leased = refusal.message.split(' ').any(|word| word.starts_with("lease"));
                let is_full = refusal.code == "insufficient_capacity";
                is_full.then_some(ErrorKind::Refused).or(is_leased.then_some(ErrorKind::Deploying))
            });
            self.api.explain(fault).classed(kind)
        })
    }

    /// Starts `missing` Machines. One whose host is full is passed over for the next.
    async fn start(&self, pool: &[Machine], mut missing: usize) -> Result<(), Error> {
        let mut candidates = pool.iter().filter(|machine| machine.can_start());
        let mut failure = None;
        while missing > 0 {
            let group = candidates.by_ref().take(missing.min(CALLS_AT_ONCE));
            let results = join_all(group.map(|machine| self.act(machine, "start")).collect::<Vec<_>>()).await;
            if results.is_empty() {
                let waiting = || Error::new(ErrorKind::Unavailable, "the remaining Fly Machines are still stopping");
                return Err(failure.unwrap_or_else(waiting));
            }
            for result in results {
                match result {
                    Ok(()) => missing -= 1,
                    Err(error) if error.kind == ErrorKind::Refused => failure = Some(error),
                    // It may have started, so trying another could start one too many.
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Platform for Fly {
    fn facts(&self) -> Facts {
        self.config.facts()
    }

    async fn read(&self) -> Result<Status, Error> {
        let pool = self.pool().await?;
        let running: Vec<&Machine> = pool.iter().filter(|machine| machine.is_on()).collect();
        let releases: BTreeSet<&str> = running.iter().filter_map(|machine| machine.release()).collect();
        let mut status = Status {
            replicas: running.len() as u32,
            draining: pool.iter().filter(|machine| machine.is_stopping()).count() as u32,
            shows_draining: true,
            deploying: releases.len() > 1 || pool.iter().any(Machine::is_updating),
            can_choose: true,
            grace: pool.iter().map(|machine| machine.grace().unwrap_or(DEFAULT_GRACE)).min(),
            ceiling: Some(pool.len() as u32),
            ..Status::default()
        };
        status.list(running.iter().map(|machine| Replica::new(&machine.id, machine.is_ready())));
        *self.asleep.lock().unwrap() = pool.iter().all(Machine::can_start).then_some(pool);
        Ok(status)
    }

    async fn set(&self, change: &Change) -> Result<(), Error> {
        let asleep = self.asleep.lock().unwrap().take().filter(|_| change.count > 0);
        let pool = if let Some(pool) = asleep { pool } else { self.pool().await? };
        let (count, running) = (change.count as usize, stopping_order(&pool, &change.remove_first));
        if count > pool.len() {
            let Config { process, .. } = &self.config;
            let message = format!("only {} Machines exist: run `fly scale count {process}={count}`", pool.len());
            return Err(Error::new(ErrorKind::OverLimit { limit: pool.len() as u32 }, message));
        }
        for group in running[..running.len().saturating_sub(count)].chunks(CALLS_AT_ONCE) {
            let stops: Vec<_> = group.iter().map(|machine| self.act(machine, "stop")).collect();
            join_all(stops).await.into_iter().collect::<Result<(), _>>()?;
        }
        let started = self.start(&pool, count.saturating_sub(running.len())).await;
        // A read that ran meanwhile may have seen the pool asleep.
        *self.asleep.lock().unwrap() = None;
        started
    }

    async fn probe(&self) -> Vec<Finding> {
        match self.pool().await {
            Ok(pool) if pool.iter().any(Machine::follows_traffic) => vec![Finding::fatal(
                "Fly's proxy also starts or stops these Machines: set auto_stop_machines = \"off\" and \
                 auto_start_machines = false in fly.toml",
            )],
            Ok(_) => Vec::new(),
            Err(error) => vec![Finding::unchecked("for Fly's autostop", &error)],
        }
    }

    fn manner(&self) -> Manner {
        Manner { lag: Duration::from_secs(10), stepwise: true, ..Manner::default() }
    }

    /// An app's Machines may be listed once a second. Each Machine has a limit of its own for starts and stops.
    fn quota(&self) -> Option<Quota> {
        let account = self.api.account(&self.config.app.as_str().into());
        Some(Quota { account, calls: 60, window: Duration::from_secs(60), read_cost: 1, write_cost: 1 })
    }
}
