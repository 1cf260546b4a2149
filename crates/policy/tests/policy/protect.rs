//! Making room for a protected service.

use crate::*;

#[test]
fn the_first_lateness_lowers_the_ceiling_at_once_and_a_relapse_only_when_it_lasts() {
    let [_, backlog, _] = every_rule();
    let mut policy = Policy::new(settings(backlog, 1, 10));
    let line = |second: u32, count| Observation {
        waiting: Some(1000),
        protected_late: matches!(second, 10 | 80..95 | 100..130).then(|| "live".into()),
        ..blank(second, count)
    };
    let decisions = drive(&mut policy, 10, 0..130, line);
    assert_eq!([9, 10, 94, 119, 120].map(|second| decisions[second].target), [10, 7, 7, 7, 4]);
}
