//! The choice of platform.

use crate::{Error, ErrorKind, Facts, Platform, command, ecs, fly, heroku, kubernetes, local, nomad, railway, render};
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::Arc;

/// Where a service's replicas run.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub enum PlatformConfig {
    /// Processes on this machine.
    Local(local::Config),
    /// Your own programs read and set the count.
    Command(command::Config),
    /// A process type of a Heroku app.
    Heroku(heroku::Config),
    /// A service on Railway.
    Railway(railway::Config),
    /// A Deployment or StatefulSet.
    Kubernetes(kubernetes::Config),
    /// A service on Render.
    Render(render::Config),
    /// A process group on Fly.io.
    Fly(fly::Config),
    /// A service on Amazon ECS.
    Ecs(ecs::Config),
    /// A task group of a Nomad job.
    Nomad(nomad::Config),
}

impl PlatformConfig {
    /// The key under `platform`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Local(_) => "local",
            Self::Command(_) => "command",
            Self::Heroku(_) => "heroku",
            Self::Railway(_) => "railway",
            Self::Kubernetes(_) => "kubernetes",
            Self::Render(_) => "render",
            Self::Fly(_) => "fly",
            Self::Ecs(_) => "ecs",
            Self::Nomad(_) => "nomad",
        }
    }

    pub fn validate(&self) -> Result<(), String> {
        match self {
            Self::Local(config) => config.validate(),
            Self::Command(config) => config.validate(),
            Self::Heroku(config) => config.validate(),
            Self::Railway(config) => config.validate(),
            Self::Kubernetes(config) => config.validate(),
            Self::Render(config) => config.validate(),
            Self::Fly(config) => config.validate(),
            Self::Ecs(config) => config.validate(),
            Self::Nomad(config) => config.validate(),
        }
    }

    /// `text` without the secrets of these settings.
    pub fn scrub(&self, text: &str) -> String {
        match self {
            Self::Heroku(heroku::Config { token, .. })
            | Self::Railway(railway::Config { token, .. })
            | Self::Render(render::Config { token, .. })
            | Self::Nomad(nomad::Config { token: Some(token), .. }) => token.scrub(text),
            Self::Ecs(ecs::Config { keys: Some(keys), .. }) => keys.scrub(text),
            Self::Fly(config) => config.scrub(text),
            // These scrub their own messages, of credentials that they find at run time.
            Self::Local(_) | Self::Command(_) | Self::Kubernetes(_) | Self::Ecs(_) | Self::Nomad(_) => text.into(),
        }
    }

    /// What is known without I/O or credentials, such as the floor and the ceiling.
    pub fn facts(&self, service: &str) -> Facts {
        match self {
            Self::Heroku(config) => config.facts(),
            Self::Railway(config) => config.facts(),
            Self::Kubernetes(config) => config.facts(),
            Self::Render(config) => config.facts(),
            Self::Fly(config) => config.facts(),
            Self::Ecs(config) => config.facts(),
            Self::Nomad(config) => config.facts(),
            Self::Local(_) | Self::Command(_) => self.open(service).map_or_else(
                |_| Facts { target: format!("{}:{service}", self.name()), ..Facts::default() },
                |platform| platform.facts(),
            ),
        }
    }

    /// Equal for two services that would scale the same thing.
    pub fn target(&self, service: &str) -> String {
        self.facts(service).target
    }

    /// Makes no call and starts no process.
    pub fn open(&self, service: &str) -> Result<Arc<dyn Platform>, Error> {
        self.validate().map_err(|message| Error::new(ErrorKind::Refused, message))?;
        Ok(match self {
            Self::Local(config) => Arc::new(local::open(config, service)?),
            Self::Command(config) => Arc::new(command::open(config, service)?),
            Self::Heroku(config) => Arc::new(heroku::Heroku::new(config)),
            Self::Railway(config) => Arc::new(railway::Railway::new(config)),
            Self::Kubernetes(config) => Arc::new(kubernetes::Kubernetes::new(config)?),
            Self::Render(config) => Arc::new(render::Render::new(config)),
            Self::Fly(config) => Arc::new(fly::Fly::new(config)),
            Self::Ecs(config) => Arc::new(ecs::Ecs::new(config)?),
            Self::Nomad(config) => Arc::new(nomad::Nomad::new(config)),
        })
    }
}
