//! A gate as the API, the dashboard and the command line show it.

use crate::state::{Member, Switch};
use crate::{GateConfig, State};
use serde::{Deserialize, Serialize};
use tidegate_wire::gate::Activity;
use utoipa::ToSchema;

/// A request to make a cluster the active one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SwitchRequest {
    pub cluster: String,
    /// Start the new cluster as soon as the old one takes no new work, while its long jobs finish.
    #[serde(default)]
    pub overlap: bool,
    /// Do not wait out the leases of silent members.
    #[serde(default)]
    pub force: bool,
}

/// Where a switch stands. These names are also stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The gate had no stored state, and is finding out whether a cluster is working.
    Listening,
    /// No member of the new cluster stands by yet.
    Warming,
    /// A silent member's lease is running out, while the old cluster works on.
    Waiting,
    /// The old cluster finishes its work.
    Draining,
    /// The gate has never had a member, and gives those who poll it time to stop.
    Pausing,
    /// The new cluster is active, unless its commands all fail.
    Watching,
    Done,
    Undone,
}

impl Step {
    /// Whether the new cluster is active.
    pub fn is_past_handover(self) -> bool {
        matches!(self, Self::Watching | Self::Done)
    }

    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Undone)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GateStatus {
    pub name: String,
    pub clusters: Vec<String>,
    /// The cluster that may take work. There is none during a handover, or before the first switch.
    pub active: Option<String>,
    pub generation: u64,
    /// The gate had no stored state, and is finding out whether a cluster is working.
    pub listening: bool,
    pub members: Vec<MemberStatus>,
    /// The switch that is under way.
    pub switch: Option<SwitchStatus>,
    /// The last few switches that have ended, newest first.
    pub history: Vec<SwitchStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MemberStatus {
    pub name: String,
    pub cluster: String,
    /// `standby`, `working` or `draining`, as last reported.
    pub activity: String,
    /// It has missed a report.
    pub silent: bool,
    pub last_heard_ms: u64,
    /// Zero if it holds no lease.
    pub lease_left_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SwitchStatus {
    pub id: u64,
    pub from: Option<String>,
    pub to: String,
    pub overlap: bool,
    pub force: bool,
    /// The switch that this one undoes.
    pub undoes: Option<u64>,
    pub step: Step,
    /// Every step so far, ending with the current one.
    pub steps: Vec<StepStatus>,
    /// The members whose leases the current step waits for.
    pub waiting_for: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepStatus {
    pub step: Step,
    /// When it began, in Unix seconds.
    pub at: f64,
    /// What it does, for people.
    pub text: String,
}

impl GateStatus {
    /// A switch, whether it is under way or has ended.
    pub fn switch_by_id(&self, id: u64) -> Option<&SwitchStatus> {
        self.switch.iter().chain(&self.history).find(|switch| switch.id == id)
    }
}

/// The outcome of asking for a switch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SwitchStarted {
    /// The switch to follow in the gate's status. There is none if the cluster was active already.
    pub id: Option<u64>,
    pub gate: GateStatus,
}

impl State {
    pub fn status(&self, name: &str, config: &GateConfig) -> GateStatus {
        GateStatus {
            name: name.into(),
            clusters: config.clusters.clone(),
            active: self.active.clone(),
            generation: self.generation,
            listening: self.listened_ms.is_some(),
            members: self.members.iter().filter_map(|(name, member)| member.status(name, config)).collect(),
            switch: self.switch.as_ref().map(|switch| self.switch_status(switch, config)),
            history: self.history.iter().rev().map(|switch| self.switch_status(switch, config)).collect(),
        }
    }

    /// The steps taken since an earlier state, each with its description.
    pub(crate) fn steps_since(&self, earlier: &Self) -> Vec<(Step, String)> {
        let last_known = earlier.switch.as_ref().or(earlier.history.last());
        let switches = self.history.iter().chain(&self.switch);
        let newer = switches.filter(|switch| last_known.is_none_or(|known| switch.id >= known.id));
        let new_steps = newer.flat_map(|switch| {
            let known = last_known.filter(|known| known.id == switch.id).map_or(&[][..], |known| &known.steps);
            let new = switch.steps.iter().filter(|entry| !known.contains(entry));
            new.map(|&(step, _)| (step, switch.describe(step)))
        });
        new_steps.collect()
    }

    fn switch_status(&self, switch: &Switch, config: &GateConfig) -> SwitchStatus {
        let is_holding_up = |member: &Member| match switch.step() {
            Step::Waiting => member.is_silent(config),
            step => step == Step::Draining,
        };
        let waiting_for = self.awaited(switch, config).filter(|(_, member)| is_holding_up(member));
        let describe =
            |&(step, unix_ms): &(Step, u64)| StepStatus { step, at: unix_ms as f64 / 1e3, text: switch.describe(step) };
        SwitchStatus {
            id: switch.id,
            from: switch.from.clone(),
            to: switch.to.clone(),
            overlap: switch.overlap,
            force: switch.force,
            undoes: switch.undoes,
            step: switch.step(),
            steps: switch.steps.iter().map(describe).collect(),
            waiting_for: waiting_for.map(|(name, _)| name.clone()).collect(),
        }
    }
}

impl Member {
    fn status(&self, name: &str, config: &GateConfig) -> Option<MemberStatus> {
        let activity = match self.activity {
            Activity::Standby => "standby",
            Activity::Working => "working",
            Activity::Draining => "draining",
            Activity::Left | Activity::Failed => return None,
        };
        Some(MemberStatus {
            name: name.into(),
            cluster: self.cluster.clone(),
            activity: activity.into(),
            silent: self.is_silent(config),
            last_heard_ms: self.silent_ms,
            lease_left_ms: self.lease_left_ms(),
        })
    }
}

impl Switch {
    fn describe(&self, step: Step) -> String {
        let (from, to) = (self.from.as_deref().unwrap_or("any other cluster"), &self.to);
        match step {
            Step::Listening => {
                "Listening: the gate has no stored state, so it checks whether a cluster is working".into()
            }
            Step::Warming => format!("Warming: waiting for a member of {to} to stand by"),
            Step::Waiting => format!("Waiting: a silent member's lease must run out first, and {from} works meanwhile"),
            Step::Draining => format!("Draining: {from} finishes the work that it holds"),
            Step::Pausing => format!("Pausing: no cluster is active while the workers of {from} notice"),
            Step::Watching => format!("Handed over: {to} is active, and {from} resumes if its commands all fail"),
            Step::Done => format!("Done: {to} is active"),
            Step::Undone => format!("Undone: {}", self.why_undone.as_deref().unwrap_or_default()),
        }
    }
}
