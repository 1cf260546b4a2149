//! tidegate's scaling rules: observations in, a decision with its reasons out.

mod auto;
mod backlog;
mod band;
mod decision;
mod forecast;
mod learn;
mod line;
mod observation;
mod policy;
mod protect;
mod reason;
mod settings;
mod words;
mod zero;

pub use backlog::{Backlog, BacklogHistory, BacklogOutcome};
pub use band::Band;
pub use decision::Decision;
pub use observation::Observation;
pub use policy::{Learned, Policy, State};
pub use reason::{Plan, Reason, WebPlan};
pub use settings::{Bounds, Invalid, Kind, Rule, Settings};
