//! Zero is the same under every rule.

use crate::*;

fn policies() -> impl Iterator<Item = Policy> {
    every_rule().into_iter().map(|rule| Policy::new(Settings { boot: Some(10.0), ..settings(rule, 0, 9) }))
}

#[test]
fn an_idle_fleet_goes_to_zero_and_any_work_wakes_it_at_once() {
    let wakers: [fn(&mut Observation); 3] = [
        |line| line.waiting = Some(1),
        |line| line.due = Some(1),
        |line| line.keep_awake = Some("sidekiq-cron".into()),
    ];
    for wake in wakers {
        for mut policy in policies() {
            assert_eq!(reaches(&drive(&mut policy, 1, 0..60, idle), 0), Some(20));
            let mut line = Observation { change_interval: Some(600.0), ..idle(60, 0) };
            wake(&mut line);
            assert_eq!(policy.decide(&line).target, 1);
        }
    }
}

#[test]
fn running_work_keeps_the_last_replica_until_heartbeats_have_caught_up() {
    for mut policy in policies() {
        let line = |second, count| Observation {
            busy: Some(f64::from(second < 500)),
            busy_lag: Some(20.0),
            ..idle(second, count)
        };
        assert_eq!(reaches(&drive(&mut policy, 1, 0..600, line), 0), Some(530));
    }
}

#[test]
fn it_boots_ahead_of_a_scheduled_job() {
    for mut policy in policies() {
        let line = |second, count| Observation { due: Some(0), next_due: Some(START + 300.0), ..idle(second, count) };
        let decisions = drive(&mut policy, 0, 0..300, line);
        assert!(reaches(&decisions, 1).is_some_and(|second| (280..=288).contains(&second)));
        assert_eq!(decisions[299].target, 1);
    }
}

#[test]
fn it_stays_up_for_a_job_that_is_due_sooner_than_a_restart_is_worth() {
    for (due, sleeps) in [(55.0, false), (120.0, true)] {
        for mut policy in policies() {
            let line = |second, count| Observation { next_due: Some(START + due), ..idle(second, count) };
            assert_eq!(reaches(&drive(&mut policy, 1, 0..55, line), 0).is_some(), sleeps);
        }
    }
}

#[test]
fn jobs_that_return_to_the_queue_at_each_shutdown_do_not_make_it_flap() {
    for mut policy in policies() {
        let line = |second, count| Observation { waiting: Some(u64::from(count == 0)), ..idle(second, count) };
        let sleeps = drive(&mut policy, 1, 0..4 * 3600, line).iter().filter(|decision| decision.target == 0).count();
        assert!(sleeps <= 10, "{sleeps}");
    }
}

#[test]
fn jobs_that_no_worker_takes_add_no_replicas_for_long() {
    let mut policy = Policy::new(settings(Rule::Auto, 0, 50));
    let line = |second: u32, count| Observation {
        waiting: Some(900),
        wait_ms: Some(f64::from(second) * 1e3),
        ..idle(second, count)
    };
    let decisions = drive(&mut policy, 1, 0..3600, line);
    assert!(decisions[90..].iter().all(|decision| decision.target == 1), "{}", decisions[90]);
}

#[test]
fn auto_stops_lingering_for_jobs_that_come_alone() {
    let mut policy = Policy::new(Settings { boot: Some(10.0), ..settings(Rule::Auto, 0, 9) });
    let mut awake_for = |period: u32, job_at: u32| {
        let line = |second, count| Observation {
            waiting: Some(u64::from(second % 600 == 0)),
            busy: Some(f64::from(second % 600 == 1 || second % 600 == job_at)),
            ..idle(second, count)
        };
        let decisions = drive(&mut policy, 0, 600 * period..600 * (period + 1), line);
        decisions.iter().filter(|decision| decision.target > 0).count()
    };
    assert_eq!([0, 1, 2, 3].map(|period| awake_for(period, 1)), [23, 22, 22, 7]);
    assert_eq!(awake_for(4, 5), 26, "a second job so soon brings the usual wait back");
}
