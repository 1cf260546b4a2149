//! A PostgreSQL server of a test's own.

use crate::{Daemon, Signal, run};
use std::os::unix::process::CommandExt;
use std::process::Command;
use tempfile::TempDir;

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65_534;

pub struct Postgres {
    server: Option<Daemon>,
    port: u16,
    folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let mut postgres = Self { server: None, port: crate::free_port(), folder: TempDir::new().unwrap() };
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(postgres.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let settings = ["--username=postgres", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C"];
        run(postgres.program("initdb").args(settings));
        postgres.resume();
        postgres
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The `postgres` database, as its superuser.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    /// Creates an empty database, and gives its URL.
    pub fn create_database(&self, name: &str) -> String {
        self.sql(&format!("CREATE DATABASE {name}"));
        self.url_of(name)
    }

    /// Runs SQL in the `postgres` database through `psql`, and gives the rows with `|` between columns.
    pub fn sql(&self, sql: &str) -> String {
        let arguments = [&self.url(), "-XAtq", "--set=ON_ERROR_STOP=1", "--command", sql];
        run(self.program("psql").args(arguments)).trim().to_owned()
    }

    /// Stops, dropping every connection, until [`Postgres::resume`].
    pub fn stop(&mut self) {
        self.server.take().expect("a running PostgreSQL").stop(Signal::INT);
    }

    pub fn resume(&mut self) {
        let port = self.port.to_string();
        let settings = ["-h", "127.0.0.1", "-p", &port, "-k", "", "-F", "-c", "shared_buffers=32MB"];
        self.server = Some(Daemon::spawn(self.program("postgres").args(settings)));
        let is_ready = || self.program("pg_isready").args(["-q", "-d", &self.url()]).status().unwrap().success();
        crate::wait_until("PostgreSQL to accept connections", 60, is_ready);
    }

    fn url_of(&self, database: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{database}", self.port)
    }

    fn program(&self, name: &str) -> Command {
        // Debian keeps the server's programs off the PATH.
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let installed = versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists());
        let mut command = Command::new(installed.max().unwrap_or_default().join(name));
        command.env("PGDATA", self.folder.path().join("data")).current_dir(self.folder.path());
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY).env("HOME", self.folder.path());
        }
        command
    }
}

impl Drop for Postgres {
    /// KILL would leave the server's shared memory behind.
    fn drop(&mut self) {
        if let Some(server) = &mut self.server
            && server.exit_status().is_none()
        {
            server.stop(Signal::QUIT);
        }
    }
}
