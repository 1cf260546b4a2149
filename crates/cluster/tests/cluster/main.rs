//! Nodes in one process, each with its own connections to a real database.

mod alone;
mod leases;
mod mail;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tidegate_cluster::{Claim, Cluster, Permit};
use tidegate_store::Store;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// What the nodes of a test have done.
#[derive(Default)]
struct Ledger {
    /// By target: the latest holder's generation and permit.
    holders: BTreeMap<String, (u64, Permit)>,
    acquisitions: usize,
    violations: Vec<String>,
    messages: Vec<String>,
}

#[derive(Clone, Default)]
struct World(Arc<Mutex<Ledger>>);

struct Node {
    cluster: Cluster,
    store: Store,
    services: Vec<String>,
    loops: JoinSet<()>,
}

impl Node {
    async fn join(url: &str) -> Self {
        let store = Store::open(url).await.unwrap();
        let cluster = Cluster::join(store.clone(), CancellationToken::new()).await.unwrap();
        Self { cluster, store, services: Vec::new(), loops: JoinSet::new() }
    }

    fn claim(&self, service: &str, targets: &[&str]) -> Claim {
        self.cluster.claim(service, targets.iter().map(ToString::to_string).collect(), vec![service.into()])
    }

    /// Runs a service whenever it holds the lease, as a control loop would.
    fn run(&mut self, world: &World, service: &str, targets: &[&str]) {
        let (claim, world) = (self.claim(service, targets), world.clone());
        let targets: Vec<String> = targets.iter().map(ToString::to_string).collect();
        self.services.push(service.into());
        self.loops.spawn(async move {
            loop {
                let lease = claim.acquired().await;
                world.acquire(&targets, lease.generation(), &lease.permit());
                loop {
                    tokio::select! {
                        biased;
                        _ = lease.ending() => break,
                        message = lease.receive() => world.0.lock().unwrap().messages.push(message.body),
                    }
                }
            }
        });
    }

    async fn running(url: &str, world: &World, services: usize) -> Self {
        let mut node = Self::join(url).await;
        (0..services).for_each(|number| node.run(world, &format!("s{number}"), &[&format!("t{number}")]));
        node
    }

    fn held(&self) -> usize {
        self.services.iter().filter(|service| self.cluster.holds(service)).count()
    }
}

impl World {
    fn acquire(&self, targets: &[String], generation: u64, permit: &Permit) {
        let mut ledger = self.0.lock().unwrap();
        ledger.acquisitions += 1;
        for target in targets {
            let earlier = ledger.holders.insert(target.clone(), (generation, permit.clone()));
            if earlier.is_some_and(|(earlier, is_permitted)| earlier >= generation || is_permitted()) {
                ledger.violations.push(target.clone());
            }
        }
    }

    /// How many leases were granted. No two may have overlapped.
    fn acquisitions(&self) -> usize {
        let ledger = self.0.lock().unwrap();
        assert_eq!(ledger.violations, [""; 0]);
        ledger.acquisitions
    }
}

async fn until(what: &str, mut probe: impl FnMut() -> bool) {
    soon(what, async {
        while !probe() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Whether a future is finished at its first poll.
async fn is_ready(future: impl Future) -> bool {
    tokio::select! { biased; _ = future => true, () = async {} => false }
}
