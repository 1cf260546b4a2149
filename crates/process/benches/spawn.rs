//! What the watchdog adds to starting and stopping a command.

use std::process::Command;
use std::time::Duration;
use tidegate_process::{Group, Signal, Stop};
use tidegate_testkit::bench::{report, time_per_call};

fn sleeper() -> Command {
    let mut command = Command::new("sleep");
    command.arg("600");
    command
}

fn main() {
    let bare = time_per_call(50, || {
        let mut child = sleeper().spawn().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
    });
    let watched = time_per_call(50, || {
        let group =
            Group::spawn(sleeper(), Stop { signal: Signal::TERM, grace: Duration::from_secs(30) }, None).unwrap();
        group.stop();
        group.wait();
    });
    let beside = format!("{bare:.2?} as a bare child");
    report("local replica: start, stop and wait", &format!("{watched:.2?}"), &beside, "under 10 ms");
}
