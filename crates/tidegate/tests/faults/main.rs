//! The real binary under faults and bad input. Each test's name states the outcome.

mod clocks;
mod crashes;
mod database;
mod limits;
mod nodes;
mod outside;
mod relay;
mod scene;

const TIDEGATE: &str = env!("CARGO_BIN_EXE_tidegate");
/// Seconds to wait for what should happen, on a loaded machine.
const PATIENCE: u64 = 90;
