//! Alerts that no service's loop raises: a gate's failed switch, trouble with the database, and panics.

use crate::control::Site;
use crate::group::LONGEST_RETRY;
use crate::memory::{MEMORY, Memory};
use crate::now;
use std::sync::Arc;
use std::time::Duration;
use tidegate_alerts::{Problem, ProblemKind, Subject, Tracker};
use tidegate_cluster::Lease;
use tokio_util::sync::CancellationToken;

const TRACKERS: &str = "gate_alerts";
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Runs on whichever node holds a lease for the purpose, so that each alert is sent once.
pub async fn gate(site: Arc<Site>, gate: String, stop: CancellationToken) {
    // No service's name holds a space.
    let claim = site.cluster.claim(&format!("gate {gate}"), Vec::new(), Vec::new());
    while let Some(lease) = stop.run_until_cancelled(claim.acquired()).await {
        tokio::select! {
            () = stop.cancelled() => {}
            _ = lease.ending() => {}
            Err(error) = watch_gate(&site, &gate, &lease) => {
                tracing::warn!(gate, "cannot read which alerts were sent: {error}");
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
    }
}

async fn watch_gate(site: &Site, gate: &str, lease: &Lease) -> tidegate_store::Result<()> {
    let stored = lease.store().get(TRACKERS, gate).await?;
    let mut tracker: Tracker = stored.and_then(|document| document.parse().ok()).unwrap_or_default();
    let view = site.gates.watch(gate);
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let failed = view.borrow().failed.clone();
        let message = failed.map(|switch| format!("the switch to {} was undone: {}", switch.to, switch.reason));
        let problem = message.map(|message| Problem { kind: ProblemKind::FailedSwitch, message });
        if site.alerts.track(&mut tracker, &Subject::Gate(gate.into()), now(), problem.as_slice()) {
            lease.store().publish(TRACKERS, gate, &tracker);
        }
    }
}

/// Each node speaks for itself, and remembers nothing, since the database is what it would remember in.
pub async fn node(site: Arc<Site>) {
    let mut tracker = Tracker::default();
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let problem = site
            .store
            .health()
            .error
            .map(|error| Problem::new(ProblemKind::Storage, format!("cannot write history: {error}")));
        let panic = site.last_panic.lock().clone().filter(|(_, at)| at.elapsed() < LONGEST_RETRY * 3 / 2);
        let problems = Vec::from_iter(problem.into_iter().chain(panic.map(|(problem, _)| problem)));
        site.alerts.track(&mut tracker, &Subject::Server, now(), &problems);
    }
}

/// A service that has been removed has no problems any more, and whoever was told of one should hear so.
pub async fn end_for_service(site: Arc<Site>, service: String) {
    let stored = site.store.get(MEMORY, &service).await.ok().flatten();
    let Some(mut memory) = stored.and_then(|document| document.parse::<Memory>().ok()) else { return };
    memory.alerts.close(&Subject::Service(service.clone()), now()).iter().for_each(|event| site.alerts.send(event));
    site.store.publish(MEMORY, &service, &memory);
}
