//! What this node claims and holds.

use crate::lease::{Ending, Tenure};
use crate::liveness::Moment;
use crate::queue::Queue;
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Instant, SystemTime};
use tidegate_store::Store;
use tidegate_store::coordination::{Group, Mail, is_storable};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

const OUTBOX_BYTES: usize = 32 << 20;
pub(crate) const SERVICE: &str = "service";

pub(crate) struct Node {
    pub store: Store,
    pub stop: CancellationToken,
    /// Held while mail is between memory and the database, so that leaving can wait for it.
    pub carrying: tokio::sync::Mutex<()>,
    state: Mutex<State>,
    released: Notify,
}

pub(crate) struct State {
    /// `None` on SQLite, and after leaving.
    pub member: Option<Arc<Member>>,
    pub others: usize,
    /// Wakes those who wait for each claimed group.
    pub claims: BTreeMap<Group, Arc<Notify>>,
    /// These two only count, so that a change is noticed.
    pub claims_version: u64,
    pub drops: u64,
    /// By target.
    pub held: HashMap<String, Arc<Tenure>>,
    pub outbox: Queue,
    pub dropped_messages: u64,
}

/// This node's row in the database. A node that was taken for dead joins again as a new member.
pub(crate) struct Member {
    pub id: i64,
    /// When the last successful renewal was sent.
    pub renewed: Mutex<Moment>,
}

impl Member {
    pub fn is_permitted(&self) -> bool {
        // The clock is read under the lock, so that a renewal in between cannot seem to come from the future.
        lock(&self.renewed).permits(now())
    }
}

impl Node {
    pub fn new(store: Store, stop: CancellationToken) -> Self {
        let state = State {
            member: None,
            others: 0,
            claims: BTreeMap::new(),
            claims_version: 0,
            drops: 0,
            held: HashMap::new(),
            outbox: Queue::new(OUTBOX_BYTES),
            dropped_messages: 0,
        };
        Self { store, stop, carrying: Default::default(), state: Mutex::new(state), released: Notify::new() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn member(&self) -> Option<Arc<Member>> {
        self.state().member.clone()
    }

    pub fn holder(&self, target: &str) -> Option<Arc<Tenure>> {
        self.state().held.get(target).cloned()
    }

    /// Asks again each time that a lease is dropped.
    pub async fn until<T>(&self, mut probe: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let released = self.released.notified();
            if let Some(value) = probe(&mut self.state()) {
                return value;
            }
            released.await;
        }
    }

    pub fn end_leases(&self, ending: Ending, which: impl Fn(&Tenure) -> bool) {
        let tenures: Vec<_> = self.state().held.values().filter(|tenure| which(tenure)).cloned().collect();
        for tenure in tenures {
            tenure.end(ending);
            // Nobody would ever drop one that nobody has picked up.
            if tenure.pick_up() {
                self.release(&tenure);
            }
        }
    }

    pub fn end_membership(&self) -> Option<Arc<Member>> {
        let member = self.state().member.take();
        self.end_leases(Ending::Lost, |_| true);
        member
    }

    /// Forgets a lease, and sends on the messages that its holder did not read.
    pub fn release(&self, tenure: &Tenure) {
        tenure.end(Ending::Lost);
        let mut state = self.state();
        for target in &tenure.group {
            state.held.remove(target);
        }
        state.drops += 1;
        for (_, mail) in lock(&tenure.inbox).take(usize::MAX) {
            state.route(mail);
        }
        drop(state);
        self.released.notify_waiters();
    }

    pub fn send(&self, target: &str, body: String) -> bool {
        self.state().route(Mail { target: target.into(), body })
    }
}

impl State {
    /// Grants a lease, unless one that is not yet dropped has any of its targets.
    pub fn hold(&mut self, tenure: Tenure) -> Option<Arc<Tenure>> {
        if tenure.group.iter().any(|target| self.held.contains_key(target)) {
            return None;
        }
        let tenure = Arc::new(tenure);
        self.held.extend(tenure.group.iter().map(|target| (target.clone(), tenure.clone())));
        Some(tenure)
    }

    /// Grants a lease on SQLite, where no task carries mail: what waited for the group is handed over here.
    pub fn hold_alone(&mut self, group: &Group, generation: u64) -> Option<Arc<Tenure>> {
        let tenure = self.hold(Tenure::new(group.clone(), generation, None))?;
        self.dropped_messages += self.outbox.expire(Instant::now());
        let (mine, rest) = self.outbox.take(usize::MAX).into_iter().partition(|(_, mail)| group.contains(&mail.target));
        self.outbox.put_back(rest);
        lock(&tenure.inbox).put_back(mine);
        Some(tenure)
    }

    /// Puts a message in its holder's inbox if that is here, or else in the outbox.
    pub fn route(&mut self, mail: Mail) -> bool {
        let has_room = match self.held.get(&mail.target).filter(|tenure| tenure.is_permitted()) {
            Some(tenure) => tenure.deliver(mail),
            None => self.outbox.push(mail),
        };
        self.dropped_messages += u64::from(!has_room);
        has_room
    }
}

/// What a lease is on. A name that the database would refuse is replaced by its hash.
pub(crate) fn key(sort: &str, name: &str) -> String {
    Some(format!("{sort}:{name}"))
        .filter(|key| is_storable(key))
        .unwrap_or_else(|| format!("{sort}:{}", hex::encode(Sha256::digest(name))))
}

pub(crate) fn service_key(service: &str) -> String {
    key(SERVICE, service)
}

pub(crate) fn now() -> Moment {
    Moment { steady: Instant::now(), wall: SystemTime::now() }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
