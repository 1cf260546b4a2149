//! The gate, through the real binary.

mod library;
mod nodes;
mod run;
mod services;
mod sidekiq;
mod switch;

use serde_json::Value;
use std::process::Command;
use tidegate_testkit::{Daemon, Signal, Tidegate, eventually, wait_until};

const BINARY: &str = env!("CARGO_BIN_EXE_tidegate");
const GATE_TOKEN: &str = "a-gate-token-for-tests-only";
/// Seconds to wait for anything, which is generous because the machine may be busy.
const PATIENCE: u64 = 90;

/// Notes its start and stop in `events`. While `hold` exists, it is slow to stop.
const WORKER: &str = r#"
    trap 'echo "$TIDEGATE_CLUSTER drains" >> events; while [ -e hold ]; do sleep 0.05; done
          echo "$TIDEGATE_CLUSTER stops" >> events; exit 0' TERM
    echo $$ > "$TIDEGATE_CLUSTER.pid"
    echo "$TIDEGATE_CLUSTER starts" >> events
    while :; do sleep 0.05; done"#;

fn gate_config(settings: &str) -> String {
    format!("[gate.jobs]\nclusters = [\"blue\", \"green\"]\ntoken = \"{GATE_TOKEN}\"\n{settings}\n")
}

/// A server with the gate `jobs`, and what the tests do with it.
struct Site(Tidegate);

impl std::ops::Deref for Site {
    type Target = Tidegate;

    fn deref(&self) -> &Tidegate {
        &self.0
    }
}

impl Site {
    fn with_blue_active(settings: &str) -> Self {
        Self::with_blue_active_on("", settings)
    }

    /// The first switch is made under a short lease, which shortens the listening that comes before it.
    fn with_blue_active_on(server: &str, settings: &str) -> Self {
        let mut site = Self(Tidegate::serve(BINARY, &format!("{server}\n{}", gate_config("lease = \"1s\""))));
        site.switch(&["blue"]);
        site.write_config(&format!("{server}\n{}", gate_config(settings)));
        site.restart(Signal::TERM);
        site
    }

    fn restart(&mut self, signal: Signal) {
        self.0.stop(signal);
        self.0.start();
    }

    fn switch_command(&self, arguments: &[&str]) -> Command {
        self.command(&[&["gate", "switch", "jobs"], arguments].concat())
    }

    #[track_caller]
    fn switch(&self, arguments: &[&str]) -> String {
        tidegate_testkit::run(&mut self.switch_command(arguments))
    }

    fn run_command(&self, cluster: &str, arguments: &[&str]) -> Command {
        let mut command = self.command(&[&["gate", "run", "jobs", "--cluster", cluster], arguments].concat());
        command.env("TIDEGATE_TOKEN", GATE_TOKEN).env_remove("TIDEGATE_ADMIN_TOKEN");
        command
    }

    fn supervise(&self, cluster: &str, script: &str) -> Daemon {
        Daemon::spawn(&mut self.run_command(cluster, &["--", "sh", "-c", script]))
    }

    /// A working [`WORKER`] in blue, and one that stands by in green.
    fn both_workers(&self) -> [Daemon; 2] {
        let workers = ["blue", "green"].map(|cluster| self.supervise(cluster, WORKER));
        self.wait_for_events(&["blue starts"]);
        self.wait_for_gate("both members", |gate| gate["members"][1].is_object());
        workers
    }

    fn gate(&self) -> Value {
        self.get("/v1/gates/jobs")
    }

    #[track_caller]
    fn wait_for_gate(&self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(what, PATIENCE, || Some(self.gate()).filter(&wanted))
    }

    /// What a worker that only polls would see.
    fn active(&self) -> String {
        let request = tidegate_testkit::http().get(self.url() + "/v1/gates/jobs/active");
        let mut reply = request.header("Authorization", format!("Bearer {GATE_TOKEN}")).call().unwrap();
        assert_eq!((reply.status().as_u16(), reply.body().mime_type()), (200, Some("text/plain")));
        reply.body_mut().read_to_string().unwrap()
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.folder().join(file)).unwrap_or_default()
    }

    fn events(&self) -> Vec<String> {
        self.read("events").lines().map(String::from).collect()
    }

    #[track_caller]
    fn wait_for_events(&self, expected: &[&str]) {
        wait_until(&format!("the events {expected:?}"), PATIENCE, || self.events().len() >= expected.len());
        assert_eq!(self.events()[..expected.len()], *expected);
    }

    fn hold(&self, is_held: bool) {
        let file = self.folder().join("hold");
        if is_held { std::fs::write(file, "") } else { std::fs::remove_file(file) }.unwrap();
    }

    /// Whether the [`WORKER`] that started last in a cluster is alive.
    fn is_running(&self, cluster: &str) -> bool {
        let pid = rustix::process::Pid::from_raw(self.read(&format!("{cluster}.pid")).trim().parse().unwrap());
        rustix::process::test_kill_process(pid.unwrap()).is_ok()
    }
}

#[track_caller]
fn exit_code(process: &mut Daemon) -> Option<i32> {
    eventually("a process to end", PATIENCE, || process.exit_status()).code()
}

/// Runs a command that must fail, and gives all that it printed.
#[track_caller]
fn refusal(command: &mut Command) -> String {
    let mut process = Daemon::spawn(command);
    assert_eq!(exit_code(&mut process), Some(1));
    process.log()
}
