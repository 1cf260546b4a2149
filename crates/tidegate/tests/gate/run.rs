//! `tidegate gate run`.

use crate::*;
use std::time::Duration;

#[test]
fn a_command_that_ends_by_itself_passes_on_its_status_and_releases_the_lease() {
    let site = Site::with_blue_active("");
    for (script, code) in [("echo $TIDEGATE_GENERATION > generation", 0), ("exit 42", 42), ("kill -9 $$", 137)] {
        assert_eq!(exit_code(&mut site.supervise("blue", script)), Some(code));
    }
    for cluster in ["blue", "green"] {
        assert_eq!(exit_code(&mut Daemon::spawn(&mut site.run_command(cluster, &["--", "./missing"]))), Some(127));
    }
    let gate = site.gate();
    assert_eq!((site.read("generation"), &gate["members"][0]), (format!("{}\n", gate["generation"]), &Value::Null));
}

#[test]
fn signals_are_forwarded_and_term_becomes_the_stop_signal() {
    let site = Site::with_blue_active("");
    let script = "for name in HUP USR1 TERM; do trap \"echo $name >> events\" $name; done
                  trap 'echo QUIT >> events; exit 5' QUIT; echo starts >> events; while :; do sleep 0.05; done";
    let mut blue = Daemon::spawn(&mut site.run_command("blue", &["--preset", "resque", "--", "sh", "-c", script]));
    let expected = ["starts", "HUP", "USR1", "QUIT"];
    for (seen, signal) in [Signal::HUP, Signal::USR1, Signal::TERM].into_iter().enumerate() {
        site.wait_for_events(&expected[..=seen]);
        blue.signal(signal);
    }
    assert_eq!((exit_code(&mut blue), site.events()), (Some(5), expected.map(String::from).into()));

    let mut green = site.supervise("green", WORKER);
    site.wait_for_gate("green to join", |gate| gate["members"][0].is_object());
    assert_eq!(green.stop(Signal::TERM).code(), Some(0));
}

#[test]
fn a_command_that_will_not_stop_is_killed_after_its_grace_period() {
    let site = Site::with_blue_active("");
    site.hold(true);
    let mut blue = Daemon::spawn(&mut site.run_command("blue", &["--grace", "300ms", "--", "sh", "-c", WORKER]));
    let _green = site.supervise("green", WORKER);
    site.wait_for_events(&["blue starts"]);
    site.switch(&["green"]);
    assert!(!site.is_running("blue") && !site.events().contains(&"blue stops".into()));
    assert_eq!(blue.exit_status(), None, "it stays on standby");
}

#[test]
fn a_frozen_supervisor_cannot_let_its_command_outlive_the_lease() {
    let site = Site::with_blue_active("lease = \"9s\"");
    let [mut blue, _green] = site.both_workers();
    blue.signal(Signal::STOP);
    site.switch(&["green"]);
    assert!(!site.is_running("blue"));

    blue.signal(Signal::CONT);
    wait_until("blue to stand by again", PATIENCE, || blue.log().contains("the command has stopped"));
    assert_eq!(blue.exit_status(), None);
    site.wait_for_events(&["blue starts", "green starts"]);
}

#[test]
fn in_a_long_outage_the_command_drains_and_afterwards_resumes() {
    let mut site = Site::with_blue_active("lease = \"9s\"");
    let _blue = site.supervise("blue", WORKER);
    site.wait_for_events(&["blue starts"]);
    site.0.stop(Signal::KILL);
    site.wait_for_events(&["blue starts", "blue drains", "blue stops"]);
    site.0.start();
    site.wait_for_events(&["blue starts", "blue drains", "blue stops", "blue starts"]);
}

#[test]
fn a_gate_may_let_its_members_outlast_any_outage() {
    let mut site = Site::with_blue_active("lease = \"1s\"\nwhen_unreachable = \"continue\"");
    let _blue = site.supervise("blue", WORKER);
    site.wait_for_events(&["blue starts"]);
    site.0.stop(Signal::KILL);
    std::thread::sleep(Duration::from_secs(2));
    assert!(site.is_running("blue") && site.events() == ["blue starts"]);
}

#[test]
fn hooks_switch_a_process_that_stays_up_and_a_failing_one_holds_the_switch() {
    let site = Site::with_blue_active("");
    let on = "echo $TIDEGATE_PID > blue.pid; echo on >> events";
    let off = "[ ! -e hold ] && echo off >> events";
    let arguments = ["--on-activate", on, "--on-deactivate", off, "--", "sleep", "600"];
    let (mut blue, _green) =
        (Daemon::spawn(&mut site.run_command("blue", &arguments)), site.supervise("green", WORKER));
    site.wait_for_events(&["on"]);
    let pid = site.read("blue.pid");

    site.hold(true);
    let mut switch = Daemon::spawn(&mut site.switch_command(&["green"]));
    wait_until("the hook to fail", PATIENCE, || blue.log().contains("the hook failed"));
    assert_eq!(site.active(), "");
    site.hold(false);
    assert_eq!(exit_code(&mut switch), Some(0));
    site.wait_for_events(&["on", "off", "green starts"]);

    site.switch(&["blue"]);
    let mut events = vec!["on", "off", "green starts", "green drains", "green stops", "on"];
    site.wait_for_events(&events);
    assert!(site.is_running("blue") && site.read("blue.pid") == pid);
    blue.stop(Signal::TERM);
    events.push("off");
    assert!(site.events() == events && !site.is_running("blue"));
}

#[test]
fn hooks_need_no_command() {
    let site = Site::with_blue_active("");
    let hooks = ["--on-activate", "echo on >> events", "--on-deactivate", "echo off >> events"];
    let mut blue = Daemon::spawn(&mut site.run_command("blue", &hooks));
    site.wait_for_events(&["on"]);
    assert_eq!((blue.stop(Signal::TERM).code(), site.events()), (Some(0), vec!["on".into(), "off".into()]));
}

#[test]
fn it_reaches_a_server_behind_a_tls_proxy_only_if_it_trusts_the_certificate() {
    let (site, port) = (Site::with_blue_active(""), tidegate_testkit::free_port());
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=gate \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    tidegate_testkit::run(Command::new("openssl").args(request.split_whitespace()).current_dir(site.folder()));
    let folders =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path temp;")).concat();
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{ access_log off; {folders} ssl_certificate cert.pem; ssl_certificate_key key.pem;
                 server {{ listen 127.0.0.1:{port} ssl; location / {{ proxy_pass {}; }} }} }}",
        site.url()
    );
    std::fs::write(site.folder().join("nginx.conf"), config).unwrap();
    let _proxy =
        Daemon::spawn(Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(site.folder()));

    let mut command = site.run_command("blue", &["--", "sh", "-c", "exit 9"]);
    let wary =
        Daemon::spawn(command.env("TIDEGATE_URL", format!("https://127.0.0.1:{port}")).env_remove("SSL_CERT_FILE"));
    wait_until("the certificate to be refused", PATIENCE, || wary.log().contains("certificate"));
    assert_eq!(exit_code(&mut Daemon::spawn(command.env("SSL_CERT_FILE", "cert.pem"))), Some(9));
}

#[test]
#[ignore = "slow: needs leave to create a pid namespace"]
fn as_pid_1_it_reaps_orphans_and_obeys_term() {
    let site = Site::with_blue_active("");
    // `sleep` is a child that PID 1 did not start, like the orphan of a `docker exec`.
    let init = "sleep 0.1 & exec \"$@\"";
    let script =
        "trap 'exit 7' TERM; while [ -e /proc/2 ]; do sleep 0.05; done; kill -TERM 1; while :; do sleep 0.05; done";
    let supervisor = site.run_command("blue", &["--", "sh", "-c", script]);
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--pid", "--mount-proc", "--kill-child", "sh", "-c", init, "sh", BINARY]);
    unshare.args(supervisor.get_args()).env("TIDEGATE_URL", site.url()).env("TIDEGATE_TOKEN", GATE_TOKEN);
    assert_eq!(exit_code(&mut Daemon::spawn(&mut unshare)), Some(7));
}
