//! One service and the world that it lives in. Times are seconds from the start of the run.

use crate::words::grouped;
use crate::{Job, JobLength, Load, Outcome};
use std::ops::{Range, RangeInclusive};
use tidegate_guards::schedule::Schedule;
use tidegate_policy::{Kind, Observation, Settings};

/// Start from [`Scenario::new`], and change fields with `Scenario { boot: 60.0, ..scenario }`.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    /// All that the policy is told. Its `slots` and `boot` are hints; the fields below are the truth.
    pub settings: Settings,
    pub schedules: Vec<Schedule>,
    pub load: Load,
    pub job: JobLength,
    pub slots: u32,
    /// The mean time from ordering a replica until it takes work. Each boot is within a fifth of it.
    pub boot: f64,
    /// The replicas that are ready at the start.
    pub initial: u32,
    /// Every so many jobs, one is in a queue that workers serve only when the other is empty.
    pub low_priority_every: Option<usize>,
    pub signals: Signals,
    /// The time between observations, drawn evenly from this range.
    pub step: RangeInclusive<f64>,
    /// How long a removed replica's jobs may run on. With `None` they are interruptible, and no guard protects them.
    pub grace: Option<f64>,
    /// The platform lets tidegate choose which replica goes. Otherwise the newest does.
    pub chooses: bool,
    /// The fewest seconds between changes that the platform can afford.
    pub change_interval: Option<f64>,
    /// The name of a service in the same run that this one protects.
    pub protects: Option<String>,
    pub events: Vec<(Range<f64>, Event)>,
    /// Changes each observation before the policy sees it, given the time into the run.
    pub edit: Option<fn(f64, &mut Observation)>,
    /// The Unix time at which the run starts.
    pub start: f64,
    pub seed: u64,
}

/// What the source can tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signals {
    /// Everything, as it happens.
    Exact,
    /// The queue as it is, but each replica tells its slots and its work only every so many seconds, as in Sidekiq.
    Heartbeat(f64),
    DepthAndAge,
    /// Depth, age and running jobs from a cache that is renewed every so many seconds, as in quivr.
    Snapshots(f64),
    DepthOnly,
    /// Only `wait_ms`.
    AgeOnly,
    /// Each request's queue time, and so their count, but nothing about what is running.
    QueueTimes,
}

impl Signals {
    /// Sidekiq's reader allows for one missed heartbeat in the lag that it states.
    pub(crate) const BEATS_OF_LAG: f64 = 2.0;
}

/// Something that lasts for a time. It starts and ends at the first step that is due.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// Replicas ordered meanwhile crash until this ends, and only then boot.
    BootsFail,
    /// Replicas ordered meanwhile take this many times as long to boot.
    SlowBoots(f64),
    /// Jobs that start meanwhile take this many times as long.
    LongerJobs(f64),
    /// Something that all services of the run share serves this many jobs at full speed. With more in flight, all
    /// slow down alike, so that throughput stays level.
    Dependency(f64),
    /// Nothing is observed or decided.
    Gap,
    /// Each observation is a failed read.
    SourceFails,
    /// Every replica is replaced at the start, and observations are `unusual` throughout.
    Deploy,
    Pin(u32),
    /// The count stays as it is.
    Pause,
    /// A budget leaves the service this many replicas. The policy is not told.
    Budget(u32),
    /// tidegate is down, and then starts again from its stored state.
    Restart,
}

/// Why a scenario that a user asked for is not run.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    #[error("the load has no jobs")]
    NoJobs,
    #[error("the load has {} jobs, and the limit is {}: shorten it with --duration, or thin it with --scale", grouped(*.0), grouped(Scenario::MOST_JOBS))]
    TooManyJobs(u64),
    #[error("the load lasts {} days, and the limit is {}: check its times, or shorten it with --duration", grouped(*.0), Scenario::MOST_DAYS)]
    TooLong(u64),
    #[error("the fleet is too large: the limits are {} replicas, and {} slots in all", grouped(Scenario::MOST_REPLICAS.into()), grouped(Scenario::MOST_SLOTS))]
    TooLarge,
    #[error("there is no promise to judge the rules by: give --max-wait")]
    NoPromise,
}

impl Scenario {
    pub const MOST_JOBS: u64 = 30_000_000;
    pub const MOST_DAYS: u64 = 35;
    pub const MOST_REPLICAS: u32 = 10_000;
    pub const MOST_SLOTS: u64 = 10_000_000;
    /// Monday, 4 January 2027, 00:00 UTC.
    pub const START: f64 = 1_799_020_800.0;

    /// Jobs of 4 s or requests of 0.4 s, and exact signals each second, starting at `min`. The settings' hints are
    /// true; without them there are five slots, and a boot takes 30 s.
    pub fn new(settings: Settings, load: Load) -> Self {
        Self {
            name: "service".into(),
            initial: settings.min,
            job: JobLength { mean: if settings.kind == Kind::Web { 0.4 } else { 4.0 }, spread: 1.0 },
            slots: settings.slots.unwrap_or(5),
            boot: settings.boot.unwrap_or(30.0),
            settings,
            schedules: Vec::new(),
            load,
            low_priority_every: None,
            signals: Signals::Exact,
            step: 1.0..=1.0,
            grace: None,
            chooses: false,
            change_interval: None,
            protects: None,
            events: Vec::new(),
            edit: None,
            start: Self::START,
            seed: 1,
        }
    }

    pub fn during(mut self, period: Range<f64>, event: Event) -> Self {
        self.events.push((period, event));
        self
    }

    pub fn run(&self) -> Outcome {
        let [outcome] = crate::run_together([self]);
        outcome
    }

    /// The jobs, if a run of them fits in time and memory.
    pub(crate) fn jobs(&self) -> Result<Vec<Job>, Unfit> {
        Self::check_length(self.load.seconds())?;
        let jobs = self.load.expected_jobs() as u64;
        let scheduled = self.schedules.iter().filter_map(|schedule| schedule.max);
        let replicas = scheduled.fold(self.settings.max, u32::max);
        if jobs > Self::MOST_JOBS {
            Err(Unfit::TooManyJobs(jobs))
        } else if replicas > Self::MOST_REPLICAS || u64::from(replicas) * u64::from(self.slots) > Self::MOST_SLOTS {
            Err(Unfit::TooLarge)
        } else {
            Some(self.load.jobs(self.job, self.seed)).filter(|jobs| !jobs.is_empty()).ok_or(Unfit::NoJobs)
        }
    }

    pub(crate) fn check_length(seconds: f64) -> Result<(), Unfit> {
        let days = (seconds / 86_400.0).ceil() as u64;
        if days > Self::MOST_DAYS { Err(Unfit::TooLong(days)) } else { Ok(()) }
    }

    pub(crate) fn conditions(&self, time: f64) -> Conditions {
        let mut now = Conditions::USUAL;
        for (period, event) in self.events.iter().filter(|(period, _)| period.contains(&time)) {
            match *event {
                Event::BootsFail => now.boots_from = now.boots_from.max(period.end),
                Event::SlowBoots(factor) => now.boot_factor *= factor,
                Event::LongerJobs(factor) => now.job_factor *= factor,
                Event::Dependency(jobs) => now.dependency = now.dependency.min(jobs),
                Event::Gap => now.unobserved = true,
                Event::SourceFails => now.source_fails = true,
                Event::Deploy => now.deploying = true,
                Event::Pin(count) => now.pin = Some(count),
                Event::Pause => now.paused = true,
                Event::Budget(ceiling) => now.budget = Some(ceiling),
                Event::Restart => (now.unobserved, now.down) = (true, true),
            }
        }
        now
    }
}

/// The sum of the events at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conditions {
    pub boots_from: f64,
    pub boot_factor: f64,
    pub job_factor: f64,
    pub dependency: f64,
    pub unobserved: bool,
    pub down: bool,
    pub source_fails: bool,
    pub deploying: bool,
    pub pin: Option<u32>,
    pub paused: bool,
    pub budget: Option<u32>,
}

impl Conditions {
    const USUAL: Self = Self {
        boots_from: 0.0,
        boot_factor: 1.0,
        job_factor: 1.0,
        dependency: f64::INFINITY,
        unobserved: false,
        down: false,
        source_fails: false,
        deploying: false,
        pin: None,
        paused: false,
        budget: None,
    };
}
