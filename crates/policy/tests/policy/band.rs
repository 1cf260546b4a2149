use crate::*;
use tidegate_policy::Band;

fn band() -> Band {
    Band { step: 3, down_step: 2, up_delay: seconds(30), down_delay: seconds(60), ..Band::new(seconds(1), seconds(5)) }
}

/// The seconds at which the count changes, with each new count.
fn changes(replicas: u32, wait_ms: impl Fn(u32) -> f64) -> Vec<(u32, u32)> {
    let mut policy = Policy::new(settings(Rule::Band(band()), 1, 9));
    let line = |second, replicas| Observation { wait_ms: Some(wait_ms(second)), ..blank(second, replicas) };
    let mut decisions = drive(&mut policy, replicas, 0..200, line);
    decisions.dedup_by_key(|decision| decision.target);
    let changed = decisions.iter().filter(|decision| decision.target != replicas);
    changed.map(|decision| ((decision.at - START) as u32, decision.target)).collect()
}

#[test]
fn rises_by_its_step_after_each_delay() {
    assert_eq!(changes(1, |_| 5001.0), [(0, 4), (30, 7), (60, 9)]);
}

#[test]
fn holds_between_the_marks() {
    assert_eq!(changes(4, |second| if second % 2 == 0 { 1000.0 } else { 5000.0 }), []);
}

#[test]
fn falls_by_its_step_only_after_an_unbroken_low() {
    assert_eq!(changes(6, |second| if second == 50 { 2000.0 } else { 10.0 }), [(111, 4), (172, 2)]);
}

#[test]
fn an_idle_agent_counts_as_no_queue_time() {
    let mut policy = Policy::new(Settings { kind: Kind::Web, ..settings(Rule::Band(band()), 0, 9) });
    let decisions =
        drive(&mut policy, 3, 0..200, |second, count| Observation { completed: Some(0), ..blank(second, count) });
    assert_eq!((reaches(&decisions, 1), reaches(&decisions, 0)), (Some(60), None));
}

#[test]
fn nonsense_is_refused_by_its_key() {
    let faults = [Band { low: seconds(0), ..band() }, Band { high: seconds(1), ..band() }, Band { step: 0, ..band() }];
    assert_eq!(faults.map(|band| band.validate().unwrap_err().key), ["low", "high", "step"]);
}
