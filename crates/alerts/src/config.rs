//! The `[alerts]` table.

use schemars::JsonSchema;
use serde::Deserialize;
use tidegate_wire::setting::{Duration, Secret};
use url::Url;

const SHORTEST_SECRET: usize = 24;

/// Where to say that a problem has started or ended.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AlertsConfig {
    /// Posts each alert as signed JSON.
    pub webhook: Option<Webhook>,
    /// Posts each alert in the format of Slack's incoming webhooks.
    pub slack: Option<Slack>,
    /// How long a problem must last before its alert, and be gone before its end. Each kind has its own default.
    pub after: Option<Duration>,
    /// Fetched regularly while the control loops are healthy, so that someone notices when tidegate itself dies.
    pub heartbeat_url: Option<Secret>,
    /// The time between heartbeats. The default is one minute.
    pub heartbeat_every: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// Where to post.
    pub url: Secret,
    /// The key of the signature, of at least 24 characters.
    pub secret: Secret,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Slack {
    /// The incoming webhook's URL.
    pub url: Secret,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {fault}")]
pub struct ConfigError {
    /// A dotted path from the table.
    pub key: &'static str,
    fault: &'static str,
}

impl AlertsConfig {
    pub fn validate(&self) -> Result<(), ConfigError> {
        let urls = [
            ("webhook.url", self.webhook.as_ref().map(|webhook| &webhook.url)),
            ("slack.url", self.slack.as_ref().map(|slack| &slack.url)),
            ("heartbeat_url", self.heartbeat_url.as_ref()),
        ];
        for (key, url) in urls {
            url.map(|url| http_url(key, url)).transpose()?;
        }
        if self.webhook.as_ref().is_some_and(|webhook| webhook.secret.expose().len() < SHORTEST_SECRET) {
            let fault = "must have at least 24 characters: make one with `openssl rand -hex 24`";
            return Err(ConfigError { key: "webhook.secret", fault });
        }
        match self.heartbeat_every {
            Some(_) if self.heartbeat_url.is_none() => Err("does nothing without `heartbeat_url`"),
            Some(every) if every < Duration::from_secs(1) => Err("must be at least \"1s\""),
            _ => Ok(()),
        }
        .map_err(|fault| ConfigError { key: "heartbeat_every", fault })
    }
}

pub(crate) fn http_url(key: &'static str, url: &Secret) -> Result<Url, ConfigError> {
    let url = Url::parse(url.expose()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or(ConfigError { key, fault: "must be an http:// or https:// URL" })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_fault_names_its_key_and_not_its_value() {
        let cases = [
            (json!({"slack": {"url": "hooks.example.com/hunter2"}}), "slack.url"),
            (json!({"webhook": {"url": "ftp://example.com/hunter2", "secret": "x".repeat(24)}}), "webhook.url"),
            (json!({"webhook": {"url": "https://example.com", "secret": "hunter2"}}), "webhook.secret"),
            (json!({"heartbeat_url": ""}), "heartbeat_url"),
            (json!({"heartbeat_url": "https://example.com", "heartbeat_every": "0s"}), "heartbeat_every"),
            (json!({"heartbeat_every": "1m"}), "heartbeat_every"),
        ];
        for (table, key) in cases {
            let error = serde_json::from_value::<AlertsConfig>(table).unwrap().validate().unwrap_err();
            assert_eq!(error.key, key);
            assert!(!error.to_string().contains("hunter2"));
        }
        assert_eq!(AlertsConfig::default().validate(), Ok(()));
    }
}
