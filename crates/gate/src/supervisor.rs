//! Runs a command only while its cluster is active. This is the core of `tidegate gate run`.
//!
//! ```no_run
//! use tidegate_gate::Server;
//! use tidegate_gate::supervisor::{DEFAULT_STOP, Supervisor};
//!
//! let supervisor = Supervisor {
//!     server: Server::from_env("jobs")?,
//!     cluster: "blue".into(),
//!     command: vec!["bin/jobs".into()],
//!     stop: DEFAULT_STOP,
//!     hooks: None,
//! };
//! std::process::exit(supervisor.run()?.into());
//! # Ok::<(), tidegate_gate::Error>(())
//! ```

mod hooks;
mod preset;
mod run;

pub use preset::{DEFAULT_STOP, PRESETS, Preset};
pub use tidegate_process::{Signal, Stop};

use crate::Server;
use std::ffi::OsString;

/// A command, and the gate that decides when it works.
#[derive(Debug)]
pub struct Supervisor {
    /// The gate to join.
    pub server: Server,
    /// This cluster's name.
    pub cluster: String,
    /// The program and its arguments. It finds `TIDEGATE_CLUSTER` and, unless there are hooks, `TIDEGATE_GENERATION`
    /// in its environment. It may be empty if there are hooks.
    pub command: Vec<OsString>,
    /// How the command is stopped.
    pub stop: Stop,
    /// With hooks, the command starts at once and stays up, and the hooks switch its work on and off.
    pub hooks: Option<Hooks>,
}

/// Shell commands for a process that stays up. They never run at once, and one that fails is repeated each second.
///
/// Each has the grace period to end, and what it leaves running is stopped.
///
/// They find `TIDEGATE_CLUSTER`, `TIDEGATE_GENERATION` and the command's `TIDEGATE_PID` in their environment.
#[derive(Clone, Debug)]
pub struct Hooks {
    /// Makes the process take work. After 30 seconds of failures, the supervisor gives up and ends.
    pub on_activate: String,
    /// Returns once the process takes no work and holds none. A switch waits until it succeeds.
    pub on_deactivate: String,
}
