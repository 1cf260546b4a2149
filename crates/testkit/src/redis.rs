//! A Redis server of a test's own.

use crate::{Daemon, Signal};
use std::net::TcpStream;
use std::process::Command;
use tempfile::TempDir;

pub struct Redis {
    server: Option<Daemon>,
    port: u16,
    arguments: Vec<String>,
    folder: TempDir,
}

impl Redis {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts with further arguments for `redis-server`.
    pub fn start_with(arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(ToString::to_string).collect();
        let mut redis = Self { server: None, port: crate::free_port(), arguments, folder: TempDir::new().unwrap() };
        redis.resume();
        redis
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs one command through `redis-cli`, and gives its trimmed output.
    pub fn command(&self, words: &[&str]) -> String {
        crate::run(Command::new("redis-cli").args(["-u", &self.url()]).args(words)).trim().to_owned()
    }

    /// Enqueues jobs as Sidekiq stores them, which no real worker could run.
    pub fn enqueue_sidekiq(&self, queue: &str, count: usize) {
        let (key, job) = (format!("queue:{queue}"), format!(r#"{{"enqueued_at":{}}}"#, crate::now()));
        self.command(&["SADD", "queues", queue]);
        self.command(&["LPUSH", &key].into_iter().chain(std::iter::repeat_n(job.as_str(), count)).collect::<Vec<_>>());
    }

    /// Saves the data and stops, until [`Redis::resume`].
    pub fn stop(&mut self) {
        self.command(&["SAVE"]);
        self.server.take().expect("a running Redis").stop(Signal::TERM);
    }

    pub fn resume(&mut self) {
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &self.port.to_string(), "--save", "", "--dir"]);
        self.server = Some(Daemon::spawn(command.arg(self.folder.path()).args(&self.arguments)));
        crate::wait_until("Redis to listen", 30, || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }
}
