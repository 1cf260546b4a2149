//! What the state machine does in each situation, under the default settings.

use crate::{config, first_report, to};
use serde_json::json;
use std::collections::BTreeMap;
use tidegate_gatekeeper::{
    Context, GateConfig, GateError, GateStatus, MOST_MEMBERS, Role, State, Step, SwitchRequest, SwitchStatus,
};
use tidegate_wire::gate::Activity::{self, Draining, Failed, Left, Standby, Working};
use tidegate_wire::gate::{Answer, Order, Report};

const START_MS: u64 = 1_800_000_000_000;

/// A gate, and the next report of each of its members.
struct Bench {
    state: State,
    config: GateConfig,
    unix_ms: u64,
    members: BTreeMap<String, Report>,
}

impl Bench {
    fn fresh() -> Self {
        Self { state: State::new(START_MS), config: config(json!({})), unix_ms: START_MS, members: BTreeMap::new() }
    }

    /// Blue is active, its members work, and green's stand by.
    fn with(members: &[&str]) -> Self {
        let mut gate = Self::fresh();
        gate.wait(10, &[]);
        gate.switch(to("blue")).unwrap();
        for member in members {
            if gate.say(member, Standby) == Order::Work {
                gate.say(member, Working);
            }
        }
        gate
    }

    /// Blue has drained, and green's members work.
    fn handed_over(greens: &[&str]) -> Self {
        let mut gate = Self::with(&[&["blue-1"], greens].concat());
        gate.switch(to("green")).unwrap();
        gate.renew(greens);
        gate.say("blue-1", Standby);
        gate.say("blue-1", Standby);
        for green in greens {
            assert_eq!(gate.say(green, Standby), Order::Work);
            gate.say(green, Working);
        }
        gate
    }

    fn hear(&mut self, report: &Report) -> Result<Answer, GateError> {
        let context = Context { config: &self.config, unix_ms: self.unix_ms };
        self.state.hear(report, context)?;
        self.state.step(context);
        self.state.offer_lease(report, &self.config);
        Ok(self.state.answer(report, &self.config))
    }

    fn say(&mut self, member: &str, activity: Activity) -> Order {
        let report = Report { activity, ..self.members.get(member).cloned().unwrap_or_else(|| first_report(member)) };
        let Answer { order, generation, roll_call, .. } = self.hear(&report).unwrap();
        let generation = if order == Order::CarryOn { report.generation } else { generation };
        let next = Report { sequence: report.sequence + 1, order: Some(order), generation, roll_call, ..report };
        self.members.insert(member.into(), next);
        order
    }

    /// Each member repeats itself twice, which answers a roll call.
    fn renew(&mut self, members: &[&str]) {
        for member in members.iter().chain(members) {
            self.say(member, self.members[*member].activity);
        }
    }

    fn wait(&mut self, seconds: u64, renewing: &[&str]) {
        for _ in 0..seconds {
            self.renew(renewing);
            self.state.advance(1000);
            self.unix_ms += 1000;
            self.state.step(Context { config: &self.config, unix_ms: self.unix_ms });
        }
    }

    fn switch(&mut self, request: SwitchRequest) -> Result<Option<u64>, GateError> {
        let context = Context { config: &self.config, unix_ms: self.unix_ms };
        let id = self.state.request_switch(&request, context)?;
        self.state.step(context);
        Ok(id)
    }

    fn lose_state(&mut self) {
        self.state = State::new(self.unix_ms + 1);
    }

    fn status(&self) -> GateStatus {
        self.state.status("jobs", &self.config)
    }

    fn latest(&self) -> SwitchStatus {
        let status = self.status();
        status.switch.into_iter().chain(status.history).next().unwrap()
    }

    fn standing(&self) -> (Step, Option<&str>) {
        (self.latest().step, self.state.active())
    }

    fn roles(&self) -> [Role; 2] {
        ["blue", "green"].map(|cluster| self.state.view(&self.config).role(cluster))
    }

    fn why_it_failed(&self) -> Option<String> {
        self.state.view(&self.config).failed.map(|failed| failed.reason)
    }
}

#[test]
fn a_switch_warms_drains_hands_over_and_watches() {
    let mut gate = Bench::with(&["blue-1"]);
    let generation = gate.status().generation;
    assert_eq!((generation, gate.roles()), (gate.unix_ms, [Role::Active, Role::Passive]));

    gate.switch(to("green")).unwrap();
    gate.wait(30, &["blue-1"]);
    assert_eq!((gate.standing(), gate.roles()), ((Step::Warming, Some("blue")), [Role::Active, Role::Warming]));

    gate.say("green-1", Standby);
    gate.renew(&["green-1"]);
    assert_eq!(gate.say("blue-1", Draining), Order::Stop);
    gate.wait(100, &["blue-1", "green-1"]);
    assert_eq!((gate.standing(), gate.roles()), ((Step::Draining, None), [Role::Draining, Role::Warming]));
    assert_eq!((gate.latest().waiting_for, gate.say("green-1", Standby)), (vec!["blue-1".into()], Order::Stop));

    gate.unix_ms -= 86_400_000;
    gate.say("blue-1", Standby);
    assert_eq!((gate.say("green-1", Standby), gate.status().generation), (Order::Work, generation + 1));
    assert_eq!((gate.standing(), gate.roles()), ((Step::Watching, Some("green")), [Role::Passive, Role::Active]));
    gate.wait(60, &[]);
    assert_eq!(gate.standing(), (Step::Done, Some("green")));
}

#[test]
fn repeating_a_switch_is_harmless_and_another_is_refused_until_the_handover() {
    let mut gate = Bench::with(&["blue-1"]);
    assert_eq!(gate.switch(to("blue")), Ok(None));
    assert_eq!((gate.switch(to("green")), gate.switch(to("green"))), (Ok(Some(2)), Ok(Some(2))));
    assert_eq!(gate.switch(to("blue")), Err(GateError::Switching("green".into())));
    std::assert_matches!(gate.switch(to("red")), Err(GateError::NoSuchCluster { .. }));

    let mut gate = Bench::handed_over(&["green-1"]);
    assert_eq!((gate.switch(to("green")), gate.switch(to("blue"))), (Ok(Some(2)), Ok(Some(3))));
    assert_eq!(gate.status().switch_by_id(2).unwrap().step, Step::Done);
}

#[test]
fn a_member_that_has_just_crashed_is_waited_out_while_blue_works_and_without_a_time_out() {
    let mut gate = Bench::with(&["blue-1", "blue-crashed", "green-1"]);
    gate.switch(to("green")).unwrap();
    gate.wait(899, &["blue-1", "green-1"]);
    assert_eq!(gate.standing(), (Step::Waiting, Some("blue")));
    assert_eq!(gate.latest().waiting_for, ["blue-crashed"]);
    gate.wait(1, &["blue-1", "green-1"]);
    assert_eq!(gate.standing(), (Step::Draining, None));
}

#[test]
fn force_gives_up_on_silent_members_but_drains_the_others() {
    let mut gate = Bench::with(&["blue-1", "blue-crashed", "green-1"]);
    gate.switch(to("green")).unwrap();
    gate.wait(20, &["blue-1", "green-1"]);
    gate.switch(SwitchRequest { force: true, ..to("green") }).unwrap();
    assert_eq!(gate.standing(), (Step::Draining, None));
    gate.say("blue-1", Standby);
    assert_eq!((gate.standing(), gate.roles()), ((Step::Watching, Some("green")), [Role::Passive, Role::Active]));
    assert_eq!(gate.say("blue-crashed", Working), Order::Stop);
}

#[test]
fn overlap_hands_over_once_blue_takes_no_new_work() {
    let mut gate = Bench::with(&["blue-1", "green-1"]);
    gate.switch(SwitchRequest { overlap: true, ..to("green") }).unwrap();
    gate.renew(&["blue-1", "green-1"]);
    assert_eq!(gate.standing(), (Step::Draining, None));
    gate.say("blue-1", Draining);
    assert_eq!((gate.standing(), gate.roles()), ((Step::Watching, Some("green")), [Role::Draining, Role::Active]));
}

#[test]
fn a_switch_to_a_cluster_that_never_stands_by_is_undone() {
    let mut gate = Bench::with(&["blue-1", "green-crashed"]);
    gate.switch(to("green")).unwrap();
    gate.wait(600, &["blue-1"]);
    assert_eq!(gate.standing(), (Step::Undone, Some("blue")));
    assert_eq!(gate.why_it_failed().unwrap(), "no member of green stood by within 10m");
}

#[test]
fn a_drain_that_takes_too_long_is_undone() {
    let mut gate = Bench::with(&["blue-1", "green-1"]);
    gate.switch(to("green")).unwrap();
    gate.wait(599, &["blue-1", "green-1"]);
    assert_eq!(gate.say("blue-1", Draining), Order::Stop);
    gate.wait(1, &[]);
    assert_eq!((gate.say("blue-1", Draining), gate.latest().step), (Order::Work, Step::Undone));
    assert_eq!(gate.why_it_failed().unwrap(), "blue did not drain within 10m: blue-1 had not finished");
}

#[test]
fn a_crash_during_the_drain_does_not_idle_everyone_until_the_time_out() {
    let mut gate = Bench::with(&["blue-1", "green-1"]);
    gate.switch(to("green")).unwrap();
    gate.renew(&["blue-1", "green-1"]);
    gate.wait(31, &["green-1"]);
    assert_eq!(gate.standing(), (Step::Undone, Some("blue")));
}

#[test]
fn a_crash_loop_is_undone_once_its_last_member_has_drained() {
    let mut gate = Bench::handed_over(&["green-1", "green-2"]);
    let generation = gate.status().generation;
    gate.say("green-1", Failed);
    assert_eq!(gate.say("green-again", Standby), Order::Work);
    gate.say("green-2", Failed);
    assert_eq!((gate.standing(), gate.latest().undoes), ((Step::Draining, None), Some(2)));
    gate.say("green-again", Failed);
    assert_eq!((gate.say("blue-1", Standby), gate.status().generation), (Order::Work, generation + 1));
    assert_eq!(gate.why_it_failed().unwrap(), "green's commands all failed within 1m of the handover");
}

#[test]
fn some_failures_clean_exits_and_late_failures_undo_nothing() {
    let mut gate = Bench::handed_over(&["green-1", "green-2"]);
    ["green-1", "green-3", "green-4"].into_iter().for_each(|member| _ = gate.say(member, Failed));
    gate.wait(60, &["green-2"]);
    gate.say("green-2", Failed);
    assert_eq!(gate.standing(), (Step::Done, Some("green")));

    let mut gate = Bench::handed_over(&["green-1"]);
    gate.say("green-1", Left);
    assert_eq!(gate.standing(), (Step::Watching, Some("green")));
}

#[test]
fn a_gate_that_never_had_a_member_pauses_between_clusters() {
    let mut gate = Bench::with(&[]);
    gate.switch(to("green")).unwrap();
    gate.wait(29, &[]);
    assert_eq!(gate.standing(), (Step::Pausing, None));
    gate.wait(1, &[]);
    assert_eq!(gate.standing(), (Step::Done, Some("green")));
}

#[test]
fn without_state_it_listens_and_adopts_the_working_cluster() {
    let mut gate = Bench::handed_over(&["green-1"]);
    let generation = gate.status().generation;
    gate.lose_state();
    gate.wait(9, &["blue-1", "green-1"]);
    assert_eq!((gate.say("green-1", Working), gate.roles()), (Order::CarryOn, [Role::Unknown; 2]));
    gate.wait(1, &[]);
    assert_eq!((gate.say("green-1", Working), gate.status().generation), (Order::Work, generation));
}

#[test]
fn without_state_it_adopts_neither_a_draining_cluster_nor_a_stale_report() {
    let mut gate = Bench::with(&["blue-1", "blue-2", "green-1"]);
    gate.lose_state();
    gate.say("blue-1", Draining);
    gate.say("blue-2", Working);
    gate.wait(60, &["blue-1", "green-1"]);
    assert_eq!((gate.state.active(), gate.roles()), (None, [Role::Unknown; 2]));

    gate.switch(to("green")).unwrap();
    assert_eq!(gate.latest().waiting_for, ["blue-1", "blue-2"]);
}

#[test]
fn a_state_restored_from_a_backup_yields_to_the_members() {
    let mut gate = Bench::handed_over(&["green-1"]);
    gate.renew(&["blue-1"]);
    gate.state = Bench::with(&[]).state;
    assert_eq!(gate.say("blue-1", Standby), Order::CarryOn);
    gate.wait(10, &["blue-1", "green-1"]);
    assert_eq!(gate.state.active(), Some("green"));
}

#[test]
fn shortening_the_lease_does_not_shorten_one_that_was_granted() {
    let mut gate = Bench::with(&["blue-1"]);
    gate.config = config(json!({"lease": "1m"}));
    gate.wait(100, &["blue-1"]);
    assert_eq!(gate.status().members[0].lease_left_ms, 800_000);
}

#[test]
fn members_and_their_reports_are_bounded() {
    let mut gate = Bench::with(&["blue-1"]);
    std::assert_matches!(gate.hear(&first_report("blue-<b>")), Err(GateError::BadName(_)));
    std::assert_matches!(gate.hear(&first_report("red-1")), Err(GateError::NoSuchCluster { .. }));
    assert_eq!(gate.hear(&Report { generation: u64::MAX, ..first_report("blue-2") }), Err(GateError::BadGeneration));
    let turncoat = Report { cluster: "green".into(), ..gate.members["blue-1"].clone() };
    assert_eq!(gate.hear(&turncoat), Err(GateError::ChangedCluster));

    let context = Context { config: &gate.config, unix_ms: START_MS };
    (1..MOST_MEMBERS).for_each(|n| gate.state.hear(&first_report(&format!("green-{n}")), context).unwrap());
    assert_eq!(gate.hear(&first_report("blue-2")), Err(GateError::Full));
    gate.say("blue-1", Left);
    assert_eq!(gate.say("blue-2", Standby), Order::Work);
    gate.wait(76, &[]);
    assert_eq!(gate.status().members.len(), 1);
}

/// Never change the fixture: add one for each new format.
#[test]
fn the_first_stored_format_opens_whole() {
    let stored = include_str!("format-1.json");
    let state: State = serde_json::from_str(stored).unwrap();
    let mut gate = Bench::handed_over(&["green-1", "green-2"]);
    gate.say("green-1", Failed);
    assert_eq!(state, gate.state, "{}", serde_json::to_string_pretty(&gate.state).unwrap());
}
