//! What two services may not both have: a target, a queue, a dyno prefix, or more than a budget holds.

use crate::validate::Findings;
use crate::{Config, Problem, Service};
use std::collections::HashMap;
use std::hash::Hash;
use tidegate_guards::budget::{self, BudgetError};
use tidegate_policy::Kind;

type Named<'a> = (&'a str, &'a Service);

impl Config {
    pub(crate) fn check_claims(&self, problems: &mut Vec<Problem>) {
        let mut report =
            |table: &[&str], key, message: String, help| Findings { table, problems }.add(key, message, help);

        let target = |(name, service): Named| Some(service.platform.as_ref()?.target(name));
        for ((first, _), (second, _), target) in self.rivals(target) {
            let help = "give each service its own target";
            report(&["service", second], "platform", format!("`{first}` already scales {target}"), help);
        }

        for ((first, ours), (second, theirs), _) in self.rivals(|(_, service)| service.queue_store()) {
            let clusters = ours.gate.as_ref().zip(theirs.gate.as_ref());
            let take_turns = clusters.is_some_and(|(a, b)| a.name == b.name && a.cluster != b.cluster);
            if let Some((a, b)) = ours.queues.clash(&theirs.queues).filter(|_| !take_turns) {
                let message = format!(
                    "`{first}` ({a:?}) and `{second}` ({b:?}) claim the same queue, so both would scale for it"
                );
                let help = "list each worker's `queues`; a queue that they really share must be named in both";
                report(&["service", second], "queues", message, help);
            }
        }

        for ((first, _), (second, _), (_, dyno)) in self.rivals(web_dyno) {
            let message = format!("`{first}` shares this token and also takes the reports of `{dyno}` replicas");
            report(&["service", second], "source.agent", message, "give each its own token or `dyno`");
        }

        for (name, gate) in &self.gates {
            let mut agents = self.services.values().filter_map(|service| service.source.agent.as_ref());
            if agents.any(|agent| agent.token == gate.token) {
                report(&["gate", name], "token", "this is also an agent's token".into(), "give each job its own token");
            }
        }

        let users = self.services.iter().map(|(name, service)| (name.as_str(), &service.uses, service.min));
        match budget::validate(&self.budgets, users) {
            Err(
                ref fault @ (BudgetError::TooLarge { ref budget, .. } | BudgetError::MinimumsExceed { ref budget, .. }),
            ) => {
                report(&["budget", budget], "limit", fault.to_string(), "");
            }
            // An undeclared budget is reported where it is named, with a spelling.
            Ok(()) | Err(BudgetError::Undeclared { .. }) => {}
        }
    }

    /// Every pair of services with the same key.
    fn rivals<'a, K: Clone + Eq + Hash>(
        &'a self,
        key: impl Fn(Named<'a>) -> Option<K>,
    ) -> impl Iterator<Item = (Named<'a>, Named<'a>, K)> {
        let mut earlier: HashMap<K, Vec<Named>> = HashMap::new();
        let services = self.services.iter().map(|(name, service)| (name.as_str(), &**service));
        services.filter_map(move |named| Some((named, key(named)?))).flat_map(move |(named, key)| {
            let same = earlier.entry(key.clone()).or_default();
            let pairs: Vec<_> = same.iter().map(|first| (*first, named, key.clone())).collect();
            same.push(named);
            pairs
        })
    }
}

fn web_dyno<'a>((name, service): Named<'a>) -> Option<(&'a str, &'a str)> {
    let agent = service.source.agent.as_ref().filter(|_| service.kind == Kind::Web)?;
    Some((agent.token.expose(), agent.dyno.as_deref().unwrap_or(name)))
}

impl Service {
    /// Equal for workers that see the same queues.
    pub fn queue_store(&self) -> Option<QueueStore> {
        let reader = self.source.reader.as_ref().map(|reader| QueueStore::Reader(reader.store_identity()));
        let agent = || self.source.agent.as_ref().map(|agent| QueueStore::Agents(agent.token.clone()));
        reader.or_else(agent).filter(|_| self.kind == Kind::Worker)
    }
}

/// Where a worker's queues are seen.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum QueueStore {
    Reader(String),
    Agents(tidegate_wire::setting::Secret),
}
