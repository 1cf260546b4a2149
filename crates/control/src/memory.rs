//! What a service carries across a restart or a move to another node.

use serde::{Deserialize, Serialize};
use tidegate_alerts::Tracker;
use tidegate_guards::Guards;
use tidegate_ingest::{Agent, Exception};
use tidegate_policy::{Policy, Settings};
use tidegate_store::{Result, Store};

pub const MEMORY: &str = "memory";
/// The agents that are stored; the others report again within seconds.
pub const AGENTS_KEPT: usize = 100;

/// Everything but the policy's state, which the history holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The platform's target that `guards` are about.
    pub target: Option<String>,
    pub guards: Guards,
    /// False only after a loop has ended with no write under way.
    pub may_be_writing: bool,
    pub alerts: Tracker,
    pub agents: Vec<Agent>,
    pub exceptions: Vec<Exception>,
}

impl Memory {
    pub async fn load(store: &Store, service: &str, target: Option<String>) -> Result<Self> {
        let stored = store.get(MEMORY, service).await?.map(|document| document.parse::<Self>()).transpose()?;
        let memory = stored.unwrap_or_default();
        Ok(if memory.target == target { memory } else { Self { target, guards: Guards::default(), ..memory } })
    }
}

/// The policy exactly as it was after its last stored observation, and the count on that line.
pub async fn resume(store: &Store, service: &str, settings: Settings) -> Result<(Policy, Option<u32>)> {
    let stored = store.resume(service).await?;
    let mut policy = match stored.snapshot.map(|snapshot| serde_json::from_str(&snapshot.state)) {
        Some(Ok(state)) => Policy::restore(settings, state),
        Some(Err(error)) => {
            tracing::error!(service, "its learned state cannot be read, so it learns again: {error}");
            Policy::new(settings)
        }
        None => Policy::new(settings),
    };
    for recorded in &stored.observations {
        policy.decide(&recorded.observation);
    }
    Ok((policy, stored.observations.last().map(|recorded| recorded.observation.replicas)))
}

pub fn snapshot(store: &Store, service: &str, at: f64, policy: &Policy) {
    store.record_snapshot(service, at, &serde_json::to_string(&policy.state()).expect("a state of plain values"));
}
