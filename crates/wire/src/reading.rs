//! What a queue store, or an agent that watches one, says at one moment.
//!
//! Times are Unix seconds. `None` is unknown, which is never the same as zero.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Every queue of one store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// By name. The empty name stands for jobs that have no queue.
    pub queues: BTreeMap<String, QueueReading>,
    /// What this source says of a queue that it does not list: zero for each figure that it can know.
    pub unlisted: QueueReading,
    /// A running total of finished jobs, where the store keeps one for all queues together. It may be reset.
    pub completed_total: Option<u64>,
    /// The live worker processes, or those of them that the store can name.
    pub workers: Option<Vec<Worker>>,
    /// Whether `workers` lists idle processes too, so that one that is missing has not started yet.
    pub lists_idle_workers: bool,
    /// How many seconds `busy` and `workers` may trail the truth, as between heartbeats.
    pub busy_lag: f64,
    /// How many seconds a new worker waits before it first promotes due jobs.
    pub promote_lag: f64,
    /// Why a replica must stay although nothing waits, such as a cron add-on that lives in the worker.
    pub keep_awake: Option<String>,
    /// Standing doubts for the operator, such as a store with none of the library's keys.
    pub warnings: Vec<String>,
}

/// One queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueReading {
    /// Jobs that a worker could take now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<u64>,
    /// The longest wait among them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_ms: Option<u64>,
    /// Jobs held by a live worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy: Option<u64>,
    /// When the longest-running of those started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_since: Option<f64>,
    /// A running total of this queue's finished jobs. It may be reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_total: Option<u64>,
    /// Jobs that are due or abandoned, and that a running worker would promote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<u64>,
    /// Jobs that a worker holds in memory without running them. They add no replicas, but keep the last one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved: Option<u64>,
    /// When the next scheduled or retrying job falls due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_due: Option<f64>,
    /// Counting stopped at a cap, so the counts are lower bounds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub capped: bool,
    /// Jobs carry no time, so `wait_ms` is a lower bound.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wait_is_lower_bound: bool,
    /// Workers do not take from this queue, so its jobs are not counted as waiting.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

/// One worker process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worker {
    /// The host name, dyno or replica id that it gives itself.
    pub host: String,
    pub pid: Option<u32>,
    /// The queues that it takes from; empty when unknown or all.
    pub queues: Vec<String>,
    /// How many jobs it can run at once.
    pub slots: Option<u32>,
    pub busy: u32,
    /// When its longest-running job started.
    pub busy_since: Option<f64>,
    /// When it last said all this; `None` when the store is always current.
    pub heartbeat: Option<f64>,
    /// It takes no new jobs.
    pub quiet: bool,
}
