//! The main job with the real binary: real queues scale real workers.

mod app;
mod outages;
mod restarts;
mod running_work;
mod zero;

const TIDEGATE: &str = env!("CARGO_BIN_EXE_tidegate");
