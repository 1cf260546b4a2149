//! `tidegate gate switch` and `status`, and the routes behind them.

use crate::*;

const HANDOVER: [&str; 4] = ["blue starts", "blue drains", "blue stops", "green starts"];

#[test]
fn green_starts_only_once_blue_has_drained_even_across_restarts() {
    let mut site = Site::with_blue_active("");
    let _workers = site.both_workers();
    let generation = site.gate()["generation"].as_u64();
    site.hold(true);
    let mut interrupted = Daemon::spawn(&mut site.switch_command(&["green"]));
    site.wait_for_events(&HANDOVER[..2]);
    interrupted.stop(Signal::KILL);
    assert_eq!(site.active(), "");
    assert!(refusal(&mut site.switch_command(&["blue"])).contains("a switch to green is under way"));

    let mut repeated = Daemon::spawn(&mut site.switch_command(&["green"]));
    wait_until("the command to follow the switch", PATIENCE, || repeated.log().contains("Draining"));
    site.restart(Signal::KILL);
    let status = site.run(&["gate", "status"]);
    assert!(
        status.contains("jobs: no cluster is active until the handover") && status.contains("It waits for"),
        "{status}"
    );
    site.hold(false);
    assert_eq!(exit_code(&mut repeated), Some(0));
    site.wait_for_events(&HANDOVER);

    let log = repeated.log();
    assert_eq!(
        Vec::from_iter(log.lines().filter_map(|line| line.split(':').next())),
        ["Warming", "Draining", "Handed over"]
    );
    assert!(site.active() == "green" && site.gate()["generation"].as_u64() > generation);
    assert!(site.switch(&["green"]).contains("green is active"));
}

#[test]
fn a_switch_is_undone_if_green_never_stands_by_or_blue_never_drains() {
    let site = Site::with_blue_active("warm_timeout = \"3s\"\ndrain_timeout = \"1s\"");
    let _blue = site.supervise("blue", WORKER);
    site.wait_for_events(&["blue starts"]);
    assert!(refusal(&mut site.switch_command(&["green"])).contains("Undone: no member of green stood by within 3s"));

    let _green = site.supervise("green", WORKER);
    site.wait_for_gate("green to join", |gate| gate["members"][1].is_object());
    site.hold(true);
    assert!(refusal(&mut site.switch_command(&["green"])).contains("Undone: blue did not drain within 1s"));
    site.hold(false);
    site.wait_for_events(&["blue starts", "blue drains", "blue stops", "blue starts"]);
}

#[test]
fn blue_resumes_if_the_commands_of_green_all_fail() {
    let site = Site::with_blue_active("");
    let (_blue, mut green) = (site.supervise("blue", WORKER), site.supervise("green", "exit 3"));
    site.wait_for_events(&["blue starts"]);
    assert!(refusal(&mut site.switch_command(&["green", "--wait"])).contains("Undone: green's commands all failed"));
    assert_eq!(exit_code(&mut green), Some(3));
    site.wait_for_events(&["blue starts", "blue drains", "blue stops", "blue starts"]);
    assert!(site.run(&["gate", "status", "jobs"]).contains("green's commands all failed"));
}

#[test]
fn overlap_starts_green_while_blue_finishes() {
    let site = Site::with_blue_active("watch = \"200ms\"");
    let _workers = site.both_workers();
    site.hold(true);
    assert!(site.switch(&["green", "--overlap", "--wait"]).ends_with("Done: green is active\n"));
    wait_until("green to start", PATIENCE, || site.events().contains(&"green starts".into()));
    assert!(site.is_running("blue"));
}

#[test]
fn a_crashed_member_is_waited_out_unless_the_switch_is_forced() {
    let site = Site::with_blue_active("");
    let [mut blue, _green] = site.both_workers();
    blue.stop(Signal::KILL);
    wait_until("the command to die with its supervisor", PATIENCE, || !site.is_running("blue"));
    let mut patient = Daemon::spawn(&mut site.switch_command(&["green"]));
    wait_until("the switch to wait", PATIENCE, || patient.log().contains("--force"));
    assert_eq!(site.active(), "blue");

    site.switch(&["green", "--force"]);
    assert_eq!(exit_code(&mut patient), Some(0));
    site.wait_for_events(&["blue starts", "green starts"]);
}

#[test]
fn workers_that_only_poll_get_a_pause_between_clusters() {
    let site = Site::with_blue_active("handover_pause = \"1s\"");
    assert_eq!(site.active(), "blue");
    let outcome: Value = serde_json::from_str(&site.switch(&["green", "--json"])).unwrap();
    let steps = &outcome["gate"]["history"][0]["steps"];
    assert_eq!((&steps[0]["step"], site.active()), (&"pausing".into(), "green".into()));
    assert!(steps[1]["at"].as_f64().unwrap() - steps[0]["at"].as_f64().unwrap() > 0.99);
}

#[test]
fn a_server_that_lost_its_state_adopts_the_working_cluster() {
    let mut site = Site::with_blue_active("");
    let _workers = site.both_workers();
    let generation = site.gate()["generation"].clone();
    site.write_config(&format!("database = \"sqlite:empty.db\"\n{}", gate_config("")));
    site.restart(Signal::KILL);
    let gate = site.wait_for_gate("the adoption", |gate| gate["active"] == "blue");
    assert_eq!((&gate["generation"], site.events()), (&generation, vec!["blue starts".into()]));
}

#[test]
fn a_gate_token_opens_only_its_own_gate_and_cannot_switch() {
    let other = "[gate.other]\nclusters = [\"a\", \"b\"]\ntoken = \"another-gate-token-for-tests\"";
    let site = Site::with_blue_active(other);
    refusal(site.switch_command(&["green"]).env("TIDEGATE_TOKEN", GATE_TOKEN));
    let mut stranger = site.run_command("blue", &["--", "true"]);
    assert!(refusal(stranger.env("TIDEGATE_TOKEN", "another-gate-token-for-tests")).contains("refused"));
    assert!(refusal(&mut site.run_command("red", &["--", "true"])).contains("its clusters are blue, green"));
    assert!(refusal(&mut site.command(&["gate", "switch", "nope", "blue"])).contains("no such gate"));
    assert_eq!(site.active(), "blue");
}
