//! One `[service.NAME]` table.

use crate::{Queues, Sources};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use tidegate_gatekeeper::Membership;
use tidegate_guards::schedule::Schedule;
use tidegate_platforms::PlatformConfig;
use tidegate_platforms::local::StopSignal;
use tidegate_policy::{Kind, Rule, Settings};
use tidegate_queues::SourceConfig;
use tidegate_wire::setting::Duration;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub kind: Kind,
    /// The promise: how long work may wait. Only the `auto` rule needs it.
    pub max_wait: Option<Duration>,
    /// The share of work that must wait no longer than `max_wait`.
    #[serde(default = "default_objective")]
    pub objective: f64,
    /// The fewest replicas.
    #[serde(default = "one")]
    pub min: u32,
    /// The most replicas.
    pub max: u32,
    /// What a fleet at zero is raised to while its data is stale.
    #[serde(default = "one")]
    pub fallback: u32,
    /// A hint: the jobs or requests that one replica runs at once.
    pub slots: Option<u32>,
    /// A hint: the time from ordering a replica until it takes work.
    pub boot: Option<Duration>,
    #[serde(default)]
    pub rule: Rule,
    /// The queues that this worker takes from; `*` and `?` are wildcards. The default is every queue.
    #[serde(default)]
    pub queues: Queues,
    /// Decide and record, but never write to the platform.
    #[serde(default)]
    pub dry_run: bool,
    /// Jobs end within the grace period or are safely retried, so a busy replica may be stopped.
    #[serde(default)]
    pub interruptible: bool,
    /// Services that share a dependency with this one, and whose promise comes first.
    #[serde(default)]
    pub protect: Vec<String>,
    /// The gate and cluster that this service belongs to.
    pub gate: Option<Membership>,
    /// Limits that follow the calendar.
    #[serde(default)]
    pub schedule: Vec<Schedule>,
    /// How much of each budget one replica uses.
    #[serde(default)]
    pub uses: BTreeMap<String, u32>,
    /// Scarce budget goes to the higher number first.
    #[serde(default)]
    pub priority: i32,
    /// What one replica costs an hour, in any currency.
    pub price_per_hour: Option<f64>,
    /// Where its signals come from: an agent, a queue reader, or both.
    #[serde(default)]
    pub source: Sources,
    /// Where it runs. Without one, it only advises.
    pub platform: Option<PlatformConfig>,
}

fn one() -> u32 {
    1
}

fn default_objective() -> f64 {
    Settings::DEFAULT_OBJECTIVE
}

impl Service {
    /// Fills in the defaults that depend on another table.
    pub(crate) fn complete(&mut self) {
        // TERM would kill Resque's running job.
        if let (Some(SourceConfig::Resque(_)), Some(PlatformConfig::Local(local))) =
            (&self.source.reader, &mut self.platform)
        {
            local.stop_signal.get_or_insert(StopSignal::Quit);
        }
    }

    /// The lowest count that can work, whatever `min` says: nothing wakes a web service, and some platforms have no zero.
    pub fn floor(&self) -> u32 {
        u32::from(self.kind == Kind::Web).max(self.platform.as_ref().map_or(0, |platform| platform.facts("").floor))
    }

    pub fn policy_settings(&self) -> Settings {
        Settings {
            kind: self.kind,
            rule: self.rule.clone(),
            max_wait: self.max_wait.map(Duration::seconds),
            objective: self.objective,
            min: self.min,
            max: self.max,
            fallback: self.fallback,
            slots: self.slots,
            boot: self.boot.map(Duration::seconds),
        }
    }
}
