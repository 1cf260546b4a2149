//! What stands between the policy's target and a platform. Like the policy, it has no clock and does no I/O.

pub mod budget;
mod hold;
mod outside;
mod review;
mod running;
pub mod schedule;
mod situation;
mod zero;

pub use hold::Hold;
pub use review::{Guards, Verdict};
pub use situation::{Cluster, Grace, Job, Occupant, Running, Situation, Waker};
