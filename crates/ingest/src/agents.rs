//! Who reports, and what went wrong for them, for the operator to see.

use crate::recent::{keep_newest, within};
use crate::{Report, Sender, Software};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MOST_AGENTS: usize = 200;
const MOST_EXCEPTIONS: usize = 10;

/// How long a silent agent is still listed.
const LISTED_FOR: f64 = 3600.0;

/// One reporting process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    /// The dyno, container or pod; empty if it gives none.
    pub replica: String,
    pub pid: Option<u32>,
    #[serde(flatten)]
    pub software: Software,
    pub first_seen: f64,
    pub last_seen: f64,
}

/// A failure in an agent, with its repeats. URLs in it are cut down to their hosts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exception {
    pub message: String,
    pub backtrace: String,
    pub count: u64,
    pub last_seen: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Agents {
    agents: BTreeMap<Sender, Agent>,
    /// Newest first.
    pub exceptions: Vec<Exception>,
}

impl Agents {
    pub fn restored(agents: Vec<Agent>, mut exceptions: Vec<Exception>) -> Self {
        let key = |agent: &Agent| Sender { replica: agent.replica.clone(), pid: agent.pid, instance: None };
        exceptions.truncate(MOST_EXCEPTIONS);
        Self { agents: agents.into_iter().take(MOST_AGENTS).map(|agent| (key(&agent), agent)).collect(), exceptions }
    }

    pub fn heard(&mut self, now: f64, report: &Report) {
        let is_described = report.software != Software::default();
        if report.sender == Sender::default() && !is_described {
            return;
        }
        let agent =
            self.agents.entry(Sender { instance: None, ..report.sender.clone() }).or_insert_with_key(|sender| Agent {
                replica: sender.replica.clone(),
                pid: sender.pid,
                first_seen: now,
                ..Agent::default()
            });
        agent.last_seen = now;
        if is_described && agent.software != report.software {
            agent.software = report.software.clone();
        }
        keep_newest(&mut self.agents, MOST_AGENTS, |agent| agent.last_seen);
    }

    pub fn failed(&mut self, now: f64, message: &str, backtrace: &str) {
        let earlier = self.exceptions.iter().position(|exception| exception.message == message);
        let count = earlier.map_or(0, |at| self.exceptions.remove(at).count) + 1;
        let exception = Exception { message: message.into(), backtrace: backtrace.into(), count, last_seen: now };
        self.exceptions.insert(0, exception);
        self.exceptions.truncate(MOST_EXCEPTIONS);
    }

    pub fn forget_old(&mut self, now: f64) {
        self.agents.retain(|_, agent| within(now, agent.last_seen, LISTED_FOR));
    }

    pub fn newest_first(&self) -> Vec<Agent> {
        let mut agents: Vec<Agent> = self.agents.values().cloned().collect();
        agents.sort_by(|a, b| b.last_seen.total_cmp(&a.last_seen));
        agents
    }
}
