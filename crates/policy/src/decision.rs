//! The policy's answer.

use crate::Reason;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A count, and how it came about. `Display` gives the operator's sentence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// The time of the observation that this answers.
    pub at: f64,
    pub target: u32,
    /// What the rule wanted, then each thing that changed that number.
    pub reasons: Vec<Reason>,
}

impl Decision {
    /// The data was stale or could not be read. Awaiting the first read does not count.
    pub fn is_stale(&self) -> bool {
        self.reasons.iter().any(|reason| matches!(reason, Reason::Stale { .. }))
    }

    /// Nothing has been read yet, and it is too early to call that a failure.
    pub fn is_awaiting_data(&self) -> bool {
        self.reasons.iter().any(|reason| matches!(reason, Reason::AwaitingFirstRead))
    }

    /// The count past which more replicas bring no more throughput, while that holds the target down.
    pub fn plateau(&self) -> Option<u32> {
        self.reasons.iter().find_map(|reason| match reason {
            Reason::Plateau { knee, .. } => Some(*knee),
            _ => None,
        })
    }

    /// How many replicas have been booting for far longer than usual.
    pub fn stuck_booting(&self) -> Option<u32> {
        self.reasons.iter().find_map(|reason| match reason {
            Reason::StuckBooting { count, .. } => Some(*count),
            _ => None,
        })
    }

    /// The count that the rule wanted, when `max` allowed less.
    pub fn capped_at_max(&self) -> Option<u32> {
        self.reasons.iter().find_map(|reason| match reason {
            Reason::AtMax { wanted, .. } => Some(*wanted),
            _ => None,
        })
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        self.reasons.iter().try_for_each(|reason| write!(f, "{}{reason}", std::mem::replace(&mut separator, "; ")))
    }
}
