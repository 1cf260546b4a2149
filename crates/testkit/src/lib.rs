//! Real servers on loopback for tidegate's tests and benchmarks. Everything here panics on failure.

pub mod bench;
mod daemon;
mod postgres;
mod redis;
mod tidegate;

pub use daemon::Daemon;
pub use postgres::Postgres;
pub use redis::Redis;
pub use rustix::process::Signal;
pub use tidegate::{ADMIN_TOKEN, Tidegate};

use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A loopback port that no other test, in any process, will be given while this one runs.
pub fn free_port() -> u16 {
    static HELD: Mutex<Vec<File>> = Mutex::new(Vec::new());
    let folder = std::env::temp_dir().join(format!("tidegate-test-ports-{}", rustix::process::getuid().as_raw()));
    std::fs::create_dir_all(&folder).expect("a writable temporary folder");
    // Below the ephemeral range, so that no outgoing connection takes the port first.
    let free = (11_000..21_000).find(|port: &u16| {
        let lock = File::create(folder.join(port.to_string())).expect("a lock file");
        let is_free = lock.try_lock().is_ok() && TcpListener::bind(("127.0.0.1", *port)).is_ok();
        if is_free {
            HELD.lock().unwrap().push(lock);
        }
        is_free
    });
    free.expect("a free port")
}

/// Polls until `probe` gives a value, and panics with `what` after `seconds`.
#[track_caller]
pub fn eventually<T>(what: &str, seconds: u64, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up after {seconds} s waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Polls until `probe` is true, and panics with `what` after `seconds`.
#[track_caller]
pub fn wait_until(what: &str, seconds: u64, mut probe: impl FnMut() -> bool) {
    eventually(what, seconds, || probe().then_some(()));
}

/// Something that `scripts/install-test-tools` installs, such as `python/bin/python`, `node/node_modules` or
/// `conda/bin/nomad`.
pub fn tool(path: &str) -> PathBuf {
    let default = || std::env::home_dir().expect("a home folder").join(".cache/tidegate-test-tools");
    let tool = std::env::var_os("TIDEGATE_TEST_TOOLS").map_or_else(default, PathBuf::from).join(path);
    assert!(tool.exists(), "{} is missing: run scripts/install-test-tools --full", tool.display());
    tool
}

/// A path from the repository's root.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Runs a command to its end and gives its standard output; panics with both outputs if it fails.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} ended with {}:\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}

/// An HTTP client that treats every status as an answer, follows no redirect and uses no proxy.
pub fn http() -> ureq::Agent {
    let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
    config.timeout_global(Some(Duration::from_secs(30))).build().into()
}

/// Unix seconds.
pub fn now() -> f64 {
    std::time::UNIX_EPOCH.elapsed().expect("a clock after 1970").as_secs_f64()
}
