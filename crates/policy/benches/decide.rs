//! The cost of a decision, beside that of parsing the line that it answers.

use rand::SeedableRng;
use rand_distr::{Distribution, Poisson};
use std::hint::black_box;
use tidegate_policy::{Backlog, Kind, Observation, Policy, Rule, Settings};
use tidegate_testkit::bench::{report, resident_mb, time_per_call};

const LINES: u32 = 36_000;

/// Ten hours of a fleet under the policy, with a swinging load of about `replicas` and a surge every ten minutes.
fn record(settings: &Settings, replicas: f64) -> (Vec<Observation>, Policy) {
    let (mut policy, mut random) = (Policy::new(settings.clone()), rand_chacha::ChaCha8Rng::seed_from_u64(1));
    let (mut waiting, mut counts) = (0, vec![1; 30]);
    let line = |second: u32| {
        let load =
            replicas * (1.0 + 0.5 * libm::sin(f64::from(second) / 3000.0)) * if second % 600 < 90 { 4.0 } else { 1.0 };
        let ready = counts[counts.len() - 30..].iter().copied().min().unwrap_or(1);
        let mut draw =
            |replicas: f64| Poisson::new(1.25 * replicas).expect("a positive rate").sample(&mut random) as u64;
        waiting += draw(load);
        let completed = draw(ready.into()).min(waiting);
        waiting -= completed;
        let line = Observation {
            at: 1.8e9 + f64::from(second),
            replicas: counts[counts.len() - 1],
            ready: Some(ready),
            waiting: Some(waiting),
            wait_ms: Some(800.0 * waiting as f64 / load),
            busy: Some(if waiting > 0 { 5.0 * f64::from(ready) } else { 4.0 * completed as f64 }),
            completed: Some(completed),
            late: Some(if waiting > 0 { completed / 4 } else { 0 }),
            ..Observation::default()
        };
        counts.push(policy.decide(&line).target);
        line
    };
    ((0..LINES).map(line).collect(), policy)
}

fn main() {
    let workers = Settings::new(Kind::Worker, 30.0, 10_000);
    let cases = [
        ("auto, 8 workers", workers.clone(), 8.0),
        ("auto, 1,000 workers", workers.clone(), 1000.0),
        ("auto, web", Settings::new(Kind::Web, 1.0, 10_000), 8.0),
        ("backlog", Settings { rule: Rule::Backlog(Backlog::new(10)), ..workers.clone() }, 8.0),
    ];
    for (name, settings, replicas) in cases {
        let (lines, _) = record(&settings, replicas);
        let json = serde_json::to_string(&lines[lines.len() / 2]).expect("JSON");
        let parsing = time_per_call(LINES, || drop(black_box(serde_json::from_str::<Observation>(&json))));
        let deciding = time_per_call(1, || {
            let mut policy = Policy::new(settings.clone());
            lines.iter().for_each(|line| drop(black_box(policy.decide(line))));
        });
        let (figure, beside) = (format!("{:.2?}", deciding / LINES), format!("parsing the line: {parsing:.2?}"));
        report(&format!("A decision: {name}"), &figure, &beside, "10 µs");
    }

    let (_, policy) = record(&workers, 8.0);
    let json = serde_json::to_string(&policy.state()).expect("JSON");
    let restore = |_| Policy::restore(workers.clone(), serde_json::from_str(&json).expect("a state"));
    let before = resident_mb(std::process::id());
    let policies: Vec<Policy> = (0..10_000).map(restore).collect();
    let kilobytes = (resident_mb(std::process::id()) - before) * 1000.0 / black_box(&policies).len() as f64;
    let beside = format!("as JSON: {:.1} kB", json.len() as f64 / 1000.0);
    report("Memory for one service's policy", &format!("{kilobytes:.1} kB"), &beside, "20 kB");
}
