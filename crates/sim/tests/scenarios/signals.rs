//! Sources that tell little, late or unevenly.

use crate::*;
use tidegate_policy::Observation;
use tidegate_sim::{Event, Signals};

fn swinging() -> Scenario {
    Scenario { initial: 4, ..workers(30.0, 60, wave(8.0 * HOUR, 4.0 * HOUR, 10.0)) }
}

fn keeps_promise(scenario: Scenario, idle: f64) {
    runs(scenario).for_each(|run| run.keeps_promise(HOUR..END, idle));
}

#[test]
fn exact_counters() {
    keeps_promise(swinging(), 0.3);
}

#[test]
fn uneven_steps() {
    keeps_promise(Scenario { step: 0.05..=15.0, ..swinging() }, 0.5);
}

#[test]
fn heartbeats_out_of_step() {
    keeps_promise(Scenario { signals: Signals::Heartbeat(10.0), ..swinging() }, 0.5);
}

#[test]
fn depth_and_age() {
    for step in [1.0..=1.0, 2.0..=12.0] {
        keeps_promise(Scenario { signals: Signals::DepthAndAge, step, ..swinging() }, 0.5);
    }
}

#[test]
fn depth_only_or_age_only() {
    for (signals, step) in
        [(Signals::DepthOnly, 3.0), (Signals::DepthOnly, 10.0), (Signals::AgeOnly, 3.0), (Signals::AgeOnly, 10.0)]
    {
        let load = wave(24.0 * HOUR, 6.0 * HOUR, 6.0);
        keeps_promise(Scenario { signals, step: step..=step, load, ..swinging() }, 1.5);
    }
}

#[test]
fn running_jobs_but_no_count_of_finished_ones() {
    keeps_promise(Scenario { edit: Some(|_, seen| seen.completed = None), ..swinging() }, 0.5);
}

#[test]
fn finished_jobs_but_no_count_of_running_ones() {
    keeps_promise(Scenario { edit: Some(|_, seen| seen.busy = None), ..swinging() }, 0.5);
}

#[test]
fn a_platform_that_does_not_say_what_is_ready() {
    keeps_promise(Scenario { edit: Some(|_, seen| seen.ready = None), ..swinging() }, 0.5);
}

#[test]
fn counters_that_reset_or_jump() {
    let edit: fn(f64, &mut Observation) = |time, seen| match time as u64 % 1800 {
        0 => seen.completed = None,
        600 => seen.completed = Some(0),
        1200 => seen.completed = Some(50_000_000),
        _ => {}
    };
    keeps_promise(Scenario { edit: Some(edit), ..swinging() }, 0.5);
}

#[test]
fn a_clock_that_steps_back_and_forth() {
    let edit: fn(f64, &mut Observation) = |time, seen| {
        seen.at -= if (2.0 * HOUR..5.0 * HOUR).contains(&time) { HOUR } else { 0.0 };
    };
    keeps_promise(Scenario { edit: Some(edit), ..swinging() }, 0.3);
}

#[test]
fn gaps() {
    let gaps = (1..8).map(|hour| f64::from(hour) * HOUR);
    keeps_promise(gaps.fold(swinging(), |scenario, at| scenario.during(at..at + 90.0, Event::Gap)), 0.4);
}

#[test]
fn a_promise_shorter_than_the_boot_is_kept_with_spare_capacity() {
    let scenario = Scenario { boot: 60.0, initial: 6, ..workers(2.0, 60, wave(24.0 * HOUR, 12.0 * HOUR, 10.0)) };
    keeps_promise(scenario, 4.0);
}

#[test]
fn each_objective_is_met_at_its_own_price() {
    for load in [Load::steady(24.0 * HOUR, 10.0), wave(24.0 * HOUR, 24.0 * HOUR, 10.0)] {
        let idle = [0.9, 0.99, 0.999].map(|objective| {
            let mut scenario = Scenario { initial: 6, ..workers(15.0, 60, load.clone()) };
            scenario.settings.objective = objective;
            let run = runs(scenario).next().unwrap();
            let summary = run.between(30.0 * MINUTE..END);
            run.expect("the late share", summary.late_share, ..=1.0 - objective, 30.0 * MINUTE..END);
            summary.idle_replicas
        });
        assert!(idle.is_sorted(), "{idle:?}");
    }
}

#[test]
fn queues_that_are_served_by_priority() {
    for signals in [Signals::Exact, Signals::Heartbeat(5.0)] {
        for (every, idle) in [(2, 0.35), (4, 0.8), (20, 1.5)] {
            keeps_promise(Scenario { signals, low_priority_every: Some(every), ..swinging() }, idle);
        }
    }
}

#[test]
fn priorities_cost_more_where_finished_jobs_are_not_counted() {
    for (signals, dearest) in [(Signals::Heartbeat(5.0), 5.0), (Signals::DepthAndAge, 8.0)] {
        for (every, idle) in [(2, 0.7), (4, 2.0), (20, dearest)] {
            let edit = Some((|_, seen| seen.completed = None) as fn(f64, &mut Observation));
            keeps_promise(Scenario { signals, edit, low_priority_every: Some(every), ..swinging() }, idle);
        }
    }
}

#[test]
fn snapshots_that_repeat() {
    let scenario = workers(120.0, 60, wave(8.0 * HOUR, 4.0 * HOUR, 10.0));
    keeps_promise(Scenario { signals: Signals::Snapshots(15.0), step: 5.0..=5.0, ..scenario }, 0.5);
}
