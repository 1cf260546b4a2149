//! The file's top level.

use crate::{Environment, Service};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::Arc;
use tidegate_alerts::AlertsConfig;
use tidegate_gatekeeper::GateConfig;
use tidegate_guards::budget::Budget;
use tidegate_wire::setting::Secret;
use url::Url;

/// A whole `tidegate.toml`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub server: Server,
    /// The services to scale, by name.
    #[serde(rename = "service")]
    pub services: BTreeMap<String, Arc<Service>>,
    /// Blue/green gates, by name.
    #[serde(rename = "gate")]
    pub gates: BTreeMap<String, GateConfig>,
    /// Capacity that services share, by name.
    #[serde(rename = "budget")]
    pub budgets: BTreeMap<String, Budget>,
    pub alerts: AlertsConfig,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// The address to serve on: 127.0.0.1:7700, or 0.0.0.0:$PORT when PORT is set.
    pub listen: Option<String>,
    /// `sqlite:PATH` or a `postgres://` URL.
    pub database: Secret,
    /// Where people and agents reach this server, for links in alerts and the agents' URL.
    #[schemars(with = "Option<String>")]
    pub public_url: Option<Url>,
}

impl Default for Server {
    fn default() -> Self {
        Self { listen: None, database: "sqlite:tidegate.db".into(), public_url: None }
    }
}

impl Server {
    pub fn address(&self, environment: Environment) -> String {
        let from_port = || environment("PORT").filter(|port| !port.is_empty()).map(|port| format!("0.0.0.0:{port}"));
        self.listen.clone().or_else(from_port).unwrap_or_else(|| "127.0.0.1:7700".into())
    }
}

impl Config {
    /// The named service, or an error that lists those there are.
    pub fn service(&self, name: &str) -> Result<&Arc<Service>, crate::Error> {
        self.services.get(name).ok_or_else(|| {
            let help = crate::diagnostic::suggest(name, self.services.keys().map(String::as_str));
            crate::Error(format!("the configuration has no service `{name}`: {help}"))
        })
    }

    /// The JSON Schema of the file, for editors.
    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }
}
