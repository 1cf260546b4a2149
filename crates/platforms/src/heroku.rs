//! A process type of a Heroku app.

mod account;

pub use account::Account;

use crate::platform::read_alone;
use crate::{
    Allowance, Batch, Change, Error, ErrorKind, Facts, Finding, Manner, Platform, Quota, Replica, Status, Statuses,
    validate,
};
use account::Formation;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;
use tidegate_wire::setting::Secret;
use url::Url;

/// A process type of a Heroku app.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "HerokuPlatform")]
pub struct Config {
    /// The app's name.
    pub app: String,
    /// The process type, as in the Procfile.
    pub process: String,
    /// An API token with the scopes `read` and `write`.
    pub token: Secret,
    /// Replaces `https://api.heroku.com`.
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

    /// No ceiling is fixed, since Heroku raises its limits on request.
    pub(crate) fn facts(&self) -> Facts {
        Facts {
            target: format!("heroku:{}/{}", self.app, self.process),
            hosted: true,
            grace: Some(Duration::from_secs(30)),
            grace_raised_by: "no setting, as Heroku's 30 s is fixed",
            ..Facts::default()
        }
    }
}

pub(crate) struct Heroku {
    config: Config,
    account: Account,
    /// For each process type, the release that its dynos ran when one was last seen up.
    served: Mutex<HashMap<String, u64>>,
}

#[derive(Deserialize)]
struct Dyno {
    name: String,
    #[serde(rename = "type")]
    process: String,
    state: String,
    #[serde(default)]
    release: Release,
}

#[derive(Default, Deserialize)]
struct Release {
    version: Option<u64>,
}

impl Dyno {
    /// An idle dyno is an Eco one that sleeps until its next request.
    fn is_ready(&self) -> bool {
        matches!(&*self.state, "up" | "idle")
    }

    fn is_live(&self) -> bool {
        matches!(&*self.state, "up" | "starting")
    }
}

impl Heroku {
    pub fn new(config: &Config) -> Self {
        let account = Account::new(config.token.clone(), config.api_url.clone());
        Self { config: config.clone(), account, served: Mutex::default() }
    }

    fn status(&self, formation: &Formation, dynos: Result<&Vec<Dyno>, Error>) -> Result<Status, Error> {
        let size = formation.size().unwrap_or_default().to_lowercase();
        let (ceiling, usual_ceiling) = match size.split('-').next() {
            Some("eco" | "basic") => (Some(1), None),
            Some("performance" | "private" | "shield") => (None, Some(10)),
            Some("standard") => (None, Some(100)),
            // The sizes of the Fir generation.
            _ => (None, Some(255)),
        };
        let mut status = Status { replicas: formation.quantity, ceiling, usual_ceiling, ..Status::default() };
        let Some(all) = status.detail("which dynos are up", dynos)? else { return Ok(status) };
        let dynos: Vec<&Dyno> = all.iter().filter(|dyno| dyno.process == formation.process).collect();
        let in_release_phase = all.iter().any(|dyno| dyno.process == "release" && dyno.is_live());
        status.deploying = self.is_changing_release(&formation.process, &dynos) || in_release_phase;
        let members = dynos.iter().filter(|dyno| dyno.state != "down");
        status.list(members.map(|dyno| Replica::new(&dyno.name, dyno.is_ready())));
        let crashed = dynos.iter().filter(|dyno| dyno.state == "crashed").count();
        if crashed > 0 {
            status
                .warnings
                .push(format!("{crashed} of the dynos crashed: see `heroku logs --app {}`", self.config.app));
        }
        Ok(status)
    }

    /// Preboot runs two releases side by side; without it, every dyno starts anew on the next.
    fn is_changing_release(&self, process: &str, dynos: &[&Dyno]) -> bool {
        let mut served = self.served.lock().unwrap();
        match dynos.iter().filter(|dyno| dyno.is_ready()).filter_map(|dyno| dyno.release.version).min() {
            Some(oldest) => served.insert(process.into(), oldest),
            None if dynos.is_empty() => served.remove(process),
            None => None,
        };
        let mut running = dynos.iter().filter(|dyno| dyno.is_live()).filter_map(|dyno| dyno.release.version);
        served.get(process).is_some_and(|served| running.any(|version| version > *served))
    }

    fn unknown_process(&self, process: &str, formations: &[Formation]) -> Error {
        let known: Vec<&str> = formations.iter().map(|formation| &*formation.process).collect();
        let advice = if known.is_empty() { "deploy it first".into() } else { format!("it has {}", known.join(", ")) };
        let message = format!("the Heroku app {} has no process type {process}: {advice}", self.config.app);
        Error::new(ErrorKind::NotFound, message)
    }
}

#[async_trait::async_trait]
impl Platform for Heroku {
    fn facts(&self) -> Facts {
        self.config.facts()
    }

    async fn read(&self) -> Result<Status, Error> {
        read_alone(self, &self.config.process).await
    }

    async fn read_batch(&self, members: &[String]) -> Result<Statuses, Error> {
        let formations = self.account.formations(&self.config.app).await?;
        let dynos: Result<Vec<Dyno>, _> = self.account.list(&["apps", &self.config.app, "dynos"]).await;
        let mut statuses = Statuses::new();
        for formation in &formations {
            statuses
                .insert(formation.process.clone(), Ok(self.status(formation, dynos.as_ref().map_err(Error::clone))?));
        }
        for process in members {
            statuses.entry(process.clone()).or_insert_with(|| Err(self.unknown_process(process, &formations)));
        }
        Ok(statuses)
    }

    async fn set(&self, change: &Change) -> Result<(), Error> {
        let (api, path) = (&self.account.api, ["apps", &self.config.app, "formation", &self.config.process]);
        let Err(fault) = account::v3(api.patch(&path, &json!({"quantity": change.count}))).send().await else {
            return Ok(());
        };
        let kind = fault.refusal().and_then(|refusal| match refusal.limit {
            _ if ["preboot", "release phase"].iter().any(|cause| refusal.message.contains(cause)) => {
                Some(ErrorKind::Deploying)
            }
            Some(limit) if refusal.status == 422 => Some(ErrorKind::OverLimit { limit }),
            _ => None,
        });
        Err(api.explain(fault).classed(kind))
    }

    async fn probe(&self) -> Vec<Finding> {
        if self.config.process != "web" {
            return Vec::new();
        }
        match self.account.autoscales_web(&self.config.app).await {
            Ok(false) => Vec::new(),
            Ok(true) => vec![Finding::fatal(
                "Heroku's own autoscaler also sets the count of web dynos: turn it off with `heroku ps:autoscale:disable`",
            )],
            Err(error) => vec![Finding::unchecked("whether Heroku's own autoscaler is on", &error)],
        }
    }

    fn manner(&self) -> Manner {
        Manner { lag: Duration::from_secs(10), ..Manner::default() }
    }

    fn quota(&self) -> Option<Quota> {
        let account = self.account.api.account(&self.config.token);
        Some(Quota { account, calls: 4500, window: Duration::from_secs(3600), read_cost: 2, write_cost: 1 })
    }

    fn allowance(&self) -> Allowance {
        self.account.api.allowance()
    }

    fn batch(&self) -> Option<Batch> {
        Some(Batch { key: self.config.app.clone(), member: self.config.process.clone() })
    }
}
