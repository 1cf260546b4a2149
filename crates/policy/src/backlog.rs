//! The `backlog` rule: a replica for each so many waiting jobs, as quivr-autoscaler and KEDA have it.

use crate::line::Line;
use crate::{Bounds, Invalid, Reason};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use tidegate_wire::setting::Duration;

/// A replica for each so many waiting jobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backlog {
    /// The waiting jobs that call for one replica.
    pub per_replica: u64,
    /// The count falls only to the highest that was wanted within this time. Zero turns that off.
    #[serde(default = "Backlog::default_downscale_window")]
    pub downscale_window: Duration,
    /// The least time between two changes, in either direction.
    #[serde(default)]
    pub min_scale_interval: Duration,
    /// While at least this many jobs wait, each change adds a replica. For producers that pause at a fixed depth.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ramp_at: Option<u64>,
}

impl Backlog {
    /// The rule with the defaults of the configuration file.
    pub fn new(per_replica: u64) -> Self {
        let (downscale_window, min_scale_interval) = (Self::default_downscale_window(), Duration::default());
        Self { per_replica, downscale_window, min_scale_interval, ramp_at: None }
    }

    fn default_downscale_window() -> Duration {
        Duration::from_secs(300)
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(self.per_replica > 0, "per_replica", "must be at least 1")?;
        Invalid::unless(self.ramp_at != Some(0), "ramp_at", "must be at least 1; leave it out for no ramp")
    }

    /// The count that the backlog calls for, before any bound, window or interval.
    fn wanted(&self, current: u32, waiting: u64) -> u32 {
        let proportional = u32::try_from(waiting.div_ceil(self.per_replica.max(1))).unwrap_or(u32::MAX);
        let ramping = self.ramp_at.is_some_and(|depth| waiting >= depth);
        if ramping { proportional.max(current.saturating_add(1)) } else { proportional }
    }
}

/// What one step of the `backlog` rule asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BacklogOutcome {
    /// The count is right, or the window keeps it.
    Hold,
    /// This count is wanted, but the last change is too recent.
    Cooldown(u32),
    /// Write this count, then call [`BacklogHistory::wrote`] or, if that fails, [`BacklogHistory::clear`].
    Scale(u32),
}

/// What the `backlog` rule remembers. Times are seconds on any one clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BacklogHistory {
    /// The times and counts that may yet be the window's highest, so the counts descend.
    wanted: VecDeque<(f64, u32)>,
    /// The count last read or written.
    count: Option<u32>,
    written_at: Option<f64>,
}

impl BacklogHistory {
    /// Decides from the count just read from the platform, and the backlog.
    pub fn step(&mut self, rule: &Backlog, bounds: Bounds, now: f64, current: u32, waiting: u64) -> BacklogOutcome {
        if self.count.replace(current) != Some(current) {
            self.clear();
        }
        let wanted = bounds.clamp(rule.wanted(current, waiting));
        let highest = self.highest_in_window(rule.downscale_window.seconds(), now, current, wanted);
        let target = wanted.max(highest.min(current));
        if target == current {
            BacklogOutcome::Hold
        } else if self.written_at.is_some_and(|at| now - at < rule.min_scale_interval.seconds()) {
            BacklogOutcome::Cooldown(target)
        } else {
            BacklogOutcome::Scale(target)
        }
    }

    /// The platform accepted `count`, from the step at `at`.
    pub fn wrote(&mut self, at: f64, count: u32) {
        (self.written_at, self.count) = (Some(at), Some(count));
    }

    /// A read or a write failed, so the next fall waits a whole window. The interval between changes runs on.
    pub fn clear(&mut self) {
        self.wanted.clear();
    }

    fn highest_in_window(&mut self, window: f64, now: f64, current: u32, wanted: u32) -> u32 {
        if self.wanted.is_empty() {
            self.wanted.push_back((now, current));
        }
        while self.wanted.pop_front_if(|&mut (at, _)| now - at >= window).is_some() {}
        while self.wanted.pop_back_if(|&mut (_, count)| count <= wanted).is_some() {}
        self.wanted.push_back((now, wanted));
        self.wanted[0].1
    }
}

/// The rule for a caller that only shows it the count, from which it tells what became of each target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BacklogFollower {
    history: BacklogHistory,
    asked: Option<Asked>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Asked {
    at: f64,
    from: u32,
    to: u32,
}

impl BacklogFollower {
    /// A count that moved was written. One that did not was refused, unless the target was `withheld`.
    pub fn follow(&mut self, replicas: u32, withheld: bool) {
        match self.asked.take() {
            Some(asked) if replicas != asked.from => self.history.wrote(asked.at, asked.to),
            Some(_) if !withheld => self.history.clear(),
            _ => {}
        }
    }

    pub fn step(
        &mut self,
        rule: &Backlog,
        bounds: Bounds,
        line: &Line,
        waiting: u64,
        reasons: &mut Vec<Reason>,
    ) -> u32 {
        let (current, wanted) = (line.replicas, rule.wanted(line.replicas, waiting));
        let ramping = rule.ramp_at.filter(|&depth| waiting >= depth && wanted == current.saturating_add(1));
        reasons.push(Reason::Backlog { waiting, per_replica: rule.per_replica, ramping, wanted });
        let bounded = bounds.apply(wanted, reasons);
        let outcome = self.history.step(rule, bounds, line.at, current, waiting);
        let (BacklogOutcome::Cooldown(kept) | BacklogOutcome::Scale(kept)) = outcome else {
            reasons.extend((current > bounded).then(|| Reason::window(rule, current)));
            return current;
        };
        reasons.extend((kept > bounded).then(|| Reason::window(rule, kept)));
        if outcome == BacklogOutcome::Scale(kept) {
            self.asked = Some(Asked { at: line.at, from: current, to: kept });
            return kept;
        }
        let remaining = self.history.written_at.unwrap_or(line.at) + rule.min_scale_interval.seconds() - line.at;
        reasons.push(Reason::Cooldown { wanted: kept, remaining });
        current
    }

    /// Something else overruled the target, so its absence from the next line is no refusal.
    pub fn overrule(&mut self, target: u32) {
        self.asked = self.asked.filter(|asked| asked.from != target).map(|asked| Asked { to: target, ..asked });
    }

    pub fn clear(&mut self) {
        self.history.clear();
    }
}

impl Reason {
    fn window(rule: &Backlog, kept: u32) -> Self {
        Self::Window { kept, window: rule.downscale_window.seconds() }
    }
}
