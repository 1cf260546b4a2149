use crate::{json, reaches, refusal, serve, worker};
use std::process::Command;
use tidegate_testkit::{Signal, Tidegate, wait_until};

/// The pids of the server's replicas.
fn replicas(tidegate: &Tidegate) -> Vec<u32> {
    let sleepers = Command::new("pgrep").args(["-x", "sleep"]).output().unwrap().stdout;
    let runs_here =
        |pid: &u32| std::fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|folder| folder == tidegate.folder());
    String::from_utf8(sleepers).unwrap().lines().map(|pid| pid.parse().unwrap()).filter(runs_here).collect()
}

#[test]
fn a_reload_changes_adds_and_removes_services_and_restarts_no_replica_that_stays() {
    let (tidegate, _redis) = serve(&worker("a", "max = 3"));
    wait_until("a replica", 30, || replicas(&tidegate).len() == 1);
    let first = replicas(&tidegate)[0];

    tidegate.write_config(&(worker("a", "min = 2\nmax = 3") + &worker("b", "max = 1")));
    tidegate.server().signal(Signal::HUP);
    wait_until("three replicas", 30, || replicas(&tidegate).len() == 3);
    assert!(replicas(&tidegate).contains(&first));

    tidegate.write_config(&worker("b", "max = 1"));
    assert_eq!(json(&tidegate, &["reload"])["services"], 1);
    wait_until("one replica", 30, || replicas(&tidegate).len() == 1);
    assert!(!replicas(&tidegate).contains(&first));
}

#[test]
fn a_bad_file_leaves_the_running_one_in_force_and_says_why() {
    let (tidegate, redis) = serve(&worker("a", "max = 3"));
    tidegate.write_config(&format!("database = \"sqlite:other.db\"\n{}", worker("a", "max = 1")));
    assert!(refusal(&tidegate, &["reload"]).contains("needs a restart"));
    tidegate.write_config(&worker("a", "maxx = 1"));
    assert!(refusal(&tidegate, &["reload"]).contains("did you mean `max`?"));
    tidegate.server().signal(Signal::HUP);
    wait_until("three refusals in the log", 30, || tidegate.server().log().matches("stays in force").count() == 3);
    redis.enqueue_sidekiq("a", 9);
    reaches(&tidegate, "a", 3);
}
