//! Load that comes back. With a boot of a minute and a promise of 15 s, only foresight keeps the promise.

use crate::*;
use tidegate_sim::Signals;

fn impatient(load: Load) -> Scenario {
    Scenario { boot: 60.0, initial: 2, ..workers(15.0, 60, load) }
}

/// One and a half jobs a second, and ten times as many for 90 s of each period.
fn surges(period: f64, count: f64) -> Load {
    Load::varying(period * count, |time| if (100.0..190.0).contains(&(time % period)) { 15.0 } else { 1.5 })
}

#[test]
fn a_surge_is_met_at_any_period() {
    // The period, the surges that it may take to learn, and the idle replicas allowed.
    for (period, lessons, idle) in
        [(300.0, 6.0, 5.5), (420.0, 6.0, 4.5), (47.0 * MINUTE, 4.0, 3.5), (5.3 * HOUR, 3.0, 3.0)]
    {
        for run in runs(impatient(surges(period, lessons + (4.0 * HOUR / period).max(2.0).floor()))) {
            run.expect("the period", run.learned.period.unwrap_or(0.0) / period, 0.99..1.01, 0.0..0.0);
            run.keeps_promise(lessons * period..END, idle);
        }
    }
}

#[test]
fn a_daily_surge_is_met_on_the_third_day() {
    let run = runs(impatient(surges(24.0 * HOUR, 2.1))).next().unwrap();
    run.expect("ready replicas", run.at(48.0 * HOUR + 105.0).ready.into(), 11.0.., 48.0 * HOUR..49.0 * HOUR);
    run.keeps_promise(48.0 * HOUR..END, 1.2);
}

#[test]
fn a_batch_on_a_schedule_wakes_a_fleet_at_zero_in_time() {
    for signals in [Signals::Exact, Signals::Heartbeat(5.0)] {
        let load =
            (0..16).fold(Load::none(16.0 * 780.0), |load, batch| load.burst(100.0 + f64::from(batch) * 780.0, 200));
        for run in runs(Scenario { signals, ..from_zero(impatient(load)) }) {
            run.keeps_promise(5.0 * 780.0..END, 3.5);
        }
    }
}

#[test]
fn two_schedules_overlap() {
    let rate =
        |time: f64| 1.5 + 8.0 * f64::from(time % 900.0 < 90.0) + 25.0 * f64::from((time + 3200.0) % 3600.0 < 120.0);
    for run in runs(impatient(Load::varying(10.0 * HOUR, rate))) {
        run.keeps_promise(4.0 * HOUR..END, 4.0);
    }
}

#[test]
fn a_smooth_swing_of_a_few_minutes_is_followed() {
    for run in runs(impatient(wave(12.0 * HOUR, 7.0 * MINUTE, 10.0))) {
        run.keeps_promise(2.0 * HOUR..END, 3.0);
    }
}

#[test]
fn a_schedule_that_stops_is_forgotten() {
    let load = Load::varying(5.0 * HOUR, |time| if time < 2.0 * HOUR && time % 600.0 < 90.0 { 15.0 } else { 1.5 });
    for run in runs(impatient(load)) {
        run.stays_within(2.0 * HOUR + 40.0 * MINUTE..END, 1, 6);
        assert_eq!(run.learned.period, None);
    }
}

#[test]
fn batches_at_random_times_are_met_with_spare_capacity() {
    // Gaps of 20 to 200 s that never repeat.
    let times = (1..800).scan(0.0, |time, batch| {
        *time += 20.0 + 180.0 * (f64::from(batch * batch) * std::f64::consts::SQRT_2).fract();
        Some(*time)
    });
    let load = times.fold(Load::steady(24.0 * HOUR, 0.5), |load, time| load.burst(time, 100));
    for run in runs(impatient(load)) {
        run.keeps_promise(4.0 * HOUR..END, 8.0);
    }
}
