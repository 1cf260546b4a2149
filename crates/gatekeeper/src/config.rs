//! A gate's settings, and a service's place in a gate.

use schemars::JsonSchema;
use serde::Deserialize;
use tidegate_wire::gate::{BadName, LONGEST_POLL_MS, check_name};
use tidegate_wire::setting::{Duration, Secret};

const SHORTEST_TOKEN: usize = 24;
const SHORTEST_LEASE: Duration = Duration::from_secs(1);
const RENEWAL_MS: u64 = 5_000;
/// Two polls in a row must end well before a member starts to drain, at half of its lease or later.
const POLLS_PER_LEASE: u64 = 6;

/// A gate names the one cluster whose workers may work.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateConfig {
    /// The clusters that take turns, such as `["blue", "green"]`.
    pub clusters: Vec<String>,
    /// The members' credential, of at least 24 characters. It cannot switch the gate.
    pub token: Secret,
    /// The replicas that each service of a passive cluster keeps.
    #[serde(default = "one")]
    pub standby: u32,
    /// How long a switch waits for a member of the new cluster to stand by.
    #[serde(default = "seconds::<600>")]
    pub warm_timeout: Duration,
    /// How long a switch waits for the old cluster to finish its work.
    #[serde(default = "seconds::<600>")]
    pub drain_timeout: Duration,
    /// How long after a handover the switch is undone if the new cluster's commands all fail.
    #[serde(default = "seconds::<60>")]
    pub watch: Duration,
    /// How long permission to work lasts without renewal.
    #[serde(default = "seconds::<900>")]
    pub lease: Duration,
    /// How long no cluster is active during a switch of a gate that has never had a member.
    #[serde(default = "seconds::<30>")]
    pub handover_pause: Duration,
    /// What members do when they cannot renew their lease.
    #[serde(default)]
    pub when_unreachable: WhenUnreachable,
}

fn one() -> u32 {
    1
}

fn seconds<const SECONDS: u64>() -> Duration {
    Duration::from_secs(SECONDS)
}

/// What members do when they cannot renew their lease.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WhenUnreachable {
    /// Finish their work before the lease ends, so that two clusters never work at once.
    #[default]
    Drain,
    /// Work on through any outage. Under a partition, two clusters can then work at once.
    Continue,
}

/// A service's place in a gate.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Membership {
    /// The gate, as in `[gate.NAME]`.
    pub name: String,
    /// One of that gate's clusters.
    pub cluster: String,
}

/// A setting of a gate that cannot work.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("a gate needs at least two clusters, such as clusters = [\"blue\", \"green\"]")]
    TooFewClusters,
    #[error(transparent)]
    BadCluster(#[from] BadName),
    #[error("the cluster `{0}` is listed twice")]
    RepeatedCluster(String),
    #[error("a gate's token needs at least {SHORTEST_TOKEN} characters: make one with `openssl rand -hex 24`")]
    ShortToken,
    #[error("a lease must last at least {SHORTEST_LEASE}")]
    ShortLease,
    #[error("`{0}` must be longer than zero, or every switch would be undone")]
    NoTime(&'static str),
}

impl ConfigError {
    /// The key at fault.
    pub fn key(&self) -> &'static str {
        match self {
            Self::TooFewClusters | Self::BadCluster(_) | Self::RepeatedCluster(_) => "clusters",
            Self::ShortToken => "token",
            Self::ShortLease => "lease",
            Self::NoTime(key) => key,
        }
    }
}

impl GateConfig {
    pub fn validate(&self) -> Result<(), ConfigError> {
        let mut seen = std::collections::BTreeSet::new();
        for cluster in &self.clusters {
            check_name("cluster", cluster)?;
            if !seen.insert(cluster) {
                return Err(ConfigError::RepeatedCluster(cluster.clone()));
            }
        }
        let faults = [
            (self.clusters.len() < 2, ConfigError::TooFewClusters),
            (self.token.expose().chars().count() < SHORTEST_TOKEN, ConfigError::ShortToken),
            (self.lease < SHORTEST_LEASE, ConfigError::ShortLease),
            (self.warm_timeout.0.is_zero(), ConfigError::NoTime("warm_timeout")),
            (self.drain_timeout.0.is_zero(), ConfigError::NoTime("drain_timeout")),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, fault)| Err(fault))
    }

    pub fn has_cluster(&self, cluster: &str) -> bool {
        self.clusters.iter().any(|known| known == cluster)
    }

    /// How often a busy member renews its lease.
    pub(crate) fn renewal_ms(&self) -> u64 {
        self.standby_poll_ms().min(RENEWAL_MS)
    }

    /// How long the report of a member on standby is held.
    pub(crate) fn standby_poll_ms(&self) -> u64 {
        (ms(self.lease) / POLLS_PER_LEASE).min(LONGEST_POLL_MS)
    }
}

pub(crate) fn ms(duration: Duration) -> u64 {
    duration.0.as_millis() as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn config(key: &str, value: Value) -> GateConfig {
        let mut table = json!({"clusters": ["blue", "green"], "token": "t".repeat(24)});
        table[key] = value;
        serde_json::from_value(table).unwrap()
    }

    #[test]
    fn members_renew_every_five_seconds_unless_the_lease_is_short() {
        let (usual, short) = (config("standby", json!(0)), config("lease", json!("3s")));
        assert_eq!(usual.validate(), Ok(()));
        assert_eq!((ms(usual.lease), usual.renewal_ms(), usual.standby_poll_ms()), (900_000, 5_000, 25_000));
        assert_eq!((short.renewal_ms(), short.standby_poll_ms()), (500, 500));
    }

    #[test]
    fn a_bad_setting_is_refused_by_its_key() {
        let cases = [
            ("clusters", json!(["blue"])),
            ("clusters", json!(["blue", "green", "blue"])),
            ("clusters", json!(["blue", ""])),
            ("token", json!("short")),
            ("lease", json!("10ms")),
            ("warm_timeout", json!("0s")),
            ("drain_timeout", json!("0s")),
        ];
        for (key, value) in cases {
            assert_eq!(config(key, value).validate().unwrap_err().key(), key);
        }
    }
}
