//! What control loops and alerts need to know about a gate.

use crate::{GateConfig, State, Step};
use std::collections::BTreeMap;

/// A gate, as its services see it. The default is a gate whose state has not been read yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GateView {
    roles: BTreeMap<String, Role>,
    /// The active cluster's generation, which changes at every handover.
    pub generation: u64,
    /// The gate has had a member, so a passive cluster is known to hold no work.
    pub has_members: bool,
    /// A switch has begun, and has not handed over yet.
    pub switching: bool,
    /// A switch has handed over, and may still be undone.
    pub watching: bool,
    /// The cluster that the latest switch comes from, or came from. After an undo there is none.
    pub from: Option<String>,
    /// The latest switch that someone asked for, if it was undone. The next success clears it.
    pub failed: Option<FailedSwitch>,
}

/// A cluster's part in a gate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// The gate's state is not read yet, or it has no active cluster until a switch.
    #[default]
    Unknown,
    Active,
    /// A switch to it has begun.
    Warming,
    /// It takes no new work, but may still hold some.
    Draining,
    Passive,
}

/// A switch that was undone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedSwitch {
    pub id: u64,
    pub to: String,
    pub reason: String,
}

impl GateView {
    pub fn role(&self, cluster: &str) -> Role {
        self.roles.get(cluster).copied().unwrap_or_default()
    }

    /// Whether learning and scale-down should pause.
    pub fn is_unsettled(&self) -> bool {
        self.switching || self.watching
    }
}

impl State {
    pub fn view(&self, config: &GateConfig) -> GateView {
        let step = self.switch.as_ref().map(|switch| switch.step());
        let latest = self.switch.as_ref().or(self.history.last());
        let last_asked_for = self.history.iter().rfind(|switch| switch.undoes.is_none());
        GateView {
            roles: config.clusters.iter().map(|cluster| (cluster.clone(), self.role(cluster))).collect(),
            generation: self.generation,
            has_members: self.has_had_members,
            switching: step.is_some_and(|step| !step.is_past_handover()),
            watching: step == Some(Step::Watching),
            from: latest.filter(|switch| switch.why_undone.is_none()).and_then(|switch| switch.from.clone()),
            failed: last_asked_for.and_then(|switch| {
                Some(FailedSwitch { id: switch.id, to: switch.to.clone(), reason: switch.why_undone.clone()? })
            }),
        }
    }

    fn role(&self, cluster: &str) -> Role {
        let holds_work = self.members.values().any(|member| member.cluster == cluster && member.holds_lease());
        let pending = self.switch.as_ref().filter(|switch| !switch.step().is_past_handover());
        match pending {
            _ if self.active() == Some(cluster) => Role::Active,
            _ if self.listened_ms.is_some() => Role::Unknown,
            Some(switch) if switch.to == cluster => Role::Warming,
            Some(switch) if switch.from.as_deref() == Some(cluster) => Role::Draining,
            None if self.active.is_none() => Role::Unknown,
            _ if holds_work => Role::Draining,
            _ => Role::Passive,
        }
    }
}
