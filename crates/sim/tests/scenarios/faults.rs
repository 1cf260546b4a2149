//! Boots, releases and overrides that go against the rule's wishes.

use crate::*;
use tidegate_sim::{Event, Signals};

/// Four replicas' worth of work, and ten from the second hour.
fn rising(max: u32) -> Scenario {
    let load = Load::varying(4.0 * HOUR, |time| if time < HOUR { 5.0 } else { 12.5 });
    Scenario { initial: 4, ..workers(30.0, max, load) }
}

fn steady() -> Scenario {
    Scenario { initial: 8, ..workers(30.0, 60, Load::steady(4.0 * HOUR, 10.0)) }
}

#[test]
fn failed_boots_are_reported_and_outlived() {
    for run in runs(rising(40).during(HOUR..HOUR + 900.0, Event::BootsFail)) {
        assert!(run.at(HOUR + 600.0).decision.stuck_booting().is_some(), "{}", run.at(HOUR + 600.0).decision);
        run.keeps_promise(HOUR + 1500.0..END, 0.5);
        run.expect("the boot time", run.learned.boot.unwrap_or(0.0), 24.0..40.0, 0.0..0.0);
    }
}

#[test]
fn boots_that_take_ten_times_longer_for_good_are_learned() {
    let scenario = Scenario { initial: 4, ..workers(30.0, 60, wave(32.0 * HOUR, 8.0 * HOUR, 5.0)) };
    for run in runs(scenario.during(2.0 * HOUR..END, Event::SlowBoots(10.0))) {
        run.expect("the boot time", run.learned.boot.unwrap_or(0.0), 240.0..360.0, 0.0..0.0);
        run.keeps_promise(4.0 * HOUR..END, 1.5);
    }
}

#[test]
fn a_job_length_that_shifts_with_a_release_is_followed() {
    for signals in [Signals::Exact, Signals::Heartbeat(5.0), Signals::DepthAndAge] {
        for factor in [0.3, 1.3, 3.0] {
            for run in runs(Scenario { signals, ..steady() }.during(HOUR..END, Event::LongerJobs(factor))) {
                run.keeps_promise(HOUR + 10.0 * MINUTE..END, 1.2);
                run.expect("the pace", run.learned.pace.unwrap_or(0.0) * factor, 1.1..1.4, 0.0..0.0);
                assert!(run.timeline.iter().all(|step| step.decision.plateau().is_none()));
            }
        }
    }
}

#[test]
fn hours_at_max_are_followed_by_a_prompt_recovery() {
    let load = Load::varying(9.0 * HOUR, |time| if (HOUR..4.0 * HOUR).contains(&time) { 17.0 } else { 5.0 });
    for run in runs(Scenario { initial: 4, ..workers(30.0, 12, load) }) {
        run.stays_within(HOUR + MINUTE..4.0 * HOUR, 12, 12);
        let cleared = run.first(4.0 * HOUR, |step| step.totals.waiting() < 100).unwrap_or(END);
        run.stays_within(cleared + 3.0 * MINUTE..END, 2, 8);
        run.keeps_promise(cleared + MINUTE..END, 0.3);
    }
}

#[test]
fn hours_under_a_guard_are_followed_by_a_prompt_recovery() {
    for event in [Event::Budget(7), Event::Pin(7), Event::Pin(30)] {
        for run in runs(steady().during(0.5 * HOUR..2.5 * HOUR, event)) {
            run.stays_within(2.5 * HOUR + 10.0 * MINUTE..END, 5, 13);
            run.keeps_promise(2.5 * HOUR + 10.0 * MINUTE..END, 0.4);
        }
    }
}

#[test]
fn deploys_teach_nothing() {
    let announced: fn(f64, &mut tidegate_policy::Observation) = |_, _| {};
    for edit in [announced, |_, seen| seen.unusual = false] {
        let starts = (1..6).map(|deploy| f64::from(deploy) * 30.0 * MINUTE);
        let scenario = starts.fold(steady(), |scenario, at| scenario.during(at..at + MINUTE, Event::Deploy));
        for run in runs(Scenario { edit: Some(edit), ..scenario }) {
            run.keeps_promise(2.5 * HOUR + 5.0 * MINUTE..END, 0.3);
            assert_eq!(run.learned.period, None);
            run.expect("the pace", run.learned.pace.unwrap_or(0.0), 1.15..1.35, 0.0..0.0);
        }
    }
}

#[test]
fn a_restart_of_tidegate_causes_no_scaling() {
    for run in runs(steady().during(HOUR..HOUR + 10.0, Event::Restart)) {
        let before = run.at(HOUR).count;
        run.stays_within(HOUR..HOUR + 15.0, before - 1, before + 1);
        run.keeps_promise(HOUR..END, 0.3);
    }
}

#[test]
fn costly_changes_are_made_less_often() {
    let scenario = Scenario { initial: 4, ..workers(120.0, 60, wave(12.0 * HOUR, 4.0 * HOUR, 10.0)) };
    for run in runs(Scenario { edit: Some(|_, seen| seen.change_interval = Some(180.0)), ..scenario }) {
        let changes = run.timeline.iter().filter(|step| step.count != step.observation.replicas);
        let changes: Vec<_> = changes.collect();
        assert!(changes.array_windows().all(|[last, next]| next.count > last.count || next.time - last.time >= 180.0));
        run.expect("changes an hour", run.between(HOUR..END).changes_per_hour, ..=11.0, HOUR..END);
        run.keeps_promise(HOUR..END, 0.8);
    }
}
