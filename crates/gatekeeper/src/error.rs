//! Why a gate refuses a call.

use crate::{GateConfig, MOST_MEMBERS};
use tidegate_wire::gate::{BadName, check_name};

/// Why a gate refuses a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GateError {
    #[error("there is no such gate: declare it as [gate.NAME] in the server's config")]
    NoSuchGate,
    #[error("this gate has no cluster `{asked}`: its clusters are {}", known.join(", "))]
    NoSuchCluster { asked: String, known: Vec<String> },
    #[error(transparent)]
    BadName(#[from] BadName),
    #[error("a member cannot change its cluster")]
    ChangedCluster,
    #[error("that generation is higher than any gate issues")]
    BadGeneration,
    #[error("this gate already has {MOST_MEMBERS} members, which is its limit")]
    Full,
    #[error("a switch to {0} is under way: wait for its handover, or for it to be undone")]
    Switching(String),
    #[error("the gate is unavailable for now: {0}")]
    Unavailable(String),
}

impl GateConfig {
    /// Refuses a cluster that is not one of this gate's.
    pub fn check_cluster(&self, cluster: &str) -> Result<(), GateError> {
        check_name("cluster", cluster)?;
        let unknown = || GateError::NoSuchCluster { asked: cluster.into(), known: self.clusters.clone() };
        self.has_cluster(cluster).then_some(()).ok_or_else(unknown)
    }
}
