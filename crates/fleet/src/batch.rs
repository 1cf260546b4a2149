//! Targets that are read together. Whichever needs a read makes the call, and all of them get the result.

use crate::account::{Account, Priority};
use crate::caller::Caller;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tidegate_platforms::{Error, ErrorKind, Status};
use tokio::sync::watch;
use tokio::time::Instant;

/// How old a sibling's read may be and still serve as a first one.
const FRESH: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Reading {
    pub started: Instant,
    pub finished: Instant,
    pub result: Result<Status, Error>,
}

pub type Readings = watch::Receiver<Option<Reading>>;

pub struct Batch {
    account: Arc<Mutex<Account>>,
    read_cost: u32,
    /// Held for the length of a call.
    turn: tokio::sync::Mutex<()>,
    slots: Mutex<BTreeMap<String, Slot>>,
}

#[derive(Default)]
struct Slot {
    users: usize,
    /// Its last read failed for a reason of its own, so it stays out of the others' calls.
    is_apart: bool,
    latest: watch::Sender<Option<Reading>>,
}

impl Batch {
    pub fn new(account: Arc<Mutex<Account>>, read_cost: u32) -> Self {
        account.lock().unwrap().round += read_cost;
        Self { account, read_cost, turn: tokio::sync::Mutex::default(), slots: Mutex::default() }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.account.lock().unwrap().round -= self.read_cost;
    }
}

/// One target's place in a batch.
pub struct Member {
    pub caller: Caller,
    batch: Arc<Batch>,
    name: String,
    latest: watch::Sender<Option<Reading>>,
}

impl Member {
    pub fn join(batch: Arc<Batch>, name: String, caller: Caller) -> Self {
        batch.account.lock().unwrap().targets += 1;
        let mut slots = batch.slots.lock().unwrap();
        let slot = slots.entry(name.clone()).or_default();
        slot.users += 1;
        let latest = slot.latest.clone();
        drop(slots);
        Self { caller, batch, name, latest }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.batch.account.lock().unwrap()
    }

    pub fn read_cost(&self) -> u32 {
        self.batch.read_cost
    }

    pub fn readings(&self) -> Readings {
        let mut readings = self.latest.subscribe();
        let is_fresh = readings.borrow().as_ref().is_some_and(|reading| reading.finished.elapsed() < FRESH);
        if is_fresh && self.batch.slots.lock().unwrap().len() > 1 {
            readings.mark_changed();
        }
        readings
    }

    /// Keeps a read from before a write from serving as anyone's first.
    pub fn forget(&self) {
        self.latest.send_if_modified(|latest| {
            *latest = None;
            false
        });
    }

    /// Makes one call, unless a sibling's has just answered or the quota forbids it. Without a priority it cannot forbid.
    pub async fn refresh(&self, readings: &Readings, priority: Option<Priority>) {
        let _turn = self.batch.turn.lock().await;
        let started = Instant::now();
        match priority {
            _ if readings.has_changed().unwrap_or(false) => return,
            Some(priority) if !self.account().take(self.read_cost(), priority, started) => return,
            Some(_) => {}
            None => self.account().charge(self.read_cost(), started),
        }
        let members = self.companions();
        let mut answer = self.caller.read(&members).await;
        if answer.as_ref().is_ok_and(|statuses| !members.iter().any(|member| statuses.contains_key(member))) {
            answer = Err(Error::new(ErrorKind::Unavailable, "the platform's reply was about other targets"));
        }
        self.account_for(answer.as_ref().err());
        let finished = Instant::now();
        for (name, slot) in self.batch.slots.lock().unwrap().iter_mut() {
            let result = match &mut answer {
                Ok(statuses) => statuses.remove(name).inspect(|result| slot.is_apart = result.is_err()),
                Err(error) => members.contains(name).then(|| Err(error.clone())),
            };
            if let Some(result) = result {
                slot.latest.send_replace(Some(Reading { started, finished, result }));
            }
        }
    }

    /// Tells the account what a call revealed about the quota.
    pub fn account_for(&self, error: Option<&Error>) {
        let (allowance, now) = (self.caller.platform.allowance(), Instant::now());
        let mut account = self.account();
        account.learn(allowance, now);
        if let Some(Error { kind: ErrorKind::RateLimited { retry_after }, .. }) = error {
            account.slow_down(*retry_after, now);
        }
    }

    /// This member, then the others from the longest unread, in case the platform takes only some.
    fn companions(&self) -> Vec<String> {
        let slots = self.batch.slots.lock().unwrap();
        let is_apart = slots[&self.name].is_apart;
        let mut others: Vec<_> =
            slots.iter().filter(|(name, slot)| **name != self.name && !slot.is_apart && !is_apart).collect();
        others.sort_by_cached_key(|(_, slot)| slot.latest.borrow().as_ref().map(|reading| reading.started));
        std::iter::once(&self.name).chain(others.into_iter().map(|(name, _)| name)).cloned().collect()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.account().targets -= 1;
        self.batch.slots.lock().unwrap().retain(|name, slot| {
            slot.users -= usize::from(*name == self.name);
            slot.users > 0
        });
    }
}
