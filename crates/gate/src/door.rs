//! Where work is let in and counted. This is the hot path, so it takes no lock.

use crate::clock;
use crate::member::Permission;
use event_listener::{Event, EventListener};
use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

const CLOSED: u64 = 0;
const FOREVER: u64 = u64::MAX;

/// Work counts itself in and then checks that the door is open, while the driver closes the door and then checks the
/// count. With sequential consistency, at least one of them sees the other.
pub(crate) struct Door {
    /// Nanoseconds on [`clock`].
    open_until: AtomicU64,
    lease_end: AtomicU64,
    generation: AtomicU64,
    inside: AtomicUsize,
    opened: Event,
    on_empty: Box<dyn Fn() + Send + Sync>,
}

impl Door {
    /// `on_empty` is called when the last work leaves a closed door.
    pub fn new(on_empty: impl Fn() + Send + Sync + 'static) -> Self {
        let (open_until, lease_end, generation, inside, opened) = Default::default();
        Self { open_until, lease_end, generation, inside, opened, on_empty: Box::new(on_empty) }
    }

    pub fn set(&self, permission: Option<Permission>, lease_end: Duration) {
        let nanoseconds = |time: Duration| time.as_nanos().try_into().unwrap_or(FOREVER);
        self.lease_end.store(nanoseconds(lease_end), SeqCst);
        let Some(permission) = permission else { return self.open_until.store(CLOSED, SeqCst) };
        self.generation.store(permission.generation, SeqCst);
        self.open_until.store(nanoseconds(permission.until), SeqCst);
        self.opened.notify(usize::MAX);
    }

    #[inline]
    pub fn enter(&self) -> Option<Permit<'_>> {
        // A passive cluster's attempts must not look like work.
        if self.open_until.load(SeqCst) == CLOSED {
            return None;
        }
        self.inside.fetch_add(1, SeqCst);
        let is_open = self.is_open();
        let permit = Permit { door: self, generation: self.generation.load(SeqCst) };
        is_open.then_some(permit)
    }

    /// It reads the clock itself: in a process that was frozen, work may run before the driver does.
    #[inline]
    pub fn is_open(&self) -> bool {
        is_ahead(self.open_until.load(SeqCst), clock::recent)
    }

    pub fn is_empty(&self) -> bool {
        self.inside.load(SeqCst) == 0
    }

    pub fn next_opening(&self) -> EventListener {
        self.opened.listen()
    }
}

#[inline]
fn is_ahead(time: u64, now: impl FnOnce() -> Duration) -> bool {
    time == FOREVER || (now().as_nanos() as u64) < time
}

/// Proof that work started while this cluster was active. A switch waits until it is dropped.
pub struct Permit<'gate> {
    door: &'gate Door,
    generation: u64,
}

impl Permit<'_> {
    /// The number to fence writes with: it is higher than that of every cluster that was active before. A gate
    /// without a server has none.
    pub fn generation(&self) -> Option<u64> {
        Some(self.generation).filter(|generation| *generation > 0)
    }

    /// Whether the cluster has stopped taking work, so that a long job should end soon. It needs a server or a
    /// refresh interval to notice a switch.
    pub fn is_draining(&self) -> bool {
        !self.door.is_open()
    }

    /// Whether the lease under which this work started still holds. Once it does not, another cluster may be working.
    /// Without a server there is no lease to lose.
    pub fn holds_lease(&self) -> bool {
        is_ahead(self.door.lease_end.load(SeqCst), clock::now) && self.door.generation.load(SeqCst) == self.generation
    }
}

impl Drop for Permit<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.door.inside.fetch_sub(1, SeqCst) == 1 && self.door.open_until.load(SeqCst) == CLOSED {
            (self.door.on_empty)();
        }
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("generation", &self.generation()).finish()
    }
}
