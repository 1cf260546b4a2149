//! tidegate's scaling rules: observations in, a decision with its reasons out.
//!
//! Nothing here reads a clock or does I/O, so the server, the simulator and a replay all decide alike.
//!
//! ```
//! use tidegate_policy::{Kind, Observation, Policy, Settings};
//!
//! let mut policy = Policy::new(Settings::new(Kind::Worker, 30.0, 10));
//! let (waiting, wait_ms) = (Some(120), Some(20_000.0));
//! let decision = policy.decide(&Observation { at: 1.8e9, replicas: 2, waiting, wait_ms, ..Observation::default() });
//! assert_eq!(decision.target, 4, "{decision}");
//! ```

mod auto;
mod backlog;
mod band;
mod decision;
mod forecast;
mod learn;
mod learned;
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
pub use learned::Learned;
pub use observation::Observation;
pub use policy::{Policy, State};
pub use reason::{Plan, Reason, WebPlan};
pub use settings::{Bounds, Invalid, Kind, Rule, Settings};
