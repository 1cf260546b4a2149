//! One body of any protocol, reduced to what a decision needs.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tidegate_wire::compact::{Jobs, Software};
use tidegate_wire::histogram::Histogram;
use tidegate_wire::reading::QueueReading;

/// A summary whose size does not follow the traffic. Nodes forward it to each other as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// Equal in every copy of a resent report. A report without rows has none, since equal ones are not copies.
    pub digest: Option<u64>,
    pub sender: Sender,
    pub(crate) software: Software,
    pub(crate) timing: Timing,
    pub(crate) role: Role,
    pub(crate) web: WebRows,
    pub(crate) queues: BTreeMap<String, Gauges>,
    /// The sender may know of queues that it left out.
    pub(crate) more_queues: bool,
    pub(crate) keep_awake: Option<String>,
    /// The sender's own work, from job guards.
    pub(crate) jobs: BTreeMap<String, Jobs>,
    /// A message and a backtrace.
    pub(crate) exception: Option<(String, String)>,
    pub(crate) skipped_rows: u64,
    pub(crate) dropped_values: u64,
}

impl Report {
    /// Whether it says anything about job queues.
    pub fn has_job_rows(&self) -> bool {
        !self.queues.is_empty() || !self.jobs.is_empty()
    }

    /// Whether it shows that its sender serves web requests.
    pub fn has_web_rows(&self) -> bool {
        self.role == Role::Web
    }

    /// Whether a worker service has any use for it: job rows, an exception or a registration.
    pub fn concerns_workers(&self) -> bool {
        self.has_job_rows() || self.has_exception() || self.digest.is_none()
    }

    /// Whether it carries an agent's exception, which concerns every service on the token.
    pub fn has_exception(&self) -> bool {
        self.exception.is_some()
    }
}

/// The process that sent a report.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Sender {
    /// The dyno, container or pod; empty where the platform gives stock agents no name.
    pub replica: String,
    pub pid: Option<u32>,
    /// Tells apart processes of our own agent that have the same name and pid.
    pub instance: Option<u64>,
}

impl Sender {
    /// Whether several replicas may be sending under this one identity.
    pub(crate) fn is_anonymous(&self) -> bool {
        self.replica.is_empty() && self.instance.is_none()
    }
}

/// In seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Timing {
    /// The sender's usual pause between reports.
    pub interval: f64,
    /// The time that the report covers, which stock agents do not say.
    pub window: Option<f64>,
    /// From the first request's row to the last.
    pub span: f64,
    /// How long the sender held it back.
    pub age: f64,
    /// No more will come from this process.
    pub last: bool,
}

impl Default for Timing {
    fn default() -> Self {
        Self { interval: Self::USUAL_INTERVAL, window: None, span: 0.0, age: 0.0, last: false }
    }
}

impl Timing {
    const USUAL_INTERVAL: f64 = 10.0;

    pub fn every(interval: Option<f64>) -> Self {
        let interval = interval.filter(|seconds| *seconds > 0.0).unwrap_or(Self::USUAL_INTERVAL);
        Self { interval: interval.clamp(0.1, 300.0), ..Self::default() }
    }

    /// How long the report stays true, which lets two in a row be lost.
    pub fn lifetime(&self) -> f64 {
        3.0 * self.interval.max(Self::USUAL_INTERVAL) + 5.0
    }

    /// Whether it comes from an agent's buffer after an outage, and so says nothing about the present.
    pub fn is_history(&self) -> bool {
        self.age > 5.0 || self.window.is_some_and(|window| window > 2.0 * self.interval + 5.0)
    }
}

/// What a report shows about its sender's serving web requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Web,
    /// It had no requests, and may be a worker, whose reports must not pass for an idle web fleet.
    Unclear,
    /// It is a worker, or this is no report of load.
    #[default]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WebRows {
    pub waits: Histogram,
    /// Requests counted as they began.
    pub started: u64,
    /// Requests counted as they ended. The same request is usually among `started`, in this report or an earlier one.
    pub finished: u64,
    /// Time in the application, from agents that measure it.
    pub busy_ms: Option<u64>,
    /// A request was in flight throughout, and none ended.
    pub stuck: bool,
}

/// One shared queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Gauges {
    /// When they were read, by a stock agent's clock.
    pub time: Option<i64>,
    pub reading: QueueReading,
}
