//! What an operator reads.

use crate::*;

fn warm(settings: Settings) -> Policy {
    let mut policy = Policy::new(settings);
    (0..600).for_each(|second| drop(policy.decide(&steady(second))));
    policy
}

#[test]
fn each_decision_explains_itself() {
    let [auto, backlog, band] = every_rule().map(|rule| warm(settings(rule, 0, 8)));
    let web = Policy::new(Settings::new(Kind::Web, 0.25, 8));
    let mut busy_web = web.clone();
    let traffic = |second| Observation {
        completed: Some(30),
        late: Some(u64::from(second % 60 == 0) * 20),
        busy: Some(12.0),
        wait_ms: Some(90.0),
        ..blank(second, 5)
    };
    (0..599).for_each(|second| drop(busy_web.decide(&traffic(second))));
    let mut rested = warm(settings(Rule::Auto, 1, 8));
    drive(&mut rested, 4, 600..3600, idle);
    let flood = Observation { waiting: Some(900), ..steady(600) };
    let report = Observation { completed: Some(200), late: Some(80), wait_ms: Some(900.0), ..blank(0, 2) };
    let cases = [
        (&auto, steady(600)),
        (&auto, flood.clone()),
        (&rested, idle(3600, 1)),
        (&auto, Observation { protected_late: Some("live".into()), ..flood }),
        (&auto, Observation { failed: Some("connection refused".into()), ..blank(600, 0) }),
        (&backlog, steady(600)),
        (&backlog, idle(600, 4)),
        (&band, steady(600)),
        (&web, report),
        (&busy_web, traffic(599)),
    ];
    let lines = cases
        .map(|(policy, line)| policy.clone().decide(&line))
        .map(|decision| format!("{}: {decision}", decision.target));
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn the_uncapped_number_is_kept() {
    let decision = warm(settings(Rule::Auto, 1, 8)).decide(&Observation { waiting: Some(9000), ..steady(600) });
    assert!(decision.target == 8 && decision.capped_at_max().is_some_and(|wanted| wanted > 100), "{decision}");
    let json = serde_json::to_string(&decision).unwrap();
    assert_eq!(serde_json::from_str::<Decision>(&json).unwrap(), decision);
}

#[test]
fn a_line_can_override_the_settings() {
    let mut policy = warm(settings(Rule::Auto, 1, 8));
    let [_, backlog, _] = every_rule();
    assert_eq!(policy.decide(&Observation { min: Some(7), ..steady(600) }).target, 7);
    assert_eq!(policy.decide(&Observation { max: Some(2), ..steady(601) }).target, 2);
    assert_eq!(policy.decide(&Observation { rule: Some(backlog), ..steady(602) }).target, 6);
    assert!(policy.decide(&Observation { max_wait_ms: Some(5000.0), ..steady(603) }).target > 4);
}
