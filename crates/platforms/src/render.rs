//! A Render service.

use crate::api::{Api, Hints, Token, address};
use crate::{Allowance, Change, Error, ErrorKind, Facts, Finding, Platform, Quota, Replica, Status, validate};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Mutex;
use std::time::Duration;
use tidegate_wire::setting::Secret;
use url::Url;

const HINTS: Hints = Hints {
    platform: "Render",
    denied: "`token` must be the API key of a member who can change the service",
    missing: "`service` must be an id, like srv-abc123",
};
const UNFINISHED: [&str; 5] =
    ["created", "queued", "build_in_progress", "pre_deploy_in_progress", "update_in_progress"];

/// A web service, private service or background worker on Render.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "RenderPlatform")]
pub struct Config {
    /// The service's id, like `srv-abc123`.
    pub service: String,
    /// An API key.
    pub token: Secret,
    /// Replaces `https://api.render.com/v1`.
    #[schemars(with = "Option<String>")]
    pub api_url: Option<Url>,
}

impl Config {
    pub(crate) fn validate(&self) -> Result<(), String> {
        validate::name("service", &self.service)?;
        validate::token(&self.token)?;
        validate::api_url(self.api_url.as_ref())
    }

    pub(crate) fn facts(&self) -> Facts {
        Facts {
            target: format!("render:{}", self.service),
            hosted: true,
            floor: 1,
            ceiling: Some(100),
            grace: Some(Duration::from_secs(30)),
            grace_raised_by: "the service's maxShutdownDelaySeconds",
            change_interval: None,
        }
    }
}

pub(crate) struct Render {
    config: Config,
    api: Api,
    /// Why Render would accept a count and ignore it, as of the last read.
    obstacle: Mutex<Option<&'static str>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Service {
    suspended: Option<String>,
    service_details: Details,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Details {
    num_instances: Option<u32>,
    autoscaling: Option<Autoscaling>,
    disk: Option<Value>,
    max_shutdown_delay_seconds: Option<u32>,
}

#[derive(Deserialize)]
struct Autoscaling {
    enabled: bool,
}

#[derive(Deserialize)]
struct Instance {
    id: String,
}

impl Service {
    fn is_suspended(&self) -> bool {
        self.suspended.as_deref() == Some("suspended")
    }

    fn autoscales(&self) -> bool {
        self.service_details.autoscaling.as_ref().is_some_and(|autoscaling| autoscaling.enabled)
    }

    fn obstacle(&self) -> Option<&'static str> {
        let autoscaler = "Render's own autoscaling is on, so it ignores the count: turn it off under Scaling";
        let suspended = "the Render service is suspended: resume it";
        self.autoscales().then_some(autoscaler).or(self.is_suspended().then_some(suspended))
    }
}

impl Render {
    pub fn new(config: &Config) -> Self {
        let base = address(config.api_url.as_ref(), "https://api.render.com/v1");
        let api = Api::new(&HINTS, base, Token::bearer(config.token.clone()));
        Self { config: config.clone(), api, obstacle: Mutex::default() }
    }

    async fn service(&self) -> Result<Service, Error> {
        self.api.get(&["services", &self.config.service]).fetch().await
    }
}

#[async_trait::async_trait]
impl Platform for Render {
    fn facts(&self) -> Facts {
        self.config.facts()
    }

    async fn read(&self) -> Result<Status, Error> {
        let service = self.service().await?;
        *self.obstacle.lock().unwrap() = service.obstacle();
        let details = &service.service_details;
        let unscalable = "only Render's web services, private services and background workers have a count";
        let count = details.num_instances.ok_or_else(|| Error::new(ErrorKind::Refused, unscalable))?;
        let mut status = Status {
            replicas: if service.is_suspended() { 0 } else { count },
            grace: details.max_shutdown_delay_seconds.map(|seconds| Duration::from_secs(seconds.into())),
            ceiling: details.disk.is_some().then_some(1),
            warnings: service.obstacle().into_iter().map(String::from).collect(),
            ..Status::default()
        };
        let part = |name| self.api.get(&["services", &self.config.service, name]);
        if let Some(instances) = status.detail("the instances", part("instances").fetch::<Vec<Instance>>().await)? {
            if service.autoscales() {
                status.replicas = instances.len() as u32;
            }
            status.list(instances.iter().map(|instance| Replica::new(&instance.id, true)));
        }
        if let Some(latest) = status.detail("deploys", part("deploys").query("limit", "1").fetch::<Value>().await)? {
            status.deploying = UNFINISHED.iter().any(|unfinished| latest[0]["deploy"]["status"] == *unfinished);
        }
        Ok(status)
    }

    async fn set(&self, change: &Change) -> Result<(), Error> {
        self.facts().admit(change.count)?;
        if let Some(obstacle) = *self.obstacle.lock().unwrap() {
            return Err(Error::new(ErrorKind::Refused, obstacle));
        }
        let call = self.api.post(&["services", &self.config.service, "scale"], &json!({"numInstances": change.count}));
        call.send().await.map(drop).map_err(|fault| self.api.explain(fault))
    }

    async fn probe(&self) -> Vec<Finding> {
        match self.service().await {
            Ok(service) => {
                service.obstacle().filter(|_| service.autoscales()).map(Finding::fatal).into_iter().collect()
            }
            Err(error) => vec![Finding::unchecked("whether Render's own autoscaling is on", &error)],
        }
    }

    /// Reads are limited to 100 a minute by the lower of two documented figures, and writes to 30.
    fn quota(&self) -> Option<Quota> {
        let account = self.api.account(&self.config.token);
        Some(Quota { account, calls: 100, window: Duration::from_secs(60), read_cost: 3, write_cost: 4 })
    }

    fn allowance(&self) -> Allowance {
        self.api.allowance()
    }
}
