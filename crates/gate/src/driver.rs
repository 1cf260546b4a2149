//! The thread behind a [`Gate`](crate::Gate): it opens and closes the door, and has the callbacks called.
//!
//! Look-ups and callbacks run on other threads, so that a slow one neither keeps the door open nor holds up a renewal.

use crate::door::Door;
use crate::link::{Link, Wake};
use crate::log::Logger;
use crate::lookup::Lookup;
use crate::member::Permission;
use crate::{BoxError, Error, clock};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;
use tracing::Level;

pub(crate) type Callback = Box<dyn FnMut() -> Result<(), BoxError> + Send>;

pub(crate) enum Event {
    LookedUp { is_active: bool },
    CallbackEnded,
    DoorEmptied,
    Shutdown,
}

/// Who says whether this cluster is active.
pub(crate) enum Authority {
    Server(Box<Link<Event>>),
    Function {
        /// Unknown until the first look-up has ended.
        is_active: Option<bool>,
        /// The refresher ends when this is dropped.
        refresher: Option<Sender<()>>,
    },
}

impl Authority {
    /// A function that is asked on every use is not asked here: the door then only counts work and closes at the end.
    pub fn function(lookup: &Arc<Lookup>, cluster: &str, waker: Sender<Wake<Event>>) -> Result<Self, Error> {
        if lookup.interval.is_zero() {
            return Ok(Self::Function { is_active: Some(true), refresher: None });
        }
        let (lookup, cluster, (refresher, stop)) = (Arc::clone(lookup), cluster.to_owned(), mpsc::channel());
        crate::spawn(move || {
            loop {
                lookup.refresh();
                let is_active = lookup.active_cluster().as_ref() == Some(&cluster);
                let _ = waker.send(Wake::Event(Event::LookedUp { is_active }));
                if stop.recv_timeout(lookup.interval) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        })?;
        Ok(Self::Function { is_active: None, refresher: Some(refresher) })
    }

    /// The permission to take work, and the end of the lease.
    fn grant(&self) -> (Option<Permission>, Duration) {
        match self {
            Self::Server(link) => (link.member.permission(clock::now()), link.member.lease_end()),
            Self::Function { is_active, .. } => {
                let permission = Permission { generation: 0, until: Duration::MAX };
                ((*is_active == Some(true)).then_some(permission), Duration::MAX)
            }
        }
    }

    fn has_tried(&self) -> bool {
        match self {
            Self::Server(link) => link.has_tried(),
            Self::Function { is_active, .. } => is_active.is_some(),
        }
    }

    fn is_asked_on_every_use(&self) -> bool {
        matches!(self, Self::Function { refresher: None, .. })
    }
}

/// Starts the thread that calls `activate` when it is sent `true`, and `deactivate` when it is sent `false`.
pub(crate) fn start_callbacks(
    mut activate: Option<Callback>,
    mut deactivate: Option<Callback>,
    logger: Logger,
    waker: Sender<Wake<Event>>,
) -> Result<Sender<bool>, Error> {
    let (callbacks, changes) = mpsc::channel();
    crate::spawn(move || {
        for is_active in changes {
            let (name, callback) =
                if is_active { ("activate", &mut activate) } else { ("deactivate", &mut deactivate) };
            if let Some(callback) = callback {
                logger.attempt(name, callback);
            }
            let _ = waker.send(Wake::Event(Event::CallbackEnded));
        }
    })?;
    Ok(callbacks)
}

pub(crate) struct Driver {
    pub authority: Authority,
    pub door: Arc<Door>,
    pub callbacks: Sender<bool>,
    pub inbox: Receiver<Wake<Event>>,
    pub logger: Logger,
}

impl Driver {
    /// Runs until a shutdown is complete. `started` hears once the first answer has been acted on.
    pub fn run(mut self, started: Sender<Result<(), Error>>) {
        let mut started = Some(started);
        let (mut is_activated, mut is_calling_back, mut is_stopping) = (false, false, false);
        loop {
            let (permission, lease_end) = self.authority.grant();
            let permission = permission.filter(|_| !is_stopping);
            // The door moves first: what `activate` starts finds it open, and `deactivate` sees no new work arrive.
            self.door.set(permission, lease_end);
            if !is_calling_back && is_activated != permission.is_some() && !self.authority.is_asked_on_every_use() {
                (is_activated, is_calling_back) = (!is_activated, true);
                self.logger
                    .log(Level::INFO, if is_activated { "this cluster is active" } else { "this cluster is passive" });
                let _ = self.callbacks.send(is_activated);
            }
            if let Some(started) = started.take_if(|_| self.authority.has_tried() && !is_calling_back) {
                let _ = started.send(Ok(()));
            }
            let is_busy = is_activated || is_calling_back || !self.door.is_empty();
            if is_stopping && !is_busy {
                break;
            }
            match (self.wait(is_busy), &mut self.authority) {
                (Ok(Some(Event::CallbackEnded)), _) => is_calling_back = false,
                (Ok(Some(Event::LookedUp { is_active: found })), Authority::Function { is_active, .. }) => {
                    *is_active = Some(found);
                }
                (Ok(Some(Event::Shutdown)), _) => is_stopping = true,
                (Err(refusal), Authority::Server(link)) => match started.take() {
                    Some(started) => return drop(started.send(Err(refusal))),
                    None => link.complain(refusal.to_string()),
                },
                _ => {}
            }
            if let (true, Authority::Server(link)) = (is_stopping, &mut self.authority) {
                link.member.leave(false);
            }
        }
        if let Authority::Server(link) = &mut self.authority {
            link.leave(&self.inbox, false);
        }
    }

    fn wait(&mut self, is_busy: bool) -> Result<Option<Event>, Error> {
        match &mut self.authority {
            Authority::Server(link) => link.wait(&self.inbox, is_busy, Duration::MAX),
            Authority::Function { .. } => match self.inbox.recv() {
                Ok(Wake::Event(event)) => Ok(Some(event)),
                _ => Ok(None),
            },
        }
    }
}
