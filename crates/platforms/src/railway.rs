//! A service in one environment on Railway.

mod account;
mod config;
mod layout;

pub use account::{Account, TokenKind};
pub use config::{Config, Plan, Write};
pub(crate) use layout::{DEPLOY, Layout, Problem, UPDATE};

use crate::api::Fault;
use crate::platform::read_alone;
use crate::{Allowance, Batch, Change, Error, ErrorKind, Facts, Manner, Platform, Quota, Replica, Status, Statuses};
use serde_json::{Value, json};
use std::time::Duration;

const PATCH: &str = "mutation($e:String!,$p:EnvironmentConfig!,$m:String)\
    {environmentPatchCommit(environmentId:$e,patch:$p,commitMessage:$m)}";
const FIELDS: &str =
    "{numReplicas drainingSeconds latestDeployment{id status meta} activeDeployments{id status instances{id status}}}";
const UNFINISHED: [&str; 5] = ["QUEUED", "WAITING", "INITIALIZING", "BUILDING", "DEPLOYING"];
const LARGEST_BATCH: usize = 50;

pub(crate) struct Railway {
    config: Config,
    account: Account,
}

/// The variable and the field of a query's `index`th service.
fn names(index: usize) -> (String, String) {
    let suffix = if index == 0 { String::new() } else { index.to_string() };
    (format!("s{suffix}"), format!("serviceInstance{suffix}"))
}

impl Railway {
    pub fn new(config: &Config) -> Self {
        Self {
            config: config.clone(),
            account: Account::new(config.token.clone(), config.token_kind, config.api_url.clone()),
        }
    }

    /// One request for all of `services`. The environment's settings hold its variables, so they are never quoted.
    async fn describe(&self, services: &[String]) -> Result<account::Answer, Error> {
        let (mut parameters, mut fields) = (String::new(), String::new());
        let mut variables = json!({"e": self.config.environment});
        for (index, service) in services.iter().enumerate() {
            let (variable, field) = names(index);
            let alias = if index == 0 { String::new() } else { format!("{field}:") };
            parameters += &format!(",${variable}:String!");
            fields += &format!(" {alias}serviceInstance(environmentId:$e,serviceId:${variable}){FIELDS}");
            variables[variable] = json!(service);
        }
        let query =
            format!("query($e:String!{parameters}){{environment(id:$e){{config(decryptVariables:false)}}{fields}}}");
        self.account.ask(&query, variables).await
    }

    fn interpret(&self, data: &Value, index: usize, service: &str) -> Result<(Status, Layout), Error> {
        let (settings, instance) = (&data["environment"]["config"]["services"][service], &data[names(index).1]);
        if !instance.is_object() {
            return Err(self.account.api.explain(Fault::NotJson));
        }
        let mut layout = Layout::wanted(settings, instance).map_err(explain)?;
        let deployments = instance["activeDeployments"].as_array();
        let replicas = deployments.into_iter().flatten().filter_map(|one| one["instances"].as_array()).flatten();
        let replicas = replicas.filter_map(|replica| Some((replica["id"].as_str()?, replica["status"].as_str()?)));
        let members = replicas.clone().filter(|(_, state)| !matches!(*state, "REMOVING" | "REMOVED"));
        // An update whose deploy failed is not done, though the settings show it. Someone's patch is, if it runs.
        if self.config.write == Write::Redeploy && members.clone().count() != layout.count as usize {
            layout.count = Layout::wanted(&Value::Null, instance).map_err(explain)?.count;
        }
        let draining_seconds = [&layout::manifest(instance)["drainingSeconds"], &instance["drainingSeconds"]];
        let has_volume = settings["volumeMounts"].as_object().is_some_and(|all| all.values().any(Value::is_object));
        let mut status = Status {
            replicas: layout.count,
            deploying: UNFINISHED.iter().any(|unfinished| instance["latestDeployment"]["status"] == *unfinished),
            grace: draining_seconds.into_iter().find_map(Value::as_u64).map(Duration::from_secs),
            ceiling: has_volume.then_some(1),
            usual_ceiling: self.likely_plan().map(Plan::most_replicas),
            draining: replicas.filter(|(_, state)| *state == "REMOVING").count() as u32,
            ..Status::default()
        };
        if deployments.is_some() {
            status.list(members.map(|(id, state)| Replica::new(id, state == "RUNNING")));
        }
        Ok((status, layout))
    }

    /// The most generous plan with the quota that Railway reports, if the config names none.
    fn likely_plan(&self) -> Option<Plan> {
        let calls = self.allowance().calls.filter(|_| self.config.plan.is_none())?;
        [Plan::Trial, Plan::Hobby, Plan::Pro].into_iter().find(|plan| plan.calls_per_hour() == calls)
    }

    async fn patch(&self, layout: Layout, change: &Change) -> Result<(), Error> {
        if layout.region.is_none() {
            let message =
                "the Railway service names no region, and tidegate will not guess one: choose one in its settings";
            return Err(Error::new(ErrorKind::Refused, message));
        }
        let Config { service, environment, .. } = &self.config;
        let message = format!("tidegate: {} to {} replicas", layout.count, change.count);
        let patch = json!({"services": {service: {"deploy": layout.with_count(change.count)}}});
        self.mutate(PATCH, "environmentPatchCommit", json!({"e": environment, "p": patch, "m": message})).await
    }

    async fn redeploy(&self, layout: Layout, change: &Change) -> Result<(), Error> {
        let target = json!({"serviceId": self.config.service, "environmentId": self.config.environment});
        let mut update = target.clone();
        update["input"] = layout.with_count(change.count);
        self.mutate(UPDATE, "serviceInstanceUpdate", update).await?;
        self.mutate(DEPLOY, "serviceInstanceDeploy", target).await
    }

    async fn mutate(&self, mutation: &str, field: &str, variables: Value) -> Result<(), Error> {
        match self.account.ask(mutation, variables).await?.into_data()?[field] {
            Value::Null | Value::Bool(false) => {
                Err(Error::new(ErrorKind::Unavailable, format!("Railway did not acknowledge {field}")))
            }
            _ => Ok(()),
        }
    }
}

fn explain(problem: Problem) -> Error {
    let message = match problem {
        Problem::SeveralRegions(regions) => format!(
            "the Railway service runs in several regions ({}), and tidegate scales only one: make a service for each",
            regions.join(", ")
        ),
        Problem::BadRegionalCount | Problem::NoCount => {
            "Railway gives no count for the service: set its replicas once in its settings, and deploy it".into()
        }
    };
    Error::new(ErrorKind::Refused, message)
}

#[async_trait::async_trait]
impl Platform for Railway {
    fn facts(&self) -> Facts {
        self.config.facts()
    }

    async fn read(&self) -> Result<Status, Error> {
        read_alone(self, &self.config.service).await
    }

    async fn read_batch(&self, members: &[String]) -> Result<Statuses, Error> {
        let members = &members[..members.len().min(LARGEST_BATCH)];
        let answer = self.describe(members).await?;
        // One bad id voids the whole reply, so blame it alone and leave the others to be asked for again.
        let blamed = answer.errors.iter().map(|(field, error)| {
            let index = (0..members.len()).find(|index| Some(&names(*index).1) == field.as_ref())?;
            Some((members[index].clone(), Err(error.clone())))
        });
        if let Some(blamed) = blamed.collect::<Option<Statuses>>().filter(|blamed| !blamed.is_empty()) {
            return Ok(blamed);
        }
        let data = answer.into_data()?;
        let status = |index, service| self.interpret(&data, index, service).map(|(status, _)| status);
        Ok(members.iter().enumerate().map(|(index, service)| (service.clone(), status(index, service))).collect())
    }

    async fn set(&self, change: &Change) -> Result<(), Error> {
        self.facts().admit(change.count)?;
        // The region comes from a read of this moment, since a stale one would be added beside the true one.
        let data = self.describe(std::slice::from_ref(&self.config.service)).await?.into_data()?;
        let (status, layout) = self.interpret(&data, 0, &self.config.service)?;
        // Only a guess, so it explains a refusal and never prevents an attempt.
        let limit = self.likely_plan().map(Plan::most_replicas).filter(|limit| change.count > *limit);
        let result = match self.config.write {
            // Repeating a write whose reply was lost must not restart everything again.
            Write::Redeploy if status.replicas == change.count => Ok(()),
            Write::Patch if !status.deploying || change.count >= status.replicas => self.patch(layout, change).await,
            Write::Redeploy if !status.deploying => self.redeploy(layout, change).await,
            _ => Err(Error::new(ErrorKind::Deploying, "Railway is deploying the service")),
        };
        result.map_err(|error| {
            let limit = limit.filter(|_| error.kind == ErrorKind::Refused);
            error.classed(limit.map(|limit| ErrorKind::OverLimit { limit }))
        })
    }

    fn manner(&self) -> Manner {
        Manner { lag: Duration::from_secs(60), cooldown: self.config.cooldown(), ..Manner::default() }
    }

    fn quota(&self) -> Option<Quota> {
        Some(Quota {
            account: self.account.api.account(&self.config.token),
            calls: self.config.plan.unwrap_or(Plan::Free).calls_per_hour(),
            window: Duration::from_secs(3600),
            read_cost: 1,
            write_cost: if self.config.write == Write::Patch { 2 } else { 3 },
        })
    }

    /// A limit below the Free plan's could only be the one per second.
    fn allowance(&self) -> Allowance {
        let allowance = self.account.api.allowance();
        let is_hourly = allowance.calls.is_none_or(|calls| calls >= Plan::Free.calls_per_hour());
        if is_hourly { allowance } else { Allowance::default() }
    }

    fn batch(&self) -> Option<Batch> {
        let key = format!("{} {:?}", self.config.environment, self.config.write);
        Some(Batch { key, member: self.config.service.clone() })
    }
}
