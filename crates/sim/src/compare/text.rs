//! A comparison in words, the same on a terminal and in the chart.

use super::{Comparison, Entry};
use crate::words::{duration, grouped, listed};
use tidegate_policy::{Kind, Rule, Settings};

impl Comparison {
    pub const COLUMNS: [&str; 8] =
        ["RULE", "PROMISE", "LATE", "MEAN WAIT", "P99 WAIT", "REPLICA-HOURS", "COST", "CHANGES"];

    /// What was simulated, a sentence a line.
    pub fn introduction(&self) -> [String; 3] {
        let inputs = &self.inputs;
        let work = if inputs.kind == Kind::Web { "requests" } else { "jobs" };
        let (jobs, job_length) = (grouped(inputs.jobs as u64), duration(inputs.job_length.mean));
        let stop = match inputs.grace {
            Some(grace) => format!("have {} to stop", duration(grace)),
            None => format!("finish their {work} before they stop"),
        };
        [
            format!("{}: {jobs} {work} of {job_length} on average, in {}.", inputs.load, duration(inputs.seconds)),
            format!(
                "{} to {} replicas of {} slot{}, which boot in {} and {stop}.",
                inputs.min,
                inputs.max,
                inputs.slots,
                if inputs.slots == 1 { "" } else { "s" },
                duration(inputs.boot)
            ),
            format!(
                "The promise: {}% wait at most {}.",
                (inputs.objective * 1e6).round() / 1e4,
                duration(inputs.max_wait)
            ),
        ]
    }

    /// Without a price, the cost is a share of the fixed fleet's.
    pub fn rows(&self) -> Vec<[String; 8]> {
        let fixed =
            self.results.iter().find(|entry| entry.name == "fixed").map_or(0.0, |fixed| fixed.summary.replica_hours);
        let row = |Entry { name, kept, summary, cost, .. }: &Entry| {
            let share = || format!("{:.0}%", 100.0 * summary.replica_hours / fixed.max(f64::MIN_POSITIVE));
            [
                (*name).into(),
                if *kept { "kept" } else { "missed" }.into(),
                format!("{:.2}%", 100.0 * summary.late_share),
                duration(summary.mean_wait),
                duration(summary.p99_wait),
                format!("{:.*}", if fixed < 10.0 { 2 } else { 1 }, summary.replica_hours),
                cost.map_or_else(share, |cost| format!("{cost:.2}")),
                grouped(summary.changes.into()),
            ]
        };
        self.results.iter().map(row).collect()
    }

    /// How `auto` fared against each peer that kept the promise.
    pub fn verdict(&self) -> String {
        let Some((auto, peers)) = self.results.split_first() else { return String::new() };
        let against = |peer: &Entry| {
            let change = 100.0 * (auto.summary.replica_hours / peer.summary.replica_hours - 1.0);
            format!("{:.1}% {} than {}", change.abs(), if change <= 0.0 { "less" } else { "more" }, peer.name)
        };
        let kept: Vec<_> = peers.iter().filter(|peer| peer.kept).map(against).collect();
        match (auto.kept, kept.is_empty()) {
            (true, true) => "Only auto keeps the promise.".into(),
            (true, false) => format!("auto keeps the promise, and costs {}.", listed(&kept)),
            (false, true) => "No rule keeps the promise: raise `max` or `max_wait`.".into(),
            (false, false) => {
                "auto misses the promise on this load: a higher `min` or a shorter `max_wait` adds room.".into()
            }
        }
    }

    /// What the table does not show about stopping replicas.
    pub fn cautions(&self) -> Vec<String> {
        let unguarded = (self.inputs.kind == Kind::Worker && self.inputs.grace.is_none()).then(|| {
            "If jobs can outlast your platform's grace period, scaling down waits for them: try --grace.".into()
        });
        let held = self.results.first().map(|auto| auto.summary.held_share).filter(|&share| share > 0.5).map(|share| {
            format!(
                "Running jobs held back a scale-down {:.0}% of the time: a longer grace period, or `interruptible`, \
                 would lift that.",
                100.0 * share
            )
        });
        let cut = self.results.iter().filter(|entry| entry.summary.interrupted > 0).map(|entry| {
            format!(
                "Jobs that outlasted the grace period under {}: {}.",
                entry.name,
                grouped(entry.summary.interrupted)
            )
        });
        unguarded.into_iter().chain(held).chain(cut).collect()
    }
}

/// The keys of a service that give a rule these settings.
pub fn settings(name: &str, Settings { rule, min, max, .. }: &Settings) -> String {
    let rule = match rule {
        _ if name == "fixed" => return format!("min = {min}, max = {max}"),
        Rule::Auto => return format!("min = {min}"),
        Rule::Backlog(rule) => {
            format!(
                "backlog = {{ per_replica = {}, downscale_window = \"{}\" }}",
                rule.per_replica, rule.downscale_window
            )
        }
        Rule::Band(rule) => format!(
            "band = {{ low = \"{}\", high = \"{}\", step = {}, down_step = {}, up_delay = \"{}\", down_delay = \"{}\" }}",
            rule.low, rule.high, rule.step, rule.down_step, rule.up_delay, rule.down_delay
        ),
    };
    format!("min = {min}, rule.{rule}")
}
