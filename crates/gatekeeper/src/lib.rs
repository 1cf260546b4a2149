//! The server's side of tidegate's blue/green gate.
//!
//! [`State`] makes every decision, without I/O. [`Gates`] runs one task for each gate, which applies calls to the
//! stored state in batches and answers them only after a compare-and-set has stored the result. Any number of nodes
//! can therefore serve one gate.

mod config;
mod error;
mod gates;
mod keeper;
mod replica;
mod state;
mod status;
mod view;

pub use config::{ConfigError, GateConfig, Membership, WhenUnreachable};
pub use error::GateError;
pub use gates::Gates;
pub use state::{Context, State};
pub use status::{GateStatus, MemberStatus, Step, StepStatus, SwitchRequest, SwitchStarted, SwitchStatus};
pub use view::{FailedSwitch, GateView, Role};

/// The most members that one gate admits.
pub const MOST_MEMBERS: usize = 5_000;

fn unix_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
