//! Job rows, turned into a reading like that of a queue store.
//!
//! Gauges describe a shared queue, so the newest wins. Job guards describe one process each, so they add up.

use crate::recent::{keep_newest, within};
use crate::report::{Gauges, Report, Sender};
use crate::{MOST_PROCESSES, MOST_QUEUES};
use std::collections::BTreeMap;
use tidegate_wire::compact;
use tidegate_wire::reading::{QueueReading, Reading, Worker};

/// How long a queue whose reporter went silent is listed as unknown, rather than taken to be gone.
const UNKNOWN_FOR: f64 = 600.0;

/// How long a value outranks one with an earlier timestamp. Clocks differ between hosts, so not for ever.
const REORDERING: f64 = 15.0;

/// Our agent reports within this time when it starts or stops being idle.
const GUARD_LAG: f64 = 2.0;

/// The most pairs of a process and a queue that it works on.
const MOST_GUARDS: usize = 4 * MOST_PROCESSES;

/// A replica that reads the queues.
#[derive(Clone, Debug, PartialEq)]
pub struct JobReporter {
    /// Empty if it gives no name.
    pub replica: String,
    /// It serves web requests, so it stays when the workers are gone.
    pub serves_web: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Jobs {
    /// Each queue's gauges, and the replica that sent them.
    queues: BTreeMap<String, Heard<(Gauges, String)>>,
    /// The replicas that send gauges.
    reporters: BTreeMap<String, Heard<Reporter>>,
    guards: BTreeMap<(Sender, String), Heard<compact::Jobs>>,
    /// Running totals from job guards, by queue.
    completed: BTreeMap<String, Heard<u64>>,
}

#[derive(Debug)]
struct Reporter {
    serves_web: bool,
    more_queues: bool,
    keep_awake: Option<String>,
}

#[derive(Debug)]
struct Heard<T> {
    at: f64,
    interval: f64,
    lifetime: f64,
    value: T,
}

impl<T> Heard<T> {
    fn new(now: f64, report: &Report, value: T) -> Self {
        Self { at: now, interval: report.timing.interval, lifetime: report.timing.lifetime(), value }
    }

    fn is_fresh(&self, now: f64) -> bool {
        within(now, self.at, self.lifetime)
    }
}

impl Jobs {
    /// Whether jobs are newly waiting.
    pub fn accept(&mut self, now: f64, report: &Report) -> bool {
        let mut newly_waiting = false;
        for (name, gauges) in &report.queues {
            let known = self.queues.get(name).filter(|known| known.is_fresh(now));
            let (mut gauges, recent) = (gauges.clone(), known.filter(|known| within(now, known.at, REORDERING)));
            if let Some((earlier, replica)) = recent.map(|known| &known.value) {
                if gauges.time.is_some() && gauges.time < earlier.time {
                    continue;
                }
                // Counting busy jobs is a setting of each process, and those without it must not erase the count.
                if *replica != report.sender.replica {
                    gauges.reading.busy = gauges.reading.busy.or(earlier.reading.busy);
                }
            }
            newly_waiting |= has_waiting(&gauges) && !known.is_some_and(|known| has_waiting(&known.value.0));
            self.queues.insert(name.clone(), Heard::new(now, report, (gauges, report.sender.replica.clone())));
        }
        if !report.queues.is_empty() {
            let known = self.reporters.get(&report.sender.replica).filter(|known| known.is_fresh(now));
            let serves_web = report.has_web_rows() || known.is_some_and(|known| known.value.serves_web);
            let reporter =
                Reporter { serves_web, more_queues: report.more_queues, keep_awake: report.keep_awake.clone() };
            self.reporters.insert(report.sender.replica.clone(), Heard::new(now, report, reporter));
        }
        for (queue, jobs) in &report.jobs {
            let total = self.completed.get(queue).map_or(0, |total| total.value).saturating_add(jobs.completed);
            self.completed.insert(queue.clone(), Heard::new(now, report, total));
            self.guards.insert((report.sender.clone(), queue.clone()), Heard::new(now, report, jobs.clone()));
        }
        if report.timing.last {
            self.guards.retain(|(sender, _), _| *sender != report.sender);
        }
        keep_newest(&mut self.queues, MOST_QUEUES, |heard| heard.at);
        keep_newest(&mut self.completed, MOST_QUEUES, |heard| heard.at);
        keep_newest(&mut self.reporters, MOST_PROCESSES, |heard| heard.at);
        keep_newest(&mut self.guards, MOST_GUARDS, |heard| heard.at);
        newly_waiting
    }

    pub fn reading(&self, now: f64, claims: &dyn Fn(&str) -> bool) -> Reading {
        let mut reading = Reading::default();
        self.add_gauges(now, &mut reading);
        if self.completed.keys().any(|queue| claims(queue)) {
            self.add_guards(now, &mut reading);
        }
        reading
    }

    fn add_gauges(&self, now: f64, reading: &mut Reading) {
        let (mut silent, mut unlisted) = (0, QueueReading::default());
        for (name, heard) in &self.queues {
            let (Gauges { reading: queue, .. }, replica) = &heard.value;
            if heard.is_fresh(now) {
                unlisted.waiting = unlisted.waiting.or(queue.waiting.and(Some(0)));
                unlisted.wait_ms = unlisted.wait_ms.or(queue.wait_ms.and(Some(0)));
                unlisted.busy = unlisted.busy.or(queue.busy.and(Some(0)));
                reading.busy_lag = reading.busy_lag.max(heard.interval);
                reading.queues.insert(name.clone(), queue.clone());
            } else if within(now, heard.at, UNKNOWN_FOR)
                && !self.reporters.get(replica).is_some_and(|reporter| reporter.is_fresh(now))
            {
                silent += 1;
                reading.queues.insert(name.clone(), QueueReading::default());
            }
        }
        if silent > 0 {
            reading.warnings.push(format!("the agent that reported {silent} of the queues has gone silent"));
        }
        let reporters = || self.reporters.values().filter(|heard| heard.is_fresh(now)).map(|heard| &heard.value);
        reading.keep_awake = reporters().find_map(|reporter| reporter.keep_awake.clone());
        if !reporters().any(|reporter| reporter.more_queues) {
            reading.unlisted = unlisted;
        }
    }

    fn add_guards(&self, now: f64, reading: &mut Reading) {
        let mut workers = BTreeMap::<&Sender, Worker>::new();
        let mut running = BTreeMap::<&str, (u64, Option<f64>)>::new();
        for ((sender, queue), heard) in self.guards.iter().filter(|(_, heard)| heard.is_fresh(now)) {
            let since = (heard.value.busy > 0).then(|| heard.at - heard.value.longest_ms as f64 / 1000.0);
            let worker = workers.entry(sender).or_default();
            (worker.host, worker.pid, worker.heartbeat) = (sender.replica.clone(), sender.pid, Some(heard.at));
            worker.queues.push(queue.clone());
            worker.busy = worker.busy.saturating_add(heard.value.busy);
            worker.busy_since = earliest(worker.busy_since, since);
            let (busy, busy_since) = running.entry(queue).or_default();
            (*busy, *busy_since) = (*busy + u64::from(heard.value.busy), earliest(*busy_since, since));
        }
        for (name, completed) in &self.completed {
            let (busy, since) = running.get(&**name).copied().unwrap_or_default();
            let queue = reading.queues.entry(name.clone()).or_insert_with(|| reading.unlisted.clone());
            // The store may also count workers that have no guards.
            queue.busy = queue.busy.max(Some(busy));
            queue.busy_since = earliest(queue.busy_since, since);
            queue.completed_total = queue.completed_total.or(Some(completed.value));
        }
        reading.workers = Some(workers.into_values().collect());
        reading.lists_idle_workers = true;
        reading.busy_lag = GUARD_LAG;
    }

    pub fn reporters(&self, now: f64) -> Vec<JobReporter> {
        let live = self.reporters.iter().filter(|(_, heard)| heard.is_fresh(now));
        live.map(|(replica, heard)| JobReporter { replica: replica.clone(), serves_web: heard.value.serves_web })
            .collect()
    }

    pub fn forget_old(&mut self, now: f64) {
        self.queues.retain(|_, heard| within(now, heard.at, UNKNOWN_FOR.max(heard.lifetime)));
        self.reporters.retain(|_, heard| heard.is_fresh(now));
        self.guards.retain(|_, heard| heard.is_fresh(now));
        // These outlast a night at zero replicas, so that the queues are still known to have no job running.
        self.completed.retain(|_, heard| within(now, heard.at, 86_400.0));
    }
}

fn has_waiting(gauges: &Gauges) -> bool {
    gauges.reading.waiting.max(gauges.reading.wait_ms) > Some(0)
}

fn earliest(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::min)
}
