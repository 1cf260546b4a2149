//! A service's settings as they stand: the file, the operators' adjustments, and then the calendar.

use crate::status::Limits;
use crate::{Adjustments, Pin};
use std::sync::Arc;
use tidegate_config::Service;
use tidegate_guards::schedule;
use tidegate_policy::{Bounds, Observation};

/// The file's service with its adjustments applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Settled {
    pub file: Arc<Service>,
    pub service: Arc<Service>,
    pub adjustments: Adjustments,
    /// Every service is paused.
    pub all_paused: bool,
    /// Why the overrides are not in force, when another key of the file has come to contradict them.
    pub conflict: Option<String>,
}

impl Settled {
    pub fn new(name: &str, file: Arc<Service>, adjustments: Adjustments, all_paused: bool) -> Self {
        let adjustments = adjustments.current(&file);
        let applied = (!adjustments.overrides.is_empty()).then(|| adjustments.apply(name, &file));
        let (service, conflict) = match applied {
            None => (file.clone(), None),
            Some(Ok(service)) => (Arc::new(service), None),
            Some(Err(fault)) => (file.clone(), Some(format!("its overrides are not in force: {fault}"))),
        };
        Self { file, service, adjustments, all_paused, conflict }
    }

    pub fn is_paused(&self) -> bool {
        self.all_paused || self.adjustments.paused
    }

    pub fn pin(&self, at: f64) -> Option<Pin> {
        self.adjustments.pin.filter(|pin| at < pin.until)
    }

    /// `honoured` are the counts that the platform can run.
    pub(crate) fn limits(&self, at: f64, boot: f64, honoured: Bounds) -> Limits {
        let Service { min, max, max_wait, .. } = *self.service;
        let now = schedule::in_force(&self.service.schedule, at, boot, schedule::Limits { min, max, max_wait });
        let floor = self.service.floor().max(honoured.min);
        let max = now.max.min(honoured.max).max(floor);
        Limits {
            min: now.min.clamp(floor, max),
            max,
            max_wait_ms: now.max_wait.map(|wait| wait.seconds() * 1000.0),
            rule: self.service.rule.name().into(),
            schedules: now.names,
        }
    }

    /// Puts whatever differs from the file on the line, so that it replays with the file alone.
    pub(crate) fn stamp(&self, limits: &Limits, seen: &mut Observation) {
        let file = &self.file;
        seen.min = Some(limits.min).filter(|&min| min != file.min);
        seen.max = Some(limits.max).filter(|&max| max != file.max);
        seen.max_wait_ms =
            limits.max_wait_ms.filter(|&ms| Some(ms) != file.max_wait.map(|wait| wait.seconds() * 1000.0));
        seen.rule = (self.service.rule != file.rule).then(|| self.service.rule.clone());
    }
}
