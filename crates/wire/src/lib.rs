//! What tidegate's parts say to each other: agent reports, gate messages and queue readings. Nothing here does I/O.

pub mod gate;
pub mod reading;
#[cfg(feature = "settings")]
pub mod setting;
