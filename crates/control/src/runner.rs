//! One service's loop: gathers a step's inputs, carries out its result, and waits for a reason to step again.

use crate::control::{STATUS, Site};
use crate::desk::Desk;
use crate::feed::Subscription;
use crate::memory::{self, AGENTS_KEPT, MEMORY, Memory};
use crate::peers::Peers;
use crate::pilot::{Pilot, Step};
use crate::plan::Member;
use crate::signals::{Failure, Poll};
use crate::surroundings::Surroundings;
use crate::{ServiceStatus, jobs, now};
use parking_lot::Mutex;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;
use tidegate_alerts::{Subject, Tracker};
use tidegate_fleet::{Fleet, FleetState, Permit, Running};
use tidegate_gatekeeper::{GateView, Role};
use tidegate_platforms::{Error, Finding};
use tidegate_policy::Policy;
use tidegate_store::{ChangeRecord, Store};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

/// The usual time between steps while data flows.
const PACE: Duration = Duration::from_secs(1);
/// A poll this close to the pace is taken, since the next one would be later than that.
const POLL_PACE: Duration = Duration::from_millis(900);
/// The least time between steps, however urgent the news.
const QUICKEST: Duration = Duration::from_millis(100);
/// The most time between steps. Stock agents report a little more often, so their services need no timer.
const SLOWEST: Duration = Duration::from_secs(12);
const LAST_WRITE_WITHIN: Duration = Duration::from_secs(2);
/// How often the guards' windows are stored when nothing has happened.
const REMEMBER_EVERY: Duration = Duration::from_secs(300);
/// The wall clock has jumped when it gains or loses this many seconds between two steps.
const JUMP: f64 = 5.0;

/// What a service's loop is given.
#[derive(Clone)]
pub struct Post {
    pub site: Arc<Site>,
    pub desk: Arc<Desk>,
    pub member: Member,
    pub peers: Arc<Mutex<Peers>>,
    /// Fenced by the lease.
    pub store: Store,
    pub permit: Permit,
}

impl Post {
    /// Shows a status on this node, and to any others.
    pub fn publish(&self, status: Arc<ServiceStatus>) {
        let Self { site, desk, store, .. } = self;
        desk.post(status);
        if let Some(mut whole) = (!site.cluster.is_alone()).then(|| desk.status()).flatten() {
            whole.agents.truncate(AGENTS_KEPT);
            store.publish(STATUS, &desk.name, &whole);
        }
    }
}

pub struct Runner {
    post: Post,
    pilot: Pilot,
    alerts: Tracker,
    feed: Option<Result<Subscription, Failure>>,
    fleet: Option<Result<Driven, Error>>,
    gate: Option<watch::Receiver<GateView>>,
    /// The generation under which its cluster was last seen active, or the gate's when the loop began.
    generation: Option<u64>,
    probe: JoinSet<Vec<Finding>>,
    findings: Vec<String>,
    status: Option<Arc<ServiceStatus>>,
    target: Option<String>,
    remembered: Instant,
    /// The previous step's time on the wall clock, and on the steady one.
    stepped: (f64, Instant),
}

struct Driven {
    fleet: Fleet,
    running: Running,
    state: watch::Receiver<FleetState>,
}

impl Runner {
    pub fn new(post: Post, pilot: Pilot, alerts: Tracker, target: Option<String>) -> Self {
        let Member { name, service, .. } = &post.member;
        let subscribe = |source| post.site.feeds.subscribe(name, service, source);
        let feed = service
            .source
            .reader
            .as_ref()
            .map(|source| subscribe(source).map_err(|error| Failure { since: 0.0, message: error.0 }));
        let gate = service.gate.as_ref().map(|member| post.site.gates.watch(&member.name));
        let (fleet, generation, probe, findings, status) = Default::default();
        Self {
            post,
            pilot,
            alerts,
            feed,
            fleet,
            gate,
            generation,
            probe,
            findings,
            status,
            target,
            remembered: Instant::now(),
            stepped: (now(), Instant::now()),
        }
    }

    pub async fn run(mut self: Box<Self>, stop: &CancellationToken) {
        // What was replayed may have been decided under other settings.
        memory::snapshot(&self.post.store, &self.post.member.name, now(), &self.pilot.policy);
        loop {
            self.open_fleet();
            if let Some(predecessor) = self.predecessor() {
                Box::pin(self.inherit(&predecessor)).await;
            }
            self.step();
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                () = self.rest() => {}
            }
        }
        let is_pending = Box::pin(self.finish_write()).await;
        self.remember(is_pending);
    }

    /// Gives a write that is under way a moment to end, so that history has it. Says whether it is still pending.
    async fn finish_write(&mut self) -> bool {
        let Some(Ok(driven)) = &mut self.fleet else { return false };
        let permit = &self.post.permit;
        let has_ended = |state: &FleetState| state.pending.is_none() || state.write_error.is_some() || !permit();
        drop(timeout(LAST_WRITE_WITHIN, driven.state.wait_for(has_ended)).await);
        let (facts, state) = (driven.fleet.facts(), driven.state.borrow().clone());
        if let Some(change) = self.pilot.last_change(now(), &facts, &state) {
            self.record(change);
        }
        state.pending.is_some()
    }

    fn open_fleet(&mut self) {
        if let Some(Ok(_)) = self.fleet {
            return;
        }
        self.fleet = self.post.site.fleet(&self.post.desk, &self.post.member.service).map(|opened| {
            let fleet = opened?;
            let (running, probed) = (fleet.start(self.post.permit.clone()), fleet.clone());
            self.probe.spawn(async move { probed.probe().await });
            Ok(Driven { state: running.watch(), running, fleet })
        });
    }

    /// The service whose work this one has just taken over in a switch.
    fn predecessor(&mut self) -> Option<String> {
        let (gate, service) = (self.gate.as_ref()?.borrow().clone(), &self.post.member.service);
        let role = gate.role(&service.gate.as_ref()?.cluster);
        let before = if role == Role::Unknown { None } else { self.generation.replace(gate.generation) };
        if role != Role::Active || before? == gate.generation {
            return None;
        }
        self.post.peers.lock().predecessor(service, gate.from.as_ref()?).map(|(name, _)| name.to_owned())
    }

    async fn inherit(&mut self, predecessor: &str) {
        let (store, service) = (&self.post.store, &self.post.member.name);
        // Whatever is still unwritten was seen during the switch, and taught nothing.
        match memory::resume(store, predecessor, self.pilot.policy.settings().clone()).await {
            Ok((policy, Some(_))) => {
                self.pilot.policy = Policy::restore(policy.settings().clone(), policy.state());
                memory::snapshot(store, service, now(), &self.pilot.policy);
                tracing::info!(service, "inherited what {predecessor} has learned");
            }
            Ok((_, None)) => {}
            Err(error) => tracing::warn!(service, "cannot inherit what {predecessor} has learned: {error}"),
        }
    }

    /// Gives the time, and keeps the guards' windows true if it has jumped.
    fn read_clock(&mut self) -> f64 {
        let (at, steady) = (now(), Instant::now());
        let (before, steady_before) = std::mem::replace(&mut self.stepped, (at, steady));
        let jump = at - before - (steady - steady_before).as_secs_f64();
        if jump.abs() >= JUMP {
            self.pilot.guards.follow_clock(jump);
            self.remember(true);
        }
        at
    }

    fn step(&mut self) {
        let at = self.read_clock();
        let Post { desk, member, store, peers, .. } = &self.post;
        let (settled, name) = (desk.settled(), &member.name);
        #[cfg(debug_assertions)]
        panic_if_asked(name);
        if store.needs_snapshot(name) {
            memory::snapshot(store, name, at, &self.pilot.policy);
        }
        let (poll, stopping) = match &mut self.feed {
            Some(Ok(feed)) => (feed.latest(), feed.stopping()),
            Some(Err(failure)) => (Some(Poll { at, next_at: at, result: Err(failure.clone()) }), Default::default()),
            None => Default::default(),
        };
        let fleet = self.fleet.as_mut().map(|fleet| match fleet {
            Ok(driven) => (driven.fleet.facts(), driven.state.borrow_and_update().clone()),
            Err(error) => (Default::default(), FleetState { read_error: Some(error.clone()), ..FleetState::default() }),
        });
        let gate = self.gate.as_mut().map(|gate| gate.borrow_and_update().clone());
        let (facts, fleet) = fleet.as_ref().map(|(facts, state)| (facts, state)).unzip();
        let (settled, poll, gate, standby) = (&*settled, poll.as_ref(), gate.as_ref(), member.standby);
        let around = Surroundings { at, settled, poll, stopping, facts, fleet, gate, standby };
        let step = self.pilot.step(around, &mut desk.inbox.lock(), &mut peers.lock());
        if let Some(Ok(feed)) = &self.feed {
            feed.update(&settled.service, &self.pilot.census);
        }
        self.carry_out(step);
    }

    fn carry_out(&mut self, Step { mut status, decided, order, change }: Step) {
        let Post { site, member, store, .. } = &self.post;
        let service = &member.name;
        match (&self.fleet, order) {
            (Some(Ok(driven)), Some(order)) => driven.running.set(order),
            (Some(Ok(driven)), None) => driven.running.cancel(),
            _ => {}
        }
        if decided {
            store.record_observation(service, &status.observation, status.decision.target, status.limits.max_wait_ms);
        }
        let mut is_eventful =
            change.is_some() || self.status.as_ref().is_none_or(|before| before.holds.len() != status.holds.len());
        if let Some(change) = change {
            self.record(change);
        }
        is_eventful |=
            site.alerts.track(&mut self.alerts, &Subject::Service(service.clone()), status.at, &status.problems);
        self.add_warnings(&mut status);
        self.post.publish(self.status.insert(Arc::new(status)).clone());
        if is_eventful || self.remembered.elapsed() >= REMEMBER_EVERY {
            self.remember(true);
        }
    }

    fn record(&self, change: ChangeRecord) {
        let ChangeRecord { service, from, to, reason, .. } = &change;
        tracing::info!(service, from, to, "{}", reason.replace(char::is_control, " "));
        // It is queued by the call, and kept until the database takes it.
        drop(self.post.store.record_change(change));
    }

    fn add_warnings(&mut self, status: &mut ServiceStatus) {
        if let Some(Ok(findings)) = self.probe.try_join_next() {
            self.findings = findings.into_iter().map(|finding| finding.message).collect();
        }
        let Member { name: service, neighbours, .. } = &self.post.member;
        status
            .warnings
            .extend(self.findings.iter().cloned().chain(jobs::unclaimed(&self.pilot.signals.others, neighbours)));
        let is_new = |warning: &&String| self.status.as_ref().is_none_or(|before| !before.warnings.contains(warning));
        status
            .warnings
            .iter()
            .filter(is_new)
            .for_each(|warning| tracing::warn!(service, "{}", warning.replace(char::is_control, " ")));
    }

    fn remember(&mut self, may_be_writing: bool) {
        let inbox = self.post.desk.inbox.lock();
        let (mut agents, exceptions) = (inbox.agents(), inbox.exceptions());
        agents.truncate(AGENTS_KEPT);
        let (target, guards, alerts) = (self.target.clone(), self.pilot.guards.clone(), self.alerts.clone());
        self.post.store.publish(
            MEMORY,
            &self.post.member.name,
            &Memory { target, guards, may_be_writing, alerts, agents, exceptions },
        );
        self.remembered = Instant::now();
    }

    /// Waits until the next step is due. News brings that forward, and a burst of it causes one step.
    async fn rest(&mut self) {
        let stepped = Instant::now();
        let status = self.status.as_ref().expect("a step comes first");
        let is_calm = status.holds.is_empty() && status.problems.is_empty() && self.feed.is_none();
        let mut due = stepped + if is_calm { SLOWEST } else { 2 * PACE };
        let (is_asleep, queues) = (status.decision.target == 0, &self.post.member.service.queues);
        loop {
            let poll = async {
                let Some(Ok(feed)) = &mut self.feed else { return pending().await };
                feed.changed().await;
                let reading = feed.latest().and_then(|poll| poll.result.ok());
                status.data_at.is_none() || is_asleep && reading.is_some_and(|reading| jobs::has_work(&reading, queues))
            };
            let fleet = changed(self.fleet.as_mut().and_then(|fleet| Some(&mut fleet.as_mut().ok()?.state)));
            let wait = tokio::select! {
                () = sleep_until(due) => return,
                urgent = self.post.desk.rung() => if urgent { QUICKEST } else { PACE },
                urgent = poll => match stepped.elapsed() >= POLL_PACE || urgent {
                    true => QUICKEST,
                    false => continue,
                },
                () = fleet => QUICKEST,
                () = changed(self.gate.as_mut()) => QUICKEST,
            };
            due = due.min(stepped + wait);
        }
    }
}

async fn changed<T>(receiver: Option<&mut watch::Receiver<T>>) {
    let Some(receiver) = receiver else { return pending().await };
    if receiver.changed().await.is_err() {
        pending().await
    }
}

/// Lets the fault tests break a loop: it panics while a file of its name is in that folder. No release build has this.
#[cfg(debug_assertions)]
fn panic_if_asked(service: &str) {
    use std::{path::PathBuf, sync::LazyLock};
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| Some(std::env::var_os("TIDEGATE_TEST_PANICS")?.into()));
    assert!(!FOLDER.as_ref().is_some_and(|folder| folder.join(service).exists()), "a test asked for this panic");
}
