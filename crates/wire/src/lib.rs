//! What tidegate's parts say to each other: agent reports, gate messages and queue readings. Nothing here does I/O.

pub mod compact;
mod digits;
pub mod gate;
pub mod histogram;
pub mod host;
pub mod reading;
pub mod request_start;
#[cfg(feature = "settings")]
pub mod setting;
pub mod stock;
