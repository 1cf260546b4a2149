//! The background task of a fleet: one loop that reads and one that writes, so that neither waits for the other.

use crate::account::Priority;
use crate::tracker::Tracker;
use crate::{Fleet, FleetState};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tidegate_platforms::Change;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

const PERMIT_RECHECK: Duration = Duration::from_millis(500);
/// Lets a burst of local changes make one read.
const SETTLE: Duration = Duration::from_millis(10);

/// Says whether this node may write to the target at this moment.
pub type Permit = Arc<dyn Fn() -> bool + Send + Sync>;

/// A fleet that is being polled. Dropping it stops every call, and leaves the replicas as they are.
pub struct Running {
    shared: Arc<Shared>,
    task: AbortOnDropHandle<()>,
}

struct Shared {
    fleet: Fleet,
    tracker: Mutex<Tracker>,
    state: watch::Sender<FleetState>,
    wake_reader: Notify,
    wake_writer: Notify,
}

impl Running {
    pub(crate) fn start(fleet: Fleet, permit: Permit) -> Self {
        let platform = &fleet.member.caller.platform;
        let tracker = Mutex::new(Tracker::new(platform.facts().hosted, platform.manner(), Instant::now()));
        let (wake_reader, wake_writer) = (Notify::new(), Notify::new());
        let shared = Arc::new(Shared { fleet, tracker, state: watch::Sender::default(), wake_reader, wake_writer });
        let looping = shared.clone();
        let task = tokio::spawn(async move {
            tokio::join!(looping.keep_reading(), looping.keep_writing(permit));
        });
        Self { shared, task: AbortOnDropHandle::new(task) }
    }

    /// Asks for a count, in place of any that is pending, and keeps trying until it holds.
    ///
    /// A rise never waits for a read. A fall on a hosted platform waits for a recent one that shows no deploy.
    pub fn set(&self, change: Change) {
        self.shared.update(|tracker| tracker.set(change, Instant::now()));
    }

    /// Gives up the pending count. A request that is already on its way may still apply it.
    pub fn cancel(&self) {
        self.shared.update(Tracker::cancel);
    }

    /// The state, which reflects [`Running::set`] and [`Running::cancel`] as soon as they return.
    pub fn watch(&self) -> watch::Receiver<FleetState> {
        self.shared.state.subscribe()
    }

    /// Stops every call, and then does [`Fleet::shut_down`].
    pub async fn shut_down(self) {
        self.task.abort();
        // The task only ends by being aborted.
        let _ = self.task.await;
        self.shared.fleet.shut_down().await;
    }
}

impl Shared {
    fn update<T>(&self, change: impl FnOnce(&mut Tracker) -> T) -> T {
        let mut tracker = self.tracker.lock().unwrap();
        let result = change(&mut tracker);
        let state = tracker.state();
        self.state.send_if_modified(|current| {
            let is_new = *current != state;
            *current = state;
            is_new
        });
        self.wake_reader.notify_one();
        self.wake_writer.notify_one();
        result
    }

    async fn keep_reading(&self) {
        let member = &self.fleet.member;
        let (mut readings, mut changed_at) = (member.readings(), None);
        loop {
            let (due, priority) = self.next_read(changed_at);
            tokio::select! {
                biased;
                _ = readings.changed() => {
                    if let Some(reading) = readings.borrow_and_update().clone() {
                        changed_at.take_if(|at| *at <= reading.started);
                        self.update(|tracker| tracker.observe(reading));
                    }
                }
                () = wait_until(due) => member.refresh(&readings, Some(priority)).await,
                () = member.caller.platform.changed(), if changed_at.is_none() => changed_at = Some(Instant::now()),
                () = self.wake_reader.notified() => {}
            }
        }
    }

    fn next_read(&self, changed_at: Option<Instant>) -> (Instant, Priority) {
        let (member, now) = (&self.fleet.member, Instant::now());
        let pace = member.account().pace(member.read_cost());
        let mut wanted = self.tracker.lock().unwrap().next_reads(pace, now);
        wanted.extend(changed_at.map(|at| (at + SETTLE, Priority::Extra)));
        let account = member.account();
        let allowed =
            wanted.into_iter().map(|(at, claim)| (account.ready_at(member.read_cost(), claim, at.max(now)), claim));
        allowed.min_by_key(|(at, _)| *at).expect("a routine read is always wanted")
    }

    async fn keep_writing(&self, permit: Permit) {
        let Fleet { member, write_cost } = &self.fleet;
        loop {
            let now = Instant::now();
            let Some((at, priority)) = self.tracker.lock().unwrap().next_write(now) else {
                self.wake_writer.notified().await;
                continue;
            };
            let due = member.account().ready_at(*write_cost, priority, at);
            if due > now {
                let _ = tokio::time::timeout_at(due, self.wake_writer.notified()).await;
            } else if !permit() {
                sleep(PERMIT_RECHECK).await;
            } else if let Some(change) = self.update(|tracker| self.claim_write(tracker, now)) {
                member.forget();
                let result = member.caller.set(&change).await;
                member.forget();
                member.account_for(result.as_ref().err());
                self.update(|tracker| tracker.end_write(change, result, Instant::now()));
                // A platform that answers at once must not let writes keep the thread.
                tokio::task::yield_now().await;
            }
        }
    }

    /// Checks again under the lock, since the wanted count may have been replaced meanwhile.
    fn claim_write(&self, tracker: &mut Tracker, now: Instant) -> Option<Change> {
        let (_, priority) = tracker.next_write(now).filter(|(at, _)| *at <= now)?;
        self.fleet.member.account().take(self.fleet.write_cost, priority, now).then(|| tracker.begin_write())?
    }
}

/// Unlike a timer, which rounds up to its next tick, this is ready at once for a time that has come.
async fn wait_until(due: Instant) {
    if due > Instant::now() {
        sleep_until(due).await;
    }
}
