//! The handle on every service's loop: start, reload, deliver reports, read states, stop.

use crate::desk::{Delivery, Desk};
use crate::feed::Feeds;
use crate::plan::{self, Audience, Group};
use crate::{ServiceStatus, alarms, group, now};
use parking_lot::{Mutex, RwLock};
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;
use tidegate_alerts::{Alerts, Problem, ProblemKind};
use tidegate_cluster::Cluster;
use tidegate_config::{Config, Service};
use tidegate_fleet::{Fleet, Fleets};
use tidegate_gatekeeper::Gates;
use tidegate_ingest::Report;
use tidegate_store::{Document, Mirror, Store};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

/// The documents through which other nodes see a service's state.
pub const STATUS: &str = "status";
/// A loop steps several times within this, unless it is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(60);
const LAST_ALERTS_WITHIN: Duration = Duration::from_secs(3);
/// Loops that read their stored state at once. More would only queue for a connection, and time out there.
const STARTS_AT_ONCE: usize = 4;

/// What every loop on this node shares.
pub struct Site {
    pub store: Store,
    pub cluster: Cluster,
    pub gates: Gates,
    pub feeds: Feeds,
    pub alerts: Alerts,
    pub starts: Semaphore,
    pub last_panic: Mutex<Option<(Problem, Instant)>>,
    fleets: Fleets,
}

impl Site {
    /// The service's fleet, if it has a platform.
    pub fn fleet(&self, desk: &Desk, service: &Service) -> Option<Result<Fleet, tidegate_platforms::Error>> {
        let (platform, mut kept) = (service.platform.as_ref()?, desk.fleet.lock());
        if let Some((_, fleet)) = &*kept {
            return Some(Ok(fleet.clone()));
        }
        Some(self.fleets.open(platform, &desk.name).inspect(|fleet| *kept = Some((platform.clone(), fleet.clone()))))
    }

    /// The name under which the service's target is leased.
    pub fn target(&self, desk: &Desk, service: &Service) -> Option<String> {
        let opened = self.fleet(desk, service)?.map(|fleet| fleet.facts().target);
        opened.ok().or_else(|| Some(service.platform.as_ref()?.target(&desk.name)))
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Control(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub site: Arc<Site>,
    pub plan: RwLock<Arc<Plan>>,
    pub adjustments: tokio::sync::Mutex<Mirror>,
    remote: tokio::sync::Mutex<Mirror>,
    running: tokio::sync::Mutex<Running>,
    stop: CancellationToken,
    /// Everything that must end before the process does.
    tasks: TaskTracker,
}

/// One configuration, ready for look-ups.
#[derive(Default)]
pub(crate) struct Plan {
    pub config: Arc<Config>,
    pub desks: BTreeMap<String, Arc<Desk>>,
    audiences: HashMap<String, Arc<Audience>>,
}

#[derive(Default)]
struct Running {
    groups: BTreeMap<String, (Arc<Group>, CancellationToken, JoinHandle<()>)>,
    gate_alerts: BTreeMap<String, DropGuard>,
    heartbeat: Option<DropGuard>,
}

/// What became of a report.
pub struct Receipt {
    /// The promise of the web service that took it.
    pub max_wait: Option<Duration>,
    /// False when it was for another node, and too many are waiting to be passed on.
    pub delivered: bool,
}

impl Control {
    /// Starts every loop. It waits for the database, but for no source or platform. Cancel `stop`, then call
    /// [`Control::stopped`].
    pub async fn start(config: Config, store: Store, stop: CancellationToken) -> tidegate_store::Result<Self> {
        let site = Arc::new(Site {
            cluster: Cluster::join(store.clone(), stop.clone()).await?,
            gates: Gates::start(store.clone(), BTreeMap::new(), stop.clone()),
            alerts: Alerts::start(&config.alerts, config.server.public_url.as_ref()),
            feeds: Feeds::default(),
            last_panic: Mutex::default(),
            fleets: Fleets::default(),
            starts: Semaphore::new(STARTS_AT_ONCE),
            store,
        });
        let mut adjustments = site.store.mirror(crate::operate::ADJUSTMENTS);
        adjustments.refresh().await?;
        let (adjustments, remote) = (adjustments.into(), site.store.mirror(STATUS).into());
        let (plan, running, tasks) = Default::default();
        let control = Self(Arc::new(Inner { site, plan, adjustments, remote, running, stop, tasks }));
        control.reload(config).await;
        control.spawn_until_dropped(alarms::node(control.0.site.clone())).disarm();
        control.spawn_until_dropped(control.clone().follow_adjustments()).disarm();
        Ok(control)
    }

    /// Runs a task until the guard is dropped or everything stops.
    fn spawn_until_dropped(&self, task: impl Future<Output = ()> + Send + 'static) -> DropGuard {
        let stop = self.0.stop.child_token();
        self.0.tasks.spawn(stop.clone().run_until_cancelled_owned(task));
        stop.drop_guard()
    }

    /// Puts a configuration in force. Services that it leaves as they were are not disturbed.
    pub async fn reload(&self, config: Config) {
        let Inner { site, stop, tasks, .. } = &*self.0;
        let mut running = self.0.running.lock().await;
        let (before, mut groups) = (self.plan(), plan::groups(&config));
        let outdated = running.groups.extract_if(.., |name, (group, ..)| groups.get(name) != Some(group));
        let stopping: Vec<_> = outdated.map(|(_, (_, stop, task))| (stop.cancel(), task).1).collect();
        futures_util::future::join_all(stopping).await;

        for (name, desk) in &before.desks {
            if !config.services.contains_key(name) {
                tasks.spawn(alarms::end_for_service(site.clone(), name.clone()));
            }
            let platform = config.services.get(name).and_then(|service| service.platform.as_ref());
            if let Some((_, fleet)) = desk.fleet.lock().take_if(|(opened, _)| Some(&*opened) != platform) {
                tasks.spawn(async move { fleet.shut_down().await });
            }
        }
        site.alerts.reconfigure(&config.alerts, config.server.public_url.as_ref());
        let control = self.clone();
        let heartbeat = tidegate_alerts::heartbeat(config.alerts.clone(), move || control.is_healthy());
        running.heartbeat = Some(self.spawn_until_dropped(heartbeat));
        site.gates.reconfigure(config.gates.clone());
        running.gate_alerts.retain(|gate, _| config.gates.contains_key(gate));
        for gate in config.gates.keys() {
            running.gate_alerts.entry(gate.clone()).or_insert_with(|| {
                let stop = stop.child_token();
                tasks.spawn(alarms::gate(site.clone(), gate.clone(), stop.clone()));
                stop.drop_guard()
            });
        }

        let plan = self.replan(config, &before).await;
        groups.retain(|name, _| !running.groups.contains_key(name));
        for (name, group) in groups {
            let desks = group.members.iter().map(|member| plan.desks[&member.name].clone()).collect();
            let (group, stop) = (Arc::new(group), stop.child_token());
            let task = tasks.spawn(group::run(site.clone(), group.clone(), desks, stop.clone()));
            running.groups.insert(name, (group, stop, task));
        }
        self.drop_lapsed_overrides().await;
    }

    async fn replan(&self, config: Config, before: &Plan) -> Arc<Plan> {
        let adjustments = self.0.adjustments.lock().await;
        let desk = |(name, service): (&String, &Arc<Service>)| {
            let settled = crate::operate::settle(&adjustments, name, service.clone());
            // What agents said of another kind of service would mislead this one.
            let kept = before.desks.get(name).inspect(|desk| {
                if desk.settled().file.kind != service.kind {
                    *desk.inbox.lock() = Default::default();
                }
                desk.settle(settled.clone());
            });
            (name.clone(), kept.cloned().unwrap_or_else(|| Arc::new(Desk::new(name, settled))))
        };
        let desks = config.services.iter().map(desk).collect();
        let plan = Arc::new(Plan { audiences: plan::audiences(&config, &desks), config: Arc::new(config), desks });
        *self.0.plan.write() = plan.clone();
        plan
    }

    /// Waits for the loops to store their state and hand over, and for local replicas to finish.
    pub async fn stopped(&self) {
        self.0.stop.cancelled().await;
        let desks: Vec<_> = self.plan().desks.values().cloned().collect();
        self.0.tasks.close();
        tokio::join!(self.0.site.cluster.leave(), async {
            self.0.tasks.wait().await;
            group::shut_down_fleets(&desks).await;
        });
        self.0.site.alerts.drain(LAST_ALERTS_WITHIN).await;
    }

    pub(crate) fn plan(&self) -> Arc<Plan> {
        self.0.plan.read().clone()
    }

    pub fn config(&self) -> Arc<Config> {
        self.plan().config.clone()
    }

    pub fn store(&self) -> &Store {
        &self.0.site.store
    }

    pub fn alerts(&self) -> &Alerts {
        &self.0.site.alerts
    }

    pub fn gates(&self) -> &Gates {
        &self.0.site.gates
    }

    /// Whether every loop on this node is stepping.
    pub fn is_healthy(&self) -> bool {
        self.plan().desks.values().filter_map(|desk| desk.silent_for()).all(|silence| silence < STUCK_AFTER)
    }

    /// The services that an agent token feeds.
    pub fn audience(&self, token: &str) -> Option<Arc<Audience>> {
        self.0.plan.read().audiences.get(token).cloned()
    }

    /// Gives a report to the services that it concerns, on whichever nodes they run. It never waits.
    pub fn deliver(&self, audience: &Audience, report: &Report) -> Receipt {
        let routed = audience.routes.find(&report.sender.replica).map(|index| &audience.web[index]);
        let web = if report.has_exception() { &audience.web[..] } else { routed.map_or(&[][..], std::slice::from_ref) };
        let web = web.iter().map(|desk| (desk, routed.is_some_and(|routed| Arc::ptr_eq(routed, desk))));
        let mut delivered = true;
        let workers = if report.concerns_workers() { &audience.workers[..] } else { &[] };
        for (desk, takes_web_rows) in web.chain(workers.iter().map(|desk| (desk, false))) {
            let (delivery, cluster) =
                (Delivery { report: Cow::Borrowed(report), takes_web_rows }, &self.0.site.cluster);
            if !self.store().is_shared() || cluster.holds(&desk.name) {
                desk.accept(&delivery);
            } else {
                delivered &= serde_json::to_string(&delivery).is_ok_and(|body| cluster.send(&desk.name, body));
            }
        }
        Receipt { max_wait: routed.and_then(|desk| desk.max_wait()), delivered }
    }

    /// One service's state, wherever it runs.
    pub async fn status(&self, name: &str) -> Option<ServiceStatus> {
        let desk = self.plan().desks.get(name)?.clone();
        if let Some(status) = desk.status() {
            return Some(status);
        }
        let clock = self.store().now().await;
        let is_readable = clock.is_ok() && self.store().is_shared();
        let published = if is_readable { self.store().get(STATUS, name).await.ok().flatten() } else { None };
        Some(elsewhere(&desk, published.as_ref(), &clock))
    }

    /// Every service's state, by name.
    pub async fn statuses(&self) -> Vec<ServiceStatus> {
        let plan = self.plan();
        let are_all_here = plan.desks.values().all(|desk| desk.silent_for().is_some());
        let clock = if are_all_here { Ok(now()) } else { self.store().now().await };
        let mut remote = self.0.remote.lock().await;
        if !are_all_here && clock.is_ok() && !self.0.site.cluster.is_alone() {
            // After a failure, the states are those last read, and say when they were made.
            let _ = remote.refresh().await;
        }
        let status =
            |desk: &Arc<Desk>| desk.status().unwrap_or_else(|| elsewhere(desk, remote.get(&desk.name), &clock));
        plan.desks.values().map(status).collect()
    }
}

/// The state of a service that does not run on this node. `clock` is the database's, since the nodes' may differ.
fn elsewhere(desk: &Desk, published: Option<&Document>, clock: &tidegate_store::Result<f64>) -> ServiceStatus {
    let is_recent = |document: &&Document| {
        clock.as_ref().ok().is_none_or(|at| (at - document.updated_at).abs() < STUCK_AFTER.as_secs_f64())
    };
    let status = published.filter(is_recent).and_then(|document| document.parse().ok());
    let reason = "no node runs it yet: it is starting, or waits for the lease on its target";
    let unknown = || ServiceStatus::starting(&desk.name, &desk.settled().service, now(), reason);
    let Err(error) = clock else { return status.unwrap_or_else(unknown) };
    let message = format!("this node cannot reach the database, so it scales nothing and its figures are old: {error}");
    let status = desk.last_known.lock().as_deref().cloned().or(status);
    status.unwrap_or_else(unknown).halted(Problem::new(ProblemKind::Storage, message))
}
