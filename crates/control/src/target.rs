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

    /// Why it cannot run every count from `min` to `max`.
    pub fn objections(self, service: &Service) -> impl Iterator<Item = String> {
        let (Bounds { min, max }, target) = (self.honours(), &self.facts.target);
        let too_low = (service.min < min).then(|| format!("{target} cannot go below {min}: raise `min`"));
        too_low.into_iter().chain((service.max > max).then(|| format!("{target} cannot go above {max}: lower `max`")))
    }

    /// What the platform warns of, and a `max` above a limit that may or may not have been raised.
    pub fn warnings(self, service: &Service) -> impl Iterator<Item = String> {
        let usual = self.status.usual_ceiling.filter(|&usual| service.max > usual && self.status.ceiling.is_none());
        let target = &self.facts.target;
        let doubt = usual.map(|usual| {
            format!("{target} usually allows at most {usual} replicas: lower `max`, unless the limit was raised")
        });
        self.status.warnings.clone().into_iter().chain(doubt)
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
