//! Web rows, turned into counts since the previous decision and rates for the whole fleet.

use crate::MOST_PROCESSES;
use crate::recent::{keep_newest, within};
use crate::report::{Report, Role, Sender, WebRows};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tidegate_wire::histogram::Histogram;

/// So many requests in a row without a queue time, or without one above zero, are no coincidence.
const SUSPICIOUS_UNMEASURED: u64 = 100;
const SUSPICIOUS_ZEROS: u64 = 1000;

/// A web service's load. `None` is unknown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WebSignals {
    /// The p95 queue time since the previous take: zero for an idle fleet, and unknown if no request had the header.
    pub wait_ms: Option<u64>,
    /// Requests since the previous take.
    pub completed: u64,
    /// Those of them that waited past `max_wait`.
    pub late: Option<u64>,
    /// Mean requests in flight, summed over the live processes' latest reports. Older agents cannot say.
    pub busy: Option<f64>,
    /// Requests a second, summed likewise.
    pub throughput: f64,
    /// How many replicas those processes are on; unknown if any gives no name.
    pub reporting: Option<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Web {
    /// By sender and lane. Anonymous replicas can share a pid, and then take one lane each.
    processes: BTreeMap<(Sender, usize), Process>,
    untaken: Option<Untaken>,
    /// Several processes reported before a restart or a long silence, and none has since.
    awaits_fleet: bool,
    /// When reports from a fleet resumed, and how long it takes until every process has been heard.
    resumed: Option<(f64, f64)>,
    /// Requests since the last one with a queue time, and queue times since the last one above zero.
    unmeasured: u64,
    zeros: u64,
}

#[derive(Debug, Default)]
struct Untaken {
    waits: Histogram,
    completed: u64,
    late: Option<u64>,
}

#[derive(Debug, Default)]
struct Process {
    heard_at: f64,
    interval: f64,
    throughput: f64,
    busy: Option<f64>,
    /// Requests that were counted as they began, and whose end is still to come.
    unfinished: u64,
}

impl Process {
    /// A stopped replica's traffic moves to the others, so its own rate must not linger.
    fn is_live(&self, now: f64) -> bool {
        within(now, self.heard_at, 1.5 * self.interval + 1.0)
    }

    /// Counts each request once, although its start and end may come in different reports.
    fn count(&mut self, rows: &WebRows) -> u64 {
        let requests = rows.started.max(rows.finished.saturating_sub(self.unfinished));
        self.unfinished = self.unfinished.saturating_add(requests) - rows.finished;
        requests
    }

    fn update_rates(&mut self, now: f64, report: &Report, requests: u64) {
        // After a longer gap, reports were lost or skipped, and this one covers only the usual interval.
        let usual = report.timing.interval.max(report.timing.span);
        let gap = if self.is_live(now) { (now - self.heard_at).max(0.0) } else { usual };
        let window = report.timing.window.unwrap_or(gap);
        // A window under a second is too short to trust, so the previous rate fills the rest of that second.
        let rate = |previous: f64, amount: f64| previous * (1.0 - window).max(0.0) + amount / window.max(1.0);
        self.throughput = rate(self.throughput, requests as f64);
        let busy_ms = report.web.busy_ms.or((requests == 0 && self.busy.is_some()).then_some(0));
        self.busy = busy_ms.map(|ms| rate(self.busy.unwrap_or(0.0), ms as f64 / 1000.0));
        if report.web.stuck {
            self.busy = Some(1.0);
        }
        (self.heard_at, self.interval) = (now, report.timing.interval);
    }
}

impl Web {
    pub fn restored(processes: usize) -> Self {
        Self { awaits_fleet: processes > 1, ..Self::default() }
    }

    /// Whether the report comes from a process that serves requests.
    pub fn wants(&self, report: &Report) -> bool {
        let is_known = || !report.sender.is_anonymous() && self.processes.contains_key(&(report.sender.clone(), 0));
        report.role == Role::Web || report.role == Role::Unclear && is_known()
    }

    /// Gives the number of requests, and of late ones.
    pub fn accept(&mut self, now: f64, report: &Report, max_wait: Option<Duration>) -> (u64, u64) {
        let was_silent = self.processes.len() > 1 && !self.has_live_process(now);
        if std::mem::take(&mut self.awaits_fleet) || was_silent {
            self.resumed = Some((now, report.timing.interval));
        }
        let key = (report.sender.clone(), self.lane(now, report));
        let process = self.processes.entry(key).or_insert(Process { heard_at: f64::MIN, ..Process::default() });
        let (requests, waits) = (process.count(&report.web), &report.web.waits);
        process.update_rates(now, report, requests);
        if report.timing.last {
            self.processes.remove(&(report.sender.clone(), 0));
        }
        keep_newest(&mut self.processes, MOST_PROCESSES, |process| process.heard_at);

        let measured = waits.count();
        self.unmeasured = if measured > 0 { 0 } else { self.unmeasured.saturating_add(requests) };
        self.zeros = if waits.count_above(0) > 0 { 0 } else { self.zeros.saturating_add(measured) };

        let late = max_wait.map(|limit| waits.count_above(limit.as_millis() as u64));
        let untaken = self.untaken.get_or_insert_default();
        untaken.waits.merge(waits);
        untaken.completed = untaken.completed.saturating_add(requests);
        untaken.late = late.map(|late| late.saturating_add(untaken.late.unwrap_or(0)));
        (requests, late.unwrap_or(0))
    }

    /// An anonymous report continues the lane that has been due longest, or else opens one.
    fn lane(&self, now: f64, report: &Report) -> usize {
        if !report.sender.is_anonymous() {
            return 0;
        }
        let lanes = self.processes.range((report.sender.clone(), 0)..=(report.sender.clone(), usize::MAX));
        let next = lanes.clone().next_back().map_or(0, |((_, lane), _)| lane + 1);
        // Ruby shortens its pauses by up to a quarter.
        let due = lanes.filter(|(_, process)| process.is_live(now) && now - process.heard_at >= 0.7 * process.interval);
        due.min_by(|(_, a), (_, b)| a.heard_at.total_cmp(&b.heard_at)).map_or(next, |((_, lane), _)| *lane)
    }

    pub fn take(&mut self, now: f64) -> Option<WebSignals> {
        // Until every process has been heard again, the sums would pass for a fall in load. Lateness cannot wait.
        let is_partial = self.resumed.is_some_and(|(at, interval)| within(now, at, interval));
        if is_partial && self.untaken.as_ref()?.late <= Some(0) {
            return None;
        }
        let Untaken { waits, completed, late } = self.untaken.take()?;
        let live = || self.processes.iter().filter(|(_, process)| process.is_live(now));
        // With no process left, as when the last one has said goodbye, the load is unknown rather than nothing.
        if completed == 0 && live().next().is_none() {
            return None;
        }
        let throughput = live().fold(0.0, |sum, (_, process)| sum + process.throughput);
        let has_older_agent = live().any(|(_, process)| process.busy.is_none() && process.throughput > 0.0);
        let busy = live().filter_map(|(_, process)| process.busy).reduce(|a, b| a + b).filter(|_| !has_older_agent);
        let is_idle = completed == 0 && busy.is_none_or(|busy| busy < 0.5);
        let wait_ms = waits.percentile(95).or(is_idle.then_some(0));
        let replicas: BTreeSet<&str> = live().map(|((sender, _), _)| &*sender.replica).collect();
        let reporting = (!replicas.contains("")).then_some(replicas.len() as u32);
        Some(WebSignals { wait_ms, completed, late: wait_ms.and(late), busy, throughput, reporting })
    }

    pub fn forget_old(&mut self, now: f64) {
        let before = self.processes.len();
        self.processes.retain(|_, process| within(now, process.heard_at, 60.0 + 3.0 * process.interval));
        self.awaits_fleet |= before > 1 && self.processes.len() <= 1 && !self.has_live_process(now);
    }

    fn has_live_process(&self, now: f64) -> bool {
        self.processes.values().any(|process| process.is_live(now))
    }

    pub fn warning(&self) -> Option<&'static str> {
        if self.unmeasured >= SUSPICIOUS_UNMEASURED {
            Some("requests arrive without a usable queue time: have the proxy in front set X-Request-Start")
        } else if self.zeros >= SUSPICIOUS_ZEROS {
            Some(
                "every queue time is 0: check that the proxy's clock is not ahead, and that X-Request-Start is in \
                 milliseconds, which older agents assume",
            )
        } else {
            None
        }
    }
}
