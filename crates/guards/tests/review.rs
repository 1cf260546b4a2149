//! The guards, step by step on a made-up clock.

use proptest::prelude::*;
use tidegate_guards::budget::{Binding, Grant};
use tidegate_guards::{Cluster, Grace, Guards, Hold, Job, Occupant, Running, Situation, Verdict, Waker};

/// A service whose platform applies each verdict at once.
struct Service {
    guards: Guards,
    now: Situation,
}

impl Service {
    fn local(replicas: u32) -> Self {
        let now = Situation { replicas, target: replicas, max: 10, boot: 20.0, ..Situation::default() };
        Self { guards: Guards::default(), now }
    }

    /// Hosted, and past its first five minutes at time zero.
    fn hosted(replicas: u32) -> Self {
        let mut service = Self::local(replicas);
        (service.now.hosted, service.now.min) = (true, 1);
        service.step(-300.0, replicas);
        service
    }

    fn worker(replicas: u32, lag: f64) -> Self {
        let mut service = Self::local(replicas);
        service.now.grace = Some(Grace { seconds: 25.0, raised_by: "sidekiq -t" });
        service.now.running = Some(Running { lag, ..Running::default() });
        service
    }

    fn step(&mut self, at: f64, target: u32) -> Verdict {
        (self.now.at, self.now.target) = (at, target);
        // Every step crosses a restart, which must change nothing.
        self.guards = serde_json::from_str(&serde_json::to_string(&self.guards).unwrap()).unwrap();
        let verdict = self.guards.review(&self.now);
        (self.now.replicas, self.now.changed_from) = (verdict.count, None);
        verdict
    }

    fn set_by_hand(&mut self, count: u32) {
        self.now.changed_from = Some(std::mem::replace(&mut self.now.replicas, count));
    }

    fn running(&mut self) -> &mut Running {
        self.now.running.as_mut().unwrap()
    }

    fn run_job(&mut self, job: Option<Job>) {
        (self.running().busy, self.running().oldest) = (job.iter().count() as u64, job);
    }
}

fn job(since: f64, seen_at: f64) -> Option<Job> {
    Some(Job { since, seen_at })
}

fn occupant(id: &str, oldest: Option<Job>, heartbeat: Option<f64>) -> Occupant {
    Occupant { id: id.into(), busy: oldest.iter().count() as u64, oldest, heartbeat }
}

#[test]
fn a_new_hosted_target_grows_but_does_not_shrink_for_five_minutes() {
    let mut service = Service::local(5);
    service.now.hosted = true;
    assert_eq!(service.step(0.0, 2).holds, [Hold::NewTarget { remaining: 300.0 }]);
    assert_eq!(service.step(10.0, 6).count, 6);
    assert_eq!(service.step(299.0, 2).count, 6);
    assert_eq!(service.step(300.0, 2).count, 2);
    assert_eq!(Service::local(5).step(0.0, 2).count, 2);
}

#[test]
fn an_outside_rise_is_a_floor_for_fifteen_minutes_within_max() {
    let mut service = Service::hosted(2);
    service.set_by_hand(14);
    assert_eq!(service.step(0.0, 2).count, 10);
    assert_eq!(service.step(899.0, 2).count, 10);
    assert_eq!(service.step(900.0, 2).count, 2);
}

#[test]
fn an_outside_fall_is_corrected_even_if_the_policy_accepts_it() {
    let mut service = Service::hosted(4);
    service.set_by_hand(2);
    assert_eq!(service.step(0.0, 2).holds, [Hold::OutsideFall { restored: 4 }]);
    assert_eq!(service.step(1.0, 3).count, 3);
}

#[test]
fn a_fall_to_zero_is_maintenance_only_outside_a_deploy_and_with_a_floor() {
    let mut service = Service::hosted(4);
    service.set_by_hand(0);
    assert_eq!(service.step(0.0, 4).holds, [Hold::Maintenance]);
    assert_eq!(service.step(90_000.0, 4).count, 0);
    service.set_by_hand(1);
    assert_eq!(service.step(90_001.0, 4).count, 4);

    for (deploying, min) in [(true, 1), (false, 0)] {
        let mut service = Service::hosted(4);
        (service.now.deploying, service.now.min) = (deploying, min);
        service.set_by_hand(0);
        assert_eq!(service.step(0.0, 4).count, 4);
    }
}

#[test]
fn three_outside_changes_in_an_hour_are_a_contest() {
    let mut service = Service::hosted(4);
    for at in [0.0, 60.0, 120.0] {
        assert!(!service.guards.is_contested());
        service.set_by_hand(2);
        service.step(at, 4);
    }
    assert!(service.guards.is_contested());
    service.step(3600.0, 4);
    assert!(!service.guards.is_contested());
}

#[test]
fn a_deploy_or_a_failed_read_stops_shrinking_but_not_growth() {
    let mut service = Service::hosted(4);
    service.now.deploying = true;
    assert_eq!(service.step(0.0, 2).holds, [Hold::Deploying]);
    assert_eq!(service.step(1.0, 6).count, 6);
    (service.now.deploying, service.now.unconfirmed) = (false, true);
    assert_eq!(service.step(2.0, 2).holds, [Hold::Unconfirmed]);
    assert_eq!(service.step(3.0, 7).count, 7);
}

#[test]
fn a_pause_beats_a_pin_and_a_budget_caps_it() {
    let mut service = Service::local(3);
    (service.now.pin, service.now.paused) = (Some(8), true);
    assert_eq!(service.step(0.0, 1).count, 3);
    service.now.paused = false;
    let binds = Some(Binding { budget: "db".into(), limit: 60, each: 10, awaiting_release: false });
    assert_eq!(service.guards.review_within(&service.now, |wanted| Grant { ceiling: wanted - 2, binds }).count, 6);
}

#[test]
fn a_gate_warms_holds_and_rests_its_clusters() {
    let mut service = Service::local(1);
    let steps = [
        (Cluster::Passive { standby: 1 }, 9, 1),
        (Cluster::Warming { size: 5 }, 9, 5),
        (Cluster::Switching { size: 6 }, 2, 6),
        (Cluster::Switching { size: 6 }, 7, 7),
        (Cluster::Waiting, 9, 7),
        (Cluster::Passive { standby: 1 }, 9, 1),
    ];
    for (cluster, target, count) in steps {
        service.now.cluster = Some(cluster);
        assert_eq!(service.step(0.0, target).count, count, "{cluster:?}");
    }
}

#[test]
fn a_fleet_fed_by_agents_needs_an_outside_reporter_and_sweeps_every_fifteen_minutes() {
    let mut service = Service::local(2);
    service.now.waker = Waker::Nothing;
    assert_eq!(service.step(0.0, 0).holds, [Hold::NothingWakes]);
    service.now.waker = Waker::OutsideAgent;
    let counts = [1.0, 2.0, 901.0, 902.0, 981.0, 982.0].map(|at| service.step(at, 0).count);
    assert_eq!(counts, [0, 0, 0, 1, 1, 0]);

    let mut read_directly = Service::local(0);
    assert_eq!([0.0, 5000.0].map(|at| read_directly.step(at, 0).count), [0, 0]);
}

#[test]
fn unseen_work_shrinks_only_when_interruptible() {
    let mut service = Service::worker(4, 0.0);
    service.now.running = None;
    assert_eq!(service.step(0.0, 1).holds, [Hold::WorkUnseen]);
    service.step(4000.0, 1);
    assert_eq!(service.guards.blocked_since(), Some(0.0));
    service.now.grace = None;
    assert_eq!(service.step(4001.0, 1).count, 1);
}

#[test]
fn a_job_taken_between_heartbeats_is_waited_for() {
    let mut service = Service::worker(4, 10.0);
    assert_eq!(service.step(0.0, 1).holds, [Hold::AwaitingHeartbeats { remaining: 10.0 }]);
    service.run_job(job(-1.0, 8.0));
    let held = service.step(20.0, 1);
    let expected = "waiting for 1 running job (the oldest for 9 s) that may outlast the 25 s grace period; to raise it: sidekiq -t";
    assert_eq!((held.count, held.holds[0].to_string().as_str()), (4, expected));
    service.run_job(None);
    assert_eq!(service.step(21.0, 1).count, 1);
}

#[test]
fn a_busy_fleet_of_short_jobs_shrinks() {
    let mut service = Service::worker(4, 0.0);
    let shrunk_at = (0..60).map(f64::from).find(|&at| {
        service.run_job(job(at - 4.0, at));
        service.step(at, 2).count == 2
    });
    assert_eq!(shrunk_at, Some(9.0));
}

#[test]
fn a_job_that_is_overtaken_by_an_older_one_has_not_shown_that_jobs_are_short() {
    let mut service = Service::worker(4, 10.0);
    service.run_job(job(1.0, 10.0));
    service.step(10.0, 1);
    service.run_job(job(0.0, 12.0));
    assert_eq!(service.step(60.0, 1).count, 4);
}

#[test]
fn running_jobs_of_unknown_age_are_waited_for() {
    let mut service = Service::worker(4, 0.0);
    service.running().busy = 2;
    assert_eq!([0.0, 500.0].map(|at| service.step(at, 1).count), [4, 4]);
}

#[test]
fn while_long_jobs_are_about_even_a_young_job_is_waited_for() {
    let mut service = Service::worker(4, 0.0);
    service.run_job(job(0.0, 60.0));
    service.step(60.0, 4);
    service.run_job(job(100.0, 100.0));
    assert_eq!(service.step(100.0, 2).count, 4);
    service.run_job(job(960.0, 960.0));
    assert_eq!(service.step(960.0, 2).count, 2);
}

#[test]
fn only_replicas_that_have_just_said_they_are_idle_are_chosen() {
    let mut service = Service::worker(3, 10.0);
    service.run_job(job(0.0, 95.0));
    service.step(80.0, 1);
    let long = occupant("long", job(0.0, 95.0), Some(95.0));
    service.running().replicas =
        Some(vec![occupant("stale", None, Some(92.0)), occupant("fresh", None, Some(99.8)), long]);
    let verdict = service.step(100.0, 1);
    assert_eq!((verdict.count, verdict.remove_first), (2, vec!["fresh".to_owned()]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_job_older_than_the_grace_period_is_never_cut(
        steps in prop::collection::vec((0.0..600.0, 0..=10u32, prop::option::of(0.0..60.0), any::<bool>()), 1..60),
    ) {
        let (mut service, mut at) = (Service::worker(5, 5.0), 0.0);
        for (elapsed, target, age, pinned) in steps {
            at += elapsed;
            service.run_job(age.and_then(|age: f64| job(at - age, at)));
            service.now.pin = pinned.then_some(0);
            let before = service.now.replicas;
            let count = service.step(at, target).count;
            prop_assert!(count <= 10);
            prop_assert!(age.is_none_or(|age| age <= 25.0) || count >= before);
        }
    }
}

#[test]
fn a_jump_of_the_clock_neither_ends_a_window_nor_prolongs_it() {
    for jump in [86_400.0, -86_400.0] {
        let mut service = Service::hosted(2);
        service.set_by_hand(6);
        service.step(0.0, 2);
        service.guards.follow_clock(jump);
        assert_eq!([899.0, 901.0].map(|later| service.step(jump + later, 2).count), [6, 2], "{jump}");
    }
}
