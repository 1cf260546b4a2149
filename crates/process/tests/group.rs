//! Real processes under a real watchdog.

use std::io::{BufRead, BufReader, Lines, PipeReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::{Duration, Instant};
use tidegate_process::{Group, Signal, Stop, Table};
use tidegate_testkit::{Daemon, eventually, wait_until};

const LONG: Duration = Duration::from_secs(600);
const PATIENCE: Duration = Duration::from_secs(60);

/// A shell, a child and a grandchild that all ignore TERM. On Linux the grandchild leaves the group.
const STUBBORN: &str = if cfg!(target_os = "linux") {
    "trap '' TERM; (setsid sh -c 'echo up; exec sleep 600' & wait) & wait"
} else {
    "trap '' TERM; (sh -c 'echo up; exec sleep 600' & wait) & wait"
};

/// Starts a program, and waits for its first line.
fn start(program: [&str; 3], grace: Duration) -> (Group, Lines<BufReader<PipeReader>>) {
    let (reader, writer) = std::io::pipe().unwrap();
    let mut command = Command::new(program[0]);
    command.args(&program[1..]).stdout(writer);
    let group = Group::spawn(command, Stop { signal: Signal::TERM, grace }, None).unwrap();
    let mut lines = BufReader::new(reader).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "up");
    (group, lines)
}

fn rest(lines: Lines<BufReader<PipeReader>>) -> Vec<String> {
    lines.map(Result::unwrap).collect()
}

fn pid(number: u32) -> rustix::process::Pid {
    rustix::process::Pid::from_raw(number.cast_signed()).unwrap()
}

fn all_gone(pids: &[u32]) -> bool {
    pids.iter().all(|number| rustix::process::test_kill_process(pid(*number)).is_err())
}

#[test]
fn a_command_that_ends_gives_its_status_and_leaves_nothing() {
    let (group, lines) = start(["sh", "-c", "sleep 600 & echo up; echo $!; exit 7"], LONG);
    assert_eq!(group.wait_timeout(PATIENCE).unwrap().code(), Some(7));
    assert!(all_gone(&[rest(lines)[0].parse().unwrap()]));
}

#[test]
fn a_missing_program_is_an_error() {
    let spawned = Group::spawn(Command::new("/no/such/program"), Stop { signal: Signal::TERM, grace: LONG }, None);
    assert_eq!(spawned.unwrap_err().kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn a_worker_behind_a_shell_is_asked_once_and_waited_for() {
    let worker =
        r#"$SIG{TERM} = sub { $asked++ }; $| = 1; print "up\n"; sleep 1 until $asked; sleep 1; print "$asked\n""#;
    let (group, lines) = start(["sh", "-c", &format!("perl -e '{worker}'; echo unreachable")], LONG);
    group.stop();
    group.stop();
    assert_eq!(group.wait_timeout(PATIENCE).unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!(rest(lines), ["1"]);
}

#[test]
fn a_workers_own_children_finish_their_job() {
    let worker = r#"$SIG{TERM} = sub {}; system "sh", "-c", "echo up; sleep 1; echo finished""#;
    let (group, lines) = start(["perl", "-e", worker], LONG);
    group.stop();
    assert!(group.wait_timeout(PATIENCE).unwrap().success());
    assert_eq!(rest(lines), ["finished"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_script_with_a_trap_finishes_its_job() {
    let (group, lines) = start(["sh", "-c", "trap : TERM; sh -c 'echo up; sleep 1; echo finished'; exit"], LONG);
    group.stop();
    assert!(group.wait_timeout(PATIENCE).unwrap().success());
    assert_eq!(rest(lines), ["finished"]);
}

#[test]
fn a_trap_can_be_passed_to_reach_a_worker_in_the_foreground() {
    let (group, _lines) = start(["sh", "-c", "trap 'exit 4' TERM; sh -c 'echo up; exec sleep 600'; exit"], LONG);
    group.stop_past_traps();
    assert_eq!(group.wait_timeout(PATIENCE).unwrap().code(), Some(4));
}

#[test]
fn int_passes_through_bash_which_always_catches_it() {
    let (group, _lines) = start(["bash", "-c", r#"perl -e '$| = 1; print "up\n"; sleep 600'; exit"#], LONG);
    group.signal(Signal::INT);
    assert!(group.wait_timeout(PATIENCE).is_some());
}

#[test]
fn what_a_wrapper_abandons_is_asked_to_stop_too() {
    let (group, _lines) = start(["perl", "-e", r#"system "sh", "-c", "echo up; exec sleep 600""#], LONG);
    group.stop();
    assert!(group.wait_timeout(PATIENCE).is_some());
}

#[test]
fn what_outstays_the_grace_period_is_killed() {
    let (group, _lines) = start(["sh", "-c", STUBBORN], Duration::from_millis(300));
    let (pids, asked) = (group.pids(&Table::read()), Instant::now());
    assert_eq!(pids.len(), 3);
    group.stop();
    group.set_deadline(Some(asked + LONG));
    assert_eq!(group.wait_timeout(PATIENCE).unwrap().signal(), Some(libc::SIGKILL));
    assert!(asked.elapsed() >= Duration::from_millis(300));
    assert!(all_gone(&pids));
}

#[test]
fn a_signal_reaches_the_command() {
    let (group, _lines) = start(["sh", "-c", "trap 'exit 3' USR1; echo up; while :; do sleep 0.1; done"], LONG);
    group.signal(Signal::USR1);
    assert_eq!(group.wait_timeout(PATIENCE).unwrap().code(), Some(3));
}

#[test]
fn a_command_outlives_the_thread_that_started_it_but_not_its_handle() {
    let (group, _lines) = std::thread::spawn(|| start(["sh", "-c", STUBBORN], LONG)).join().unwrap();
    assert_eq!(group.wait_timeout(Duration::from_millis(200)), None);
    let pids = group.pids(&Table::read());
    drop(group);
    wait_until("the processes to end", 60, || all_gone(&pids));
}

#[test]
fn the_watchdog_holds_none_of_the_supervisors_locks() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let held = file.reopen().unwrap();
    held.lock().unwrap();
    let _running = start(["sh", "-c", STUBBORN], LONG);
    drop(held);
    wait_until("the lock to be free", 60, || file.as_file().try_lock().is_ok());
}

#[test]
fn the_group_dies_with_its_watchdog() {
    let (group, mut lines) = start(["sh", "-c", "trap '' TERM; sleep 600 & echo up; echo $PPID; wait"], LONG);
    let watchdog = lines.next().unwrap().unwrap().parse().unwrap();
    rustix::process::kill_process(pid(watchdog), Signal::KILL).unwrap();
    assert_eq!(group.wait_timeout(PATIENCE).unwrap().signal(), Some(libc::SIGKILL));
    assert!(lines.next().is_none(), "the pipe closes when its last writer has ended");
}

#[test]
#[cfg(target_os = "linux")]
fn the_watchdog_does_not_look_like_its_supervisor() {
    let (_group, mut lines) = start(["sh", "-c", "echo up; echo $PPID; exec sleep 600"], LONG);
    let watchdog = lines.next().unwrap().unwrap();
    for file in ["comm", "cmdline"] {
        let name = std::fs::read_to_string(format!("/proc/{watchdog}/{file}")).unwrap();
        assert_eq!(name.trim_end_matches(['\0', '\n']), "tg-watchdog");
    }
}

/// Runs `test` again in a process of its own, where this function supervises a command until it is killed.
fn supervisor(test: &str, freeze_with_deadline: bool) -> (Daemon, Vec<u32>) {
    if std::env::var_os("BE_THE_SUPERVISOR").is_some() {
        let (group, _lines) = start(["sh", "-c", STUBBORN], LONG);
        println!("pids {:?} end", group.pids(&Table::read()));
        if freeze_with_deadline {
            group.set_deadline(Some(Instant::now() + Duration::from_millis(500)));
            rustix::process::kill_process(rustix::process::getpid(), Signal::STOP).unwrap();
        }
        std::thread::sleep(LONG);
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    let daemon = Daemon::spawn(again.args(["--exact", test, "--nocapture"]).env("BE_THE_SUPERVISOR", "1"));
    let list =
        eventually("the pids", 60, || Some(daemon.log().split_once("pids [")?.1.split_once("] end")?.0.to_owned()));
    (daemon, list.split(", ").map(|number| number.parse().unwrap()).collect())
}

#[test]
fn nothing_survives_a_killed_supervisor() {
    let (mut daemon, pids) = supervisor("nothing_survives_a_killed_supervisor", false);
    assert!(pids.len() == 3 && !all_gone(&pids));
    daemon.stop(Signal::KILL);
    wait_until("the processes to end", 60, || all_gone(&pids));
}

#[test]
fn a_deadline_holds_while_the_supervisor_is_frozen() {
    let (mut daemon, pids) = supervisor("a_deadline_holds_while_the_supervisor_is_frozen", true);
    wait_until("the processes to end", 60, || all_gone(&pids));
    assert_eq!(daemon.exit_status(), None);
}
