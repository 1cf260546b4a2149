//! One gate's task: it gathers calls, applies them to the stored state, and answers.

use crate::replica::{Replica, StorageError};
use crate::{Context, GateConfig, GateError, GateView, State, Step, SwitchRequest, unix_ms};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use tidegate_store::{AuditRecord, Store};
use tidegate_wire::gate::{Answer, Report};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

/// How often time is counted, renewals are stored and other nodes' writes are looked for.
const TICK: Duration = Duration::from_millis(500);
/// The same during a drain, whose last report may reach another node.
const TICK_WHILE_DRAINING: Duration = Duration::from_millis(25);

pub(crate) type Reply<T> = oneshot::Sender<Result<T, GateError>>;

pub(crate) enum Call {
    Report(Report, Reply<Answer>),
    Switch { request: SwitchRequest, actor: String, reply: Reply<Option<u64>> },
    Read(Reply<Arc<State>>),
}

/// A report that has not been answered.
struct Poll {
    report: Report,
    reply: Reply<Answer>,
    due: Instant,
    refusal: Option<GateError>,
}

struct Asked {
    request: SwitchRequest,
    actor: String,
    reply: Reply<Option<u64>>,
    outcome: Result<Option<u64>, GateError>,
}

pub(crate) struct Keeper {
    name: String,
    replica: Replica,
    config: watch::Receiver<Arc<GateConfig>>,
    view: watch::Sender<GateView>,
    polls: Vec<Poll>,
    switches: Vec<Asked>,
    reads: Vec<Reply<Arc<State>>>,
    is_failing: bool,
}

impl Keeper {
    pub fn new(
        name: &str,
        store: Store,
        config: watch::Receiver<Arc<GateConfig>>,
        view: watch::Sender<GateView>,
    ) -> Self {
        let replica = Replica::new(store, name);
        let (polls, switches, reads) = Default::default();
        Self { name: name.into(), replica, config, view, polls, switches, reads, is_failing: false }
    }

    pub async fn run(mut self, mut inbox: mpsc::Receiver<Call>) {
        let mut calls = Vec::new();
        loop {
            let next_turn = self.turn().await;
            let mut is_urgent = false;
            while !is_urgent && Instant::now() < next_turn {
                let received = tokio::time::timeout_at(next_turn, inbox.recv_many(&mut calls, usize::MAX)).await;
                if received == Ok(0) {
                    return;
                }
                for call in calls.drain(..) {
                    is_urgent |= self.accept(call);
                }
            }
        }
    }

    /// Queues a call, and says whether it needs a turn now.
    fn accept(&mut self, call: Call) -> bool {
        match call {
            Call::Report(report, reply) => {
                let is_renewal = self.replica.state().is_renewal(&report);
                let due = Instant::now() + Duration::from_millis(self.config.borrow().poll_ms(report.activity));
                self.polls.push(Poll { report, reply, due, refusal: None });
                return !is_renewal;
            }
            Call::Switch { request, actor, reply } => {
                self.switches.push(Asked { request, actor, reply, outcome: Ok(None) })
            }
            Call::Read(reply) => self.reads.push(reply),
        }
        true
    }

    /// Handles what is queued, and gives the time of the next turn.
    async fn turn(&mut self) -> Instant {
        let config = self.config.borrow().clone();
        let outcome = self.settle(&config).await;
        let step = self.replica.state().switch.as_ref().map(|switch| switch.step());
        let tick = if step == Some(Step::Draining) && outcome.is_ok() { TICK_WHILE_DRAINING } else { TICK };
        let next_turn = Instant::now() + tick.min(Duration::from_millis(config.renewal_ms() / 4));
        match outcome {
            Ok(()) => self.answer(&config, next_turn),
            Err(error) => self.fail(&error),
        }
        next_turn
    }

    /// Applies what is queued to the newest state, again whenever another node writes first.
    async fn settle(&mut self, config: &GateConfig) -> Result<(), StorageError> {
        loop {
            self.replica.refresh().await?;
            let context = Context { config, unix_ms: unix_ms() };
            let mut next = State::clone(self.replica.state());
            let mut audit = self.apply(&mut next, context);
            let steps = next.steps_since(self.replica.state());
            let outcomes = steps.iter().filter(|(step, _)| step.is_final() || *step == Step::Watching);
            audit.extend(outcomes.map(|(step, text)| self.record("tidegate", json!({"step": step, "text": text}))));
            if self.replica.store(next, audit).await? {
                steps.iter().for_each(|(_, text)| tracing::info!(gate = self.name, "{text}"));
                return Ok(());
            }
        }
    }

    fn apply(&mut self, state: &mut State, context: Context) -> Vec<AuditRecord> {
        for poll in &mut self.polls {
            poll.refusal = state.hear(&poll.report, context).err();
        }
        for asked in &mut self.switches {
            asked.outcome = state.request_switch(&asked.request, context);
        }
        state.step(context);
        for poll in self.polls.iter().filter(|poll| poll.refusal.is_none() && !poll.reply.is_closed()) {
            state.offer_lease(&poll.report, context.config);
        }
        let accepted = self.switches.iter().filter(|asked| matches!(asked.outcome, Ok(Some(_))));
        accepted.map(|asked| self.record(&asked.actor, json!(asked.request))).collect()
    }

    fn record(&self, actor: &str, after: Value) -> AuditRecord {
        AuditRecord {
            at: unix_ms() as f64 / 1e3,
            actor: actor.into(),
            action: "gate switch".into(),
            subject: self.name.clone(),
            before: json!({"active": self.replica.state().active}),
            after,
        }
    }

    /// A reply fails only when its caller has gone, so those failures are ignored here and below.
    fn answer(&mut self, config: &GateConfig, next_turn: Instant) {
        let state = self.replica.state();
        let is_ready = |poll: &mut Poll| {
            let is_over = poll.refusal.is_some() || poll.due <= next_turn || poll.reply.is_closed();
            is_over || state.has_news_for(&poll.report, config)
        };
        for poll in self.polls.extract_if(.., is_ready) {
            let _ = poll.reply.send(poll.refusal.map_or_else(|| Ok(state.answer(&poll.report, config)), Err));
        }
        let view = state.view(config);
        self.view.send_if_modified(|shown| std::mem::replace(shown, view.clone()) != view);
        for asked in self.switches.drain(..) {
            let _ = asked.reply.send(asked.outcome);
        }
        for reply in self.reads.drain(..) {
            let _ = reply.send(Ok(Arc::clone(state)));
        }
        if std::mem::take(&mut self.is_failing) {
            tracing::info!(gate = self.name, "the gate's state can be stored again");
        }
    }

    fn fail(&mut self, error: &StorageError) {
        if !std::mem::replace(&mut self.is_failing, true) {
            tracing::error!(gate = self.name, "members cannot renew their leases: {error}");
        }
        let refusal = GateError::Unavailable(error.to_string());
        for poll in self.polls.drain(..) {
            let _ = poll.reply.send(Err(refusal.clone()));
        }
        for asked in self.switches.drain(..) {
            let _ = asked.reply.send(Err(refusal.clone()));
        }
        // A full disk need not stop the workers that only ask which cluster is active.
        let readable = matches!(error, StorageError::Write(_)).then(|| Arc::clone(self.replica.state()));
        for reply in self.reads.drain(..) {
            let _ = reply.send(readable.clone().ok_or_else(|| refusal.clone()));
        }
    }
}
