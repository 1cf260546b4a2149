//! Starting with nothing learned, and extremes of size.

use crate::*;
use tidegate_sim::{JobLength, Signals};

const EVERY_SOURCE: [Signals; 6] = [
    Signals::Exact,
    Signals::Heartbeat(5.0),
    Signals::Heartbeat(10.0),
    Signals::DepthAndAge,
    Signals::DepthOnly,
    Signals::AgeOnly,
];

#[test]
fn a_first_burst_is_done_in_forty_seconds_and_the_fleet_returns_to_zero() {
    for signals in EVERY_SOURCE {
        let scenario = from_zero(workers(5.0, 4, Load::none(300.0).burst(10.0, 100)));
        let job = JobLength { mean: 1.0, spread: 0.0 };
        for run in runs(Scenario { job, slots: 2, boot: 2.0, signals, ..scenario }) {
            let done = run.done_at(100);
            run.expect(&format!("the time taken with {signals:?}"), done - 10.0, ..=30.0, 0.0..END);
            run.stays_within(0.0..10.0, 0, 0);
            run.stays_within(done + 65.0..END, 0, 0);
        }
    }
}

#[test]
fn a_quick_service_follows_its_load_up_and_down_within_seconds() {
    let load = Load::varying(300.0, |time| if time % 30.0 < 8.0 { 40.0 } else { 3.0 });
    let job = JobLength { mean: 0.25, spread: 0.3 };
    for run in runs(Scenario { job, slots: 2, boot: 0.5, ..workers(2.0, 8, load) }) {
        for start in [0.0, 30.0, 60.0, 90.0] {
            run.expect("the peak", run.counts(start..start + 7.0).1.into(), 4.0.., start..start + 30.0);
            run.expect("the trough", run.counts(start + 8.0..start + 15.0).0.into(), ..=2.0, start..start + 30.0);
        }
    }
}

#[test]
fn a_quick_service_is_calm_and_its_reasons_add_up() {
    let load = Load::varying(80.0, |time| [2.0, 25.0, 25.0, 2.0, 35.0, 35.0, 12.0, 2.0][time as usize / 10 % 8]);
    let job = JobLength { mean: 0.2, spread: 0.0 };
    for run in runs(Scenario { job, slots: 1, boot: 0.2, step: 0.25..=0.25, ..workers(2.0, 10, load) }) {
        run.expect("the late share", run.summary().late_share, ..=0.01, 0.0..END);
        run.expect("changes", run.summary().changes.into(), ..=32.0, 0.0..END);
        let plan = |time: f64| match &run.at(time).decision.reasons[0] {
            Reason::Workers(plan) => plan.clone(),
            other => panic!("{other}"),
        };
        for (time, load) in [(16.0, 5.0), (36.0, 0.4), (46.0, 7.0), (77.0, 0.4)] {
            run.expect("the expected load", plan(time).load, 0.65 * load - 0.3..1.35 * load + 0.5, time - 10.0..time);
        }
        assert!(
            (15..80).map(f64::from).map(plan).all(|plan| plan.wait_with_fewer.is_none_or(|wait| wait >= plan.wait))
        );
    }
}

#[test]
fn a_deep_backlog_is_cleared_and_then_the_promise_is_kept() {
    for signals in EVERY_SOURCE {
        let load = Load::steady(5.0 * HOUR, 5.0).burst(0.0, 20_000);
        for run in runs(Scenario { signals, ..workers(30.0, 50, load) }) {
            let cleared = run.first(MINUTE, |step| step.totals.waiting() < 150).unwrap_or(END);
            run.expect(&format!("the time to clear with {signals:?}"), cleared, ..=12.0 * MINUTE, 0.0..END);
            run.stays_within(cleared + 15.0 * MINUTE..END, 1, 14);
            run.expect("the late share", run.between(HOUR..END).late_share, ..=0.02, HOUR..END);
        }
    }
}

#[test]
fn a_batch_is_not_mistaken_for_a_rate() {
    for signals in [Signals::Exact, Signals::Heartbeat(5.0), Signals::DepthAndAge] {
        let load = Load::steady(2.0 * HOUR, 5.0).burst(HOUR, 1000);
        for run in runs(Scenario { signals, initial: 4, ..workers(120.0, 200, load) }) {
            // 800 replica-seconds of work, within two minutes, on top of four replicas' worth.
            run.stays_within(HOUR..END, 1, 22);
            run.keeps_promise(HOUR..END, 0.6);
        }
    }
}

#[test]
fn a_million_jobs_at_once_leave_no_scar() {
    let load = Load::steady(3.0 * HOUR, 5.0).burst(HOUR, 1_000_000);
    let run = runs(Scenario { initial: 4, ..workers(30.0, 1000, load) }).next().unwrap();
    let cleared = run.first(HOUR + 5.0, |step| step.totals.waiting() < 150).unwrap_or(END);
    run.stays_within(HOUR + 5.0..cleared - MINUTE, 1000, 1000);
    run.stays_within(cleared + 3.0 * MINUTE..END, 1, 10);
    run.keeps_promise(cleared + 5.0 * MINUTE..END, 0.5);
    assert!(run.at(HOUR + MINUTE).decision.capped_at_max().is_some_and(|wanted| wanted > 1000));
}

#[test]
fn a_fleet_of_a_thousand_is_kept_nearly_full() {
    let job = JobLength { mean: 10.0, spread: 1.0 };
    let scenario = Scenario { job, slots: 2, initial: 500, ..workers(60.0, 2000, wave(3.0 * HOUR, 3.0 * HOUR, 200.0)) };
    let run = runs(scenario).next().unwrap();
    run.keeps_promise(20.0 * MINUTE..END, 20.0);
}

#[test]
fn an_oversized_fleet_shrinks_although_no_queue_ever_formed() {
    for signals in EVERY_SOURCE {
        for run in runs(Scenario { signals, initial: 40, ..workers(30.0, 50, Load::steady(HOUR, 5.0)) }) {
            run.stays_within(15.0 * MINUTE..END, 1, 12);
        }
    }
}

#[test]
fn jobs_far_longer_than_the_promise_get_slots_of_their_own() {
    let job = JobLength { mean: 300.0, spread: 0.5 };
    let scenario =
        Scenario { job, slots: 1, boot: 10.0, step: 2.0..=2.0, ..workers(60.0, 60, Load::steady(96.0 * HOUR, 0.03)) };
    for run in runs(scenario) {
        run.keeps_promise(2.0 * HOUR..END, 3.0);
    }
}

#[test]
fn the_last_job_of_a_batch_starts_in_time() {
    for signals in [Signals::Exact, Signals::Heartbeat(5.0), Signals::DepthAndAge, Signals::Snapshots(15.0)] {
        for (max_wait, jobs) in [(120.0, 900), (600.0, 6000), (3600.0, 20_000)] {
            let load = Load::none(2.0 * HOUR).burst(0.0, 300).burst(HOUR / 2.0, jobs);
            for run in runs(Scenario { signals, step: 5.0..=5.0, initial: 2, ..workers(max_wait, 30, load) }) {
                let (batch, what) = (HOUR / 2.0..END, format!("the late share of {jobs} with {signals:?}"));
                run.expect(&what, run.between(batch.clone()).late_share, ..=0.01, batch.clone());
                run.expect("changes", run.between(batch.clone()).changes.into(), ..=40.0, batch);
            }
        }
    }
}
