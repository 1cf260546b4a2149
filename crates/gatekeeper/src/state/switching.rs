//! The steps of a switch.

use super::{Context, Member, State};
use crate::config::ms;
use crate::{GateConfig, GateError, Step, SwitchRequest};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use tidegate_wire::gate::{Activity, Report};

const SWITCHES_KEPT: usize = 10;
const STEPS_KEPT: usize = 20;
/// After this many missed renewals, a member that was draining is no longer expected back.
const RENEWALS_UNTIL_LOST: u64 = 6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Switch {
    pub id: u64,
    /// Where an undo goes back to. A first switch and an undo itself have nowhere, and so cannot time out.
    pub from: Option<String>,
    pub to: String,
    pub overlap: bool,
    pub force: bool,
    /// The switch that this one undoes.
    pub undoes: Option<u64>,
    /// Each step with the Unix milliseconds at which it began. The last is the current one.
    pub steps: Vec<(Step, u64)>,
    /// The time spent in the current step.
    pub step_ms: u64,
    pub why_undone: Option<String>,
    /// From the first failure after the handover: the members of that moment that have not failed since. Their
    /// replacements do not count, or a cluster in a crash loop would always have a member that has yet to fail.
    survivors: Option<BTreeSet<String>>,
}

impl Switch {
    pub fn step(&self) -> Step {
        self.steps.last().map_or(Step::Listening, |(step, _)| *step)
    }

    pub(super) fn is_listening(&self) -> bool {
        self.step() == Step::Listening
    }

    pub(super) fn is_at_the_step_of(&self, other: &Self) -> bool {
        self.id == other.id && self.steps.last() == other.steps.last()
    }
}

/// What a switch does next.
enum Next {
    Stay,
    Begin,
    Enter(Step),
    Drain,
    HandOver,
    Undo(String),
}

impl State {
    /// Starts a switch, or joins the one that is already heading there. Gives its id, or `None` if there is nothing
    /// to do.
    pub fn request_switch(&mut self, request: &SwitchRequest, context: Context) -> Result<Option<u64>, GateError> {
        context.config.check_cluster(&request.cluster)?;
        match &mut self.switch {
            Some(switch) if switch.to == request.cluster => {
                if !switch.step().is_past_handover() {
                    switch.force |= request.force;
                    switch.overlap |= request.overlap;
                }
                return Ok(Some(switch.id));
            }
            Some(switch) if !switch.step().is_past_handover() => return Err(GateError::Switching(switch.to.clone())),
            None if self.active.as_ref() == Some(&request.cluster) => return Ok(None),
            _ => self.enter(Step::Done, context),
        }
        let id = self.open_switch(request, None);
        if self.listened_ms.is_some() {
            self.enter(Step::Listening, context)
        } else {
            self.begin(context)
        }
        Ok(Some(id))
    }

    fn open_switch(&mut self, request: &SwitchRequest, undoes: Option<u64>) -> u64 {
        let id = self.history.last().map_or(1, |last| last.id + 1);
        self.switch = Some(Switch {
            id,
            from: None,
            to: request.cluster.clone(),
            overlap: request.overlap,
            force: request.force,
            undoes,
            steps: Vec::new(),
            step_ms: 0,
            why_undone: None,
            survivors: None,
        });
        id
    }

    /// Takes one step if it can, and says whether it did.
    pub(super) fn step_switch(&mut self, context: Context) -> bool {
        let Some(switch) = &self.switch else { return false };
        match self.next(switch, context.config) {
            Next::Stay => return false,
            Next::Begin => self.begin(context),
            Next::Enter(step) => self.enter(step, context),
            Next::Drain => self.drain(context),
            Next::HandOver => self.hand_over(context),
            Next::Undo(why) => self.undo(why, context),
        }
        true
    }

    fn next(&self, switch: &Switch, config: &GateConfig) -> Next {
        let has_lasted = |limit| switch.step_ms >= ms(limit);
        match switch.step() {
            Step::Listening if self.listened_ms.is_none() => Next::Begin,
            Step::Warming | Step::Waiting => self.next_before_draining(switch, config),
            Step::Draining => self.next_while_draining(switch, config),
            Step::Pausing if switch.overlap || has_lasted(config.handover_pause) => {
                self.next_while_draining(switch, config)
            }
            Step::Watching if has_lasted(config.watch) => Next::Enter(Step::Done),
            _ => Next::Stay,
        }
    }

    fn next_before_draining(&self, switch: &Switch, config: &GateConfig) -> Next {
        // A member that crashed a moment ago is not silent yet, but it misses the roll call.
        let is_present = |member: &Member| member.roll_call == self.roll_call && !member.is_silent(config);
        let stands_by = |member: &Member| member.cluster == switch.to && !member.activity.is_final();
        let is_warm = self.members.values().any(|member| stands_by(member) && is_present(member));
        let absent = || self.awaited(switch, config).filter(|(_, member)| !is_present(member));
        match switch.step() {
            _ if is_warm && absent().next().is_none() => Next::Drain,
            Step::Waiting if absent().next().is_none() => Next::Enter(Step::Warming),
            Step::Warming if is_warm && absent().any(|(_, member)| member.is_silent(config)) => {
                Next::Enter(Step::Waiting)
            }
            Step::Warming if !is_warm && switch.step_ms >= ms(config.warm_timeout) => {
                Next::Undo(format!("no member of {} stood by within {}", switch.to, config.warm_timeout))
            }
            _ => Next::Stay,
        }
    }

    fn next_while_draining(&self, switch: &Switch, config: &GateConfig) -> Next {
        let Some((first, _)) = self.awaited(switch, config).next() else { return Next::HandOver };
        let Some(from) = &switch.from else { return Next::Stay };
        let time_left_ms = ms(config.drain_timeout).saturating_sub(switch.step_ms);
        if time_left_ms == 0 {
            return Next::Undo(format!(
                "{from} did not drain within {}: {first} had not finished",
                config.drain_timeout
            ));
        }
        // Nobody works during a drain, so a time-out that is sure to come is not waited for.
        let is_lost = |member: &Member| member.silent_ms > RENEWALS_UNTIL_LOST * config.renewal_ms();
        let mut awaited = self.awaited(switch, config);
        match awaited.find(|(_, member)| is_lost(member) && member.lease_left_ms() > time_left_ms) {
            Some((name, _)) => {
                Next::Undo(format!("{name} fell silent, and its lease outlasts the time-out for draining"))
            }
            None => Next::Stay,
        }
    }

    /// The members whose leases stand between a switch and its handover.
    pub(crate) fn awaited<'a>(
        &'a self,
        switch: &'a Switch,
        config: &'a GateConfig,
    ) -> impl Iterator<Item = (&'a String, &'a Member)> {
        self.members.iter().filter(move |(_, member)| {
            let is_draining = member.activity == Activity::Draining && member.roll_call == self.roll_call;
            let is_excused = (switch.force && member.is_silent(config)) || (switch.overlap && is_draining);
            member.cluster != switch.to && member.holds_lease() && !is_excused
        })
    }

    fn begin(&mut self, context: Context) {
        let Some(switch) = &mut self.switch else { return };
        if self.active.as_ref() == Some(&switch.to) {
            return self.enter(Step::Done, context);
        }
        switch.from = self.active.clone();
        self.call_the_roll(context);
        match self.active {
            Some(_) if self.has_had_members => self.enter(Step::Warming, context),
            None if !self.members.values().any(Member::holds_lease) => self.hand_over(context),
            _ => self.drain(context),
        }
    }

    fn drain(&mut self, context: Context) {
        let only_pollers_worked = self.active.take().is_some() && !self.has_had_members;
        self.enter(if only_pollers_worked { Step::Pausing } else { Step::Draining }, context);
    }

    fn hand_over(&mut self, context: Context) {
        let Some(switch) = &self.switch else { return };
        if switch.force {
            let is_given_up = |member: &Member| member.cluster != switch.to && member.is_silent(context.config);
            self.members.retain(|_, member| !is_given_up(member));
        }
        self.active = Some(switch.to.clone());
        self.generation = context.unix_ms.max(self.generation + 1);
        let can_be_undone = switch.from.is_some() && self.has_had_members;
        self.enter(if can_be_undone { Step::Watching } else { Step::Done }, context);
    }

    /// Undoes the switch that is being watched, if this failure was the last of its cluster's.
    pub(super) fn count_failure(&mut self, report: &Report, context: Context) {
        let is_watched = |switch: &&mut Switch| switch.step() == Step::Watching && switch.to == report.cluster;
        let Some(switch) = self.switch.as_mut().filter(is_watched) else { return };
        let is_alive = |name: &String| {
            let is_alive = |member: &Member| !member.activity.is_final() && !member.is_silent(context.config);
            self.members.get(name).is_some_and(|member| member.cluster == report.cluster && is_alive(member))
        };
        let survivors = switch.survivors.get_or_insert_with(|| self.members.keys().cloned().collect());
        survivors.retain(is_alive);
        if survivors.is_empty() {
            let why =
                format!("{}'s commands all failed within {} of the handover", report.cluster, context.config.watch);
            self.undo(why, context);
        }
    }

    fn undo(&mut self, why: String, context: Context) {
        let Some(switch) = &mut self.switch else { return };
        switch.why_undone = Some(why);
        let (id, from, has_handed_over) = (switch.id, switch.from.clone(), switch.step().is_past_handover());
        self.enter(Step::Undone, context);
        match from {
            // The new cluster may hold leases by now, so going back takes a switch of its own.
            Some(cluster) if has_handed_over => {
                self.open_switch(&SwitchRequest { cluster, overlap: false, force: false }, Some(id));
                self.drain(context);
            }
            from => self.active = from,
        }
    }

    pub(super) fn abandon_switch(&mut self, context: Context) {
        if let Some(switch) = &mut self.switch {
            switch.why_undone = Some("a member knew a newer generation than the stored state".into());
            self.enter(Step::Undone, context);
        }
    }

    fn enter(&mut self, step: Step, context: Context) {
        let Some(switch) = &mut self.switch else { return };
        push_within(STEPS_KEPT, &mut switch.steps, (step, context.unix_ms));
        switch.step_ms = 0;
        if let Some(ended) = self.switch.take_if(|_| step.is_final()) {
            push_within(SWITCHES_KEPT, &mut self.history, Switch { survivors: None, ..ended });
        }
    }
}

fn push_within<T>(limit: usize, list: &mut Vec<T>, item: T) {
    list.push(item);
    list.drain(..list.len().saturating_sub(limit));
}
