//! Child process groups that never outlive their supervisor, on Linux and macOS, without an async runtime.
//!
//! ```
//! use std::{process::Command, time::Duration};
//! use tidegate_process::{Group, Signal, Stop};
//!
//! let mut command = Command::new("sleep");
//! command.arg("600");
//! let group = Group::spawn(command, Stop { signal: Signal::TERM, grace: Duration::from_secs(30) }, None)?;
//! group.stop();
//! assert!(!group.wait().success());
//! # std::io::Result::Ok(())
//! ```
//!
//! A small watchdog process stands between the supervisor and each command. It kills the command's process group
//! when the supervisor goes away, even by `kill -9`, or when a deadline passes. On Linux it also adopts and kills
//! descendants that left the group.

mod group;
mod program;
mod table;
mod title;
mod watchdog;

pub use group::{Group, Stop, reap_strays};
pub use program::why_unrunnable;
pub use rustix::process::Signal;
pub use table::Table;
