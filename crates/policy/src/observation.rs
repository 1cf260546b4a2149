//! Everything that a decision depends on, so that a stored line replays exactly.

use crate::{Invalid, Rule};
use serde::{Deserialize, Serialize};

/// One service at one moment. An absent field is unknown, never zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// Unix seconds. Steps may be uneven.
    pub at: f64,
    /// The count set on the platform.
    pub replicas: u32,
    /// How many of them are running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<u32>,
    /// Jobs that a worker could take now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<u64>,
    /// Workers: the oldest job's age. Web: the p95 queue time since the previous line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_ms: Option<f64>,
    /// Jobs or requests in flight. Agents give a mean, so it may be fractional.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy: Option<f64>,
    /// Work finished since the previous line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed: Option<u64>,
    /// Requests that waited past `max_wait` since the previous line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub late: Option<u64>,
    /// Requests finished a second. Given where reports make `completed` arrive in lumps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput: Option<f64>,
    /// Jobs whose time has come, but that only a running worker will move to the queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<u64>,
    /// When the next scheduled or retrying job falls due, in Unix seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_due: Option<f64>,
    /// Counting stopped at a cap, so `waiting` is a lower bound.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub capped: bool,
    /// Jobs that one replica runs at once, where the workers say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slots: Option<u32>,
    /// Seconds that `busy` and `completed` may trail the truth, as between heartbeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_lag: Option<f64>,
    /// Why the data is stale or could not be read. Any signals on such a line are partial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
    /// Why the fleet may not go to zero although nothing waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_awake: Option<String>,
    /// A deploy, a pin or a gate switch is under way, so this line teaches nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unusual: bool,
    /// The previous target was not refused, yet is not in `replicas`: a guard holds it, its write is under way, or
    /// this is a dry run. Without this, `backlog` takes such a line for a failed write.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
    /// The name of a service under `protect` that is missing its promise now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protected_late: Option<String>,
    /// The seconds between changes that the platform can afford, for a restart or a small quota. Only cuts wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_interval: Option<f64>,
    /// The `min` in force, where a schedule, an override or the platform replaces the file's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<u32>,
    /// The `max` in force, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<u32>,
    /// The `max_wait` in force, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_wait_ms: Option<f64>,
    /// The rule in force, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Rule>,
}

/// Past the year 5000 in seconds, and before 1974 in milliseconds.
const LATEST: f64 = 1e11;
/// No real figure comes near this, and its fourth power is still a finite number.
const LARGEST: f64 = 1e15;

impl Observation {
    /// Refuses figures that no source could give. The policy treats such a line as a failed read.
    pub fn validate(&self) -> Result<(), Invalid> {
        for (key, time) in [("at", Some(self.at)), ("next_due", self.next_due)] {
            let valid = time.is_none_or(|time| (0.0..LATEST).contains(&time));
            Invalid::unless(valid, key, "must be a Unix time in seconds, not milliseconds")?;
        }
        let figures = [
            ("wait_ms", self.wait_ms),
            ("busy", self.busy),
            ("throughput", self.throughput),
            ("busy_lag", self.busy_lag),
            ("change_interval", self.change_interval),
            ("max_wait_ms", self.max_wait_ms),
        ];
        for (key, figure) in figures {
            let valid = figure.is_none_or(|figure| (0.0..=LARGEST).contains(&figure));
            Invalid::unless(valid, key, "must be a number from 0 to 1e15; leave it out when it is unknown")?;
        }
        self.rule.as_ref().map_or(Ok(()), Rule::validate)
    }

    /// Whether the line says anything about the work. An idle agent's `completed: 0` does.
    pub fn has_signal(&self) -> bool {
        let counts = [self.waiting, self.completed, self.late];
        counts.iter().any(Option::is_some) || [self.wait_ms, self.busy, self.throughput].iter().any(Option::is_some)
    }
}
