//! Claims, and the leases that they lead to.

use crate::node::{Member, Node, SERVICE, lock};
use crate::queue::Queue;
use std::future::pending;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use tidegate_store::Store;
use tidegate_store::coordination::{Group, Mail};
use tokio::sync::{Notify, watch};

const INBOX_BYTES: usize = 32 << 20;

/// Ask it just before each write to a platform. It is false as soon as the lease may have lapsed.
pub type Permit = Arc<dyn Fn() -> bool + Send + Sync>;

/// Why a lease should be dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// Another node has fewer groups. The lease stands until it is dropped.
    HandOver,
    /// This node is stopping. The lease stands until it is dropped.
    Stopping,
    /// It could not be renewed, and another node may hold it by now.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub service: String,
    pub body: String,
}

/// An offer to run a group, until it is dropped. Its owner should be waiting for the lease whenever it has none.
pub struct Claim {
    node: Arc<Node>,
    group: Group,
    granted: Arc<Notify>,
}

impl Claim {
    pub(crate) fn new(node: Arc<Node>, group: Group) -> Self {
        let mut state = node.state();
        state.claims_version += 1;
        let granted = state.claims.entry(group.clone()).or_default().clone();
        drop(state);
        Self { node, group, granted }
    }

    /// Waits until this node holds the whole group; for ever, once it is stopping. It is safe to cancel.
    pub async fn acquired(&self) -> Lease {
        let node = &self.node;
        if node.stop.is_cancelled() {
            return pending().await;
        }
        if !node.store.is_shared() {
            let tenure = node.until(|state| state.hold_alone(&self.group, node.store.generation())).await;
            return Lease { node: node.clone(), store: node.store.clone(), tenure };
        }
        loop {
            let granted = self.granted.notified();
            let tenure = node.holder(&self.group[0]).filter(|tenure| tenure.group == self.group && tenure.pick_up());
            if let Some(tenure) = tenure {
                return Lease { node: node.clone(), store: node.store.fenced(tenure.generation), tenure };
            }
            granted.await;
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut state = self.node.state();
        // Counted under the lock: one reference is the node's, and any beyond ours is another claim on the same group.
        drop(std::mem::take(&mut self.granted));
        if state.claims.get(&self.group).is_some_and(|granted| Arc::strong_count(granted) == 1) {
            state.claims.remove(&self.group);
            state.claims_version += 1;
            drop(state);
            if let Some(tenure) = self.node.holder(&self.group[0]).filter(|it| it.group == self.group && it.pick_up()) {
                self.node.release(&tenure);
            }
        }
    }
}

/// The right to run a group. Dropping it stores what was recorded under it, and then frees the group.
pub struct Lease {
    node: Arc<Node>,
    store: Store,
    tenure: Arc<Tenure>,
}

impl Lease {
    /// The store to record through. It refuses history and documents once another node may hold the lease.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Higher than that of every earlier holder of any of its targets. On SQLite, the holder is the process.
    pub fn generation(&self) -> u64 {
        self.tenure.generation
    }

    pub fn permit(&self) -> Permit {
        let tenure = self.tenure.clone();
        Arc::new(move || tenure.is_permitted())
    }

    /// Waits until the lease should be dropped. It is safe to cancel.
    pub async fn ending(&self) -> Ending {
        let mut ending = self.tenure.ending.subscribe();
        tokio::select! {
            biased;
            ending = ending.wait_for(Option::is_some) => ending.ok().and_then(|ending| *ending).unwrap_or(Ending::Lost),
            () = self.node.stop.cancelled() => Ending::Stopping,
        }
    }

    /// The next message for one of the group's services. It is safe to cancel, and unread ones go to the next holder.
    pub async fn receive(&self) -> Message {
        loop {
            let arrived = self.tenure.arrived.notified();
            if let Some(Mail { target, body }) = lock(&self.tenure.inbox).pop() {
                return Message { service: target[SERVICE.len() + 1..].into(), body };
            }
            arrived.await;
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.node.release(&self.tenure);
    }
}

/// What a lease shares with its node.
pub(crate) struct Tenure {
    pub group: Group,
    pub generation: u64,
    /// `None` on SQLite.
    pub member: Option<Arc<Member>>,
    pub inbox: Mutex<Queue>,
    arrived: Notify,
    ending: watch::Sender<Option<Ending>>,
    is_picked_up: AtomicBool,
}

impl Tenure {
    pub fn new(group: Group, generation: u64, member: Option<Arc<Member>>) -> Self {
        let (inbox, is_picked_up) = (Mutex::new(Queue::new(INBOX_BYTES)), member.is_none().into());
        Self {
            group,
            generation,
            member,
            inbox,
            arrived: Notify::new(),
            ending: watch::Sender::new(None),
            is_picked_up,
        }
    }

    pub fn is_permitted(&self) -> bool {
        self.ending() != Some(Ending::Lost) && self.member.as_ref().is_none_or(|member| member.is_permitted())
    }

    pub fn ending(&self) -> Option<Ending> {
        *self.ending.borrow()
    }

    pub fn end(&self, ending: Ending) {
        self.ending.send_modify(|current| *current = Some(ending).max(*current));
    }

    /// True for one caller only, who must then release it.
    pub fn pick_up(&self) -> bool {
        !self.is_picked_up.swap(true, SeqCst)
    }

    pub fn deliver(&self, mail: Mail) -> bool {
        let has_room = lock(&self.inbox).push(mail);
        self.arrived.notify_waiters();
        has_room
    }
}
