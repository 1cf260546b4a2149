//! The part of a service that outlives its loop: what others leave for it, and what it leaves for them.

use crate::{ServiceStatus, Settled, now};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tidegate_fleet::Fleet;
use tidegate_ingest::{Accepted, Inbox, Report};
use tidegate_platforms::PlatformConfig;
use tokio::sync::Notify;
use tokio::time::Instant;

pub struct Desk {
    pub name: String,
    pub inbox: Mutex<Inbox>,
    settled: Mutex<Arc<Settled>>,
    /// The newest status and when it was made, while this node runs the service.
    status: Mutex<Option<(Arc<ServiceStatus>, Instant)>>,
    /// The status at which this node lost its lease, to show while no newer one can be read.
    pub last_known: Mutex<Option<Arc<ServiceStatus>>>,
    /// Kept here so that local replicas survive a reload or a panic of the loop.
    pub fleet: Mutex<Option<(PlatformConfig, Fleet)>>,
    wake: Notify,
    is_urgent: AtomicBool,
}

/// A report on its way to a service, perhaps through another node.
#[derive(Serialize, Deserialize)]
pub struct Delivery<'a> {
    pub report: Cow<'a, Report>,
    pub takes_web_rows: bool,
}

impl Desk {
    pub fn new(name: &str, settled: Settled) -> Self {
        let (inbox, status, last_known, fleet, wake, is_urgent) = Default::default();
        Self {
            name: name.into(),
            inbox,
            settled: Mutex::new(Arc::new(settled)),
            status,
            last_known,
            fleet,
            wake,
            is_urgent,
        }
    }

    pub fn settled(&self) -> Arc<Settled> {
        self.settled.lock().clone()
    }

    pub fn settle(&self, settled: Settled) {
        if *std::mem::replace(&mut *self.settled.lock(), Arc::new(settled.clone())) != settled {
            self.ring(true);
        }
    }

    /// The promise in force, which decides whether a request was late.
    pub fn max_wait(&self) -> Option<Duration> {
        match &*self.status.lock() {
            Some((status, _)) => status.limits.max_wait_ms.map(|ms| Duration::from_secs_f64(ms / 1000.0)),
            None => self.settled().service.max_wait.map(|wait| wait.0),
        }
    }

    pub fn accept(&self, Delivery { report, takes_web_rows }: &Delivery) {
        let max_wait = takes_web_rows.then(|| self.max_wait()).flatten();
        let accepted = self.inbox.lock().accept(now(), report, *takes_web_rows, max_wait);
        if let Accepted::New { urgent } = accepted
            && (*takes_web_rows || report.has_job_rows())
        {
            self.ring(urgent);
        }
    }

    fn ring(&self, urgent: bool) {
        self.is_urgent.fetch_or(urgent, Ordering::Relaxed);
        self.wake.notify_one();
    }

    /// Waits for something new, and says whether it is urgent.
    pub async fn rung(&self) -> bool {
        self.wake.notified().await;
        self.is_urgent.swap(false, Ordering::Relaxed)
    }

    pub fn post(&self, status: Arc<ServiceStatus>) {
        *self.status.lock() = Some((status, Instant::now()));
    }

    /// This node no longer runs the service.
    pub fn vacate(&self, was_lost: bool) {
        let status = self.status.lock().take();
        *self.last_known.lock() = status.filter(|_| was_lost).map(|(status, _)| status);
    }

    /// How long ago its loop last stepped, if it runs here.
    pub fn silent_for(&self) -> Option<Duration> {
        self.status.lock().as_ref().map(|(_, at)| at.elapsed())
    }

    /// The newest status, with what agents have sent since.
    pub fn status(&self) -> Option<ServiceStatus> {
        let status = self.status.lock().as_ref()?.0.clone();
        let inbox = self.inbox.lock();
        Some(ServiceStatus {
            totals: inbox.totals(),
            agents: inbox.agents(),
            exceptions: inbox.exceptions(),
            ..(*status).clone()
        })
    }

    /// Stops replicas that cannot outlive this node's control of them.
    pub async fn shut_down_fleet(&self) {
        let fleet = self.fleet.lock().take();
        if let Some((_, fleet)) = fleet {
            fleet.shut_down().await;
        }
    }
}
