//! tidegate's control loops: one for each service.
//!
//! [`Control`] is the handle. Each step of a service is decided without I/O by its `Pilot`; its `Runner` gathers the
//! inputs, carries out the result and decides when to step again.

mod adjustments;
mod alarms;
mod census;
pub mod check;
mod control;
mod desk;
mod feed;
mod group;
mod jobs;
mod ledger;
mod memory;
mod operate;
mod peers;
mod pilot;
mod plan;
mod problems;
mod runner;
mod settled;
mod signals;
mod status;
mod surroundings;
mod target;
mod workers;

pub use adjustments::{Adjustment, Adjustments, OVERRIDABLE, Override, Pin, Refused, overridable_values};
pub use control::{Control, Receipt};
pub use operate::AdjustError;
pub use plan::Audience;
pub use settled::Settled;
pub use status::{Answer, Counters, Limits, ServiceStatus, State};

/// Unix seconds.
pub fn now() -> f64 {
    // Milliseconds keep stored lines short.
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64 / 1000.0
}
