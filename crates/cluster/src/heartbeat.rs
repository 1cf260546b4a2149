//! Keeps this node's row, and so its leases, alive.

use crate::lease::Ending;
use crate::liveness::{PERMITTED_FOR, RENEW_EVERY};
use crate::node::{Member, Node, lock, now};
use std::sync::{Arc, Mutex};
use tidegate_store::Result;
use tidegate_store::coordination::Coordination;
use tokio::time::{sleep, sleep_until, timeout};

pub(crate) async fn join(node: &Node, tables: &Coordination) -> Result<()> {
    let sent = now();
    let member = Member { id: tables.join().await?, renewed: Mutex::new(sent) };
    let mut state = node.state();
    if !node.stop.is_cancelled() {
        state.member = Some(member.into());
    }
    Ok(())
}

pub(crate) async fn run(node: Arc<Node>, tables: Coordination) {
    let mut is_failing = false;
    loop {
        sleep(RENEW_EVERY).await;
        // Cut short, so that one dead connection leaves time to try another.
        let outcome = timeout(PERMITTED_FOR / 2, renew(&node, &tables)).await;
        let error =
            outcome.map_or(Some("no answer in time".into()), |outcome| outcome.err().map(|error| error.to_string()));
        match (std::mem::replace(&mut is_failing, error.is_some()), error) {
            (false, Some(error)) => tracing::warn!(%error, "cannot renew this node's leases; retrying"),
            (true, None) => tracing::info!("this node's leases are being renewed again"),
            _ => {}
        }
    }
}

async fn renew(node: &Node, tables: &Coordination) -> Result<()> {
    if let Some(member) = node.member() {
        let sent = now();
        if tables.renew(member.id).await? {
            *lock(&member.renewed) = sent;
        } else if node.end_membership().is_some() {
            tracing::warn!("other nodes took this one for dead, and took its services; joining again");
        }
    }
    if node.member().is_none() && !node.stop.is_cancelled() {
        join(node, tables).await?;
    }
    Ok(())
}

/// Ends the leases when renewals have failed for too long. Permits do not wait for this: they read the clock.
pub(crate) async fn watch_deadline(node: Arc<Node>) {
    loop {
        match node.member().map(|member| lock(&member.renewed).steady + PERMITTED_FOR) {
            Some(deadline) if deadline > now().steady => sleep_until(deadline.into()).await,
            Some(_) => {
                node.end_leases(Ending::Lost, |tenure| tenure.ending() != Some(Ending::Lost));
                sleep(RENEW_EVERY).await;
            }
            None => sleep(RENEW_EVERY).await,
        }
    }
}
