//! quivr-autoscaler's behaviour, seen only through the count on each line.

use crate::*;
use tidegate_policy::Backlog;

/// The second, the count, the backlog (`None` for a failed read) and the expected target.
type Step = (u32, u32, Option<u64>, u32);

fn live() -> Backlog {
    Backlog { per_replica: 500, downscale_window: seconds(120), min_scale_interval: seconds(60), ramp_at: None }
}

#[track_caller]
fn check(rule: Backlog, steps: &[Step]) {
    let mut policy = Policy::new(settings(Rule::Backlog(rule), 1, 6));
    for &(second, replicas, waiting, target) in steps {
        let decision = policy.decide(&Observation { waiting, ..blank(second, replicas) });
        assert_eq!(decision.target, target, "at {second} s: {decision}");
    }
}

#[test]
fn rounds_up_without_overflow() {
    for (waiting, target) in [(0, 1), (500, 1), (501, 2), (i64::MAX as u64, 6), (u64::MAX, 6)] {
        check(live(), &[(0, 1, Some(waiting), target)]);
    }
}

#[test]
fn rises_and_falls_within_the_window_and_the_interval() {
    let rise = [(0, 1, Some(501), 2), (30, 2, Some(2400), 2), (60, 2, Some(2400), 5), (90, 5, Some(1200), 5)];
    let fall = [(179, 5, Some(0), 5), (180, 5, Some(0), 3), (210, 3, Some(0), 3), (240, 3, Some(0), 1)];
    check(live(), &[rise, fall].concat());
}

#[test]
fn a_failed_read_or_a_refused_write_starts_the_window_again() {
    let failed = [(0, 4, Some(0), 4), (100, 4, None, 4), (110, 4, Some(0), 4), (229, 4, Some(0), 4)];
    let refused = [(230, 4, Some(0), 1), (231, 4, Some(0), 4), (350, 4, Some(0), 4), (351, 4, Some(0), 1)];
    check(live(), &[failed, refused].concat());
}

#[test]
fn a_count_outside_the_bounds_waits_like_any_other() {
    check(
        live(),
        &[(0, 9, Some(0), 9), (119, 9, Some(0), 9), (120, 9, Some(0), 1), (130, 0, Some(0), 0), (180, 0, Some(0), 1)],
    );
}

#[test]
fn a_manual_change_starts_the_window_again() {
    check(live(), &[(0, 3, Some(0), 3), (100, 5, Some(0), 5), (219, 5, Some(0), 5), (220, 5, Some(0), 1)]);
}

#[test]
fn a_long_gap_empties_the_window() {
    check(live(), &[(0, 5, Some(2500), 5), (400, 5, Some(0), 1)]);
}

#[test]
fn the_ramp_adds_a_replica_for_each_change() {
    let bulk = Backlog { per_replica: 20_000, ramp_at: Some(1000), ..live() };
    let steps = [(0, 1, Some(999), 1), (10, 1, Some(1000), 2), (40, 2, Some(1000), 2), (70, 2, Some(1000), 3)];
    check(bulk, &[&steps[..], &[(130, 3, Some(90_000), 5)]].concat());
}

#[test]
fn a_withheld_target_is_asked_for_again() {
    let mut policy = Policy::new(settings(Rule::Backlog(live()), 1, 6));
    let targets =
        [0, 120, 121, 122].map(|second| policy.decide(&Observation { withheld: true, ..idle(second, 4) }).target);
    assert_eq!(targets, [4, 1, 1, 1]);
}

#[test]
fn nonsense_is_refused_by_its_key() {
    assert_eq!(Backlog::new(0).validate().unwrap_err().to_string(), "`per_replica` must be at least 1");
    assert_eq!(Backlog { ramp_at: Some(0), ..live() }.validate().unwrap_err().key, "ramp_at");
}
