//! The real binary, serving from a folder of its own.

use crate::{Daemon, Signal};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use tempfile::TempDir;

pub const ADMIN_TOKEN: &str = "an-admin-token-for-tests-only";

pub struct Tidegate {
    server: Option<Daemon>,
    binary: PathBuf,
    port: u16,
    environment: Vec<(String, String)>,
    folder: TempDir,
}

impl Tidegate {
    /// Writes `tidegate.toml` and starts nothing. `config` follows an open `[server]` table that sets `listen`.
    pub fn new(binary: impl Into<PathBuf>, config: &str) -> Self {
        let (binary, port, folder) = (binary.into(), crate::free_port(), TempDir::new().unwrap());
        let tidegate = Self { server: None, binary, port, environment: Vec::new(), folder };
        tidegate.write_config(config);
        tidegate
    }

    /// [`Tidegate::new`], then [`Tidegate::start`].
    pub fn serve(binary: impl Into<PathBuf>, config: &str) -> Self {
        let mut tidegate = Self::new(binary, config);
        tidegate.start();
        tidegate
    }

    /// Sets a variable for the server and for every command.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    pub fn write_config(&self, config: &str) {
        let text = format!("[server]\nlisten = \"127.0.0.1:{}\"\n{config}", self.port);
        std::fs::write(self.folder().join("tidegate.toml"), text).unwrap();
    }

    /// Starts `tidegate serve`, and waits until it is ready.
    pub fn start(&mut self) {
        self.start_as(&mut self.command(&["serve"]));
    }

    /// Starts the server by a command of the caller's own, and waits until it is ready.
    pub fn start_as(&mut self, command: &mut Command) {
        let (mut server, probe) = (Daemon::spawn(command), format!("{}/readyz", self.url()));
        crate::wait_until("tidegate to be ready", 60, || {
            assert_eq!(server.exit_status(), None, "tidegate ended at start-up");
            crate::http().get(&probe).call().is_ok_and(|reply| reply.status() == 200)
        });
        self.server = Some(server);
    }

    /// Starts the server with a wall clock of its own, which is `offset` seconds ahead.
    pub fn start_with_clock(&mut self, offset: i64) {
        let library = crate::run(Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]));
        let faked = [("LD_PRELOAD", library.trim()), ("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")];
        self.set_clock(offset);
        self.start_as(self.command(&["serve"]).envs(faked).env("FAKETIME_TIMESTAMP_FILE", self.folder().join("clock")));
    }

    /// Makes the clock of [`Tidegate::start_with_clock`] jump.
    pub fn set_clock(&self, offset: i64) {
        let draft = self.folder().join("clock.new");
        std::fs::write(&draft, format!("{offset:+}\n")).unwrap();
        std::fs::rename(draft, self.folder().join("clock")).unwrap();
    }

    /// Runs the server ten minutes ago until `service` has seen its platform, so that its target is no longer new.
    pub fn age_target(&mut self, service: &str) {
        self.age_targets(&[service]);
    }

    pub fn age_targets(&mut self, services: &[&str]) {
        self.start_with_clock(-600);
        for service in services {
            self.wait_for(service, "its platform's count", 60, |state| {
                let reason = state["decision"]["reason"].as_str().unwrap();
                !reason.contains("the platform's count") && !reason.contains("no node runs it")
            });
        }
        assert!(self.stop(Signal::TERM).success());
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.server.as_mut().expect("a started server").stop(signal)
    }

    /// The server's process, as last started.
    pub fn server(&self) -> &Daemon {
        self.server.as_ref().expect("a started server")
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// A `tidegate` command in this folder that finds this server as its admin.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments).current_dir(self.folder()).env("TIDEGATE_URL", self.url());
        command.env("TIDEGATE_ADMIN_TOKEN", ADMIN_TOKEN).env("TIDEGATE_TOKEN", ADMIN_TOKEN);
        command.env("AWS_EC2_METADATA_DISABLED", "true").envs(self.environment.iter().cloned());
        command
    }

    /// Runs a command that must succeed, and gives its standard output.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        crate::run(&mut self.command(arguments))
    }

    /// The JSON at a path, asked for as the admin.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let request = crate::http().get(self.url() + path).header("Authorization", format!("Bearer {ADMIN_TOKEN}"));
        let mut reply = request.call().unwrap_or_else(|error| panic!("GET {path}: {error}"));
        let body = reply.body_mut().with_config().read_to_string().unwrap();
        assert_eq!(reply.status(), 200, "GET {path}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    #[track_caller]
    pub fn service(&self, name: &str) -> Value {
        self.get(&format!("/v1/services/{name}"))
    }

    /// Waits until a service's state satisfies `wanted`, and gives it; shows the last state if it never does.
    #[track_caller]
    pub fn wait_for(&self, name: &str, what: &str, seconds: u64, wanted: impl Fn(&Value) -> bool) -> Value {
        let deadline = crate::now() + seconds as f64;
        crate::eventually(what, seconds + 60, || {
            let state = self.service(name);
            assert!(wanted(&state) || crate::now() < deadline, "no {what} after {seconds} s: {state:#}");
            wanted(&state).then_some(state)
        })
    }
}
