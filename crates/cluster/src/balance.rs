//! Takes, gives up and releases leases. While nothing changes, a round is one small query.

use crate::lease::{Ending, Tenure};
use crate::liveness::{MISSED, Watch};
use crate::node::{Member, Node};
use crate::plan::{Present, plan};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tidegate_store::Result;
use tidegate_store::coordination::{Coordination, Group, Survey};

const ROUND: Duration = Duration::from_millis(250);

/// A node is handed running groups only after this many seconds, so that one that crashes at start-up disturbs nothing.
const SETTLED_AFTER: f64 = 5.0;

struct Balancer {
    node: Arc<Node>,
    tables: Coordination,
    watch: Watch,
    /// What the database last heard of this node's wants: its id, their version, and whether it was stopping.
    announced: Option<(i64, u64, bool)>,
    /// What the last plan was made from: the epoch, the nodes, and the count of dropped leases.
    planned: Option<(i64, Present, u64)>,
}

pub(crate) async fn run(node: Arc<Node>, tables: Coordination) {
    let mut balancer = Balancer { node, tables, watch: Watch::default(), announced: None, planned: None };
    loop {
        // Soon after joining, which is just before the first claims are made.
        tokio::time::sleep(if balancer.announced.is_none() { ROUND / 5 } else { ROUND }).await;
        if let Some(member) = balancer.node.member().filter(|member| member.is_permitted())
            && balancer
                .round(&member)
                .await
                .inspect_err(|error| tracing::debug!(%error, "cannot share out leases"))
                .is_ok()
        {
            continue;
        }
        // The others may have been cut off too, so their silence until now proves nothing.
        balancer.watch = Watch::default();
    }
}

impl Balancer {
    async fn round(&mut self, member: &Arc<Member>) -> Result<()> {
        self.announce(member).await?;
        let pulse = self.tables.pulse().await?;
        for dead in self.watch.dead(&pulse.nodes, Instant::now()).into_iter().filter(|node| node.id != member.id) {
            tracing::warn!(node = dead.id, "a node stopped renewing its leases; sharing out its services");
            self.tables.remove(dead.id, dead.beats).await?;
        }
        let renewing = pulse.nodes.iter().filter(|node| node.silence < MISSED.as_secs_f64());
        let present: Present = renewing.map(|node| (node.id, node.age.abs() >= SETTLED_AFTER)).collect();
        let drops = {
            let mut state = self.node.state();
            state.others = pulse.nodes.iter().filter(|node| node.id != member.id).count();
            state.drops
        };
        let basis = (pulse.epoch, present, drops);
        if self.planned.as_ref() != Some(&basis) {
            self.act(member, &basis.1, &self.tables.survey().await?).await?;
            self.planned = Some(basis);
        }
        Ok(())
    }

    async fn announce(&mut self, member: &Member) -> Result<()> {
        let is_stopping = self.node.stop.is_cancelled();
        let wants = Some((member.id, self.node.state().claims_version, is_stopping));
        if self.announced != wants {
            if is_stopping {
                self.node.end_leases(Ending::Stopping, |_| true);
            }
            let groups: Vec<Group> = self.node.state().claims.keys().filter(|_| !is_stopping).cloned().collect();
            self.tables.want(member.id, &Vec::from_iter(&groups)).await?;
            self.announced = wants;
        }
        Ok(())
    }

    async fn act(&self, member: &Arc<Member>, present: &Present, survey: &Survey) -> Result<()> {
        let (held, is_handing_over) = {
            let state = self.node.state();
            let held: HashSet<_> = state.held.values().map(|tenure| tenure.generation).collect();
            (held, state.held.values().any(|tenure| tenure.ending().is_some()))
        };
        // Dropped ones, and any that were granted by a commit whose answer never came.
        let mine = survey.leases.iter().filter(|lease| lease.node == member.id).map(|lease| lease.generation);
        let unheld: Vec<_> = mine.filter(|generation| !held.contains(generation)).collect();
        if !unheld.is_empty() {
            // History that cannot be written must not keep a service from running; the store reports the failure.
            let _ = self.node.store.flush().await;
            return self.tables.release(&unheld).await;
        }

        let mut plan = plan(member.id, present, survey);
        if !is_handing_over && !plan.give_up.is_empty() {
            let generations: HashSet<_> = plan.give_up.into_iter().collect();
            tracing::info!(groups = generations.len(), "handing services over to a node with fewer");
            self.node.end_leases(Ending::HandOver, |tenure| generations.contains(&tenure.generation));
        }
        // A lost lease keeps its targets here until its holder has stopped.
        plan.take.retain(|group| !group.iter().any(|target| self.node.holder(target).is_some()));
        if !plan.take.is_empty() {
            let generations = self.tables.acquire(member.id, &plan.take).await?;
            for (group, generation) in plan.take.into_iter().zip(generations) {
                generation.into_iter().for_each(|generation| self.grant(member, group, generation));
            }
        }
        Ok(())
    }

    /// One that is no longer wanted is left out, and so released in the next round.
    fn grant(&self, member: &Arc<Member>, group: &Group, generation: u64) {
        let mut state = self.node.state();
        let is_current = state.member.as_ref().is_some_and(|current| current.id == member.id);
        if is_current && !self.node.stop.is_cancelled() && state.claims.contains_key(group) {
            state.hold(Tenure::new(group.clone(), generation, Some(member.clone())));
            state.claims[group].notify_waiters();
        }
    }
}
