//! tidegate's scaling rules: observations in, a decision with its reasons out.

mod observation;

pub use observation::Observation;
