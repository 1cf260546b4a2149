//! The handle through which the rest of the server uses its gates.

use crate::keeper::{Call, Keeper, Reply};
use crate::{GateConfig, GateError, GateStatus, GateView, MOST_MEMBERS, SwitchRequest, SwitchStarted};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tidegate_store::Store;
use tidegate_wire::gate::{Answer, Report};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

/// Every gate of a server. Clones are cheap, and share them.
#[derive(Clone)]
pub struct Gates(Arc<Shared>);

struct Shared {
    store: Store,
    shutdown: CancellationToken,
    keepers: Mutex<BTreeMap<String, Handle>>,
    /// These outlive their keepers, so that a watcher need not care in which order a reload is applied.
    views: Mutex<BTreeMap<String, watch::Sender<GateView>>>,
}

/// A keeper stops when its handle is dropped.
struct Handle {
    calls: mpsc::Sender<Call>,
    config: watch::Sender<Arc<GateConfig>>,
}

impl Gates {
    /// Starts a task for each gate. On `shutdown` they end, and calls that are held return at once.
    pub fn start(store: Store, configs: BTreeMap<String, GateConfig>, shutdown: CancellationToken) -> Self {
        let gates = Self(Arc::new(Shared { store, shutdown, keepers: Mutex::default(), views: Mutex::default() }));
        gates.reconfigure(configs);
        gates
    }

    /// Adds, changes and removes gates. The stored state of a removed gate is kept.
    pub fn reconfigure(&self, configs: BTreeMap<String, GateConfig>) {
        let mut keepers = lock(&self.0.keepers);
        keepers.retain(|name, _| configs.contains_key(name));
        for (name, config) in configs {
            let config = Arc::new(config);
            let handle = keepers.entry(name).or_insert_with_key(|name| self.spawn_keeper(name, Arc::clone(&config)));
            handle.config.send_replace(config);
        }
    }

    fn spawn_keeper(&self, name: &str, config: Arc<GateConfig>) -> Handle {
        let (calls, inbox) = mpsc::channel(MOST_MEMBERS);
        let config = watch::Sender::new(config);
        let keeper = Keeper::new(name, self.0.store.clone(), config.subscribe(), self.view(name));
        tokio::spawn(self.0.shutdown.clone().run_until_cancelled_owned(keeper.run(inbox)));
        Handle { calls, config }
    }

    fn view(&self, name: &str) -> watch::Sender<GateView> {
        lock(&self.0.views).entry(name.into()).or_default().clone()
    }

    pub fn names(&self) -> Vec<String> {
        lock(&self.0.keepers).keys().cloned().collect()
    }

    pub fn config(&self, name: &str) -> Result<Arc<GateConfig>, GateError> {
        lock(&self.0.keepers).get(name).map(|handle| handle.config.borrow().clone()).ok_or(GateError::NoSuchGate)
    }

    /// Follows a gate. A fast switch can pass through warming and draining between two looks.
    pub fn watch(&self, name: &str) -> watch::Receiver<GateView> {
        self.view(name).subscribe()
    }

    pub async fn status(&self, name: &str) -> Result<GateStatus, GateError> {
        let config = self.config(name)?;
        Ok(self.call(name, Call::Read).await?.status(name, &config))
    }

    /// The cluster that may take work, if any.
    pub async fn active(&self, name: &str) -> Result<Option<String>, GateError> {
        Ok(self.call(name, Call::Read).await?.active.clone())
    }

    /// Starts a switch, and returns once that is stored. `actor` names the caller in the audit log.
    pub async fn switch(&self, name: &str, request: SwitchRequest, actor: &str) -> Result<SwitchStarted, GateError> {
        let id = self.call(name, |reply| Call::Switch { request, actor: actor.into(), reply }).await?;
        Ok(SwitchStarted { id, gate: self.status(name).await? })
    }

    /// A member's long poll.
    pub async fn report(&self, name: &str, report: Report) -> Result<Answer, GateError> {
        self.call(name, |reply| Call::Report(report, reply)).await
    }

    async fn call<T>(&self, name: &str, call: impl FnOnce(Reply<T>) -> Call) -> Result<T, GateError> {
        let calls = lock(&self.0.keepers).get(name).ok_or(GateError::NoSuchGate)?.calls.clone();
        let (reply, answer) = oneshot::channel();
        let stopping = || GateError::Unavailable("the server is stopping".into());
        calls.send(call(reply)).await.map_err(|_| stopping())?;
        drop(calls);
        answer.await.map_err(|_| stopping())?
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
