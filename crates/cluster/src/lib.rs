//! Shares services among tidegate nodes by leases in the store.
//!
//! A node [claims](Cluster::claim) each group of services that its config has, and runs a group while it holds the
//! [`Lease`]. On SQLite there is one node, the lock on the file is its lease, and nothing here touches the database.
//!
//! On PostgreSQL three tasks run: one renews this node, and with it all its leases; one takes and gives up leases
//! by a pure plan that every node works out alike; and one carries mail to whichever node holds a service.

mod balance;
mod heartbeat;
mod lease;
mod liveness;
mod mail;
mod node;
mod plan;
mod queue;

pub use lease::{Claim, Ending, Lease, Message, Permit};

use node::Node;
use std::sync::Arc;
use std::time::Duration;
use tidegate_store::{Result, Store};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// How long [`Cluster::leave`] waits for leases to be dropped, and then for the database.
const LEAVE_PATIENCE: Duration = Duration::from_secs(5);

/// This node's membership, cheap to clone.
#[derive(Clone)]
pub struct Cluster {
    node: Arc<Node>,
    _tasks: Arc<JoinSet<()>>,
}

impl Cluster {
    /// Once `stop` is cancelled, every lease is [ending](Lease::ending) and no other is granted.
    pub async fn join(store: Store, stop: CancellationToken) -> Result<Self> {
        let (node, mut tasks) = (Arc::new(Node::new(store.clone(), stop.child_token())), JoinSet::new());
        if let Some(tables) = store.coordination() {
            heartbeat::join(&node, &tables).await?;
            tasks.spawn(heartbeat::run(node.clone(), tables.clone()));
            tasks.spawn(heartbeat::watch_deadline(node.clone()));
            tasks.spawn(balance::run(node.clone(), tables.clone()));
            tasks.spawn(mail::run(node.clone(), tables));
        }
        Ok(Self { node, _tasks: Arc::new(tasks) })
    }

    /// Offers to run a group of services that must live on one node.
    ///
    /// No two leases, on any nodes, ever share a name, a platform target or a service.
    pub fn claim(&self, name: &str, targets: Vec<String>, services: Vec<String>) -> Claim {
        let targets = targets.iter().map(|target| node::key("target", target));
        let services = services.iter().map(|service| node::service_key(service));
        let mut group: Vec<_> = targets.chain(services).chain([node::key("group", name)]).collect();
        group.sort();
        group.dedup();
        Claim::new(self.node.clone(), group)
    }

    /// Whether this node runs the service now, so that its reports need not be sent anywhere.
    pub fn holds(&self, service: &str) -> bool {
        self.node.holder(&node::service_key(service)).is_some_and(|tenure| tenure.is_permitted())
    }

    /// Whether this was the only node when it last looked, which is several times a second.
    pub fn is_alone(&self) -> bool {
        self.node.state().others == 0
    }

    /// Queues a message for whichever node holds the service, now or within a minute. It never waits.
    ///
    /// It is delivered at most once, and is lost only to a fault or an overload. False means that there is no room.
    pub fn send(&self, service: &str, body: String) -> bool {
        self.node.send(&node::service_key(service), body)
    }

    /// How many messages this node has refused, or given up on.
    pub fn dropped_messages(&self) -> u64 {
        self.node.state().dropped_messages
    }

    /// Ends every lease, waits a little for them to be dropped, and hands their groups over at once.
    pub async fn leave(&self) {
        let node = &self.node;
        node.stop.cancel();
        let Some(tables) = node.store.coordination() else { return };
        let _ = tokio::time::timeout(LEAVE_PATIENCE, node.until(|state| state.held.is_empty().then_some(()))).await;
        let Some(member) = node.end_membership() else { return };
        let goodbye = async {
            // Whatever cannot be written now, the successor does without.
            let _ = node.store.flush().await;
            let _ = mail::post(node, &tables).await;
            tables.remove(member.id, i64::MAX).await
        };
        if !matches!(tokio::time::timeout(LEAVE_PATIENCE, goodbye).await, Ok(Ok(()))) {
            tracing::warn!("could not hand over; other nodes take this one's services when its leases expire");
        }
    }
}
