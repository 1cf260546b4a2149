//! Stale or failed data never lowers a count, and raises a fleet at zero.

use crate::*;

fn failed(second: u32, replicas: u32) -> Observation {
    Observation { failed: Some("connection refused".into()), ..idle(second, replicas) }
}

fn absurd(second: u32, replicas: u32) -> Observation {
    Observation { busy: Some(f64::NAN), ..idle(second, replicas) }
}

#[test]
fn it_never_lowers_a_count_and_wakes_a_fleet_at_zero() {
    for rule in every_rule() {
        for line in [failed, blank, absurd] {
            for (replicas, target) in [(7, 7), (0, 2)] {
                let mut policy = Policy::new(Settings { fallback: 2, ..settings(rule.clone(), 0, 9) });
                policy.decide(&idle(0, replicas));
                let decisions = drive(&mut policy, replicas, 1..2000, line);
                assert!(decisions.iter().all(|decision| decision.target == target && decision.is_stale()), "{rule:?}");
            }
        }
    }
}

#[test]
fn an_outage_does_not_count_as_idle_time() {
    for rule in every_rule() {
        let mut policy = Policy::new(settings(rule, 0, 9));
        let line = |second, replicas| {
            if (5..1000).contains(&second) { failed(second, replicas) } else { idle(second, replicas) }
        };
        let decisions = drive(&mut policy, 1, 0..1200, line);
        assert!(reaches(&decisions, 0).is_some_and(|second| second >= 1020));
    }
}

#[test]
fn awaiting_the_first_read_is_no_failure_for_half_a_minute() {
    for rule in every_rule() {
        let decisions = drive(&mut Policy::new(settings(rule, 0, 9)), 0, 0..40, blank);
        assert!(decisions[..30].iter().all(|decision| decision.is_awaiting_data() && !decision.is_stale()));
        assert_eq!(reaches(&decisions, 1), Some(30));
    }
}

#[test]
fn an_idle_web_agent_is_data() {
    let mut policy = Policy::new(Settings::new(Kind::Web, 0.25, 9));
    let decisions =
        drive(&mut policy, 6, 0..60, |second, count| Observation { completed: Some(0), ..blank(second, count) });
    assert!(reaches(&decisions, 1).is_some() && !decisions.iter().any(Decision::is_stale));
}

#[test]
fn requests_without_a_queue_time_hold_the_count() {
    let mut policy = Policy::new(Settings::new(Kind::Web, 0.25, 9));
    let decisions =
        drive(&mut policy, 6, 0..900, |second, count| Observation { completed: Some(3), ..blank(second, count) });
    assert!(decisions.iter().all(|decision| decision.target == 6 && decision.to_string().contains("X-Request-Start")));
}

#[test]
fn a_time_in_milliseconds_is_refused() {
    let invalid = Observation { at: START * 1000.0, ..idle(0, 1) }.validate().unwrap_err();
    assert_eq!(invalid.to_string(), "`at` must be a Unix time in seconds, not milliseconds");
}

#[test]
fn replicas_that_slow_down_behind_a_batch_are_not_taken_for_new_jobs() {
    let mut policy = Policy::new(Settings::new(Kind::Worker, 600.0, 50));
    // Each replica takes ten jobs a second of one batch, and later only two.
    let waiting = std::cell::Cell::new(40_000_u64);
    let line = |second: u32, count: u32| {
        waiting.set(waiting.get().saturating_sub(u64::from(count) * if second < 200 { 10 } else { 2 }));
        Observation { waiting: Some(waiting.get()), wait_ms: Some(f64::from(second) * 1e3), ..blank(second, count) }
    };
    let decisions = drive(&mut policy, 1, 0..600, line);
    assert_eq!(waiting.get(), 0, "{}", decisions[300]);
}
