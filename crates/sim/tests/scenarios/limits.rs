//! Work that more replicas cannot help, and neighbours that they would harm.

use crate::*;
use tidegate_sim::{Event, Signals, run_together};

/// Two replicas' worth of work, and from the second hour more than `knee` replicas can do.
fn beyond(knee: u32, max: u32) -> Scenario {
    let load = Load::varying(4.0 * HOUR, |time| if time < HOUR { 2.5 } else { 1.5 * f64::from(knee) });
    Scenario { initial: 2, ..workers(30.0, max, load) }
}

fn median_count(run: &Run, period: Range<f64>) -> f64 {
    let mut counts: Vec<u32> = run.steps(period).iter().map(|step| step.count).collect();
    counts.sort_unstable();
    counts[counts.len() / 2].into()
}

#[track_caller]
fn rests_at(run: &Run, knee: u32, period: Range<f64>) {
    let (knee, margin) = (f64::from(knee), (f64::from(knee) / 5.0).max(2.0));
    run.expect("the median count", median_count(run, period.clone()), knee - margin..=knee + margin, period.clone());
    let saying = run.share_saying(period.clone(), |reason| matches!(reason, Reason::Plateau { .. }));
    run.expect("the share of decisions that name the plateau", saying, 0.95.., period);
}

#[test]
fn the_knee_is_found_and_probed_now_and_then() {
    for signals in [Signals::Exact, Signals::Heartbeat(5.0), Signals::DepthAndAge] {
        for (knee, max) in [(3, 20), (8, 14), (8, 100), (30, 200)] {
            let scenario = Scenario { signals, ..beyond(knee, max) };
            for run in runs(scenario.during(0.0..END, Event::Dependency(f64::from(5 * knee)))) {
                rests_at(&run, knee, 2.0 * HOUR..END);
                let probe = f64::from(run.counts(3.0 * HOUR..END).1) / median_count(&run, 3.0 * HOUR..END);
                run.expect("the highest probe", probe, 1.2..2.6, 3.0 * HOUR..END);
            }
        }
    }
}

#[test]
fn the_knee_is_found_from_a_cold_start_on_either_side_of_it() {
    for initial in [1, 25] {
        let scenario = Scenario { initial, ..workers(30.0, 60, Load::none(2.0 * HOUR).burst(0.0, 200_000)) };
        for run in runs(scenario.during(0.0..END, Event::Dependency(50.0))) {
            rests_at(&run, 10, 30.0 * MINUTE..END);
        }
    }
}

#[test]
fn the_ceiling_goes_when_the_limit_does() {
    for run in runs(beyond(8, 60).during(0.0..2.0 * HOUR, Event::Dependency(40.0))) {
        run.keeps_promise(2.75 * HOUR..END, 0.5);
        assert_eq!(run.learned.plateau, None);
    }
}

#[test]
fn a_service_that_scales_well_has_no_plateau() {
    for signals in [Signals::Exact, Signals::Heartbeat(10.0), Signals::DepthAndAge] {
        let cold = workers(30.0, 40, Load::steady(2.0 * HOUR, 5.0).burst(0.0, 300_000));
        let slower = beyond(20, 30).during(HOUR..END, Event::LongerJobs(2.0));
        for run in
            [cold, beyond(30, 25), slower].into_iter().flat_map(|scenario| runs(Scenario { signals, ..scenario }))
        {
            let saying = run.share_saying(0.0..END, |reason| matches!(reason, Reason::Plateau { .. }));
            run.expect("the share of decisions that name a plateau", saying, ..=0.0, 0.0..END);
            let testing = run.share_saying(0.0..END, |reason| matches!(reason, Reason::TestingThroughput { .. }));
            run.expect("the share of time spent on testing", testing, ..=0.02, 0.0..END);
        }
    }
}

#[test]
fn a_dependency_that_is_stuck_does_not_keep_the_fleet_at_max() {
    let scenario = Scenario { initial: 8, ..workers(30.0, 60, Load::steady(4.0 * HOUR, 10.0)) };
    for run in runs(scenario.during(HOUR..2.0 * HOUR, Event::Dependency(0.01))) {
        run.stays_within(HOUR + 25.0 * MINUTE..2.0 * HOUR, 1, 10);
        run.keeps_promise(2.5 * HOUR..END, 0.6);
    }
}

/// A live service, and from the second hour a bulk one that protects it. They share a dependency.
fn live_and_bulk(seed: u64) -> [Run; 2] {
    let live = Scenario { name: "live".into(), initial: 4, ..workers(20.0, 6, Load::steady(4.0 * HOUR, 5.0)) };
    let bulk =
        Scenario { protects: Some("live".into()), ..workers(300.0, 60, Load::none(4.0 * HOUR).burst(HOUR, 45_000)) };
    let shared = [live, bulk].map(|scenario| Scenario { seed, ..scenario }.during(0.0..END, Event::Dependency(60.0)));
    run_together([&shared[0], &shared[1]]).map(|outcome| Run { outcome, seed })
}

#[test]
fn a_limit_that_lifts_during_the_experiment_is_not_taken_for_a_plateau() {
    for [live, _] in (1..=12).map(live_and_bulk) {
        live.expect("the longest wait", live.between(HOUR..END).longest_wait, ..=4.0 * MINUTE, HOUR..END);
    }
}

#[test]
fn a_protected_service_gets_its_share_back() {
    for [live, bulk] in (1..=3).map(live_and_bulk) {
        let settled = HOUR + 30.0 * MINUTE..2.5 * HOUR;
        live.expect("the late share", live.between(settled.clone()).late_share, ..=0.05, settled.clone());
        let saying = bulk.share_saying(settled.clone(), |reason| matches!(reason, Reason::Protecting { .. }));
        bulk.expect("the share of decisions that name the protected service", saying, 0.5.., settled);
        bulk.expect("the time to finish", bulk.done_at(45_000), ..=3.7 * HOUR, HOUR..END);
    }
}
