//! A task group of a Nomad job.

use crate::api::{Api, Call, Fault, Hints, Token, address};
use crate::grant::Grant;
use crate::{Change, Error, ErrorKind, Facts, Finding, Manner, Platform, Status, validate};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::Duration;
use tidegate_wire::setting::{self, Secret};
use url::Url;

const HINTS: Hints = Hints {
    platform: "Nomad",
    denied: "`token` needs the capabilities read-job-scaling, scale-job and read-job in the job's namespace",
    missing: "check `job` and `namespace`",
};
const UNFINISHED: [&str; 6] = ["initializing", "pending", "running", "paused", "blocked", "unblocking"];

/// A task group of a Nomad job.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "NomadPlatform")]
pub struct Config {
    /// The job's id.
    pub job: String,
    /// The task group's name.
    pub group: String,
    /// The job's namespace; `default` if left out.
    pub namespace: Option<String>,
    /// An ACL token, if the cluster has ACLs on.
    pub token: Option<Secret>,
    /// The clients' `max_kill_timeout`, which caps the grace period and cannot be read; 30 s if left out.
    pub max_kill_timeout: Option<setting::Duration>,
    /// The address of a Nomad agent; `http://127.0.0.1:4646` if left out.
    #[schemars(with = "Option<String>")]
    pub api_url: Option<Url>,
}

impl Config {
    pub(crate) fn validate(&self) -> Result<(), String> {
        validate::name("job", &self.job)?;
        validate::name("group", &self.group)?;
        validate::name("namespace", self.namespace())?;
        self.token.iter().try_for_each(validate::token)?;
        validate::api_url(self.api_url.as_ref())
    }

    pub(crate) fn facts(&self) -> Facts {
        let address = self.address();
        let cluster = &address[url::Position::BeforeHost..url::Position::AfterPort];
        Facts {
            target: format!("nomad:{cluster}/{}/{}/{}", self.namespace(), self.job, self.group),
            hosted: true,
            grace: Some(Duration::from_secs(5)),
            grace_raised_by: "the task's kill_timeout and, past 30 s, max_kill_timeout on the clients and in platform.nomad",
            ..Facts::default()
        }
    }

    fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    fn address(&self) -> Url {
        address(self.api_url.as_ref(), "http://127.0.0.1:4646")
    }
}

pub(crate) struct Nomad {
    config: Config,
    api: Api,
    read_job: Grant,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Scale {
    #[serde(default)]
    job_stopped: bool,
    task_groups: BTreeMap<String, Counts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Counts {
    desired: u32,
    running: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Job {
    task_groups: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Group {
    name: String,
    scaling: Option<Scaling>,
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Scaling {
    min: u32,
    max: u32,
    enabled: bool,
    /// Only an autoscaler reads it.
    policy: Option<BTreeMap<String, Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Task {
    /// In nanoseconds.
    kill_timeout: u64,
    /// Set on sidecars and hooks, which do not do the group's work.
    lifecycle: Option<Value>,
}

impl Nomad {
    pub fn new(config: &Config) -> Self {
        let token = Token { header: "x-nomad-token", scheme: "", secret: config.token.clone().unwrap_or_default() };
        Self { config: config.clone(), api: Api::new(&HINTS, config.address(), token), read_job: Grant::default() }
    }

    fn get(&self, part: &[&str]) -> Call<'_> {
        let path = [&["v1", "job", &self.config.job], part].concat();
        self.api.get(&path).query("namespace", self.config.namespace())
    }

    async fn scale(&self, count: i64, message: &str) -> Result<(), Fault> {
        let body = json!({"Count": count, "Target": {"Group": self.config.group}, "Message": message});
        let call = self.api.post(&["v1", "job", &self.config.job, "scale"], &body);
        call.query("namespace", self.config.namespace()).send().await.map(drop)
    }

    async fn group(&self) -> Result<Option<Group>, Error> {
        let job: Job = self.get(&[]).fetch().await?;
        Ok(job.task_groups.into_iter().find(|group| group.name == self.config.group))
    }
}

#[async_trait::async_trait]
impl Platform for Nomad {
    fn facts(&self) -> Facts {
        self.config.facts()
    }

    async fn read(&self) -> Result<Status, Error> {
        let Config { job, group, .. } = &self.config;
        let scale: Scale = self.get(&["scale"]).fetch().await?;
        let counts = scale.task_groups.get(group).ok_or_else(|| {
            let known = scale.task_groups.keys().cloned().collect::<Vec<_>>().join(", ");
            Error::new(ErrorKind::NotFound, format!("the Nomad job {job} has no group {group}: it has {known}"))
        })?;
        let replicas = if scale.job_stopped { 0 } else { counts.desired };
        let (ready, draining) = (Some(counts.running.min(replicas)), counts.running.saturating_sub(replicas));
        let mut status = Status { replicas, ready, draining, ..Status::default() };
        if scale.job_stopped {
            status.warnings.push(format!("the Nomad job {job} is stopped: run it again"));
        }
        let details = async { Ok((self.group().await?, self.get(&["deployment"]).fetch::<Value>().await?)) };
        let details = self.read_job.attempt(details).await;
        if let Some((Some(group), deployment)) = status.detail("deployments, limits or kill_timeout", details)? {
            status.deploying = UNFINISHED.iter().any(|unfinished| deployment["Status"] == *unfinished);
            (status.floor, status.ceiling) = group.scaling.map(|scaling| (scaling.min, scaling.max)).unzip();
            let main_tasks = group.tasks.iter().filter(|task| task.lifecycle.is_none());
            let cap = self.config.max_kill_timeout.map_or(Duration::from_secs(30), |cap| cap.0);
            status.grace = main_tasks.map(|task| Duration::from_nanos(task.kill_timeout).min(cap)).min();
        }
        Ok(status)
    }

    async fn set(&self, change: &Change) -> Result<(), Error> {
        self.scale(change.count.into(), &change.reason).await.map_err(|fault| {
            let message = fault.refusal().map_or("", |refusal| &refusal.message);
            let limit =
                message.split_once("policy maximum").and_then(|(_, rest)| rest.rsplit(' ').next()?.parse().ok());
            let deploying = message.contains("active deployment").then_some(ErrorKind::Deploying);
            self.api.explain(fault).classed(deploying.or(limit.map(|limit| ErrorKind::OverLimit { limit })))
        })
    }

    async fn probe(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        // Nomad checks the capability first, and then always refuses a negative count.
        if let Err(fault) = self.scale(-1, "").await
            && fault.refusal().is_some_and(|refusal| refusal.status == 403)
        {
            let namespace = self.config.namespace();
            findings
                .push(Finding::fatal(format!("`token` cannot scale: grant scale-job in the namespace {namespace}")));
        }
        let has_policy = |scaling: Scaling| scaling.enabled && scaling.policy.is_some_and(|policy| !policy.is_empty());
        match self.group().await.map(|group| group.and_then(|group| group.scaling).is_some_and(has_policy)) {
            Ok(false) => {}
            // Whether an autoscaler is running to act on the policy cannot be seen.
            Ok(true) => findings.push(Finding::advisory(
                "the group's scaling block has a policy, so a Nomad Autoscaler would also set the count: remove it",
            )),
            Err(error) => findings.push(Finding::unchecked("for a Nomad Autoscaler policy", &error)),
        }
        findings
    }

    /// The leader answers reads, so they never lag.
    fn manner(&self) -> Manner {
        Manner { lag: Duration::ZERO, ..Manner::default() }
    }
}
