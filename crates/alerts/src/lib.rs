//! What tidegate tells the outside world: alerts, a heartbeat, and stock agents' reports passed on.
//!
//! A [`Tracker`] turns the [`Problem`]s of each moment into [`Event`]s, and [`Alerts`] delivers those. Nothing here makes
//! its caller wait, and no URL reaches a log or an error, since URLs are often the credential.

mod client;
mod config;
mod event;
mod forward;
mod heartbeat;
mod message;
mod sender;
mod tracker;

pub use client::Error;
pub use config::{AlertsConfig, ConfigError, Slack, Webhook};
pub use event::{Event, Phase, Problem, ProblemKind, Subject};
pub use forward::Forwarder;
pub use heartbeat::heartbeat;
pub use sender::{Alerts, Tally, send_test};
pub use tracker::Tracker;
