//! A decision from top to bottom.

use crate::{Backlog, BacklogHistory, BacklogOutcome, Decision, Observation, Reason, Rule, Settings};
use serde::{Deserialize, Serialize};

/// All that a policy remembers. It survives JSON exactly, and every later release can open it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    backlog: BacklogHistory,
}

/// What has been learned about a service, for display. `None` is not known yet. Times are in seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Learned {
    /// From ordering a replica until it is ready.
    pub boot: Option<f64>,
    /// The mean length of a job or request.
    pub job_length: Option<f64>,
    /// The jobs or requests that one replica runs at once.
    pub slots: Option<f64>,
    /// The jobs or requests that one replica can finish in a second.
    pub pace: Option<f64>,
    /// Arrivals a second, now.
    pub rate: Option<f64>,
    /// The time after which the load repeats.
    pub period: Option<f64>,
    /// The count past which more replicas bring no more throughput.
    pub plateau: Option<u32>,
}

/// One service's policy. The same settings, state and observations always give the same decisions.
#[derive(Clone, Debug)]
pub struct Policy {
    settings: Settings,
    state: State,
}

impl Policy {
    pub fn new(settings: Settings) -> Self {
        Self::restore(settings, State::default())
    }

    /// Carries on from a saved state, which may stem from other settings or another rule.
    pub fn restore(settings: Settings, state: State) -> Self {
        Self { settings, state }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn state(&self) -> State {
        self.state.clone()
    }

    pub fn learned(&self) -> Learned {
        Learned::default()
    }

    pub fn decide(&mut self, seen: &Observation) -> Decision {
        let (at, bounds) = (seen.at, self.settings.bounds(seen));
        if seen.failed.is_some() || !seen.has_signal() {
            let cause = seen.failed.clone().unwrap_or_else(|| "no signal".into());
            let count = if seen.replicas == 0 { self.settings.fallback } else { seen.replicas };
            return Decision { at, target: bounds.clamp(count), reasons: vec![Reason::Stale { cause }] };
        }
        let rule = match seen.rule.as_ref().unwrap_or(&self.settings.rule) {
            Rule::Backlog(rule) => rule.clone(),
            _ => Backlog::new(10),
        };
        let waiting = seen.waiting.unwrap_or(0);
        let target = match self.state.backlog.step(&rule, bounds, at, seen.replicas, waiting) {
            BacklogOutcome::Scale(target) => target,
            _ => seen.replicas,
        };
        let wanted = rule.wanted(seen.replicas, waiting);
        Decision { at, target, reasons: vec![Reason::Backlog { waiting, per_replica: rule.per_replica, wanted }] }
    }
}
