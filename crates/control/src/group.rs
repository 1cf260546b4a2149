//! Runs a group of services while this node holds its lease, and restarts a loop that panics.

use crate::control::Site;
use crate::desk::Desk;
use crate::memory::{self, Memory};
use crate::peers::Peers;
use crate::pilot::Pilot;
use crate::plan::Group;
use crate::runner::{Post, Runner};
use crate::{ServiceStatus, now};
use futures_util::FutureExt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;
use tidegate_alerts::{Problem, ProblemKind};
use tidegate_cluster::{Claim, Ending, Lease};
use tidegate_ingest::Inbox;
use tidegate_policy::Policy;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

const RETRY_AFTER: Duration = Duration::from_secs(1);
pub const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// After this many failed starts in a row, what was stored is taken to be the cause.
const STARTS_WITH_MEMORY: u32 = 3;
/// A loop that ran this long had started well.
const RAN_WELL: Duration = Duration::from_secs(60);
/// A lease that has not come back this many seconds after the database did is another node's.
const TAKEN_AFTER_SECONDS: u32 = 20;

/// `desks` are those of the group's members, in order.
pub async fn run(site: Arc<Site>, group: Arc<Group>, desks: Vec<Arc<Desk>>, stop: CancellationToken) {
    let members = || group.members.iter().zip(&desks);
    let target = |(member, desk): (&crate::plan::Member, &Arc<Desk>)| site.target(desk, &member.service);
    let names = desks.iter().map(|desk| desk.name.clone()).collect();
    let claim = site.cluster.claim(&desks[0].name, members().filter_map(target).collect(), names);
    let mut was_lost = false;
    while let Some(lease) = stop.run_until_cancelled(Box::pin(acquire(&claim, &site, &desks, was_lost))).await {
        let ending = hold(&lease, &site, &group, &desks, &stop).await;
        was_lost = ending == Some(Ending::Lost);
        desks.iter().for_each(|desk| desk.vacate(was_lost));
        if !was_lost {
            // The next holder starts from what is stored. If that fails, it is tried again in the background.
            let _ = Box::pin(site.store.flush()).await;
        }
        drop(lease);
        match ending {
            Some(Ending::HandOver) => Box::pin(shut_down_fleets(&desks)).await,
            Some(Ending::Lost) => {
                tracing::warn!(service = desks[0].name, "lost its lease, so this node leaves its count alone")
            }
            Some(Ending::Stopping) | None => break,
        }
    }
}

pub async fn shut_down_fleets(desks: &[Arc<Desk>]) {
    join_all(desks.iter().map(|desk| desk.shut_down_fleet())).await;
}

/// Local replicas work on through an outage of the database, but not beside those of a node that has taken over.
async fn acquire(claim: &Claim, site: &Site, desks: &[Arc<Desk>], was_lost: bool) -> Lease {
    let yield_to_successor = async {
        let has_local = |desk: &Arc<Desk>| desk.fleet.lock().as_ref().is_some_and(|(_, fleet)| !fleet.facts().hosted);
        if was_lost && desks.iter().any(has_local) {
            let mut reachable_for = 0;
            while reachable_for < TAKEN_AFTER_SECONDS {
                sleep(Duration::from_secs(1)).await;
                reachable_for = if site.store.now().await.is_ok() { reachable_for + 1 } else { 0 };
            }
            shut_down_fleets(desks).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        lease = claim.acquired() => lease,
        never = yield_to_successor => never,
    }
}

/// Runs the loops until the lease ends, or, giving `None`, until the group is stopped.
async fn hold(
    lease: &Lease,
    site: &Arc<Site>,
    group: &Group,
    desks: &[Arc<Desk>],
    stop: &CancellationToken,
) -> Option<Ending> {
    let services = group.members.iter().map(|member| (member.name.clone(), member.service.clone()));
    let peers = Arc::new(Mutex::new(Peers::new(group.budgets.clone(), services)));
    let (mut loops, ended) = (JoinSet::new(), CancellationToken::new());
    for (member, desk) in group.members.iter().zip(desks) {
        let (site, desk, member, peers) = (site.clone(), desk.clone(), member.clone(), peers.clone());
        loops.spawn(supervise(
            Post { site, desk, member, peers, store: lease.store().clone(), permit: lease.permit() },
            ended.clone(),
        ));
    }
    let ending = loop {
        tokio::select! {
            () = stop.cancelled() => break None,
            ending = lease.ending() => break Some(ending),
            message = lease.receive() => match (desks.iter().find(|desk| desk.name == message.service), serde_json::from_str(&message.body)) {
                (Some(desk), Ok(delivery)) => desk.accept(&delivery),
                _ => tracing::warn!(service = message.service, "cannot read a report that another node passed on"),
            },
        }
    };
    ended.cancel();
    loops.join_all().await;
    ending
}

async fn supervise(post: Post, stop: CancellationToken) {
    let (service, mut failures) = (&post.member.name, 0);
    while !stop.is_cancelled() {
        let started = Instant::now();
        let life = async {
            let forget = failures >= STARTS_WITH_MEMORY;
            let Some(runner) = stop.run_until_cancelled(Box::pin(start(post.clone(), forget))).await else {
                return Ok(());
            };
            runner?.run(&stop).await;
            Ok::<_, tidegate_store::Error>(())
        };
        match AssertUnwindSafe(life).catch_unwind().await {
            Ok(Ok(())) => return,
            // A shared database that stays away ends the lease, so there is no case for going on without it.
            Ok(Err(error)) if post.store.is_shared() && !matches!(error, tidegate_store::Error::Unreadable { .. }) => {
                tracing::warn!(service, "cannot read its stored state, and tries again: {error}");
            }
            failure => {
                if failure.is_err() {
                    show_panic(&post);
                }
                let cause = failure.map_or("its loop panicked".into(), |result| format!("{}", result.unwrap_err()));
                tracing::error!(service, "{cause}; it starts again");
                failures = if started.elapsed() < RAN_WELL { failures + 1 } else { 1 };
            }
        }
        // Each start stores a snapshot and spends the platform's quota.
        let pause = RETRY_AFTER * 2_u32.saturating_pow(failures.saturating_sub(STARTS_WITH_MEMORY));
        stop.run_until_cancelled(sleep(pause.min(LONGEST_RETRY))).await;
    }
}

/// It also counts as a sign of life: restarting the node would disturb every other service, and cure nothing.
fn show_panic(post: &Post) {
    let Post { site, desk, member, .. } = post;
    let message = format!("the loop of {} panicked, so its count stays: report this fault with the log", member.name);
    let problem = Problem::new(ProblemKind::Panics, message);
    let last = desk
        .status()
        .unwrap_or_else(|| ServiceStatus::starting(&member.name, &member.service, now(), "its loop panicked"));
    *site.last_panic.lock() = Some((problem.clone(), Instant::now()));
    post.publish(Arc::new(last.halted(problem)));
}

/// With `forget`, the service starts as a new one, which shrinks nothing at first.
async fn start(post: Post, forget: bool) -> tidegate_store::Result<Box<Runner>> {
    let Post { site, desk, member, store, .. } = &post;
    let (settings, target) = (member.service.policy_settings(), site.target(desk, &member.service));
    let (memory, (policy, last_count)) = if forget {
        tracing::error!(service = member.name, "it starts without its stored state, and learns again");
        (Memory::default(), (Policy::new(settings), None))
    } else {
        let _turn = site.starts.acquire().await;
        (Memory::load(store, &member.name, target.clone()).await?, memory::resume(store, &member.name, settings).await?)
    };
    {
        let mut inbox = desk.inbox.lock();
        if inbox.agents().is_empty() && inbox.heard_at().is_none() && inbox.exceptions().is_empty() {
            *inbox = Inbox::restored(memory.agents, memory.exceptions);
        }
    }
    if let Some(count) = last_count {
        post.peers.lock().get(&member.name).set = count;
    }
    let mut pilot = Pilot::new(&member.name, policy, memory.guards, last_count);
    pilot.ledger.failed_over_at = (memory.may_be_writing && store.is_shared()).then(now);
    Ok(Box::new(Runner::new(post, pilot, memory.alerts, target)))
}
