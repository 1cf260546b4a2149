//! The handle that an application's workers use.

use crate::door::{Door, Permit};
use crate::driver::Event;
use crate::link::Wake;
use crate::lookup::Lookup;
use crate::{Builder, clock};
use event_listener::Listener;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

/// How often a delay asks again, where there is no refresher to end it.
const POLL_DURING_DELAY: Duration = Duration::from_millis(250);
/// Timers overflow on the longest durations.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// Lets work run only while this cluster is the active one. Clones are cheap, and share one membership.
///
/// Dropping the last clone is a [`Gate::shutdown`].
#[derive(Clone)]
pub struct Gate(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub door: Arc<Door>,
    pub cluster: String,
    pub lookup: Arc<Lookup>,
    pub asks_on_every_use: bool,
    pub needs_runtime: bool,
    pub waker: Sender<Wake<Event>>,
    pub driver: Mutex<Option<JoinHandle<()>>>,
}

impl Gate {
    /// Starts to set up a gate.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Runs `work` if this cluster is active, and otherwise gives `None` at once. A server's switch waits for the work.
    ///
    /// ```
    /// # use tidegate_gate::Gate;
    /// let gate = Gate::builder().cluster_name("blue").determine_active_cluster(|| Ok("green".into())).build()?;
    /// assert_eq!(gate.when_active(|_| "worked"), None);
    /// # Ok::<(), tidegate_gate::Error>(())
    /// ```
    #[inline]
    pub fn when_active<T>(&self, work: impl FnOnce(&Permit) -> T) -> Option<T> {
        self.enter().map(|permit| work(&permit))
    }

    /// Runs `work` if this cluster is active. Otherwise it waits for `delay`, and gives `passive`. If the cluster
    /// becomes active meanwhile, the delay ends and the work runs.
    ///
    /// ```
    /// # use {std::time::Duration, tidegate_gate::Gate};
    /// let gate = Gate::builder().cluster_name("blue").determine_active_cluster(|| Ok("green".into())).build()?;
    /// assert_eq!(gate.when_active_or(Duration::from_millis(10), "requeue", |_| "done"), "requeue");
    /// # Ok::<(), tidegate_gate::Error>(())
    /// ```
    pub fn when_active_or<T>(&self, delay: Duration, passive: T, work: impl FnOnce(&Permit) -> T) -> T {
        let mut deadline = None;
        loop {
            if let Some(permit) = self.enter() {
                return work(&permit);
            }
            let opening = self.0.door.next_opening();
            let Some(wait) = self.next_wait(&mut deadline, delay) else { return passive };
            opening.wait_timeout(wait);
        }
    }

    /// [`Gate::when_active`] for async work, on any runtime. Dropping the future ends the work, as far as a switch is
    /// concerned.
    pub async fn when_active_async<T>(&self, work: impl AsyncFnOnce(&Permit<'_>) -> T) -> Option<T> {
        let permit = self.enter_async().await?;
        Some(work(&permit).await)
    }

    /// [`Gate::when_active_or`] for async work, on any runtime.
    ///
    /// ```
    /// # use {std::time::Duration, tidegate_gate::Gate};
    /// # async fn take_one_job(generation: Option<u64>) {}
    /// async fn work_forever(gate: Gate) {
    ///     loop {
    ///         let work = async |permit: &tidegate_gate::Permit<'_>| take_one_job(permit.generation()).await;
    ///         gate.when_active_or_async(Duration::from_secs(60), (), work).await;
    ///     }
    /// }
    /// ```
    pub async fn when_active_or_async<T>(
        &self,
        delay: Duration,
        passive: T,
        work: impl AsyncFnOnce(&Permit<'_>) -> T,
    ) -> T {
        let mut deadline = None;
        loop {
            if let Some(permit) = self.enter_async().await {
                return work(&permit).await;
            }
            let opening = self.0.door.next_opening();
            let Some(wait) = self.next_wait(&mut deadline, delay) else { return passive };
            futures_lite::future::or(opening, futures_timer::Delay::new(wait)).await;
        }
    }

    /// How long to wait for an opening before looking again, or `None` once the delay is over. The caller is already
    /// listening, so an opening is either seen here or heard.
    fn next_wait(&self, deadline: &mut Option<Duration>, delay: Duration) -> Option<Duration> {
        let now = clock::now();
        let left = deadline.get_or_insert(now.saturating_add(delay)).checked_sub(now).filter(|left| !left.is_zero())?;
        Some(match self.0.asks_on_every_use {
            true => left.min(POLL_DURING_DELAY),
            false if self.0.door.is_open() => Duration::ZERO,
            false => left.min(LONGEST_WAIT),
        })
    }

    /// A permit if this cluster is active, for work that does not fit in a closure.
    #[inline]
    #[must_use = "the work is over when the permit is dropped"]
    pub fn enter(&self) -> Option<Permit<'_>> {
        if self.0.asks_on_every_use && !self.is_active() { None } else { self.0.door.enter() }
    }

    /// [`Gate::enter`], with any look-up on another thread.
    pub async fn enter_async(&self) -> Option<Permit<'_>> {
        if self.0.asks_on_every_use {
            let lookup = Arc::clone(&self.0.lookup);
            blocking::unblock(move || lookup.active_cluster()).await.filter(|active| *active == self.0.cluster)?;
        }
        self.0.door.enter()
    }

    /// Whether this cluster is active now. Unlike [`Gate::when_active`], it does not keep it so.
    pub fn is_active(&self) -> bool {
        self.0.door.is_open() && (!self.0.asks_on_every_use || self.active_cluster().as_ref() == Some(&self.0.cluster))
    }

    /// The active cluster, if there is one and it is known. Without a cached answer, this asks the function or the
    /// server.
    pub fn active_cluster(&self) -> Option<String> {
        self.0.lookup.active_cluster()
    }

    /// Stops taking work for good, calls `deactivate` if this cluster is active, waits for running work, and releases
    /// the lease. Without it, or a drop, a switch soon after this process ends has to wait out the lease.
    ///
    /// Do not call it from work or from a callback, which it would wait for.
    pub fn shutdown(&self) {
        self.0.shutdown();
    }

    /// [`Gate::shutdown`], without blocking. A gate with async callbacks needs this, since dropping it cannot wait.
    pub async fn shutdown_async(&self) {
        let gate = self.clone();
        blocking::unblock(move || gate.shutdown()).await;
    }
}

impl Shared {
    fn begin_shutdown(&self) {
        let _ = self.waker.send(Wake::Event(Event::Shutdown));
    }

    fn shutdown(&self) {
        self.begin_shutdown();
        // The lock is held to the end, so that a second caller waits too.
        let mut driver = self.driver.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = driver.take().map(JoinHandle::join);
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.needs_runtime { self.begin_shutdown() } else { self.shutdown() }
    }
}

impl std::fmt::Debug for Gate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gate").field("cluster_name", &self.0.cluster).finish_non_exhaustive()
    }
}
