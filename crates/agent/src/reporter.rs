//! The thread that turns counters into reports and delivers them.
//!
//! It cuts no new report while one is undelivered. Through an outage the counters simply keep adding up, so nothing is
//! lost and nothing grows.

mod client;
mod compact;
mod pace;
mod stock;

pub(crate) use client::Client;

use crate::adapters::Snapshot;
use crate::builder::Settings;
use crate::log::Log;
use crate::meter::Metering;
use crate::recorder::Tally;
use crate::{Protocol, jobs, lock};
use client::{Failure, Post};
use pace::{News, Pace};
use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use tidegate_wire::compact::{OLDEST_MS, Reply, Report, Software};

/// How often the reporter looks at the counters, which bounds the delay before a late request is reported.
pub(crate) const TICK: Duration = Duration::from_millis(100);

/// What the application's threads write and the reporter reads.
#[derive(Debug)]
pub(crate) struct Shared {
    pub metering: Metering,
    /// Set once the application measures requests.
    pub framework: OnceLock<Option<&'static str>>,
    pub jobs: jobs::Registry,
    /// The newest reading of the queues, until it is reported.
    pub snapshot: Mutex<Option<Snapshot>>,
    pub is_stopped: AtomicBool,
}

impl Shared {
    pub fn new(metering: Metering) -> Self {
        let (framework, jobs, snapshot, is_stopped) = Default::default();
        Self { metering, framework, jobs, snapshot, is_stopped }
    }
}

pub(crate) enum Message {
    Flush { last: bool, done: Sender<()> },
}

pub(crate) struct Reporter {
    shared: &'static Shared,
    client: Client,
    protocol: Protocol,
    log: &'static Log,
    /// What every report says about this process, and the next number.
    template: Report,
    tally: Tally,
    utilization: stock::Utilization,
    pace: Pace,
    max_wait_ms: Option<u64>,
    /// The parts of the latest report that are still to be delivered, and when it was cut.
    outbox: VecDeque<Outgoing>,
    cut_at: Instant,
    /// Why sending fails, as last logged.
    failure: Option<String>,
}

enum Outgoing {
    /// Encoded at each attempt, since it says how old it is.
    Compact(Box<Report>),
    /// Resent byte for byte, which is how a server knows a copy.
    Stock(Post),
}

impl Reporter {
    pub fn new(settings: &Settings, shared: &'static Shared, client: Client, adapters: Vec<String>) -> Self {
        let software = Software {
            agent: Some(concat!("tidegate-agent ", env!("CARGO_PKG_VERSION")).into()),
            runtime: Some(concat!("rust ", env!("RUST_VERSION")).into()),
            framework: settings.framework.clone(),
            adapters,
        };
        let template = Report {
            instance: format!("{:016x}", crate::random()),
            interval_ms: Some(settings.interval.as_millis() as u64),
            replica: settings.replica[..settings.replica.floor_char_boundary(255)].to_owned(),
            pid: Some(std::process::id()),
            software,
            ..Report::default()
        };
        let now = Instant::now();
        Self {
            shared,
            client,
            protocol: settings.protocol(),
            log: &shared.metering.log,
            template,
            tally: Tally::new(),
            utilization: stock::Utilization::default(),
            pace: Pace::new(now, settings.interval),
            max_wait_ms: None,
            outbox: VecDeque::new(),
            cut_at: now,
            failure: None,
        }
    }

    pub fn run(mut self, messages: &Receiver<Message>) {
        while !self.shared.is_stopped.load(Relaxed) {
            let message = messages.recv_timeout(TICK);
            self.collect();
            match message {
                Ok(Message::Flush { last, done }) => {
                    self.flush(last);
                    let _ = done.send(());
                }
                Err(_) => self.tick(),
            }
        }
    }

    fn collect(&mut self) {
        let recorder = &self.shared.metering.recorder;
        recorder.follow_wall_clock();
        let in_flight = self.tally.collect(recorder, recorder.now());
        self.utilization.sample(in_flight > 0);
    }

    fn tick(&mut self) {
        let is_compact = self.protocol == Protocol::Compact;
        let news = News {
            late: self.max_wait_ms.is_some_and(|ms| self.tally.has_wait_above(ms)),
            queues: lock(&self.shared.snapshot).is_some(),
            serves_web: self.shared.framework.get().is_some(),
            worker_is_busy: self.shared.jobs.is_busy().filter(|_| is_compact),
        };
        if self.outbox.is_empty() && self.pace.report_now(Instant::now(), news) {
            self.cut(false);
        }
        if self.pace.may_send(Instant::now()) {
            self.deliver();
        }
    }

    fn flush(&mut self, last: bool) {
        if last || self.tally.has_requests() || self.shared.jobs.has_completed() || !self.outbox.is_empty() {
            self.deliver();
            if self.outbox.is_empty() {
                self.cut(last);
                self.deliver();
            }
        }
        self.shared.is_stopped.store(last, Relaxed);
    }

    /// Moves everything that is unreported into the outbox.
    fn cut(&mut self, last: bool) {
        let (now, framework) = (Instant::now(), self.shared.framework.get());
        let Snapshot { queues, more_queues, keep_awake, error } =
            lock(&self.shared.snapshot).take().unwrap_or_default();
        let mut report = Report {
            window_ms: (now - std::mem::replace(&mut self.cut_at, now)).as_millis() as u64,
            last,
            web: framework.map(|_| self.tally.take()),
            queues,
            more_queues,
            keep_awake,
            jobs: self.shared.jobs.take(),
            error: error.map(|error| error[..error.floor_char_boundary(500)].to_owned()),
            ..self.template.clone()
        };
        report.software.framework = report.software.framework.or(framework.and_then(|name| name.map(Into::into)));

        let unix_now = crate::unix_time().as_secs() as i64;
        let posts = match self.protocol {
            Protocol::V2 => stock::v2_posts(&report, unix_now),
            Protocol::V3 => stock::v3_posts(&report, unix_now, self.utilization.take()),
            Protocol::Compact => {
                for part in compact::split(report) {
                    self.outbox.push_back(Outgoing::Compact(Box::new(Report { seq: self.template.seq, ..part })));
                    self.template.seq += 1;
                }
                return;
            }
        };
        self.template.seq += 1;
        self.outbox.extend(posts.into_iter().map(Outgoing::Stock));
    }

    /// Sends the outbox in order, up to the first failure that is worth a retry.
    fn deliver(&mut self) {
        if self.cut_at.elapsed() > Duration::from_millis(OLDEST_MS) {
            self.outbox.clear();
        }
        while let Some(outgoing) = self.outbox.front_mut() {
            let result = match outgoing {
                Outgoing::Stock(post) => self.client.send(post, self.log),
                Outgoing::Compact(report) => {
                    report.age_ms = self.cut_at.elapsed().as_millis() as u64;
                    self.client.send(&compact::post(report), self.log)
                }
            };
            match result {
                Ok(reply) => {
                    if let (Protocol::Compact, Ok(Reply { max_wait_ms })) =
                        (self.protocol, serde_json::from_slice(&reply))
                    {
                        self.max_wait_ms = max_wait_ms.or(self.max_wait_ms);
                    }
                    self.pace.succeeded();
                    if self.failure.take().is_some() {
                        self.log.info(format_args!("Reporting to {} works again", self.client));
                    }
                }
                Err(Failure { reason, is_final }) => {
                    self.pace.failed(Instant::now());
                    if self.failure.as_ref() != Some(&reason) {
                        self.log.warn(format_args!("Cannot report to {}, and will keep trying: {reason}", self.client));
                    }
                    self.failure = Some(reason);
                    if !is_final {
                        return;
                    }
                }
            }
            self.outbox.pop_front();
        }
    }
}
