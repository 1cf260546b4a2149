//! Web services. Requests take 0.4 s, so a replica can serve at most 12.5 a second.

use crate::*;
use tidegate_sim::{Event, JobLength, Signals};

fn web(max: u32, load: Load) -> Scenario {
    Scenario::new(Settings::new(Kind::Web, 0.25, max), load)
}

#[test]
fn late_requests_raise_the_count_at_once_and_it_falls_when_they_are_gone() {
    for (signals, step) in [(Signals::Exact, 1.0), (Signals::QueueTimes, 10.0), (Signals::QueueTimes, 1.0)] {
        let load = Load::varying(15.0 * MINUTE, |time| if time < 5.0 * MINUTE { 40.0 } else { 0.0 });
        for run in runs(Scenario { signals, step: step..=step, boot: 5.0, ..web(12, load) }) {
            let late = run.first(0.0, |step| step.totals.late >= 3).unwrap_or(END);
            run.stays_within(late..4.0 * MINUTE, 2, 12);
            run.stays_within(7.0 * MINUTE..END, 1, 1);
        }
    }
}

#[test]
fn a_swinging_load_is_kept_with_any_signals() {
    for (signals, step, idle) in
        [(Signals::Exact, 1.0, 4.5), (Signals::QueueTimes, 10.0, 4.5), (Signals::AgeOnly, 10.0, 6.0)]
    {
        let scenario =
            Scenario { signals, step: step..=step, initial: 3, ..web(40, wave(8.0 * HOUR, 8.0 * HOUR, 30.0)) };
        runs(scenario).for_each(|run| run.keeps_promise(30.0 * MINUTE..END, idle));
    }
}

#[test]
fn short_requests_need_less_spare_capacity() {
    let job = JobLength { mean: 0.05, spread: 0.8 };
    let scenario = Scenario { job, slots: 3, initial: 3, ..web(40, wave(4.0 * HOUR, 4.0 * HOUR, 200.0)) };
    runs(scenario).next().unwrap().keeps_promise(30.0 * MINUTE..END, 2.1);
}

#[test]
fn a_few_requests_a_minute_need_one_replica() {
    for (signals, step) in [(Signals::Exact, 1.0), (Signals::QueueTimes, 10.0), (Signals::AgeOnly, 10.0)] {
        let scenario = Scenario { signals, step: step..=step, initial: 4, ..web(10, Load::steady(12.0 * HOUR, 0.05)) };
        runs(scenario).for_each(|run| run.stays_within(5.0 * MINUTE..END, 1, 1));
    }
}

#[test]
fn a_quiet_start_does_not_make_a_busy_day_look_enormous() {
    let load = Load::varying(3.0 * HOUR, |time| 0.2 + 40.0 * ((time - HOUR) / HOUR).clamp(0.0, 1.0));
    for run in runs(Scenario { signals: Signals::QueueTimes, step: 10.0..=10.0, ..web(100, load) }) {
        run.stays_within(0.0..END, 1, 14);
        run.expect("the late share", run.between(2.0 * HOUR..END).late_share, ..=0.015, 2.0 * HOUR..END);
    }
}

#[test]
fn a_surge_that_recurs_is_met() {
    let load = Load::varying(6.0 * HOUR, |time| if (600.0..720.0).contains(&(time % 1020.0)) { 60.0 } else { 15.0 });
    runs(Scenario { initial: 3, ..web(40, load) }).for_each(|run| run.keeps_promise(2.0 * HOUR..END, 6.0));
}

#[test]
fn deploys_leave_no_extra_replicas_behind() {
    let scenario = Scenario { initial: 6, ..web(40, Load::steady(3.0 * HOUR, 30.0)) };
    for run in runs(scenario.during(HOUR..HOUR + MINUTE, Event::Deploy)) {
        run.stays_within(HOUR + 10.0 * MINUTE..END, 4, 8);
    }
}

#[test]
fn each_objective_is_met_at_its_own_price() {
    let idle = [0.9, 0.99, 0.999].map(|objective| {
        let mut scenario = Scenario { initial: 5, ..web(40, wave(24.0 * HOUR, 24.0 * HOUR, 25.0)) };
        scenario.settings.objective = objective;
        let run = runs(scenario).next().unwrap();
        let summary = run.between(30.0 * MINUTE..END);
        run.expect("the late share", summary.late_share, ..=1.0 - objective, 30.0 * MINUTE..END);
        summary.idle_replicas
    });
    assert!(idle.is_sorted(), "{idle:?}");
}

#[test]
fn a_step_down_is_not_taken_for_a_trend() {
    let load = Load::varying(2.0 * HOUR, |time| if time % 1500.0 < 900.0 { 30.0 } else { 14.0 });
    for run in runs(Scenario { signals: Signals::QueueTimes, step: 10.0..=10.0, initial: 4, ..web(40, load) }) {
        let rates = run.steps(10.0 * MINUTE..END).iter().filter_map(|step| match &step.decision.reasons[0] {
            Reason::Web(plan) => Some(plan.rate),
            _ => None,
        });
        run.expect("the lowest expected rate", rates.fold(END, f64::min), 9.0..14.0, 15.0 * MINUTE..END);
    }
}
