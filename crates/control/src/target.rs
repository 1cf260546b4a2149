//! A platform's target, once it has been read.

use std::time::Duration;
use tidegate_config::Service;
use tidegate_guards::Grace;
use tidegate_platforms::{Facts, Status};
use tidegate_policy::{Bounds, Kind};
use tidegate_queues::Stopping;

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub facts: &'a Facts,
    pub status: &'a Status,
}

impl Target<'_> {
    /// The counts that it can run.
    pub fn honours(self) -> Bounds {
        let Self { facts, status } = self;
        Bounds { min: status.floor.unwrap_or(facts.floor), max: status.ceiling.or(facts.ceiling).unwrap_or(u32::MAX) }
    }

    /// Seconds from the stop signal to KILL, if the platform says.
    pub fn grace(self) -> Option<f64> {
        self.status.grace.or(self.facts.grace).as_ref().map(Duration::as_secs_f64)
    }

    /// The shorter of the platform's grace period and the library's; `None` when stopping a replica harms no work.
    pub fn grace_of_jobs(self, service: &Service, stopping: Stopping) -> Option<Grace> {
        // A platform that does not say may give none at all.
        let platform = Grace { seconds: self.grace().unwrap_or(0.0), raised_by: self.facts.grace_raised_by };
        let library = stopping.grace.map(|grace| Grace { seconds: grace.as_secs_f64(), raised_by: stopping.raised_by });
        let shorter = library.filter(|library| library.seconds < platform.seconds).unwrap_or(platform);
        (service.kind == Kind::Worker && !service.interruptible).then_some(shorter)
    }
}
