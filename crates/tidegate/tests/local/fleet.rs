//! `platform.local` under the real server.

use crate::{BINARY, is_alive};
use tidegate_testkit::{ADMIN_TOKEN, Signal, Tidegate, eventually, wait_until};

/// Two replicas that each leave their environment, and their own pid with a child's, in files.
fn fleet(on_term: &str) -> (Tidegate, Vec<u32>) {
    let config = format!(
        r#"[service.worker]
        kind = "worker"
        max_wait = "5s"
        min = 2
        max = 2
        source.agent = {{ token = "an-agent-token-for-tests-only" }}
        platform.local.command = ["sh", "-c", """
            trap '{on_term}' TERM; env > env; echo hello; sleep 600 &
            echo $$ $! >> pids; wait"""]"#
    );
    let tidegate = Tidegate::serve(BINARY, &config);
    let pids = eventually("two replicas", 60, || {
        let pids = std::fs::read_to_string(tidegate.folder().join("pids")).ok()?;
        (pids.lines().count() == 2).then(|| pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect())
    });
    (tidegate, pids)
}

#[test]
fn replicas_log_under_their_names_get_no_admin_token_and_stop_with_the_server() {
    let (mut tidegate, pids) = fleet("sleep 1; echo finished; exit");
    assert!(tidegate.stop(Signal::TERM).success());
    assert!(!pids.into_iter().any(is_alive));
    let log = tidegate.server().log();
    assert!(
        ["worker.1 | hello\n", "worker.1 | finished\n", "worker.2 | finished\n"].iter().all(|line| log.contains(line))
    );
    let environment = std::fs::read_to_string(tidegate.folder().join("env")).unwrap();
    assert!(environment.contains("TIDEGATE_URL=") && !environment.contains(ADMIN_TOKEN));
}

#[test]
fn a_killed_server_leaves_no_orphan_and_restarts_at_once() {
    let (mut tidegate, pids) = fleet("");
    tidegate.stop(Signal::KILL);
    wait_until("the replicas to end", 60, || !pids.iter().copied().any(is_alive));
    tidegate.start();
    tidegate.wait_for("worker", "two new replicas", 60, |state| state["replicas"] == 2);
}
