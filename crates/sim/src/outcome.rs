//! What happened in a run. Times are seconds from its start.

use serde::Serialize;
use std::ops::Range;
use tidegate_guards::Hold;
use tidegate_policy::{Decision, Learned, Observation};

/// Running totals since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub arrived: usize,
    pub started: usize,
    pub completed: u64,
    /// Jobs that started after `max_wait`.
    pub late: u64,
    /// Jobs that outlasted their removed replica's grace period.
    pub interrupted: u64,
    pub changes: u32,
    pub steps: u32,
    /// The steps at which running jobs kept replicas that the policy would have removed.
    pub held: u32,
    pub replica_seconds: f64,
    /// The time that finished jobs held their slots.
    pub slot_seconds: f64,
}

impl Tally {
    pub fn waiting(&self) -> usize {
        self.arrived - self.started
    }
}

/// One turn of the control loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub time: f64,
    /// The count that was set, after the guards.
    pub count: u32,
    pub ready: u32,
    pub draining: u32,
    /// The truth, whatever the source could see.
    pub totals: Tally,
    pub observation: Observation,
    pub decision: Decision,
    pub holds: Vec<Hold>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub timeline: Vec<Step>,
    /// What the policy knew at the end.
    pub learned: Learned,
    pub(crate) seconds: f64,
    pub(crate) slots: u32,
    pub(crate) totals: Tally,
    /// In order of starting, and then those of the jobs that never did.
    pub(crate) waits: Vec<f32>,
}

/// A stretch of a run in figures. Waits are in seconds, and are those of the jobs that started in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub jobs: usize,
    pub late_share: f64,
    pub mean_wait: f64,
    pub p99_wait: f64,
    pub longest_wait: f64,
    /// Booting and draining replicas are paid for too.
    pub replica_hours: f64,
    pub mean_replicas: f64,
    /// The mean replicas paid for, less the work that they did.
    pub idle_replicas: f64,
    pub changes: u32,
    pub changes_per_hour: f64,
    /// The share of steps at which running jobs kept replicas that the policy would have removed.
    pub held_share: f64,
    /// Jobs that outlasted their removed replica's grace period.
    pub interrupted: u64,
}

impl Outcome {
    pub fn summary(&self) -> Summary {
        self.between(0.0..f64::INFINITY)
    }

    pub fn between(&self, period: Range<f64>) -> Summary {
        let ((start, before), (end, after)) = (self.totals_at(period.start), self.totals_at(period.end));
        let waits = &self.waits[before.started..after.started];
        let (jobs, seconds) = (waits.len().max(1) as f64, (end - start).max(f64::MIN_POSITIVE));
        let (paid, changes) = (after.replica_seconds - before.replica_seconds, after.changes - before.changes);
        let worked = (after.slot_seconds - before.slot_seconds) / f64::from(self.slots);
        Summary {
            jobs: waits.len(),
            late_share: (after.late - before.late) as f64 / jobs,
            mean_wait: waits.iter().fold(0.0, |sum, &wait| sum + f64::from(wait)) / jobs,
            p99_wait: percentile(waits, 0.99).unwrap_or(0.0),
            longest_wait: waits.iter().copied().fold(0.0, f32::max).into(),
            replica_hours: paid / 3600.0,
            mean_replicas: paid / seconds,
            idle_replicas: (paid - worked) / seconds,
            changes,
            changes_per_hour: f64::from(changes) * 3600.0 / seconds,
            held_share: f64::from(after.held - before.held) / f64::from((after.steps - before.steps).max(1)),
            interrupted: after.interrupted - before.interrupted,
        }
    }

    pub fn steps(&self, period: Range<f64>) -> &[Step] {
        let before = |time: f64| self.timeline.partition_point(|step| step.time < time);
        &self.timeline[before(period.start)..before(period.end)]
    }

    /// The last step that is not after `time`, or else the first.
    pub fn at(&self, time: f64) -> &Step {
        &self.timeline[self.timeline.partition_point(|step| step.time <= time).saturating_sub(1)]
    }

    /// The lowest and the highest count set in a period.
    pub fn counts(&self, period: Range<f64>) -> (u32, u32) {
        self.steps(period).iter().fold((u32::MAX, 0), |(low, high), step| (low.min(step.count), high.max(step.count)))
    }

    /// The time of the first step, from `from` on, that satisfies `wanted`.
    pub fn first(&self, from: f64, wanted: impl Fn(&Step) -> bool) -> Option<f64> {
        self.steps(from..f64::INFINITY).iter().find(|step| wanted(step)).map(|step| step.time)
    }

    /// Each change of count in a period with its reasons, one a line.
    pub fn story(&self, period: Range<f64>) -> String {
        let line = |step: &Step| {
            let holds: String = step.holds.iter().map(|hold| format!("; {hold}")).collect();
            format!("{:>6.0} s  {} -> {}  {}{holds}\n", step.time, step.observation.replicas, step.count, step.decision)
        };
        self.steps(period).iter().filter(|step| step.count != step.observation.replicas).map(line).collect()
    }

    fn totals_at(&self, time: f64) -> (f64, Tally) {
        if time >= self.seconds {
            return (self.seconds, self.totals);
        }
        let passed = &self.timeline[..self.timeline.partition_point(|step| step.time <= time)];
        passed.last().map(|step| (step.time, step.totals)).unwrap_or_default()
    }
}

/// The nearest-rank percentile.
pub(crate) fn percentile(waits: &[f32], share: f64) -> Option<f64> {
    let rank = ((waits.len() as f64 * share).ceil() as usize).checked_sub(1)?;
    Some(f64::from(*waits.to_vec().select_nth_unstable_by(rank, f32::total_cmp).1))
}
