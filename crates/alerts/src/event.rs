//! Problems, and the two events in the life of each.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    LateAtMax,
    StaleData,
    FailingWrites,
    NeverReady,
    OutsideChanges,
    Maintenance,
    BlockedScaleDown,
    Plateau,
    FailedSwitch,
    Storage,
    Panics,
    Test,
}

impl ProblemKind {
    /// A few words for a heading.
    pub fn title(self) -> &'static str {
        match self {
            Self::LateAtMax => "work is late at the maximum count",
            Self::StaleData => "data is stale",
            Self::FailingWrites => "the platform cannot be scaled",
            Self::NeverReady => "replicas are not becoming ready",
            Self::OutsideChanges => "something else is changing the count",
            Self::Maintenance => "scaled to zero from outside",
            Self::BlockedScaleDown => "scaling down is blocked",
            Self::Plateau => "more replicas are not helping",
            Self::FailedSwitch => "a switch failed",
            Self::Storage => "the database cannot be written to",
            Self::Panics => "a control loop keeps panicking",
            Self::Test => "test alert",
        }
    }

    /// Whether it often passes by itself. The others are single happenings, or are raised only after a wait of their own.
    pub(crate) fn can_be_brief(self) -> bool {
        matches!(
            self,
            Self::LateAtMax | Self::StaleData | Self::FailingWrites | Self::Plateau | Self::Storage | Self::Panics
        )
    }
}

/// Something that is wrong now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    /// In words and numbers. It may quote text from outside.
    pub message: String,
}

impl Problem {
    pub fn new(kind: ProblemKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

/// What has a problem.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", content = "name", rename_all = "snake_case")]
pub enum Subject {
    Service(String),
    Gate(String),
    Server,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service(name) => write!(f, "service {name}"),
            Self::Gate(name) => write!(f, "gate {name}"),
            Self::Server => f.write_str("server"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Started,
    Ended,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub subject: Subject,
    pub kind: ProblemKind,
    pub phase: Phase,
    /// The problem's message when it was last seen.
    pub detail: String,
    /// When the problem was first seen, in Unix seconds.
    pub since: f64,
    pub at: f64,
}
