//! A gate as a state machine: reports, requests and elapsed time go in, and answers come out.
//!
//! This is also the stored document, which every later release must open: add fields with `#[serde(default)]`, and
//! never rename one.
//!
//! No lease depends on a time of day. The state holds only how long each thing is known to have lasted, which a node
//! adds to from its own monotonic clock. Time that no node saw pass is not counted, so a lease can be waited out for
//! too long, but never for too short.

mod members;
mod switching;

pub(crate) use members::Member;
pub(crate) use switching::Switch;

use crate::GateConfig;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tidegate_wire::gate::Activity;

/// The version of the stored document. A release refuses one that is higher.
pub(crate) const FORMAT: u32 = 1;

/// What the state machine is told with every event.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub config: &'a GateConfig,
    /// Labels steps and seeds generations. It may jump either way.
    pub unix_ms: u64,
}

/// All that is known about one gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    format: u32,
    /// The cluster that may take work.
    pub(crate) active: Option<String>,
    /// The highest generation issued or seen.
    pub(crate) generation: u64,
    /// Members echo this, which proves that a report was sent after it last changed.
    roll_call: u64,
    /// While the gate is finding out which cluster is active, how long it has listened.
    pub(crate) listened_ms: Option<u64>,
    pub(crate) has_had_members: bool,
    pub(crate) members: BTreeMap<String, Member>,
    pub(crate) switch: Option<Switch>,
    /// The last few switches that have ended, oldest first.
    pub(crate) history: Vec<Switch>,
}

impl State {
    /// A gate with no stored state.
    pub fn new(unix_ms: u64) -> Self {
        Self {
            format: FORMAT,
            active: None,
            generation: 0,
            roll_call: unix_ms.max(1),
            listened_ms: Some(0),
            has_had_members: false,
            members: BTreeMap::new(),
            switch: None,
            history: Vec::new(),
        }
    }

    /// The cluster that may take work. There is none during a handover.
    pub fn active(&self) -> Option<&str> {
        self.active.as_deref()
    }

    /// Counts time that has passed. Nothing follows from it until [`State::step`].
    pub fn advance(&mut self, elapsed_ms: u64) {
        let members = self.members.values_mut().map(|member| &mut member.silent_ms);
        let switch = self.switch.as_mut().map(|switch| &mut switch.step_ms);
        members.chain(switch).chain(self.listened_ms.as_mut()).for_each(|timer| *timer += elapsed_ms);
    }

    /// Whether something waits for time to pass, so that the time counted is worth storing.
    pub(crate) fn is_counting(&self) -> bool {
        self.switch.is_some() || self.members.values().any(Member::holds_lease)
    }

    /// Keeps the time that this node has counted in `earlier`, on taking over a state that another node wrote.
    pub fn keep_time_from(&mut self, earlier: &Self) {
        for (name, member) in &mut self.members {
            if let Some(before) = earlier.members.get(name).filter(|before| before.sequence == member.sequence) {
                member.silent_ms = member.silent_ms.max(before.silent_ms);
            }
        }
        if let (Some(switch), Some(before)) = (&mut self.switch, &earlier.switch)
            && switch.is_at_the_step_of(before)
        {
            switch.step_ms = switch.step_ms.max(before.step_ms);
        }
        if self.listened_ms.is_some() && self.roll_call == earlier.roll_call {
            self.listened_ms = self.listened_ms.max(earlier.listened_ms);
        }
    }

    /// Draws every conclusion from the events and the time so far.
    pub fn step(&mut self, context: Context) {
        self.members.retain(|_, member| !member.is_forgotten(context.config));
        self.listened_ms.take_if(|listened_ms| *listened_ms >= 2 * context.config.renewal_ms());
        if self.listened_ms.is_none() && self.is_undecided() {
            self.active = self.cluster_at_work();
        }
        while self.step_switch(context) {}
    }

    /// Whether no cluster is active, and no switch is the reason.
    fn is_undecided(&self) -> bool {
        self.active.is_none() && self.switch.as_ref().is_none_or(Switch::is_listening)
    }

    /// The cluster that has proved to be working under the newest generation.
    fn cluster_at_work(&self) -> Option<String> {
        let is_proof = |member: &&Member| {
            member.activity == Activity::Working
                && member.generation == self.generation
                && member.roll_call == self.roll_call
        };
        self.members.values().find(is_proof).map(|member| member.cluster.clone())
    }

    /// A generation that this state never issued shows that it is out of date, as after a restore from a backup.
    fn learn_generation(&mut self, generation: u64, context: Context) {
        if generation <= self.generation {
            return;
        }
        self.generation = generation;
        if self.listened_ms.is_none() {
            self.abandon_switch(context);
            self.active = None;
            self.listened_ms = Some(0);
            self.call_the_roll(context);
        }
    }

    fn call_the_roll(&mut self, context: Context) {
        self.roll_call = context.unix_ms.max(self.roll_call + 1);
    }
}
