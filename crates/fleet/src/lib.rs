//! Time-outs, retries, quotas and read-back above any tidegate platform.
//!
//! [`Fleets`] opens a [`Fleet`] for each target, and lets those with one credential share a quota and their reads.
//! A started fleet is [`Running`]: it polls, writes what it is asked to, and publishes a [`FleetState`].

mod account;
mod batch;
mod caller;
mod count;
mod fleet;
mod running;
mod tracker;

pub use count::OutsideChange;
pub use fleet::{Fleet, Fleets};
pub use running::{Permit, Running};
pub use tracker::FleetState;
