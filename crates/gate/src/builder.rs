//! Setting up a [`Gate`].

use crate::door::Door;
use crate::driver::{Authority, Callback, Driver, Event, start_callbacks};
use crate::link::{Link, Wake};
use crate::log::Logger;
use crate::lookup::{Determine, Lookup};
use crate::{BoxError, Error, Gate, Level, Server, gate};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

const DRAIN_TIME: Duration = Duration::from_secs(5 * 60);

/// The settings of a [`Gate`]. It needs a cluster name, and either a function or a server.
#[derive(Default)]
#[must_use]
pub struct Builder {
    cluster_name: String,
    determine: Option<Determine>,
    server: Option<Server>,
    refresh_interval: Duration,
    drain_time: Option<Duration>,
    activate: Option<Callback>,
    deactivate: Option<Callback>,
    logger: Logger,
    pub(crate) needs_runtime: bool,
}

impl Builder {
    /// This cluster's name. Required.
    pub fn cluster_name(self, name: impl AsRef<str>) -> Self {
        Self { cluster_name: name.as_ref().trim().into(), ..self }
    }

    /// A function that gives the active cluster's name, or an empty one for none. White space around it is ignored.
    ///
    /// An error or a panic is logged, and never makes this cluster active. With a refresh interval the last answer
    /// then stands; without one, the work that asked is skipped.
    pub fn determine_active_cluster(
        self,
        function: impl Fn() -> Result<String, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { determine: Some(Box::new(function)), ..self }
    }

    /// Joins a gate of a tidegate server, in place of a function. Two clusters then never work at once.
    pub fn server(self, server: Server) -> Self {
        Self { server: Some(server), ..self }
    }

    /// How long the function's answer is cached, after which a thread asks again. Zero, the default, asks on every
    /// use. A server needs none, since it announces changes.
    pub fn refresh_interval(self, interval: Duration) -> Self {
        Self { refresh_interval: interval, ..self }
    }

    /// How long your work may need to finish. While the server cannot be reached, new work stops this long before
    /// the lease ends, but not in the lease's first half. The default is five minutes.
    pub fn drain_time(self, time: Duration) -> Self {
        Self { drain_time: Some(time), ..self }
    }

    /// Called when this cluster becomes active, also at start-up. It should start your workers and return.
    ///
    /// The two callbacks alternate strictly, on one thread. An error or a panic is logged, and counts as a call.
    pub fn activate(self, callback: impl FnMut() -> Result<(), BoxError> + Send + 'static) -> Self {
        Self { activate: Some(Box::new(callback)), ..self }
    }

    /// Called when this cluster stops being active, also at shutdown, but not if it starts passive. It should return
    /// once your workers have stopped: a server's switch waits for that.
    pub fn deactivate(self, callback: impl FnMut() -> Result<(), BoxError> + Send + 'static) -> Self {
        Self { deactivate: Some(Box::new(callback)), ..self }
    }

    /// Where messages go, in place of `tracing`.
    ///
    /// ```
    /// let builder = tidegate_gate::Gate::builder().logger(|level, message| eprintln!("{level} {message}"));
    /// ```
    pub fn logger(self, logger: impl Fn(Level, &str) + Send + Sync + 'static) -> Self {
        Self { logger: Logger(Some(Arc::new(logger))), ..self }
    }

    /// Starts the gate. With a refresh interval or a server, it returns after the first look-up and, if this cluster
    /// is active, after `activate`.
    ///
    /// # Errors
    /// If the settings do not fit together, or the server refuses the token, the gate or the cluster. A failed look-up
    /// or an unreachable server is no error: the gate starts passive, and keeps trying.
    pub fn build(self) -> Result<Gate, Error> {
        if self.needs_runtime { Err(Error::NeedsBuildAsync) } else { self.start() }
    }

    /// [`Builder::build`], without blocking. It works on any runtime.
    pub async fn build_async(self) -> Result<Gate, Error> {
        blocking::unblock(|| self.start()).await
    }

    fn start(self) -> Result<Gate, Error> {
        let Self { cluster_name: cluster, logger, refresh_interval, .. } = self;
        if cluster.is_empty() {
            return Err(Error::NoClusterName);
        }
        let has_callbacks = self.activate.is_some() || self.deactivate.is_some();
        let asks_on_every_use = self.server.is_none() && refresh_interval.is_zero();
        let (waker, inbox) = mpsc::channel();
        let (lookup, authority) = match (self.determine, self.server) {
            (Some(_), None) if has_callbacks && asks_on_every_use => return Err(Error::NoRefreshInterval),
            (Some(determine), None) => {
                let lookup = Arc::new(Lookup::new(determine, refresh_interval, logger.clone()));
                (Arc::clone(&lookup), Authority::function(&lookup, &cluster, waker.clone())?)
            }
            (None, Some(server)) => {
                let drain_time = self.drain_time.unwrap_or(DRAIN_TIME);
                let link = Link::new(server.clone(), &cluster, drain_time, logger.clone(), waker.clone())?;
                let lookup = Lookup::new(Box::new(move || server.active_cluster()), Duration::ZERO, logger.clone());
                (Arc::new(lookup), Authority::Server(Box::new(link)))
            }
            _ => return Err(Error::NotOneSource),
        };
        let callbacks = start_callbacks(self.activate, self.deactivate, logger.clone(), waker.clone())?;
        let on_empty = waker.clone();
        let door = Arc::new(Door::new(move || drop(on_empty.send(Wake::Event(Event::DoorEmptied)))));

        let driver = Driver { authority, door: Arc::clone(&door), callbacks, inbox, logger };
        let (started, start) = mpsc::channel();
        let driver = Mutex::new(Some(crate::spawn(|| driver.run(started))?));
        start.recv().map_err(std::io::Error::other)??;
        let needs_runtime = self.needs_runtime;
        Ok(Gate(Arc::new(gate::Shared { door, cluster, lookup, asks_on_every_use, needs_runtime, waker, driver })))
    }
}

impl std::fmt::Debug for Builder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Builder").field("cluster_name", &self.cluster_name).finish_non_exhaustive()
    }
}
