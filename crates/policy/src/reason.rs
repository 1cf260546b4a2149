//! The steps that lead to a count.

use serde::{Deserialize, Serialize};
use std::fmt;

/// One step towards a count. Where a step overrules the one before, `wanted` keeps the earlier number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    AwaitingFirstRead,
    Stale { cause: String },
    Backlog { waiting: u64, per_replica: u64, wanted: u32 },
    Plateau { wanted: u32, knee: u32 },
    AtMax { wanted: u32, max: u32 },
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AwaitingFirstRead => write!(f, "awaiting the first read"),
            Self::Stale { cause } => write!(f, "the data is stale ({cause}), so the count does not fall"),
            Self::Backlog { waiting, per_replica, wanted } => {
                write!(f, "{waiting} waiting at {per_replica} a replica call for {wanted}")
            }
            Self::Plateau { knee, .. } => write!(f, "more than {knee} bring no more throughput"),
            Self::AtMax { wanted, max } => write!(f, "{wanted} wanted, but max is {max}"),
        }
    }
}
