//! How long running jobs have once their replica is told to stop.

use std::time::Duration;
use tidegate_config::Service;
use tidegate_guards::Grace;
use tidegate_platforms::{Facts, Status};
use tidegate_policy::Kind;
use tidegate_queues::Stopping;

pub fn of_platform(facts: &Facts, status: &Status) -> Option<f64> {
    status.grace.or(facts.grace).as_ref().map(Duration::as_secs_f64)
}

/// The shorter of the platform's and the library's; `None` when stopping a replica harms no work.
pub fn of_jobs(service: &Service, facts: &Facts, status: &Status, stopping: Stopping) -> Option<Grace> {
    // A platform that does not say may give none at all.
    let platform = Grace { seconds: of_platform(facts, status).unwrap_or(0.0), raised_by: facts.grace_raised_by };
    let library = stopping.grace.map(|grace| Grace { seconds: grace.as_secs_f64(), raised_by: stopping.raised_by });
    let shorter = library.filter(|library| library.seconds < platform.seconds).unwrap_or(platform);
    (service.kind == Kind::Worker && !service.interruptible).then_some(shorter)
}
