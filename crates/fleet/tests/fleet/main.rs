//! The contract of every platform, in real time, and the fleet's own rules, on a paused clock.

mod contract;
mod histories;
mod model;
mod outside;
mod quota;
mod stage;
mod writes;

use std::sync::Arc;
use std::time::Duration;
use tidegate_fleet::{Fleet, FleetState, Running};
use tidegate_platforms::Change;

fn start(fleet: &Fleet) -> Running {
    fleet.start(Arc::new(|| true))
}

fn to(count: u32) -> Change {
    Change { count, reason: "a test".into(), ..Change::default() }
}

fn state(running: &Running) -> FleetState {
    running.watch().borrow().clone()
}

fn replicas(state: &FleetState) -> Option<u32> {
    state.status.as_ref().map(|status| status.replicas)
}

async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

async fn until(running: &Running, what: &str, wanted: impl Fn(&FleetState) -> bool) -> FleetState {
    let mut states = running.watch();
    let reached = tokio::time::timeout(Duration::from_secs(120), states.wait_for(wanted)).await;
    reached.unwrap_or_else(|_| panic!("no {what}: {:#?}", state(running))).unwrap().clone()
}
