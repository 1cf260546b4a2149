//! The state is stored data.

use crate::*;
use tidegate_policy::State;

#[test]
fn what_was_learned_survives_other_settings_and_another_rule() {
    let [_, backlog, _] = every_rule();
    let mut policy = Policy::new(settings(backlog, 1, 9));
    (0..600).for_each(|second| drop(policy.decide(&steady(second))));
    let mut restored = Policy::restore(Settings::new(Kind::Worker, 40.0, 20), policy.state());
    let learned = restored.learned();
    assert_eq!((learned.slots, learned.job_length, learned.pace), (Some(5.0), Some(4.0), Some(1.25)));
    assert!(learned.rate.is_some_and(|rate| (rate - 5.0).abs() < 0.05));
    assert_eq!(restored.decide(&steady(600)).target, 4);
    assert_eq!(Policy::restore(Settings::new(Kind::Web, 1.0, 20), policy.state()).learned().pace, None);
}

#[test]
fn missing_and_unknown_parts_are_no_obstacle() {
    let state: State = serde_json::from_str(r#"{"auto":{"model":{"meter":{}},"novel":1}}"#).unwrap();
    assert_eq!(state, State::default());
}

/// Never rewrite this fixture: it stands for the states in users' databases.
#[test]
fn a_state_of_the_first_release_opens_whole() {
    let stored = include_str!("state-0.1.json");
    let state: State = serde_json::from_str(stored).unwrap();
    let [before, after] = [serde_json::from_str(stored).unwrap(), serde_json::to_value(&state).unwrap()];
    assert_kept(&before, &after, "");
    let learned = Policy::restore(settings(Rule::Auto, 1, 60), state).learned();
    assert_eq!((learned.slots, learned.period.map(f64::round)), (Some(5.0), Some(600.0)));
}

/// A later release may add keys, but must not drop or rename any.
fn assert_kept(before: &serde_json::Value, after: &serde_json::Value, path: &str) {
    if let Some(fields) = before.as_object() {
        for (key, value) in fields {
            let kept = after.get(key).unwrap_or_else(|| panic!("{path}/{key} was lost"));
            assert_kept(value, kept, &format!("{path}/{key}"));
        }
    }
}
