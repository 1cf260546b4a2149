//! Makes room for a protected service that is missing its promise, on the guess that the two share a dependency.

use crate::Reason;
use crate::line::Line;
use serde::{Deserialize, Serialize};

/// Each cut keeps this share of the replicas, and gets this many seconds to show its effect.
const CUT: f64 = 0.7;
const CUT_EVERY: f64 = 30.0;
/// Seconds that the protected service must be in time, besides a boot, before each step back up.
const RECOVERY: f64 = 60.0;
/// A step to near the count that did harm waits this many times as long, and twice that for each relapse.
const WARY: f64 = 5.0;
const LONGEST_WAIT: f64 = 3600.0;
/// Once it has recovered, it must be late for this many seconds. One that keeps its promise is still late now and then.
const RELAPSE: f64 = 20.0;
/// Lateness within this many seconds of a step up gets no such benefit of the doubt.
const BLAME: f64 = 300.0;
/// Seconds until a ceiling that nothing reaches is forgotten.
const FORGET: f64 = 600.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Ceiling {
    service: String,
    count: u32,
    /// The count at which the protected service last became late, until that has been passed without harm.
    harmful: Option<u32>,
    relapses: u32,
    moved_at: f64,
    late_at: f64,
    /// When the present lateness began, while it is too short to be a relapse.
    doubted_since: Option<f64>,
    bound_at: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Protect(Option<Ceiling>);

impl Protect {
    /// Holds `wanted` under the ceiling. `late` names a protected service that is missing its promise now.
    pub fn apply(&mut self, line: &Line, late: Option<&str>, boot: f64, wanted: u32, reasons: &mut Vec<Reason>) -> u32 {
        match (late, &mut self.0) {
            (Some(service), ceiling) => ceiling.get_or_insert_default().lower(line, service),
            (None, Some(ceiling)) if line.at - ceiling.bound_at.max(ceiling.late_at) > FORGET => self.0 = None,
            (None, Some(ceiling)) => ceiling.raise(line, boot),
            (None, None) => {}
        }
        let Some(ceiling) = self.0.as_mut().filter(|ceiling| wanted > ceiling.count) else { return wanted };
        ceiling.bound_at = line.at;
        let (service, recovering) = (ceiling.service.clone(), late.is_none());
        reasons.push(Reason::Protecting { wanted, ceiling: ceiling.count, service, recovering });
        ceiling.count
    }
}

impl Ceiling {
    fn lower(&mut self, line: &Line, service: &str) {
        let (first, relapse) = (self.count == 0, line.at - self.late_at > RECOVERY);
        let was_just_raised = self.moved_at > self.late_at && line.at - self.moved_at < BLAME;
        if !first && relapse && !was_just_raised && line.at - *self.doubted_since.get_or_insert(line.at) < RELAPSE {
            return;
        }
        if first || relapse {
            self.relapses = if self.harmful.is_some() { self.relapses.saturating_add(1) } else { 0 };
            self.harmful = Some(line.ready);
        }
        if first || relapse || line.at - self.moved_at >= CUT_EVERY {
            // Replicas that are still booting have done no harm yet, but would.
            let running = if first { line.ready } else { line.ready.min(self.count) };
            (self.count, self.moved_at) = (((CUT * f64::from(running)) as u32).max(1), line.at);
        }
        service.clone_into(&mut self.service);
        self.late_at = line.at;
    }

    fn raise(&mut self, line: &Line, boot: f64) {
        self.doubted_since = None;
        let growth = if self.harmful.is_some() { self.count / 4 } else { self.count / 2 };
        let next = self.count.saturating_add(growth.max(1));
        let risky = self.harmful.is_some_and(|harmful| next >= harmful && self.count < harmful);
        let caution = if risky { WARY * f64::from(1 << self.relapses.min(8)) } else { 1.0 };
        let wait = ((RECOVERY + boot) * caution).min(LONGEST_WAIT);
        if line.at - self.moved_at.max(self.late_at) >= wait && line.replicas >= self.count {
            self.harmful = self.harmful.filter(|&harmful| self.count <= harmful);
            (self.count, self.moved_at) = (next, line.at);
        }
    }
}
