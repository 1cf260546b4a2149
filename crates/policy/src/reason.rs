//! The steps that lead to a count, and their wording. Times are in seconds, and shares run from 0 to 1.

use crate::words::{Figure, Percent, Queue, Replicas, Time};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::fmt;

/// One step towards a count. Where a step overrules the one before, `wanted` keeps the earlier number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    // Missing data.
    AwaitingFirstRead,
    Stale { cause: String },
    Fallback { count: u32 },

    // `auto`.
    Workers(Plan),
    Web(WebPlan),
    Overtaken { factor: f64 },
    Probing { waiting: Option<f64>, wait: Option<f64>, max_wait: f64, from: u32, count: u32 },
    Watching { wanted: u32, remaining: f64 },
    Surge { after: f64, period: f64, count: u32 },
    LateNow { share: f64, count: u32 },
    NeverLate { wanted: u32 },
    NoQueueTime,
    StuckBooting { count: u32, boot: f64 },
    Untaken { waiting: Option<f64>, oldest: Option<f64>, seconds: f64, count: u32 },
    TestingThroughput { wanted: u32, tried: u32, throughput: f64, ceiling: u32 },
    Plateau { wanted: u32, knee: u32, tried: u32, throughput: f64, ceiling: u32 },

    // `backlog` and `band`.
    Backlog { waiting: u64, per_replica: u64, ramping: Option<u64>, wanted: u32 },
    Window { kept: u32, window: f64 },
    AboveBand { wait: f64, high: f64, step: u32, delay: f64 },
    BelowBand { wait: f64, low: f64, step: u32, delay: f64 },
    WithinBand { wait: f64, low: f64, high: f64 },

    // Zero.
    WorkWaits,
    WorkRuns,
    JobsDue { due: u64 },
    DueSoon { after: f64, boot: f64 },
    KeptAwake { cause: String },
    Lingering { idle: f64, linger: f64, bad_wakes: u32 },
    Asleep { due_in: Option<f64> },

    // Limits on any rule.
    Protecting { wanted: u32, ceiling: u32, service: String, recovering: bool },
    Cooldown { wanted: u32, remaining: f64 },
    AtMin { wanted: u32, min: u32 },
    AtMax { wanted: u32, max: u32 },
}

/// What `auto` saw and expects of workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub waiting: Option<f64>,
    pub oldest: Option<f64>,
    /// The replicas that the expected arrivals keep busy.
    pub load: f64,
    /// Jobs a second for one replica, where jobs can be counted.
    pub pace: Option<f64>,
    pub count: u32,
    pub booting: u32,
    /// The longest wait in sight, with `count` replicas and with one fewer.
    pub wait: f64,
    pub wait_with_fewer: Option<f64>,
    pub max_wait: f64,
}

/// What `auto` saw and expects of a web service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WebPlan {
    pub p95: Option<f64>,
    /// Requests a second: expected, quite possible, and the most that one replica can serve.
    pub rate: f64,
    pub high_rate: f64,
    pub pace: f64,
    /// The fleet is full, so `rate` is a multiple of the throughput.
    pub overloaded: bool,
    pub count: u32,
    /// The share of requests expected to be late, with `count` replicas and with one fewer.
    pub late: f64,
    pub late_with_fewer: Option<f64>,
    pub max_wait: f64,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, and expecting ", Queue(self.waiting, self.oldest))?;
        match self.pace {
            Some(pace) => write!(f, "{} jobs/s at {} a replica", Figure(self.load * pace), Figure(pace))?,
            None => write!(f, "work for {} replicas", Figure(self.load))?,
        }
        write!(f, ": with {}", Replicas(self.count))?;
        if self.booting > 0 {
            write!(f, " ({} booting)", self.booting)?;
        }
        write!(f, " jobs will wait up to {}", Time(self.wait))?;
        let Some(fewer) = self.wait_with_fewer else { return write!(f, ", and the limit is {}", Time(self.max_wait)) };
        write!(f, ", with {} up to {}, ", self.count - 1, Time(fewer))?;
        match fewer / self.max_wait {
            1.0.. => write!(f, "and the limit is {}", Time(self.max_wait)),
            0.5.. => write!(f, "too near the limit of {}", Time(self.max_wait)),
            _ => write!(f, "but the saving is not worth a restart or the risk to the limit of {}", Time(self.max_wait)),
        }
    }
}

impl fmt::Display for WebPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(p95) = self.p95 {
            write!(f, "p95 queue time {}, and ", Time(p95))?;
        }
        let expecting = if self.overloaded { "the fleet is full, so assuming" } else { "expecting" };
        let [rate, high_rate, pace] = [self.rate, self.high_rate, self.pace].map(Figure);
        write!(f, "{expecting} {rate} requests/s, perhaps {high_rate}, at up to {pace} a replica: ")?;
        write!(f, "with {} about {} wait over {}", Replicas(self.count), Percent(self.late), Time(self.max_wait))?;
        self.late_with_fewer.map_or(Ok(()), |fewer| write!(f, ", with {} about {}", self.count - 1, Percent(fewer)))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::AwaitingFirstRead => write!(f, "awaiting the first read"),
            Self::Stale { ref cause } => write!(f, "the data is stale ({cause}), so the count does not fall"),
            Self::Fallback { count } => write!(f, "work may be waiting unseen, so falling back to {}", Replicas(count)),

            Self::Workers(ref plan) => plan.fmt(f),
            Self::Web(ref plan) => plan.fmt(f),
            Self::Overtaken { factor } => {
                write!(f, "some jobs are overtaken, and wait {} times as long as they would in order", Figure(factor))
            }
            Self::Probing { waiting, wait, max_wait, from, count } => {
                let verb = match count.cmp(&from) {
                    Ordering::Less => "trying",
                    Ordering::Equal => "keeping",
                    Ordering::Greater => "raising the count to",
                };
                write!(f, "{}, and the limit is {}: ", Queue(waiting, wait), Time(max_wait))?;
                write!(f, "{verb} {}, as what one can do is not known yet", Replicas(count))
            }
            Self::Watching { remaining, .. } => {
                write!(f, "watching the load for {} more before any cut", Time(remaining))
            }
            Self::Surge { after, period, count } => {
                write!(f, "a surge that comes every {} is due{} and needs {count}", Time(period), After(after))
            }
            Self::LateNow { share, count } => write!(f, "{} of requests are late now, so {count}", Percent(share)),
            Self::NeverLate { .. } => write!(f, "no requests have been late yet, so none are added"),
            Self::NoQueueTime => write!(f, "requests carry no queue time, so the count stays: set X-Request-Start"),
            Self::StuckBooting { count, boot } => {
                write!(f, "{} not ready long after the usual {}", Replicas(count), Time(boot))
            }
            Self::Untaken { waiting, oldest, seconds, count } => {
                let (queue, time) = (Queue(waiting, oldest), Time(seconds));
                write!(f, "{queue}, untaken for {time} beside free slots: more than {} would not help", Replicas(count))
            }
            Self::TestingThroughput { tried, throughput, ceiling, .. } => {
                write!(
                    f,
                    "{tried} replicas did only {} a second, so testing whether {ceiling} do as much",
                    Figure(throughput)
                )
            }
            Self::Plateau { knee, tried, throughput, ceiling, .. } => {
                write!(
                    f,
                    "throughput is on a plateau of {} a second from {knee} to {tried} replicas, ",
                    Figure(throughput)
                )?;
                write!(f, "so {} {ceiling}", if ceiling == knee { "stopping at" } else { "probing with" })
            }

            Self::Backlog { waiting, ramping: Some(depth), wanted, .. } => {
                write!(f, "{waiting} waiting, and {depth} or more add a replica, making {wanted}")
            }
            Self::Backlog { waiting, per_replica, wanted, .. } => {
                write!(f, "{waiting} waiting at {per_replica} a replica call for {wanted}")
            }
            Self::Window { kept, window } => write!(f, "the downscale window of {} keeps {kept}", Time(window)),
            Self::AboveBand { wait, high, step, delay } => {
                write!(f, "the queue time of {} is above {}: adding {step}{}", Time(wait), Time(high), After(delay))
            }
            Self::BelowBand { wait, low, step, delay } => {
                write!(f, "the queue time of {} is below {}: removing {step}{}", Time(wait), Time(low), After(delay))
            }
            Self::WithinBand { wait, low, high } => {
                write!(f, "the queue time of {} is between {} and {}", Time(wait), Time(low), Time(high))
            }

            Self::WorkWaits => write!(f, "jobs wait, so one replica runs"),
            Self::WorkRuns => write!(f, "jobs are running, so one replica stays"),
            Self::JobsDue { due } => write!(f, "{due} due, which only a running worker will enqueue"),
            Self::DueSoon { after, boot } => {
                write!(f, "a job is due in {}, and a boot takes {}", Time(after), Time(boot))
            }
            Self::KeptAwake { ref cause } => write!(f, "one replica stays: {cause}"),
            Self::Lingering { idle, linger, bad_wakes } => {
                write!(f, "idle for {}, and going to zero after {}", Time(idle), Time(linger))?;
                if bad_wakes > 0 {
                    write!(f, ", as the last {bad_wakes} wakes came at once or too late")
                } else {
                    Ok(())
                }
            }
            Self::Asleep { due_in: None } => write!(f, "nothing waits, runs or is due, so no replica is needed"),
            Self::Asleep { due_in: Some(after) } => {
                write!(f, "nothing waits or runs, and the next job is due in {}, so no replica is needed", Time(after))
            }

            Self::Protecting { ceiling, ref service, recovering, .. } => {
                let state = if recovering { "recently missed" } else { "is missing" };
                write!(f, "the protected service {service} {state} its promise, so the ceiling is {ceiling}")
            }
            Self::Cooldown { wanted, remaining } => {
                write!(f, "the last change is too recent, so the move to {wanted} waits {}", Time(remaining))
            }
            Self::AtMin { min, .. } => write!(f, "min is {min}"),
            Self::AtMax { wanted, max } => write!(f, "{wanted} wanted, but max is {max}"),
        }
    }
}

/// A delay, or nothing when there is none.
struct After(f64);

impl fmt::Display for After {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 > 0.0 { write!(f, " in {}", Time(self.0)) } else { Ok(()) }
    }
}
