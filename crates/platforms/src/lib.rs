//! Read and set replica counts on the platforms that tidegate supports.

mod api;
pub mod command;
mod config;
pub mod ecs;
pub mod fly;
mod grant;
pub mod heroku;
pub mod kubernetes;
pub mod local;
pub mod nomad;
mod platform;
pub mod quivr;
mod quota;
pub mod railway;
pub mod render;
mod validate;

pub use config::PlatformConfig;
pub use platform::{Change, Error, ErrorKind, Facts, Finding, Manner, Platform, Replica, Status, Statuses};
pub use quota::{Allowance, Batch, Quota};

/// Something on a platform that could be scaled.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    /// What a config calls it.
    pub id: String,
    /// What people call it.
    pub name: String,
    pub replicas: Option<u32>,
    pub command: Option<String>,
}
