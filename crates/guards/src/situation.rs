//! The facts that the guards judge a target by. Times are Unix seconds.

/// One service at one step. The default is a local fleet with nothing in the way.
#[derive(Clone, Debug, Default)]
pub struct Situation {
    pub at: f64,
    /// What the policy wants.
    pub target: u32,
    /// The count set on the platform.
    pub replicas: u32,
    pub min: u32,
    pub max: u32,
    /// Seconds from ordering a replica to its being ready.
    pub boot: f64,
    /// The replicas outlive tidegate, and others can change their count.
    pub hosted: bool,
    pub deploying: bool,
    /// The count before something else changed it; given once for each change.
    pub changed_from: Option<u32>,
    pub paused: bool,
    pub pin: Option<u32>,
    pub cluster: Option<Cluster>,
    /// The latest read of the source or the platform failed, so the other figures may be out of date.
    pub unconfirmed: bool,
    pub waker: Waker,
    /// `None` when stopping a replica cannot harm work: a web service, or `interruptible` jobs.
    pub grace: Option<Grace>,
    /// `None` when running work cannot be seen.
    pub running: Option<Running>,
}

/// What a gate asks of one of its clusters' services, when it is not simply active.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cluster {
    /// Rest at this count, whatever the shared backlog.
    Passive { standby: u32 },
    /// Grow to the size of the cluster that it replaces.
    Warming { size: u32 },
    /// Working while a switch is under way, with at least the size of the cluster that it replaced.
    Switching { size: u32 },
    /// Draining, or the gate does not know yet which cluster is active.
    Waiting,
}

/// What would notice work for a fleet at zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Waker {
    #[default]
    Reader,
    /// An agent in another service, which cannot see scheduled or retrying jobs.
    OutsideAgent,
    /// Only the service's own replicas report.
    Nothing,
}

/// The shorter of the platform's and the job library's time between the stop signal and the end of running jobs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grace {
    pub seconds: f64,
    /// The setting that raises it.
    pub raised_by: &'static str,
}

/// The work in flight.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Running {
    /// Seconds that these figures may trail the truth.
    pub lag: f64,
    /// Jobs are waiting, so an idle worker is about to take one.
    pub backlog: bool,
    pub busy: u64,
    /// `None` when nothing runs, or when the source does not say since when.
    pub oldest: Option<Job>,
    /// Each replica's share, where the platform lets us choose and workers could be matched to replicas.
    pub replicas: Option<Vec<Occupant>>,
}

/// A running job.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Job {
    pub since: f64,
    /// When it was last known to be running.
    pub seen_at: f64,
}

impl Job {
    pub fn age(self) -> f64 {
        (self.seen_at - self.since).max(0.0)
    }
}

/// What one replica is running.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Occupant {
    pub id: String,
    pub busy: u64,
    pub oldest: Option<Job>,
    /// Its workers' stalest heartbeat; `None` when the figures are current.
    pub heartbeat: Option<f64>,
}
