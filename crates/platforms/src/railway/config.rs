//! The settings of a Railway service.

use super::TokenKind;
use crate::{Facts, validate};
use schemars::JsonSchema;
use serde::Deserialize;
use std::time::Duration;
use tidegate_wire::setting::Secret;
use url::Url;

/// Railway waits up to 300 s for a new deployment's health check.
const RESTART: Duration = Duration::from_secs(300);

/// A service in one environment on Railway.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "RailwayPlatform")]
pub struct Config {
    /// The service's id.
    pub service: String,
    /// The environment's id.
    pub environment: String,
    /// A project token of that environment, unless `token_kind` says otherwise.
    pub token: Secret,
    /// What kind of token that is.
    #[serde(default)]
    pub token_kind: TokenKind,
    /// How the count is written.
    #[serde(default)]
    pub write: Write,
    /// The workspace's plan, which sets the highest count and the quota. If left out, Railway's replies give the quota.
    pub plan: Option<Plan>,
    /// Replaces `https://backboard.railway.com/graphql/v2`.
    #[schemars(with = "Option<String>")]
    pub api_url: Option<Url>,
}

/// The ways to change a count on Railway.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "RailwayWrite")]
pub enum Write {
    /// Patch the environment, which needs no redeploy.
    #[default]
    Patch,
    /// Update the service and deploy it, which restarts every replica.
    Redeploy,
}

/// Railway's plans.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "RailwayPlan")]
pub enum Plan {
    Free,
    Trial,
    Hobby,
    Pro,
    Enterprise,
}

impl Plan {
    pub(super) fn most_replicas(self) -> u32 {
        match self {
            Self::Free => 1,
            Self::Trial => 2,
            Self::Hobby => 6,
            Self::Pro => 42,
            Self::Enterprise => 50,
        }
    }

    pub(super) fn calls_per_hour(self) -> u32 {
        match self {
            Self::Free | Self::Trial => 100,
            Self::Hobby => 1000,
            Self::Pro | Self::Enterprise => 10_000,
        }
    }
}

impl Config {
    pub(crate) fn validate(&self) -> Result<(), String> {
        validate::name("service", &self.service)?;
        validate::name("environment", &self.environment)?;
        validate::token(&self.token)?;
        validate::api_url(self.api_url.as_ref())
    }

    /// The floor is 1 because a service that is given no replicas comes back with one, in a region of Railway's choice.
    pub(crate) fn facts(&self) -> Facts {
        Facts {
            target: format!("railway:{}/{}", self.environment, self.service),
            hosted: true,
            floor: 1,
            ceiling: Some(self.plan.unwrap_or(Plan::Enterprise).most_replicas()),
            grace: Some(Duration::ZERO),
            grace_raised_by: "the service's Draining Time setting (drainingSeconds)",
            change_interval: (self.write == Write::Redeploy).then_some(RESTART),
        }
    }

    pub(super) fn cooldown(&self) -> Duration {
        self.facts().change_interval.unwrap_or_default()
    }
}
