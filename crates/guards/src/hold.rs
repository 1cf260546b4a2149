//! Why the count is not the policy's target.

use crate::budget::Binding;
use serde::{Deserialize, Serialize};
use std::fmt;

/// One guard's effect. Durations are in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "guard", rename_all = "snake_case")]
pub enum Hold {
    Paused,
    Pinned { count: u32 },
    Maintenance,
    OutsideRise { floor: u32, remaining: f64 },
    OutsideFall { restored: u32 },
    NewTarget { remaining: f64 },
    Deploying,
    Passive { standby: u32 },
    Warming { size: u32 },
    Switching,
    Budget { binding: Binding, ceiling: u32 },
    Unconfirmed,
    NothingWakes,
    Sweep,
    WorkUnseen,
    AwaitingHeartbeats { remaining: f64 },
    LongJob { busy: u64, oldest: Option<f64>, grace: f64, raised_by: String },
}

impl Hold {
    /// Whether this keeps replicas for the sake of the jobs that they may be running.
    pub fn protects_work(&self) -> bool {
        matches!(self, Self::WorkUnseen | Self::AwaitingHeartbeats { .. } | Self::LongJob { .. })
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Paused => write!(f, "paused: the count is left as it is"),
            Self::Pinned { count } => write!(f, "pinned to {count}"),
            Self::Maintenance => {
                write!(f, "something else set the count to 0, taken as maintenance: raise it to resume scaling")
            }
            Self::OutsideRise { floor, remaining } => {
                write!(f, "something else raised the count, so {floor} is the floor for another {remaining:.0} s")
            }
            Self::OutsideFall { restored } => {
                write!(f, "something else lowered the count, so it goes back to {restored}")
            }
            Self::NewTarget { remaining } => {
                write!(f, "this target is new to tidegate, so it does not shrink for another {remaining:.0} s")
            }
            Self::Deploying => write!(f, "a deploy is in progress, so it does not shrink"),
            Self::Passive { standby } => write!(f, "its cluster is passive, so it rests at {standby}"),
            Self::Warming { size } => write!(f, "its cluster is warming for a switch, to {size}"),
            Self::Switching => write!(f, "its gate is switching or has no active cluster, so it does not shrink"),
            Self::Budget { binding, ceiling } => write!(f, "held to {ceiling}: {binding}"),
            Self::Unconfirmed => write!(f, "the latest read failed, so it does not shrink"),
            Self::NothingWakes => write!(
                f,
                "only its own replicas report its queues, so one stays: add a queue reader, or an agent in another service"
            ),
            Self::Sweep => write!(f, "one replica looks for scheduled and retrying jobs, which agents cannot see"),
            Self::WorkUnseen => write!(
                f,
                "running jobs cannot be seen, so it does not shrink: report busy jobs, or set interruptible = true \
                 if jobs end within the grace period or are safely retried"
            ),
            Self::AwaitingHeartbeats { remaining } => {
                write!(
                    f,
                    "it shrinks once the workers have said what they are running, in about {:.0} s",
                    remaining.ceil()
                )
            }
            Self::LongJob { busy, oldest, grace, raised_by } => {
                write!(f, "waiting for {busy} running job{}", if *busy == 1 { "" } else { "s" })?;
                if let Some(age) = oldest {
                    write!(f, " (the oldest for {age:.0} s)")?;
                }
                write!(f, " that may outlast the {grace:.0} s grace period")?;
                if raised_by.is_empty() { Ok(()) } else { write!(f, "; to raise it: {raised_by}") }
            }
        }
    }
}
