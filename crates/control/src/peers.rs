//! What services that depend on each other know of each other: budgets, `protect`, and a gate's clusters.

use std::collections::BTreeMap;
use std::sync::Arc;
use tidegate_config::Service;
use tidegate_guards::budget::{self, Budgets, Grant, Member};

/// The services of one group. They always run on one node, so one lock makes their shares add up.
#[derive(Debug)]
pub struct Peers {
    budgets: Budgets,
    services: BTreeMap<String, (Arc<Service>, Peer)>,
}

/// What one service last said.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peer {
    pub min: u32,
    pub wanted: u32,
    /// The count on the platform, or on its way there if that is higher.
    pub set: u32,
    pub draining: u32,
    /// Its count can be changed, so it can give way.
    pub movable: bool,
    pub late: bool,
    /// Its count when its cluster last worked.
    pub working_size: u32,
}

impl Peer {
    fn member(self, service: &Service) -> Member<'_> {
        let Self { min, wanted, set, draining, .. } = self;
        let member = Member { uses: &service.uses, priority: service.priority, min, wanted, set, draining };
        if self.movable { member } else { Member { priority: i32::MAX, min: set, wanted: set, ..member } }
    }
}

impl Peers {
    pub fn new(budgets: Budgets, services: impl IntoIterator<Item = (String, Arc<Service>)>) -> Self {
        // Until a service's platform has been read, it may hold all that it is allowed.
        let unread = |(name, service): (String, Arc<Service>)| {
            let peer = Peer { set: service.max, ..Peer::default() };
            (name, (service, peer))
        };
        Self { budgets, services: services.into_iter().map(unread).collect() }
    }

    pub fn get(&mut self, name: &str) -> &mut Peer {
        &mut self.services.get_mut(name).expect("a member of its own group").1
    }

    /// What the budgets allow a service that wants `wanted` replicas.
    pub fn ask(&mut self, name: &str, wanted: u32) -> Grant {
        let peer = self.get(name);
        (peer.wanted, peer.movable) = (wanted, true);
        if self.services[name].0.uses.is_empty() {
            return Grant { ceiling: wanted, binds: None };
        }
        let members: Vec<Member> = self.services.values().map(|(service, peer)| peer.member(service)).collect();
        let index = self.services.keys().take_while(|other| *other != name).count();
        budget::allocate(&self.budgets, &members).swap_remove(index)
    }

    /// A service under this one's `protect` that is missing its promise.
    pub fn protected_late(&self, service: &Service) -> Option<String> {
        service.protect.iter().find(|name| self.services.get(*name).is_some_and(|(_, peer)| peer.late)).cloned()
    }

    /// The service of the cluster `from` whose work `service` takes over, and how large it was.
    pub fn predecessor(&self, service: &Service, from: &str) -> Option<(&str, u32)> {
        let gate = service.gate.as_ref().filter(|ours| ours.cluster != from)?;
        let in_cluster = |other: &Service| {
            other.gate.as_ref().is_some_and(|theirs| theirs.name == gate.name && theirs.cluster == from)
        };
        let candidates = self.services.iter().filter(|(_, (other, _))| in_cluster(other) && other.kind == service.kind);
        let likeness = |other: &Service| (other.queues == service.queues, other.queue_store() == service.queue_store());
        let best = candidates.max_by_key(|(_, (other, peer))| (likeness(other), peer.working_size));
        best.map(|(name, (_, peer))| (name.as_str(), peer.working_size))
    }
}
