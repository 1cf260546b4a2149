//! Read and set replica counts on the platforms that tidegate supports.

pub mod command;
pub mod local;
mod platform;

pub use platform::{Change, Error, ErrorKind, Facts, Finding, Platform, Replica, Status};
