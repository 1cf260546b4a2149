//! Going to zero, and coming back.

use crate::*;
use tidegate_sim::{Event, Signals};

#[test]
fn a_few_jobs_an_hour_are_served_from_zero() {
    for signals in [Signals::Exact, Signals::Heartbeat(10.0), Signals::DepthAndAge] {
        let scenario = from_zero(workers(60.0, 10, Load::steady(24.0 * HOUR, 4.0 / HOUR)));
        for run in runs(Scenario { signals, ..scenario }) {
            run.keeps_promise(0.0..END, 0.15);
            run.stays_within(0.0..END, 0, 1);
        }
    }
}

#[test]
fn a_job_that_runs_for_hours_keeps_one_replica_and_no_more() {
    let load = Load::none(7.0 * HOUR).spread(0.0, 600.0, 1000.0).job(900.0, 5.0 * HOUR).spread(HOUR, 4.0 * HOUR, 30.0);
    for run in runs(from_zero(workers(60.0, 20, load.burst(4.5 * HOUR, 30)))) {
        run.stays_within(20.0 * MINUTE..5.0 * HOUR + 900.0, 1, 1);
        run.stays_within(5.5 * HOUR..END, 0, 0);
    }
}

#[test]
fn a_scheduled_job_finds_a_replica_ready() {
    let load = Load::none(3.0 * HOUR).burst(10.0, 1).scheduled(HOUR, 1).scheduled(2.0 * HOUR, 1);
    for run in runs(from_zero(workers(60.0, 5, load))) {
        for due in [HOUR, 2.0 * HOUR] {
            run.stays_within(due - 30.0 * MINUTE..due - MINUTE, 0, 0);
            run.expect("ready replicas", run.at(due).ready.into(), 1.0..=1.0, due - MINUTE..due + MINUTE);
        }
    }
}

#[test]
fn jobs_that_come_just_after_each_sleep_do_not_make_it_flap() {
    let load = (0..400).fold(Load::none(5.0 * HOUR), |load, job| load.burst(f64::from(job) * 45.0, 1));
    for run in runs(Scenario { boot: 5.0, ..from_zero(workers(60.0, 5, load)) }) {
        run.expect("changes an hour", run.summary().changes_per_hour, ..=60.0, 0.0..END);
    }
}

#[test]
fn a_fleet_that_cannot_wake_in_time_learns_to_stay_up() {
    for run in runs(from_zero(workers(5.0, 5, Load::steady(48.0 * HOUR, 10.0 / HOUR)))) {
        run.expect("the late share", run.between(6.0 * HOUR..END).late_share, ..=0.01, 6.0 * HOUR..END);
        run.stays_within(6.0 * HOUR..END, 0, 2);
    }
}

#[test]
fn a_failing_source_wakes_the_fleet_and_lowers_nothing() {
    let load = Load::none(2.0 * HOUR).spread(HOUR, HOUR + 600.0, 6000.0);
    let scenario = from_zero(workers(30.0, 20, load)).during(600.0..900.0, Event::SourceFails);
    for run in runs(scenario.during(HOUR + 500.0..HOUR + 1500.0, Event::SourceFails)) {
        run.stays_within(600.0..900.0, 1, 1);
        run.stays_within(1100.0..HOUR, 0, 0);
        let before = run.at(HOUR + 499.0).count;
        run.stays_within(HOUR + 500.0..HOUR + 1500.0, before, before);
        run.stays_within(HOUR + 1800.0..END, 0, 0);
    }
}
