use crate::*;
use proptest::option;
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Poisson};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

fn count() -> impl Strategy<Value = Option<u64>> {
    option::weighted(0.85, prop_oneof![3 => Just(0), 12 => 0..40_u64, 3 => 0..100_000_u64, 1 => any::<u64>()])
}

fn figure() -> impl Strategy<Value = Option<f64>> {
    let wild = prop_oneof![any::<f64>(), Just(f64::NAN), Just(f64::INFINITY), Just(1e15), Just(1e-300)];
    option::weighted(0.85, prop_oneof![6 => Just(0.0), 20 => 0.0..60.0, 10 => 0.0..1e6, 1 => wild])
}

fn rarely<T: std::fmt::Debug>(value: impl Strategy<Value = T>) -> impl Strategy<Value = Option<T>> {
    option::weighted(0.04, value)
}

prop_compose! {
    /// Its `at` is the step from the line before.
    fn any_line()(
        at in prop_oneof![20 => Just(1.0), 8 => 0.0..20.0, 1 => -1e4..1e6],
        replicas in prop_oneof![20 => 0..12_u32, 1 => any::<u32>()],
        ready in option::of(prop_oneof![20 => 0..12_u32, 1 => any::<u32>()]),
        (waiting, completed, late, due) in (count(), count(), count(), rarely(0..3_u64)),
        (wait_ms, busy, throughput) in (figure(), figure(), rarely(0.0..1e4)),
        (busy_lag, change_interval, max_wait_ms) in (rarely(0.0..1e15), rarely(0.0..1e15), rarely(0.0..1e15)),
        (slots, next_due) in (rarely(any::<u32>()), rarely(0.0..2.0 * START)),
        (failed, protected_late) in (rarely(Just(String::from("down"))), rarely(Just(String::from("live")))),
        [capped, unusual, withheld] in [prop::bool::weighted(0.04); 3],
    ) -> Observation {
        Observation {
            at, replicas, ready, waiting, wait_ms, busy, completed, late, throughput, due, next_due, capped, slots, busy_lag,
            failed, unusual, withheld, protected_late, change_interval, max_wait_ms, ..Observation::default()
        }
    }
}

prop_compose! {
    /// A source keeps to the signals that it has, so each history hides some throughout.
    fn any_history()(lines in prop::collection::vec(any_line(), 1..150), hidden in any::<[bool; 4]>()) -> Vec<Observation> {
        let mut now = START;
        let follow = |line: Observation| {
            now += line.at;
            Observation {
                at: now,
                waiting: line.waiting.filter(|_| !hidden[0]),
                wait_ms: line.wait_ms.filter(|_| !hidden[1] || hidden[0]),
                busy: line.busy.filter(|_| !hidden[2]),
                completed: line.completed.filter(|_| !hidden[3]),
                ..line
            }
        };
        lines.into_iter().map(follow).collect()
    }
}

prop_compose! {
    fn any_settings()(
        kind in prop_oneof![Just(Kind::Worker), Just(Kind::Web)],
        rule in prop_oneof![4 => Just(0), 1 => 1..3_usize],
        max_wait in prop_oneof![0.0..1.0, 1.0..600.0, Just(3e8)],
        objective in 0.5..1.0,
        min in 0..3_u32,
        max in prop_oneof![3..20_u32, Just(u32::MAX)],
        (slots, boot) in (option::of(0..50_u32), option::of(0.0..600.0)),
    ) -> Settings {
        Settings { kind, rule: every_rule()[rule].clone(), max_wait: Some(max_wait), objective, min, max, fallback: 1, slots, boot }
    }
}

/// A plausible past: a fleet that serves a load, which changes now and then. Returns the line that comes next.
fn live(policy: &mut Policy, seed: u64, lines: u32, counted: bool) -> Observation {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    let (step, mut rate, mut waiting, mut counts) = (if counted { 1 } else { 10 }, 10.0, 0, vec![3; 30]);
    let mut line = Observation::default();
    for second in (0..=lines).map(|line| line * step) {
        if second > 0 {
            counts.extend(std::iter::repeat_n(policy.decide(&line).target, step as usize));
        }
        rate = if random.random_bool(0.01) { random.random_range(0.2..40.0) } else { rate };
        let (replicas, ready) = (counts[counts.len() - 1], counts[counts.len() - 30..].iter().copied().min().unwrap());
        let mut draw = |rate: f64| Poisson::new(rate * f64::from(step)).unwrap().sample(&mut random) as u64;
        waiting += draw(rate);
        let completed = draw(1.25 * f64::from(ready)).min(waiting);
        waiting -= completed;
        let busy = if waiting > 0 { 5.0 * f64::from(ready) } else { 4.0 * completed as f64 };
        line = Observation {
            ready: Some(ready),
            waiting: Some(waiting),
            wait_ms: Some(1000.0 * waiting as f64 / rate),
            busy: counted.then_some(busy),
            completed: counted.then_some(completed),
            ..blank(second, replicas)
        };
    }
    line
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn any_input_gives_a_count_within_bounds_and_only_finite_numbers(settings in any_settings(), lines in any_history()) {
        let mut policy = Policy::new(settings.clone());
        for line in &lines {
            let decision = policy.decide(line);
            let waits_like_quivr = matches!(settings.rule, Rule::Backlog(_)) && decision.target == line.replicas;
            prop_assert!((settings.min..=settings.max).contains(&decision.target) || waits_like_quivr);
            let shown = format!("{decision} {:?} {:?}", decision.reasons, policy.learned());
            prop_assert!(!decision.reasons.is_empty() && !shown.contains("NaN") && !shown.contains("inf"), "{shown}");
        }
        let state = format!("{:?}", policy.state());
        prop_assert!(!state.contains("NaN") && !state.contains("inf"), "{state}");
    }

    #[test]
    fn saving_and_restoring_changes_no_decision(settings in any_settings(), lines in any_history()) {
        let (mut kept, mut restored) = (Policy::new(settings.clone()), Policy::new(settings.clone()));
        for (index, line) in lines.iter().enumerate() {
            prop_assert_eq!(kept.decide(line), restored.decide(line));
            if index % 16 == 0 {
                let json = serde_json::to_string(&restored.state()).unwrap();
                restored = Policy::restore(settings.clone(), serde_json::from_str(&json).unwrap());
            }
        }
        prop_assert_eq!(kept.state(), restored.state());
    }

    #[test]
    fn more_backlog_never_gives_a_lower_count(
        seed in any::<u64>(), lines in 0..900_u32, counted in any::<bool>(), max_wait in 5.0..300.0, rule in 0..8_usize,
    ) {
        let rule = every_rule().get(rule).cloned().unwrap_or_default();
        let mut policy = Policy::new(Settings { rule, ..Settings::new(Kind::Worker, max_wait, 500) });
        let next = live(&mut policy, seed, lines, counted);
        let backlogs = std::iter::successors(Some(0), |waiting| Some(waiting + 1 + waiting / 4)).take(60);
        let decisions: Vec<_> = backlogs.map(|waiting| policy.clone().decide(&Observation { waiting: Some(waiting), ..next.clone() })).collect();
        for [less, more] in decisions.array_windows() {
            prop_assert!(less.target <= more.target, "from {}:\n{less}\n{more}", next.replicas);
        }
    }
}

#[test]
fn the_state_stays_small() {
    for counted in [true, false] {
        let mut policy = Policy::new(Settings::new(Kind::Worker, 300.0, 500));
        live(&mut policy, 1, 100_000, counted);
        let bytes = serde_json::to_string(&policy.state()).unwrap().len();
        assert!(bytes < 24_000, "{bytes}");
    }
}
