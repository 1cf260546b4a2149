use proptest::prelude::*;
use tidegate_policy::{Backlog, Kind, Rule, Settings};
use tidegate_sim::{Event, JobLength, Load, Outcome, Scenario, Signals, run_together};

const ALWAYS: std::ops::Range<f64> = 0.0..f64::INFINITY;

/// A fleet of one-slot replicas that only a pin changes, whose jobs take a second and whose boots are instant.
fn fixed(kind: Kind, count: u32, load: Load) -> Scenario {
    let settings = Settings { min: count, rule: Rule::Backlog(Backlog::new(1)), ..Settings::new(kind, 5.0, count) };
    Scenario { slots: 1, boot: 0.0, job: JobLength { mean: 1.0, spread: 0.0 }, ..Scenario::new(settings, load) }
}

#[track_caller]
fn assert_near(figure: f64, expected: f64, tolerance: f64) {
    assert!((figure - expected).abs() <= tolerance * expected, "{figure} is not within {tolerance} of {expected}");
}

fn completed(outcome: &Outcome, from: f64, until: f64) -> f64 {
    (outcome.at(until).totals.completed - outcome.at(from).totals.completed) as f64
}

#[test]
fn one_slot_waits_as_pollaczek_and_khinchine_say() {
    for spread in [0.0, 0.7] {
        let one = fixed(Kind::Worker, 1, Load::steady(400_000.0, 0.6));
        let summary = Scenario { job: JobLength { mean: 1.0, spread }, step: 600.0..=600.0, ..one }.run().summary();
        assert_near(summary.mean_wait, 0.6 * f64::exp(spread * spread) / (2.0 * 0.4), 0.04);
        assert_near(summary.idle_replicas, 0.4, 0.02);
    }
}

#[test]
fn web_replicas_queue_apart_and_workers_together() {
    let wait = |kind| {
        let scenario = Scenario { step: 600.0..=600.0, ..fixed(kind, 8, Load::steady(50_000.0, 4.8)) };
        scenario.run().summary().mean_wait
    };
    assert_near(wait(Kind::Web), 0.75, 0.04);
    assert!(wait(Kind::Worker) < 0.05);
}

#[test]
fn a_burst_has_exact_waits_and_those_left_over_count() {
    let summary = fixed(Kind::Worker, 2, Load::none(100.0).burst(0.0, 20)).run().summary();
    assert_eq!((summary.jobs, summary.mean_wait, summary.p99_wait, summary.late_share), (20, 4.5, 9.0, 0.4));
    let stranded = fixed(Kind::Worker, 0, Load::none(100.0).burst(10.0, 3).burst(99.0, 1)).run().summary();
    assert_eq!((stranded.jobs, stranded.longest_wait, stranded.late_share), (4, 90.0, 0.75));
}

#[test]
fn a_replica_is_paid_from_its_order_until_its_last_job_ends() {
    let scenario = Scenario { boot: 50.0, ..fixed(Kind::Worker, 0, Load::none(1000.0).job(200.0, 400.0)) };
    let outcome = scenario.during(100.0..300.0, Event::Pin(1)).during(300.0..1001.0, Event::Pin(0)).run();
    assert!((140.0..=161.0).contains(&outcome.first(0.0, |step| step.ready == 1).unwrap()));
    assert_eq!((outcome.at(599.0).draining, outcome.at(601.0).draining), (1, 0));
    assert_near(outcome.summary().replica_hours * 3600.0, 500.0, 1e-9);
}

#[test]
fn the_real_guards_spare_a_long_job() {
    let scenario = fixed(Kind::Worker, 2, Load::none(3000.0).job(1.0, 0.5).job(2.0, 1000.0));
    let scenario = Scenario { grace: Some(25.0), ..scenario }.during(100.0..3001.0, Event::Pin(1));
    let waiting = scenario.run();
    assert_eq!((waiting.counts(0.0..1000.0), waiting.at(1100.0).count), ((2, 2), 1));
    assert_eq!(waiting.between(100.0..1000.0).held_share, 1.0);
    let choosing = Scenario { chooses: true, ..scenario }.run();
    assert_eq!((choosing.at(110.0).count, choosing.at(110.0).draining, choosing.summary().interrupted), (1, 0, 0));
}

#[test]
fn boots_fail_or_drag_and_a_deploy_replaces_every_replica() {
    let ready_at = |event| {
        let scenario = Scenario { boot: 10.0, ..fixed(Kind::Worker, 3, Load::none(1000.0)) };
        let outcome = scenario.during(100.0..200.0, Event::Deploy).during(0.0..500.0, event).run();
        assert!(outcome.at(150.0).observation.unusual && outcome.at(100.0).ready == 0);
        outcome.first(100.0, |step| step.ready == 3).unwrap()
    };
    assert!((508.0..=513.0).contains(&ready_at(Event::BootsFail)));
    assert!((180.0..=221.0).contains(&ready_at(Event::SlowBoots(10.0))));
}

#[test]
fn a_dependency_caps_the_throughput_of_all_who_share_it() {
    let busy = |count| fixed(Kind::Worker, count, Load::none(1000.0).burst(0.0, 50_000));
    assert_near(completed(&busy(4).during(ALWAYS, Event::Dependency(10.0)).run(), 100.0, 900.0), 3200.0, 0.01);
    assert_near(completed(&busy(4).during(ALWAYS, Event::LongerJobs(2.0)).run(), 100.0, 900.0), 1600.0, 0.01);
    let live = Scenario { name: "live".into(), ..busy(10) }.during(ALWAYS, Event::Dependency(10.0));
    let [live, bulk] = run_together([&live, &Scenario { protects: Some("live".into()), ..busy(30) }]);
    assert_near(completed(&live, 100.0, 900.0), 2000.0, 0.01);
    assert_near(completed(&bulk, 100.0, 900.0), 6000.0, 0.01);
    let protected = |time| bulk.at(time).observation.protected_late.as_deref();
    assert_eq!((protected(3.0), protected(50.0)), (None, Some("live")));
}

#[test]
fn heartbeats_come_in_lumps_that_add_up() {
    let scenario = fixed(Kind::Worker, 1, Load::none(200.0).burst(0.5, 95));
    let outcome = Scenario { signals: Signals::Heartbeat(10.0), ..scenario }.run();
    let lumps: Vec<_> =
        outcome.timeline.iter().filter_map(|step| step.observation.completed).filter(|&n| n > 0).collect();
    assert_eq!(lumps, [9, 10, 10, 10, 10, 10, 10, 10, 10, 6]);
    assert_eq!((outcome.at(99.0).observation.busy, outcome.at(100.0).observation.busy), (Some(1.0), Some(0.0)));
}

#[test]
fn a_scheduled_job_is_only_due_until_a_worker_runs() {
    let outcome =
        fixed(Kind::Worker, 0, Load::none(300.0).scheduled(100.0, 2)).during(200.0..301.0, Event::Pin(1)).run();
    let seen = |time| {
        let seen = &outcome.at(time).observation;
        (seen.waiting, seen.due, seen.next_due)
    };
    assert_eq!(seen(50.0), (Some(0), Some(0), Some(Scenario::START + 100.0)));
    assert_eq!([seen(150.0), seen(250.0)], [(Some(0), Some(2), None), (Some(0), Some(0), None)]);
}

#[test]
fn a_schedule_has_its_replicas_ready_on_time() {
    let schedule = serde_json::json!([{"time_zone": "UTC", "hours": "1-2", "min": 6}]);
    let scenario = Scenario::new(Settings::new(Kind::Worker, 30.0, 10), Load::none(3.0 * 3600.0));
    let outcome = Scenario { schedules: serde_json::from_value(schedule).unwrap(), ..scenario }.run();
    assert_eq!([3500.0, 3570.0, 7199.0, 10_000.0].map(|time| outcome.at(time).count), [1, 6, 6, 1]);
    assert_eq!(outcome.at(3607.0).ready, 6);
}

fn event() -> impl Strategy<Value = Event> {
    use Event::*;
    prop::sample::select(vec![
        BootsFail,
        SlowBoots(5.0),
        Dependency(3.0),
        Gap,
        SourceFails,
        Deploy,
        Pin(0),
        Pause,
        Budget(2),
        Restart,
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_run_repeats_and_accounts_for_every_job(
        (seed, web, chooses, rate) in (any::<u64>(), any::<bool>(), any::<bool>(), 0.0..8.0),
        signals in prop::sample::select(vec![Signals::Exact, Signals::Heartbeat(10.0), Signals::AgeOnly]),
        grace in prop::option::of(0.0..30.0),
        events in prop::collection::vec(((0.0..600.0, 0.0..300.0).prop_map(|(from, length)| from..from + length), event()), 0..5),
    ) {
        let settings = Settings::new(if web { Kind::Web } else { Kind::Worker }, 10.0, 12);
        let load = Load::steady(600.0, rate).burst(100.0, 200);
        let scenario = Scenario { seed, chooses, signals, grace, events, step: 0.5..=7.0, ..Scenario::new(settings, load) };
        let (outcome, jobs) = (scenario.run(), scenario.load.jobs(scenario.job, seed).len());
        prop_assert_eq!(outcome.summary().jobs, jobs);
        prop_assert_eq!(outcome.between(0.0..250.0).jobs + outcome.between(250.0..600.0).jobs, jobs);
        prop_assert!(outcome.summary().idle_replicas >= -1e-9);
        prop_assert!(outcome == scenario.run());
    }
}
