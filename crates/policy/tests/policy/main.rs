//! The policy through its public interface. Whole days of `auto` are in the simulator's scenarios.

mod backlog;
mod band;
mod missing_data;
mod properties;
mod protect;
mod reasons;
mod state;
mod zero;

use tidegate_policy::{Decision, Kind, Observation, Policy, Rule, Settings};
use tidegate_wire::setting::Duration;

const START: f64 = 1_799_020_800.0;

fn settings(rule: Rule, min: u32, max: u32) -> Settings {
    Settings { rule, min, ..Settings::new(Kind::Worker, 30.0, max) }
}

fn every_rule() -> [Rule; 3] {
    let backlog = tidegate_policy::Backlog { downscale_window: seconds(20), ..tidegate_policy::Backlog::new(10) };
    let band = tidegate_policy::Band { down_delay: seconds(20), ..tidegate_policy::Band::new(seconds(1), seconds(5)) };
    [Rule::Auto, Rule::Backlog(backlog), Rule::Band(band)]
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A line that says nothing about the work.
fn blank(second: u32, replicas: u32) -> Observation {
    Observation { at: START + f64::from(second), replicas, ready: Some(replicas), ..Observation::default() }
}

fn idle(second: u32, replicas: u32) -> Observation {
    Observation { waiting: Some(0), wait_ms: Some(0.0), busy: Some(0.0), completed: Some(0), ..blank(second, replicas) }
}

/// Five jobs a second pass through four replicas of five slots, behind a standing queue.
fn steady(second: u32) -> Observation {
    Observation { waiting: Some(60), wait_ms: Some(12_000.0), busy: Some(20.0), completed: Some(5), ..blank(second, 4) }
}

/// Applies each target, and returns the decisions.
fn drive(
    policy: &mut Policy,
    mut replicas: u32,
    seconds: std::ops::Range<u32>,
    line: impl Fn(u32, u32) -> Observation,
) -> Vec<Decision> {
    let step = |second| {
        let decision = policy.decide(&line(second, replicas));
        replicas = decision.target;
        decision
    };
    seconds.map(step).collect()
}

/// The first second at which the target is `count`.
fn reaches(decisions: &[Decision], count: u32) -> Option<u32> {
    decisions.iter().find(|decision| decision.target == count).map(|decision| (decision.at - START) as u32)
}
