use std::sync::Mutex;
use tidegate_policy::{Backlog, Kind, Rule, Settings};
use tidegate_sim::{Comparison, Load, Scenario, Shape, Unfit, compare};

fn scenario() -> Scenario {
    Scenario::new(Settings::new(Kind::Worker, 60.0, 30), Shape::Spikes.load(7200.0, 30_000.0, 1))
}

fn quietly(scenario: &Scenario) -> Result<Comparison, Unfit> {
    compare(scenario, Some(0.5), &|_| ())
}

#[test]
fn every_peer_keeps_the_promise_and_the_fixed_fleet_is_the_smallest_that_does() {
    let done = Mutex::new(0.0);
    let comparison = compare(&scenario(), Some(0.5), &|share| *done.lock().unwrap() += share).unwrap();
    assert!((0.99..=1.001).contains(&done.into_inner().unwrap()));
    let names: Vec<_> = comparison.results.iter().map(|entry| entry.name).collect();
    assert_eq!(names, ["auto", "backlog", "band", "fixed"]);
    let fixed = comparison.results[3].summary;
    for peer in &comparison.results[1..] {
        assert!(
            peer.kept && peer.summary.late_share <= 0.01 && peer.summary.replica_hours <= fixed.replica_hours,
            "{peer:?}"
        );
        assert_eq!((peer.summary.jobs, peer.cost), (comparison.inputs.jobs, Some(0.5 * peer.summary.replica_hours)));
    }
    let fewer = fixed.mean_replicas.round() as u32 - 1;
    let settings = Settings { min: fewer, max: fewer, ..scenario().settings };
    assert!(Scenario { settings, initial: fewer, ..scenario() }.run().summary().late_share > 0.01);
}

#[test]
fn a_seed_repeats_exactly_and_another_does_not() {
    assert_eq!(quietly(&scenario()), quietly(&scenario()));
    assert_ne!(quietly(&scenario()).unwrap().results, quietly(&Scenario { seed: 2, ..scenario() }).unwrap().results);
}

#[test]
fn a_promise_that_cannot_be_kept_is_said_to_be_missed() {
    let settings = Settings { max: 2, rule: Rule::Backlog(Backlog::new(7)), ..scenario().settings };
    let comparison = quietly(&Scenario { settings, ..scenario() }).unwrap();
    assert_eq!(comparison.verdict(), "No rule keeps the promise: raise `max` or `max_wait`.");
    assert_eq!(comparison.results[4].name, "current");
    assert!(comparison.results[4].settings.contains("per_replica = 7"));
}

#[test]
fn the_chart_stands_alone_and_names_stay_text() {
    let html = quietly(&Scenario { name: "</title><script>".into(), ..scenario() }).unwrap().html();
    assert_eq!(html.matches("<svg").count(), 8);
    assert!(["<script", "http:", "https:", "NaN", "src="].iter().all(|text| !html.contains(text)));
}

#[test]
fn loads_past_the_limits_are_refused_before_any_work() {
    let refusal = |load| quietly(&Scenario { load, ..scenario() }).unwrap_err();
    assert_eq!(refusal(Load::steady(100.0, 1e9)), Unfit::TooManyJobs(100_000_000_000));
    assert_eq!(refusal(Load::none(86_400.0 * 1e6)), Unfit::TooLong(1_000_000));
    assert_eq!(refusal(Load::none(100.0)), Unfit::NoJobs);
    assert_eq!(quietly(&Scenario { slots: u32::MAX, ..scenario() }), Err(Unfit::TooLarge));
}

#[test]
fn every_shape_has_the_jobs_asked_for() {
    for (shape, seconds) in Shape::ALL.into_iter().flat_map(|shape| [(shape, 60.0), (shape, 86_400.0)]) {
        assert!((shape.load(seconds, 5000.0, 1).expected_jobs() - 5000.0).abs() < 0.01, "{shape:?}");
    }
}
