//! A platform in memory, for tests on a paused clock.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tidegate_fleet::{Fleet, Running};
use tidegate_platforms::{
    Allowance, Batch, Change, Error, ErrorKind, Facts, Manner, Platform, Quota, Status, Statuses,
};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

/// The time and cost of each call.
pub type Ledger = Arc<Mutex<Vec<(Instant, u32)>>>;

#[derive(Default)]
pub struct Model {
    pub is_local: bool,
    pub manner: Manner,
    /// Lends its quota and its batch.
    pub like: Option<Arc<dyn Platform>>,
    pub ledger: Ledger,
    pub changed: Notify,
    pub script: Mutex<Script>,
}

#[derive(Default)]
pub struct Script {
    /// Each count, and when it becomes visible.
    pub counts: Vec<(Instant, u32)>,
    pub deploying: bool,
    pub boot: Duration,
    /// How long an applied write stays out of sight.
    pub lag: Duration,
    pub read_takes: Duration,
    pub write_takes: Duration,
    pub read_fault: Option<ErrorKind>,
    pub read_panics: bool,
    pub write_faults: VecDeque<Fault>,
    pub allowance: Allowance,
    pub reads: Vec<Instant>,
    pub writes: Vec<(Instant, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Fail(ErrorKind),
    LoseReply,
    Ignore,
}

impl Model {
    pub fn with(self, count: u32) -> Arc<Self> {
        self.put(count);
        Arc::new(self)
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    /// Changes the count behind the fleet's back.
    pub fn put(&self, count: u32) {
        self.script().counts.push((Instant::now(), count));
    }

    pub fn count(&self) -> u32 {
        self.count_as_of(Duration::ZERO)
    }

    pub fn written(&self) -> Vec<u32> {
        self.script().writes.iter().map(|(_, count)| *count).collect()
    }

    pub async fn run(self: &Arc<Self>) -> Running {
        let running = crate::start(&Fleet::over(self.clone()));
        crate::until(&running, "first read", |state| state.status.is_some()).await;
        running
    }

    fn count_as_of(&self, ago: Duration) -> u32 {
        let counts = &self.script().counts;
        counts.iter().rfind(|(at, _)| *at + ago <= Instant::now()).unwrap_or(&counts[0]).1
    }

    fn charge(&self, cost: fn(Quota) -> u32) {
        self.ledger.lock().unwrap().push((Instant::now(), self.quota().map_or(0, cost)));
    }
}

#[async_trait::async_trait]
impl Platform for Model {
    fn facts(&self) -> Facts {
        Facts { hosted: !self.is_local, ..Facts::default() }
    }

    async fn read(&self) -> Result<Status, Error> {
        self.charge(|quota| quota.read_cost);
        let (boot, takes, fault, panics, deploying) = {
            let mut script = self.script();
            script.reads.push(Instant::now());
            (script.boot, script.read_takes, script.read_fault, script.read_panics, script.deploying)
        };
        assert!(!panics, "a panic that the test asked for");
        let (replicas, booted) = (self.count(), self.count_as_of(boot));
        sleep(takes).await;
        let status = Status { replicas, ready: Some(booted.min(replicas)), deploying, ..Status::default() };
        fault.map_or(Ok(status), |kind| Err(Error::new(kind, "line\nbreak")))
    }

    /// The members of a batch are one model.
    async fn read_batch(&self, members: &[String]) -> Result<Statuses, Error> {
        let status = self.read().await?;
        Ok(members.iter().map(|member| (member.clone(), Ok(status.clone()))).collect())
    }

    async fn set(&self, change: &Change) -> Result<(), Error> {
        self.charge(|quota| quota.write_cost);
        let (fault, takes) = {
            let (mut script, now) = (self.script(), Instant::now());
            script.writes.push((now, change.count));
            let (fault, visible) = (script.write_faults.pop_front(), now + script.lag);
            if matches!(fault, None | Some(Fault::LoseReply)) {
                script.counts.push((visible, change.count));
            }
            (fault, script.write_takes)
        };
        sleep(takes).await;
        match fault {
            None | Some(Fault::Ignore) => Ok(()),
            Some(Fault::LoseReply) => Err(Error::new(ErrorKind::Unavailable, "lost")),
            Some(Fault::Fail(kind)) => Err(Error::new(kind, "refused")),
        }
    }

    async fn changed(&self) {
        self.changed.notified().await;
    }

    fn manner(&self) -> Manner {
        self.manner
    }

    fn quota(&self) -> Option<Quota> {
        self.like.as_ref()?.quota()
    }

    fn allowance(&self) -> Allowance {
        self.script().allowance
    }

    fn batch(&self) -> Option<Batch> {
        self.like.as_ref()?.batch()
    }
}
