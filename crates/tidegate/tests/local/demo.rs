//! `tidegate demo`.

use crate::{BINARY, is_alive};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use tempfile::TempDir;
use tidegate_testkit::{Daemon, Signal, eventually, run, wait_until};

/// The demo, with one folder as its home, working and temporary folder.
fn demo(folder: &TempDir) -> Command {
    let mut command = Command::new(BINARY);
    command.arg("demo").current_dir(folder).env_clear().env("HOME", folder.path()).env("TMPDIR", folder.path());
    command
}

fn is_empty(folder: &TempDir) -> bool {
    folder.path().read_dir().unwrap().next().is_none()
}

/// The processes that `parent` started, and theirs.
fn descendants(parent: u32) -> Vec<u32> {
    let listed = Command::new("pgrep").args(["-P", &parent.to_string()]).output().unwrap().stdout;
    let children = str::from_utf8(&listed).unwrap().lines().map(|pid| pid.parse().unwrap());
    children.flat_map(|child| descendants(child).into_iter().chain([child])).collect()
}

#[test]
fn the_count_follows_the_load_up_and_down_and_ctrl_c_leaves_nothing() {
    let folder = TempDir::new().unwrap();
    let mut demo = Daemon::spawn(&mut demo(&folder));
    let count_after = |change: &str| {
        let log = demo.log();
        let rows = log.lines().zip(log.lines().skip(1)).filter(|(_, reason)| reason.contains(change));
        rows.map(|(row, _)| row.matches('■').count()).max()
    };
    wait_until("a rise with its reason", 120, || count_after(" Up from ").is_some_and(|count| count >= 4));
    // Each worker has a watchdog.
    let processes = eventually("real workers", 60, || Some(descendants(demo.pid())).filter(|pids| pids.len() >= 8));

    let log = demo.log();
    let variables = log.split_whitespace().filter_map(|word| word.split_once('='));
    assert!(run(Command::new(BINARY).args(["explain", "worker"]).env_clear().envs(variables)).contains("worker"));

    wait_until("a fall with its reason", 120, || count_after(" Down from ").is_some());
    assert!(demo.stop(Signal::INT).success());
    assert!(is_empty(&folder) && !processes.into_iter().any(is_alive));
    assert!(!demo.log().contains('\u{1b}'), "colours are for terminals");
}

#[test]
fn it_ends_by_itself_when_told_how_long_to_run() {
    let folder = TempDir::new().unwrap();
    assert!(run(demo(&folder).args(["--for", "1s"])).contains("jobs were done"));
    assert!(is_empty(&folder));
}

#[test]
fn a_closed_pipe_ends_it_in_good_order() {
    let folder = TempDir::new().unwrap();
    let mut demo = demo(&folder).args(["--for", "2m"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(demo.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let output = demo.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty() && is_empty(&folder), "{output:?}");
}
