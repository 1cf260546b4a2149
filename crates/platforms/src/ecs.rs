//! An Amazon ECS service.

use crate::grant::Grant;
use crate::platform::read_alone;
use crate::{Batch, Change, Error, ErrorKind, Facts, Finding, Platform, Quota, Status, Statuses, validate};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;
use tidegate_aws::{Api, Client, Keys};
use url::Url;

const DEFAULT_GRACE: u64 = 30;
const LARGEST_BATCH: usize = 10;

/// A service on Amazon ECS.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "EcsPlatform")]
pub struct Config {
    /// The cluster's name or ARN.
    pub cluster: String,
    /// The service's name or ARN.
    pub service: String,
    /// The AWS region, like `us-east-1`.
    pub region: String,
    /// Fixed keys; if left out, the environment, a profile or an IAM role provides them.
    pub keys: Option<Keys>,
    /// Replaces the regional endpoints.
    #[schemars(with = "Option<String>")]
    pub api_url: Option<Url>,
}

impl Config {
    pub(crate) fn validate(&self) -> Result<(), String> {
        validate::name("cluster", &self.cluster)?;
        validate::name("service", &self.service)?;
        tidegate_aws::validate_region(&self.region)?;
        validate::api_url(self.api_url.as_ref())
    }

    pub(crate) fn facts(&self) -> Facts {
        Facts {
            target: format!("ecs:{}/{}/{}", self.region, name_of(&self.cluster), name_of(&self.service)),
            hosted: true,
            ceiling: Some(5000),
            grace: Some(Duration::from_secs(DEFAULT_GRACE)),
            grace_raised_by: "stopTimeout in the task definition",
            ..Facts::default()
        }
    }
}

fn name_of(name_or_arn: &str) -> &str {
    name_or_arn.rsplit('/').next().unwrap_or_default()
}

pub(crate) struct Ecs {
    config: Config,
    ecs: Client,
    auto_scaling: Client,
    describe_tasks: Grant,
    /// For each service, a revision of its task definition, which never changes, and the grace period in it.
    graces: Mutex<HashMap<String, (String, Duration)>>,
}

#[derive(Deserialize)]
struct Described {
    services: Vec<Service>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Service {
    service_name: String,
    status: String,
    desired_count: u32,
    running_count: u32,
    task_definition: Option<String>,
    scheduling_strategy: Option<String>,
    #[serde(default)]
    deployments: Vec<IgnoredAny>,
    #[serde(default)]
    task_sets: Vec<IgnoredAny>,
}

impl Ecs {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let client = |api| {
            Client::new(api, &config.region, config.api_url.as_ref(), config.keys.as_ref())
                .map_err(|error| Error::new(ErrorKind::Refused, error.to_string()))
        };
        let (ecs, auto_scaling) = (client(Api::ECS)?, client(Api::AUTO_SCALING)?);
        Ok(Self {
            config: config.clone(),
            ecs,
            auto_scaling,
            describe_tasks: Grant::default(),
            graces: Mutex::default(),
        })
    }

    async fn call<T: DeserializeOwned>(&self, operation: &str, input: Value) -> Result<T, Error> {
        self.ecs.call(operation, &input).await.map_err(|error| explain(&error, &format!("ecs:{operation}")))
    }

    async fn status(&self, name: &str, service: Option<&Service>) -> Result<Status, Error> {
        // A missing service is no HTTP error, and a deleted one lingers as DRAINING and then INACTIVE.
        let Some(service) = service.filter(|service| service.status == "ACTIVE") else {
            let Config { cluster, region, .. } = &self.config;
            let message = format!("the ECS cluster {cluster} in {region} has no active service {name}");
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        if service.scheduling_strategy.as_deref() == Some("DAEMON") {
            return Err(Error::new(
                ErrorKind::Refused,
                format!("the ECS service {name} is a daemon, which has no count"),
            ));
        }
        let Service { desired_count, running_count, deployments, task_sets, .. } = service;
        let mut status = Status {
            replicas: *desired_count,
            ready: Some(*running_count.min(desired_count)),
            draining: running_count.saturating_sub(*desired_count),
            // A lone deployment replaces nothing, even while it is IN_PROGRESS. CodeDeploy uses task sets instead.
            deploying: deployments.len() > 1 || task_sets.len() > 1,
            ..Status::default()
        };
        if let Some(definition) = &service.task_definition {
            status.grace = status.detail("stopTimeout", self.grace(name, definition).await)?;
        }
        Ok(status)
    }

    async fn grace(&self, service: &str, definition: &str) -> Result<Duration, Error> {
        if let Some((_, grace)) = self.graces.lock().unwrap().get(service).filter(|(known, _)| known == definition) {
            return Ok(*grace);
        }
        let call = self.call("DescribeTaskDefinition", json!({"taskDefinition": definition}));
        let described: Value = self.describe_tasks.attempt(call).await?;
        let containers = described["taskDefinition"]["containerDefinitions"].as_array().into_iter().flatten();
        let essential = containers.filter(|container| container["essential"] != false);
        let seconds = essential.map(|container| container["stopTimeout"].as_u64().unwrap_or(DEFAULT_GRACE)).min();
        let grace = Duration::from_secs(seconds.unwrap_or(DEFAULT_GRACE));
        self.graces.lock().unwrap().insert(service.into(), (definition.into(), grace));
        Ok(grace)
    }
}

fn explain(error: &tidegate_aws::Error, action: &str) -> Error {
    use tidegate_aws::Error::{Credentials, Service, Unavailable};
    let (kind, hint) = match error {
        Credentials(_) => (ErrorKind::Denied, String::new()),
        _ if error.is_throttled() => (ErrorKind::RateLimited { retry_after: None }, String::new()),
        _ if error.is_denied() => (ErrorKind::Denied, format!(" (the credentials must be valid, and allow {action})")),
        Unavailable(_) | Service { status: 500.., .. } => (ErrorKind::Unavailable, String::new()),
        Service { code, .. } if code == "ServerException" => (ErrorKind::Unavailable, String::new()),
        Service { code, .. } if code.contains("NotFound") || code.contains("NotActive") => {
            (ErrorKind::NotFound, " (check `cluster`, `service` and `region`)".into())
        }
        Service { .. } => (ErrorKind::Refused, String::new()),
    };
    Error::new(kind, format!("{error}{hint}"))
}

#[async_trait::async_trait]
impl Platform for Ecs {
    fn facts(&self) -> Facts {
        self.config.facts()
    }

    async fn read(&self) -> Result<Status, Error> {
        read_alone(self, &self.config.service).await
    }

    async fn read_batch(&self, members: &[String]) -> Result<Statuses, Error> {
        let members = &members[..members.len().min(LARGEST_BATCH)];
        let input = json!({"cluster": self.config.cluster, "services": members});
        let described: Described = self.call("DescribeServices", input).await?;
        let mut statuses = Statuses::new();
        for member in members {
            let service = described.services.iter().find(|service| service.service_name == name_of(member));
            statuses.insert(member.clone(), self.status(member, service).await);
        }
        Ok(statuses)
    }

    async fn set(&self, change: &Change) -> Result<(), Error> {
        let Config { cluster, service, .. } = &self.config;
        let input = json!({"cluster": cluster, "service": service, "desiredCount": change.count});
        self.call::<Value>("UpdateService", input).await.map(drop)
    }

    async fn probe(&self) -> Vec<Finding> {
        let resource = format!("service/{}/{}", name_of(&self.config.cluster), name_of(&self.config.service));
        let input = json!({"ServiceNamespace": "ecs", "ResourceIds": [resource]});
        match self.auto_scaling.call::<Value>("DescribeScalableTargets", &input).await {
            Ok(found) if found["ScalableTargets"][0].is_null() => Vec::new(),
            Ok(_) => vec![Finding::fatal(format!(
                "Application Auto Scaling also sets the count: deregister the scalable target {resource}"
            ))],
            Err(error) => {
                let error = explain(&error, "application-autoscaling:DescribeScalableTargets");
                vec![Finding::unchecked("for Application Auto Scaling", &error)]
            }
        }
    }

    /// AWS sustains about 20 reads and 5 writes a second, for each account and region.
    fn quota(&self) -> Option<Quota> {
        let Config { region, keys, api_url, .. } = &self.config;
        let key = keys.as_ref().map(|keys| keys.access_key_id.expose());
        let account = format!("ECS {region} {:?} {key:?}", api_url.as_ref().map(Url::as_str)).into();
        Some(Quota { account, calls: 1200, window: Duration::from_secs(60), read_cost: 1, write_cost: 4 })
    }

    fn batch(&self) -> Option<Batch> {
        Some(Batch { key: self.config.cluster.clone(), member: self.config.service.clone() })
    }
}
