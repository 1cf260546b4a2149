//! What a service's sources say now, taken together: new figures, nothing new, or a failure.

use crate::jobs::{self, Counters};
use std::sync::Arc;
use tidegate_config::Service;
use tidegate_guards::Waker;
use tidegate_ingest::Inbox;
use tidegate_policy::{Kind, Observation, Rule};
use tidegate_wire::reading::Reading;

/// Agents are given this many seconds for their first report, which a stock one sends within ten.
const FIRST_REPORT_WITHIN: f64 = 45.0;
/// A store that fails for less than this many seconds has not failed yet, so that a blip wakes no fleet.
const BLIP: f64 = 2.0;
/// A read that is this many seconds overdue is a failure, without waiting for its time-out.
const OVERDUE: f64 = 5.0;

/// The outcome of a reader's latest round.
#[derive(Clone, Debug)]
pub struct Poll {
    pub at: f64,
    /// When the next round starts.
    pub next_at: f64,
    pub result: Result<Arc<Reading>, Failure>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub since: f64,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum News {
    /// The signals of an observation.
    Fresh(Box<Observation>),
    /// The last figures still stand.
    Unchanged,
    /// Nothing can be said yet, but it is too early to call that a failure.
    Awaited,
    Failed(String),
}

impl News {
    /// The line for the policy, if there is anything to tell it: these signals, within `frame`.
    pub fn into_observation(self, frame: &Observation) -> Option<Observation> {
        let mut seen = frame.clone();
        match self {
            Self::Unchanged | Self::Awaited => return None,
            Self::Failed(why) => seen.failed = Some(why),
            Self::Fresh(new) => {
                (seen.waiting, seen.capped, seen.wait_ms) = (new.waiting, new.capped, new.wait_ms);
                (seen.busy, seen.busy_lag) = (new.busy, new.busy_lag);
                (seen.completed, seen.late, seen.throughput) = (new.completed, new.late, new.throughput);
                (seen.due, seen.next_due, seen.keep_awake) = (new.due, new.next_due, new.keep_awake);
            }
        }
        Some(seen)
    }
}

/// One service's sources over time. Times are Unix seconds.
#[derive(Debug, Default)]
pub struct Signals {
    started: Option<f64>,
    counters: Counters,
    /// When the newest poll or report that has been taken was made.
    taken: Option<f64>,
    /// The service's own queues and workers, while they are fresh.
    pub jobs: Option<Reading>,
    /// Queues with work that this service does not claim.
    pub others: Vec<String>,
    /// How many replicas report web requests.
    pub reporting: Option<u32>,
    /// Once an outside agent has been heard, it counts until the reports stop.
    pub waker: Waker,
    /// A source that has failed while the other carries on.
    pub degraded: Option<String>,
}

impl Signals {
    /// When the newest figures were made.
    pub fn data_at(&self) -> Option<f64> {
        self.taken
    }

    /// `is_outsider` says of a replica's name and a time whether a report from it then must have come from another service.
    pub fn gather(
        &mut self,
        at: f64,
        service: &Service,
        poll: Option<&Poll>,
        inbox: &mut Inbox,
        is_outsider: impl Fn(&str, f64) -> bool,
    ) -> News {
        let started = self.started.map_or(at, |started| started.min(at));
        self.started = Some(started);
        let store = service.source.reader.as_ref().map(|reader| read(reader.name(), poll, at, started));
        let agents = service.source.agent.as_ref().map(|_| hear(service.kind, inbox, at, started));
        self.degraded = None;
        match (store, agents) {
            (_, Some(Ok(heard_at))) if service.kind == Kind::Web => self.take_web(at, heard_at, inbox),
            (Some(Ok((read_at, reading))), agents) => {
                let (mut mine, reported) = (
                    self.claim(service, reading),
                    agents.and_then(|_| inbox.jobs_of(at, |queue| service.queues.claims(queue))),
                );
                if let Some(reported) = reported {
                    mine = jobs::merge(mine, jobs::claimed(&reported, &service.queues));
                }
                self.waker = Waker::Reader;
                self.take_jobs(read_at, service, mine)
            }
            (store, Some(Ok(heard_at))) if !matches!(store, Some(Err(News::Awaited))) => {
                let mut mine =
                    self.claim(service, &inbox.jobs_of(at, |queue| service.queues.claims(queue)).unwrap_or_default());
                if inbox.job_reporters(at).iter().any(|one| one.serves_web || is_outsider(&one.replica, heard_at)) {
                    self.waker = Waker::OutsideAgent;
                } else if self.waker == Waker::Reader || self.jobs.is_none() {
                    self.waker = Waker::Nothing;
                }
                if let Some(Err(News::Failed(why))) = store {
                    mine.keep_awake = Some("the store cannot be read, and agents do not see due jobs".into());
                    self.degraded = Some(why);
                }
                self.take_jobs(heard_at, service, mine)
            }
            (Some(Err(news)), _) | (None, Some(Err(news))) => self.go_without(news),
            (None, _) => self.go_without(News::Failed("it has no source: add `source.agent` or a queue reader".into())),
        }
    }

    fn claim(&mut self, service: &Service, reading: &Reading) -> Reading {
        let has_work = reading.queues.iter().filter(|(_, queue)| jobs::is_waited_on(queue));
        self.others = has_work.filter(|(name, _)| !service.queues.claims(name)).map(|(name, _)| name.clone()).collect();
        jobs::claimed(reading, &service.queues)
    }

    fn take_web(&mut self, at: f64, heard_at: f64, inbox: &mut Inbox) -> News {
        let Some(web) = inbox.take_web(at) else { return News::Unchanged };
        (self.taken, self.reporting) = (Some(heard_at), web.reporting);
        News::Fresh(Box::new(Observation {
            wait_ms: web.wait_ms.map(|ms| ms as f64),
            busy: web.busy,
            completed: Some(web.completed),
            late: web.late,
            throughput: Some(web.throughput),
            ..Observation::default()
        }))
    }

    fn take_jobs(&mut self, made_at: f64, service: &Service, mine: Reading) -> News {
        let mut seen = jobs::observe(&mine);
        // `auto` would believe the age. A bound can prove only that jobs are late, and until then depth is the better guide.
        if let (Rule::Auto, Some(limit), true) = (&service.rule, service.max_wait, jobs::understates_wait(&mine)) {
            seen.wait_ms = seen.wait_ms.filter(|&ms| ms > limit.seconds() * 1000.0);
        }
        if !seen.has_signal() {
            return self.go_without(News::Failed("its source says nothing about its queues: check `queues`".into()));
        }
        if self.taken.replace(made_at) == Some(made_at) && self.jobs.is_some() {
            return News::Unchanged;
        }
        seen.completed = self.counters.completed(&mine);
        self.jobs = Some(mine);
        News::Fresh(Box::new(seen))
    }

    fn go_without(&mut self, news: News) -> News {
        if news != News::Awaited {
            (self.jobs, self.counters, self.others) = (None, Counters::default(), Vec::new());
        }
        news
    }
}

fn read<'a>(source: &str, poll: Option<&'a Poll>, at: f64, started: f64) -> Result<(f64, &'a Reading), News> {
    let expected = poll.map_or(started, |poll| poll.next_at);
    match poll.map(|poll| (poll.at, &poll.result)) {
        Some((_, Err(failure))) if (at - failure.since).abs() < BLIP => Err(News::Awaited),
        Some((_, Err(failure))) => Err(News::Failed(format!("cannot read {source}: {}", failure.message))),
        _ if at - expected > OVERDUE => {
            Err(News::Failed(format!("{source} has not answered for {:.0} s", at - expected)))
        }
        // The clock was set back, so the age of this reading is unknown.
        Some((read_at, _)) if read_at > at + OVERDUE => Err(News::Awaited),
        Some((read_at, Ok(reading))) => Ok((read_at, reading)),
        None => Err(News::Awaited),
    }
}

fn hear(kind: Kind, inbox: &Inbox, at: f64, started: f64) -> Result<f64, News> {
    let subject = if kind == Kind::Web { "" } else { " on queues" };
    match inbox.heard_at() {
        Some(heard_at) if inbox.is_fresh(at) => Ok(heard_at),
        Some(heard_at) => {
            Err(News::Failed(format!("no agent has reported{subject} for {:.0} s", (at - heard_at).abs())))
        }
        None if at - started < FIRST_REPORT_WITHIN => Err(News::Awaited),
        None => Err(News::Failed(format!(
            "no agent has reported{subject} yet: check that its URL ends in /api/ and the token"
        ))),
    }
}
