//! Everything that one service's agents have said.

use crate::agents::Agents;
use crate::jobs::Jobs;
use crate::recent::{Digests, within};
use crate::web::Web;
use crate::{Agent, Exception, JobReporter, Report, WebSignals};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tidegate_wire::reading::Reading;

/// Seconds between sweeps for what has expired.
const SWEEP_EVERY: f64 = 10.0;

/// One service's reports, in memory that is bounded whatever the traffic and however names change.
#[derive(Debug, Default)]
pub struct Inbox {
    digests: Digests,
    web: Web,
    jobs: Jobs,
    agents: Agents,
    totals: Totals,
    /// It has been offered web rows, so job rows no longer make it fresh.
    is_web: bool,
    web_arrival: Option<Arrival>,
    job_arrival: Option<Arrival>,
    swept_at: f64,
}

/// What became of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accepted {
    /// A copy of one that was already counted.
    Duplicate,
    /// `urgent` asks for a decision at once: requests were late, or jobs have begun to wait.
    New { urgent: bool },
}

/// Counts since the inbox was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// Distinct web requests.
    pub requests: u64,
    /// Rows that made no sense.
    pub skipped_rows: u64,
    /// Absurd values, such as a queue time of 57 years.
    pub dropped_values: u64,
    /// Resent reports.
    pub duplicates: u64,
    /// Jobs that ended under a job guard.
    pub jobs: u64,
    /// Their durations, summed.
    pub job_ms: u64,
}

#[derive(Clone, Copy, Debug)]
struct Arrival {
    at: f64,
    lifetime: f64,
}

impl Inbox {
    /// Starts from what [`Inbox::agents`] and [`Inbox::exceptions`] gave before a restart.
    pub fn restored(agents: Vec<Agent>, exceptions: Vec<Exception>) -> Self {
        Self { web: Web::restored(agents.len()), agents: Agents::restored(agents, exceptions), ..Self::default() }
    }

    /// Takes a report's job rows, and its web rows if `take_web_rows`. Without a `max_wait`, `late` is unknown.
    pub fn accept(&mut self, now: f64, report: &Report, take_web_rows: bool, max_wait: Option<Duration>) -> Accepted {
        self.sweep(now);
        self.is_web |= take_web_rows;
        let has_web = take_web_rows && self.web.wants(report);
        if let Some((message, backtrace)) = &report.exception {
            self.agents.failed(now, message, backtrace);
        }
        if has_web || report.digest.is_none() || !self.is_web && report.has_job_rows() {
            self.agents.heard(now, report);
        }
        if !take_web_rows && !report.has_job_rows() {
            return Accepted::New { urgent: false };
        }
        if report.digest.is_some_and(|digest| !self.digests.insert(now, digest)) {
            self.totals.duplicates += 1;
            return Accepted::Duplicate;
        }
        self.totals.add_rows(report);
        if report.timing.is_history() {
            self.totals.add_requests(if has_web { report.web.started } else { 0 });
            return Accepted::New { urgent: false };
        }

        let (arrival, mut urgent) = (Some(Arrival { at: now, lifetime: report.timing.lifetime() }), false);
        if has_web {
            let (requests, late) = self.web.accept(now, report, max_wait);
            self.totals.add_requests(requests);
            (self.web_arrival, urgent) = (arrival, late > 0);
        }
        if report.has_job_rows() {
            urgent |= self.jobs.accept(now, report) && !self.is_web;
            self.job_arrival = arrival;
        }
        Accepted::New { urgent }
    }

    /// The web signals, if a report has come since the previous take. Each request is in exactly one take.
    ///
    /// After a restart or a silence it waits one interval for the whole fleet, unless requests are late.
    pub fn take_web(&mut self, now: f64) -> Option<WebSignals> {
        self.web.take(now)
    }

    /// Every queue's newest figures, unless no job rows have come lately.
    pub fn jobs(&self, now: f64) -> Option<Reading> {
        self.jobs_of(now, |_| true)
    }

    /// [`Inbox::jobs`], with job guards only if the service `claims` a queue that has them.
    ///
    /// Another service's guards must not make it seem that this one's workers are listed, and that there are none.
    pub fn jobs_of(&self, now: f64, claims: impl Fn(&str) -> bool) -> Option<Reading> {
        is_fresh(self.job_arrival, now).then(|| self.jobs.reading(now, &claims))
    }

    /// The replicas that have lately reported on shared queues.
    pub fn job_reporters(&self, now: f64) -> Vec<JobReporter> {
        self.jobs.reporters(now)
    }

    /// Whether the service's own kind of data has arrived lately: by default, within 35 seconds.
    pub fn is_fresh(&self, now: f64) -> bool {
        is_fresh(self.arrival(), now)
    }

    /// When the service's own kind of data last arrived.
    pub fn heard_at(&self) -> Option<f64> {
        self.arrival().map(|arrival| arrival.at)
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// The processes that reported in the last hour, most recent first.
    pub fn agents(&self) -> Vec<Agent> {
        self.agents.newest_first()
    }

    /// The newest distinct exceptions, most recent first.
    pub fn exceptions(&self) -> Vec<Exception> {
        self.agents.exceptions.clone()
    }

    /// Signs that the request-start header is missing or wrong.
    pub fn warnings(&self) -> Vec<String> {
        self.web.warning().into_iter().map(str::to_owned).collect()
    }

    fn arrival(&self) -> Option<Arrival> {
        if self.is_web { self.web_arrival } else { self.job_arrival }
    }

    fn sweep(&mut self, now: f64) {
        if !within(now, self.swept_at, SWEEP_EVERY) {
            self.web.forget_old(now);
            self.jobs.forget_old(now);
            self.agents.forget_old(now);
            self.swept_at = now;
        }
    }
}

fn is_fresh(arrival: Option<Arrival>, now: f64) -> bool {
    arrival.is_some_and(|arrival| within(now, arrival.at, arrival.lifetime))
}

impl Totals {
    fn add_requests(&mut self, requests: u64) {
        self.requests = self.requests.saturating_add(requests);
    }

    fn add_rows(&mut self, report: &Report) {
        self.skipped_rows += report.skipped_rows;
        self.dropped_values = self.dropped_values.saturating_add(report.dropped_values);
        for jobs in report.jobs.values() {
            self.jobs = self.jobs.saturating_add(jobs.completed);
            self.job_ms = self.job_ms.saturating_add(jobs.duration_ms);
        }
    }
}
