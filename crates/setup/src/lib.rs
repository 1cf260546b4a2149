//! Writes a first tidegate configuration from an application's folder or from a platform.
//!
//! Both ways find `Process`es, turn them into a `Draft` without I/O, and save that after showing it.

mod connect;
mod dialogue;
mod draft;
mod init;
mod library;
mod process;
mod project;
mod render;

pub use connect::Connect;
pub use dialogue::{Console, Output, new_token};
pub use init::init;

/// Why a set-up stopped, in words that say what to do and hold no secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl From<tidegate_platforms::Error> for Error {
    fn from(error: tidegate_platforms::Error) -> Self {
        Self(error.message)
    }
}
