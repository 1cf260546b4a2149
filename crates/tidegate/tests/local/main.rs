//! The real binary on local processes, as the demo, as quivr-autoscaler, and setting itself up.

mod connect;
mod demo;
mod fleet;
mod quivr;

const BINARY: &str = env!("CARGO_BIN_EXE_tidegate");

fn is_alive(pid: u32) -> bool {
    rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid.cast_signed()).unwrap()).is_ok()
}
