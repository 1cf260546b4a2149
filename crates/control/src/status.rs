//! A service's state, as the API gives it.

use crate::Pin;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tidegate_alerts::Problem;
use tidegate_ingest::{Agent, Exception, Totals};
use tidegate_policy::{Kind, Learned, Observation};
use tidegate_wire::reading::QueueReading;

/// Times are Unix seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServiceStatus {
    pub name: String,
    pub kind: Kind,
    pub state: State,
    /// When this was made.
    pub at: f64,
    /// The count set on the platform or, without one, the count that is assumed.
    pub replicas: u32,
    pub ready: Option<u32>,
    /// The newest line that the policy was given.
    pub observation: Observation,
    /// The policy's answer, before the guards.
    pub decision: Answer,
    /// The count after the guards.
    pub count: u32,
    /// Each guard that moved the count, in words.
    pub holds: Vec<String>,
    pub limits: Limits,
    /// It only advises, because of `dry_run` or for want of a platform.
    pub dry_run: bool,
    pub paused: bool,
    pub pin: Option<Pin>,
    /// The keys whose value in the file is overridden.
    pub overridden: Vec<String>,
    /// The platform's target, such as `heroku:shop/web`.
    pub platform: Option<String>,
    pub sources: Vec<String>,
    /// When the newest figures were made.
    pub data_at: Option<f64>,
    pub queues: BTreeMap<String, QueueReading>,
    pub learned: Learned,
    /// What is wrong now. Each becomes an alert if it lasts.
    pub problems: Vec<Problem>,
    /// Standing doubts about the set-up.
    pub warnings: Vec<String>,
    pub totals: Totals,
    pub counters: Counters,
    pub agents: Vec<Agent>,
    pub exceptions: Vec<Exception>,
}

/// The most important thing to know about a service. Worse states sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Its platform cannot be read or written, or its loop cannot run.
    Failing,
    /// Its data is old or could not be read.
    Stale,
    /// Work waits longer than promised.
    Late,
    /// No data has come yet.
    Starting,
    Paused,
    Pinned,
    /// Its gate's other cluster does the work.
    Passive,
    Ok,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub target: u32,
    pub reason: String,
}

/// What is in force, after overrides, schedules and the platform's own limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub min: u32,
    pub max: u32,
    pub max_wait_ms: Option<f64>,
    pub rule: String,
    /// The schedules that are running.
    pub schedules: Vec<String>,
}

/// Counts since the service's loop started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub decisions: u64,
    pub changes: u64,
    /// Decisions made without data.
    pub source_errors: u64,
    /// Times that the platform began to fail.
    pub platform_errors: u64,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failing => "failing",
            Self::Stale => "stale",
            Self::Late => "late",
            Self::Starting => "starting",
            Self::Paused => "paused",
            Self::Pinned => "pinned",
            Self::Passive => "passive",
            Self::Ok => "ok",
        }
    }
}

impl ServiceStatus {
    /// The last figures of a service that is not being scaled, and why it is not.
    pub(crate) fn halted(self, problem: Problem) -> Self {
        Self { state: State::Failing, count: self.replicas, holds: Vec::new(), problems: vec![problem], ..self }
    }

    /// A service of which nothing is known yet.
    pub(crate) fn starting(name: &str, service: &tidegate_config::Service, at: f64, reason: &str) -> Self {
        let (agent, reader) = (service.source.agent.as_ref().map(|_| "agent"), service.source.reader.as_ref());
        Self {
            name: name.into(),
            kind: service.kind,
            state: State::Starting,
            at,
            replicas: 0,
            ready: None,
            observation: Observation { at, ..Observation::default() },
            decision: Answer { target: 0, reason: reason.into() },
            count: 0,
            holds: Vec::new(),
            limits: Limits {
                min: service.min,
                max: service.max,
                max_wait_ms: service.max_wait.map(|wait| wait.seconds() * 1000.0),
                rule: service.rule.name().into(),
                schedules: Vec::new(),
            },
            dry_run: service.dry_run || service.platform.is_none(),
            paused: false,
            pin: None,
            overridden: Vec::new(),
            platform: service.platform.as_ref().map(|platform| platform.target(name)),
            sources: reader.map(|reader| reader.name()).into_iter().chain(agent).map(str::to_owned).collect(),
            data_at: None,
            queues: BTreeMap::new(),
            learned: Learned::default(),
            problems: Vec::new(),
            warnings: Vec::new(),
            totals: Totals::default(),
            counters: Counters::default(),
            agents: Vec::new(),
            exceptions: Vec::new(),
        }
    }

    /// Why it has its count: the policy's reason, then each guard's.
    pub fn why(&self) -> String {
        std::iter::once(&self.decision.reason).chain(&self.holds).map(String::as_str).collect::<Vec<_>>().join("; ")
    }
}
