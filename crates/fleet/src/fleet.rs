//! Opening targets, and the calls that need no background task.

use crate::account::Account;
use crate::batch::{Batch, Member};
use crate::caller::Caller;
use crate::{Permit, Running};
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use tidegate_platforms::{Error, Facts, Finding, Platform, PlatformConfig, Status};
use tidegate_wire::setting::Secret;
use tokio::time::Instant;

/// A quota that affords a change this often is no constraint worth telling the policy of.
const CHEAP_CHANGE: Duration = Duration::from_secs(30);

/// The quotas and reads that fleets share. A process needs just one.
#[derive(Default)]
pub struct Fleets {
    /// Kept for good, so that reopening a target does not forget what it spent.
    accounts: Mutex<HashMap<Secret, Arc<Mutex<Account>>>>,
    batches: Mutex<HashMap<(Secret, String), Weak<Batch>>>,
}

impl Fleets {
    /// Makes no call. Open every target before reading any, so that the first reads are batched too.
    pub fn open(&self, config: &PlatformConfig, service: &str) -> Result<Fleet, Error> {
        let (platform, config) = (config.open(service)?, config.clone());
        Ok(self.join(Caller { platform, scrub: Box::new(move |text| config.scrub(text)) }))
    }

    /// [`Fleets::open`] for a platform that has no config and no secrets.
    pub fn adopt(&self, platform: Arc<dyn Platform>) -> Fleet {
        self.join(Caller { platform, scrub: Box::new(str::to_owned) })
    }

    fn join(&self, caller: Caller) -> Fleet {
        let quota = caller.platform.quota();
        let new_account = || Arc::new(Mutex::new(Account::new(quota.as_ref(), Instant::now())));
        let account = quota.as_ref().map_or_else(new_account, |quota| {
            self.accounts.lock().unwrap().entry(quota.account.clone()).or_insert_with(new_account).clone()
        });
        let (read_cost, write_cost) = quota.as_ref().map_or((0, 0), |quota| (quota.read_cost, quota.write_cost));
        let alone = Arc::new(Batch::new(account, read_cost));
        let (batch, name) = match quota.zip(caller.platform.batch()) {
            Some((quota, batch)) => (share(&self.batches, (quota.account, batch.key), alone), batch.member),
            None => (alone, caller.platform.batch().map(|batch| batch.member).unwrap_or_default()),
        };
        Fleet { member: Arc::new(Member::join(batch, name, caller)), write_cost }
    }
}

/// The live value under `key`, or else `fresh`, which takes its place.
fn share<K: Hash + Eq, V>(shared: &Mutex<HashMap<K, Weak<V>>>, key: K, fresh: Arc<V>) -> Arc<V> {
    let mut shared = shared.lock().unwrap();
    let entry = shared.entry(key).or_default();
    entry.upgrade().unwrap_or_else(|| {
        *entry = Arc::downgrade(&fresh);
        fresh
    })
}

/// One target. Clones are the same fleet, and local replicas live until the last is dropped.
#[derive(Clone)]
pub struct Fleet {
    pub(crate) member: Arc<Member>,
    pub(crate) write_cost: u32,
}

impl Fleet {
    /// A fleet that shares nothing.
    pub fn over(platform: Arc<dyn Platform>) -> Self {
        Fleets::default().adopt(platform)
    }

    /// `change_interval` follows the quota, so it can change after a read or when other fleets open.
    pub fn facts(&self) -> Facts {
        let facts = self.member.caller.platform.facts();
        let account = self.member.account();
        let affordable = account.price((self.write_cost + self.member.read_cost()) * account.targets);
        let affordable = (affordable > CHEAP_CHANGE).then(|| Duration::from_secs(affordable.as_secs()));
        Facts { change_interval: facts.change_interval.max(affordable), ..facts }
    }

    /// One attempt, which counts against the quota but does not wait for it. A sibling's recent read may answer.
    pub async fn read(&self) -> Result<Status, Error> {
        let mut readings = self.member.readings();
        loop {
            self.member.refresh(&readings, None).await;
            if readings.has_changed().unwrap_or(false)
                && let Some(reading) = readings.borrow_and_update().clone()
            {
                return reading.result;
            }
        }
    }

    /// Looks for what would keep scaling from working, and changes nothing.
    pub async fn probe(&self) -> Vec<Finding> {
        self.member.caller.probe().await
    }

    /// Starts polling. `permit` is asked right before each attempt to write. Run one at a time for a target.
    pub fn start(&self, permit: Permit) -> Running {
        Running::start(self.clone(), permit)
    }

    /// Stops replicas that cannot outlive tidegate, and waits for them.
    pub async fn shut_down(&self) {
        self.member.caller.platform.shut_down().await;
    }
}
