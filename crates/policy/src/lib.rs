//! tidegate's scaling rules: observations in, a decision with its reasons out.

mod backlog;
mod band;
mod decision;
mod observation;
mod policy;
mod reason;
mod settings;

pub use backlog::{Backlog, BacklogHistory, BacklogOutcome};
pub use band::Band;
pub use decision::Decision;
pub use observation::Observation;
pub use policy::{Learned, Policy, State};
pub use reason::Reason;
pub use settings::{Bounds, Invalid, Kind, Rule, Settings};
