//! How a configuration's services are grouped: by the token that feeds them, and by the node that must run them.

use crate::desk::Desk;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use tidegate_alerts::Forwarder;
use tidegate_config::{Config, Queues, Service};
use tidegate_guards::budget::Budgets;
use tidegate_ingest::{WebRoutes, WebService};
use tidegate_policy::Kind;

/// The services that share an agent token.
#[derive(Default)]
pub struct Audience {
    pub(crate) web: Vec<Arc<Desk>>,
    pub(crate) routes: WebRoutes,
    pub(crate) workers: Vec<Arc<Desk>>,
    /// Passes stock reports on to where the agents sent them before.
    pub forwarder: Option<Forwarder>,
}

pub fn audiences(config: &Config, desks: &BTreeMap<String, Arc<Desk>>) -> HashMap<String, Arc<Audience>> {
    let mut by_token = HashMap::<String, Audience>::new();
    for (name, service) in &config.services {
        let Some(agent) = &service.source.agent else { continue };
        let audience = by_token.entry(agent.token.expose().into()).or_default();
        match service.kind {
            Kind::Web => {
                audience.web.push(desks[name].clone());
                audience.routes.add(WebService { name, dyno_prefix: agent.dyno.as_deref() });
            }
            Kind::Worker => audience.workers.push(desks[name].clone()),
        }
        audience.forwarder = audience.forwarder.take().or_else(|| Forwarder::new(agent.forward_to.as_ref()?).ok());
    }
    by_token.into_iter().map(|(token, audience)| (token, Arc::new(audience))).collect()
}

/// Services that share a budget or a gate, or protect each other, and so run on one node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    pub members: Vec<Member>,
    pub budgets: Budgets,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub name: String,
    pub service: Arc<Service>,
    /// What every worker on its store claims.
    pub neighbours: Arc<Vec<Queues>>,
    /// The count at which its cluster rests.
    pub standby: u32,
}

/// Each group, under the name of its first service.
pub fn groups(config: &Config) -> BTreeMap<String, Group> {
    let mut claims = HashMap::<_, Vec<Queues>>::new();
    for service in config.services.values() {
        claims.entry(service.queue_store()).or_default().extend(service.queue_store().map(|_| service.queues.clone()));
    }
    let claims: HashMap<_, _> = claims.into_iter().map(|(store, queues)| (store, Arc::new(queues))).collect();

    let leaders = Leaders::new(config);
    let mut groups = BTreeMap::<String, Group>::new();
    for (name, service) in &config.services {
        let group = groups.entry(leaders.of(name).into()).or_default();
        let standby = service.gate.as_ref().map_or(0, |member| config.gates[&member.name].standby);
        let neighbours = claims[&service.queue_store()].clone();
        group.members.push(Member { name: name.clone(), service: service.clone(), neighbours, standby });
        group.budgets.extend(service.uses.keys().map(|budget| (budget.clone(), config.budgets[budget].clone())));
    }
    groups
}

/// For each service that is tied to one with an earlier name, that service.
struct Leaders<'a>(HashMap<&'a str, &'a str>);

impl<'a> Leaders<'a> {
    fn new(config: &'a Config) -> Self {
        let (mut leaders, mut first_with) = (Self(HashMap::new()), HashMap::new());
        for (name, service) in &config.services {
            let shares = service
                .uses
                .keys()
                .map(|budget| ("budget", budget))
                .chain(service.gate.iter().map(|gate| ("gate", &gate.name)));
            let sharers = shares.map(|shared| *first_with.entry(shared).or_insert(name));
            for other in sharers.chain(&service.protect) {
                let (ours, theirs) = (leaders.of(name), leaders.of(other));
                if ours != theirs {
                    leaders.0.insert(ours.max(theirs), ours.min(theirs));
                }
            }
        }
        leaders
    }

    fn of(&self, name: &'a str) -> &'a str {
        std::iter::successors(Some(name), |name| self.0.get(name).copied()).last().unwrap_or(name)
    }
}
