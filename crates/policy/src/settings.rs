//! What the user says about a service.

use crate::{Backlog, Band, Observation, Reason};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a service's replicas do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// They answer requests, which a router spreads over them.
    Web,
    /// They take jobs from a shared queue.
    Worker,
}

/// How the count is chosen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Rule {
    /// The fewest replicas that keep `max_wait`, from what it learns about the service.
    #[default]
    Auto,
    /// A replica for each so many waiting jobs.
    Backlog(Backlog),
    /// Steps up and down to keep the queue time between two marks.
    Band(Band),
}

/// A setting or an observation that makes no sense. The text says what to change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {fault}")]
pub struct Invalid {
    /// The key or field at fault.
    pub key: &'static str,
    pub fault: &'static str,
}

impl Invalid {
    pub(crate) fn unless(valid: bool, key: &'static str, fault: &'static str) -> Result<(), Self> {
        if valid { Ok(()) } else { Err(Self { key, fault }) }
    }
}

impl Rule {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Backlog(_) => "backlog",
            Self::Band(_) => "band",
        }
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        match self {
            Self::Auto => Ok(()),
            Self::Backlog(backlog) => backlog.validate(),
            Self::Band(band) => band.validate(),
        }
    }
}

/// A service as the policy needs to know it. Times are in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub kind: Kind,
    pub rule: Rule,
    /// The promise. Only `auto` needs it.
    pub max_wait: Option<f64>,
    /// The share of work that must wait no longer than `max_wait`.
    pub objective: f64,
    pub min: u32,
    pub max: u32,
    /// What a fleet at zero is raised to while its data is stale.
    pub fallback: u32,
    /// A hint: the jobs or requests that one replica runs at once.
    pub slots: Option<u32>,
    /// A hint: the time from ordering a replica until it takes work.
    pub boot: Option<f64>,
}

impl Settings {
    pub const DEFAULT_OBJECTIVE: f64 = 0.99;

    /// The `auto` rule, with the defaults of the configuration file for all else.
    pub fn new(kind: Kind, max_wait: f64, max: u32) -> Self {
        let (rule, max_wait, objective) = (Rule::Auto, Some(max_wait), Self::DEFAULT_OBJECTIVE);
        Self { kind, rule, max_wait, objective, min: 1, max, fallback: 1, slots: None, boot: None }
    }

    /// The bounds in force on one line. Where they cross, `max` wins.
    pub(crate) fn bounds(&self, seen: &Observation) -> Bounds {
        let max = seen.max.unwrap_or(self.max);
        // Nothing would tell us of a request to a web service at zero.
        let least = u32::from(self.kind == Kind::Web);
        Bounds { min: seen.min.unwrap_or(self.min).max(least).min(max), max }
    }
}

/// The least and the most replicas allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub min: u32,
    pub max: u32,
}

impl Bounds {
    pub fn clamp(self, count: u32) -> u32 {
        count.max(self.min).min(self.max)
    }

    /// Clamps, and says so if that changes the count.
    pub(crate) fn apply(self, wanted: u32, reasons: &mut Vec<Reason>) -> u32 {
        let count = self.clamp(wanted);
        if count < wanted {
            reasons.push(Reason::AtMax { wanted, max: count });
        } else if count > wanted {
            reasons.push(Reason::AtMin { wanted, min: count });
        }
        count
    }
}
