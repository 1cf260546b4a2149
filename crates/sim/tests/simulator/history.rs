use tidegate_policy::{Kind, Observation, Settings};
use tidegate_sim::history::{HistoryError, preview, rebuild};
use tidegate_sim::{Event, JobLength, Load, Scenario, Signals, Summary};

const HOURS: f64 = 2.0 * 3600.0;

fn settings() -> Settings {
    Settings::new(Kind::Worker, 30.0, 40)
}

/// What a service with three slots, two-second jobs and a 50-second boot would have stored.
fn recorded(signals: Signals, step: f64) -> (Vec<Observation>, Summary) {
    let load = Load::varying(HOURS, |time| 9.0 + 4.0 * (time / 900.0).sin());
    let (job, step) = (JobLength { mean: 2.0, spread: 1.0 }, step..=step);
    let scenario = Scenario { slots: 3, boot: 50.0, initial: 8, job, signals, step, ..Scenario::new(settings(), load) };
    let outcome = scenario.during(1000.0..1020.0, Event::SourceFails).run();
    (outcome.timeline.iter().map(|step| step.observation.clone()).collect(), outcome.summary())
}

fn is_near(figure: f64, expected: f64, tolerance: f64) -> bool {
    (figure / expected - 1.0).abs() <= tolerance
}

#[test]
fn a_history_gives_back_the_service_that_made_it() {
    for signals in [Signals::Exact, Signals::Heartbeat(10.0)] {
        let (observations, truth) = recorded(signals, 1.0);
        let history = rebuild(&observations, &settings(), None).unwrap();
        let Scenario { load, slots, boot, job, .. } = &history.scenario;
        assert_eq!((history.counted, history.scenario.signals, *slots), (true, signals, 3));
        assert!(is_near(load.expected_jobs(), truth.jobs as f64, 0.002), "{} jobs", load.expected_jobs());
        assert!(is_near(job.mean, 2.0, 0.03) && is_near(*boot, 50.0, 0.15), "{job:?} {boot}");
    }
}

#[test]
fn a_preview_matches_the_past_and_prices_a_change() {
    for (signals, step, tolerance) in [(Signals::Heartbeat(10.0), 1.0, 0.05), (Signals::DepthAndAge, 10.0, 0.15)] {
        let (observations, truth) = recorded(signals, step);
        let floor = preview(&observations, settings(), Settings { min: 15, ..settings() }).unwrap();
        assert!(is_near(floor.current.replica_hours, truth.replica_hours, tolerance), "{floor:?} {truth:?}");
        assert!(is_near(floor.proposed.replica_hours, 30.0, 0.02), "{floor:?}");
        let cap = preview(&observations, settings(), Settings { max: 4, ..settings() }).unwrap();
        assert!(cap.current == floor.current && cap.proposed.late_share > 0.5, "{cap:?}");
    }
}

#[test]
fn a_cleared_queue_does_not_swallow_later_arrivals() {
    let line = |second: u32| {
        let (waiting, busy, completed) = (Some(if second < 100 { 1_000_000 } else { 0 }), Some(4.0), Some(2));
        Observation { at: second.into(), replicas: 1, waiting, busy, completed, ..Observation::default() }
    };
    let history = rebuild(&(0..=10_000).map(line).collect::<Vec<_>>(), &settings(), None).unwrap();
    assert!(is_near(history.scenario.load.expected_jobs(), 20_000.0, 0.01));
}

#[test]
fn an_outage_of_tidegate_does_not_lengthen_the_jobs() {
    let (busy, completed) = (Some(4.0), Some(2));
    let line = |at: u32| Observation { at: at.into(), replicas: 1, busy, completed, ..Observation::default() };
    let lines: Vec<_> = (0..600).chain(20_000..20_600).map(line).collect();
    assert_eq!(rebuild(&lines, &settings(), None).unwrap().scenario.job.mean, 2.0);
}

#[test]
fn too_little_to_go_on_is_an_error_and_not_a_guess() {
    let idle = |at: u32| Observation { at: at.into(), replicas: 1, waiting: Some(0), ..Observation::default() };
    let error = |lines: u32| preview(&(0..lines).map(idle).collect::<Vec<_>>(), settings(), settings()).unwrap_err();
    assert_eq!(
        [error(0), error(30), error(600)],
        [HistoryError::TooShort, HistoryError::TooShort, HistoryError::PaceUnknown]
    );
}
