//! Matches the workers that a source names to the replicas that a platform lists.

use crate::jobs::{is_waited_on, total};
use tidegate_guards::{Job, Occupant, Running};
use tidegate_platforms::{Replica, Status};
use tidegate_wire::reading::{Reading, Worker};

pub fn runs_in(replica: &Replica, host: &str, pid: Option<u32>) -> bool {
    replica.id == host || pid.is_some_and(|pid| replica.pids.contains(&pid))
}

/// One service's workers, by replica where their names allow it.
pub struct Roll<'a> {
    reading: &'a Reading,
    status: &'a Status,
    /// The workers of each of `status.members`; `None` when workers and replicas go by different names.
    by_replica: Option<Vec<Vec<&'a Worker>>>,
}

impl<'a> Roll<'a> {
    pub fn new(reading: &'a Reading, status: &'a Status) -> Self {
        let by_replica = reading.workers.as_ref().filter(|_| !status.members.is_empty()).and_then(|workers| {
            let within = |replica| workers.iter().filter(|worker| runs_in(replica, &worker.host, worker.pid)).collect();
            let found: Vec<Vec<&Worker>> = status.members.iter().map(within).collect();
            // One match shows that the names agree, and so that the unmatched are draining or somebody else's.
            (workers.is_empty() || found.iter().any(|workers| !workers.is_empty())).then_some(found)
        });
        Self { reading, status, by_replica }
    }

    fn workers(&self) -> impl Iterator<Item = &'a Worker> {
        self.reading.workers.iter().flatten()
    }

    /// A platform calls a replica ready as soon as it runs, but it takes no job until its worker has registered.
    pub fn ready(&self) -> Option<u32> {
        if !self.reading.lists_idle_workers {
            return self.status.ready;
        }
        let registered = match &self.by_replica {
            Some(replicas) => replicas.iter().filter(|workers| workers.iter().any(|worker| !worker.quiet)).count(),
            None => self.workers().filter(|worker| !worker.quiet).count(),
        };
        Some(self.status.ready.unwrap_or(self.status.replicas).min(registered as u32))
    }

    /// The jobs that one replica runs at once.
    pub fn slots(&self) -> Option<u32> {
        let slots =
            |workers: &[&Worker]| workers.iter().try_fold(0, |sum: u32, one| Some(sum.saturating_add(one.slots?)));
        let each = match &self.by_replica {
            Some(replicas) => replicas.iter().filter_map(|workers| slots(workers)).max(),
            None => {
                let working: Vec<_> = self.workers().filter(|worker| !worker.quiet).collect();
                slots(&working)
                    .filter(|_| working.len() == self.status.replicas as usize)?
                    .checked_div(self.status.replicas)
            }
        };
        each.filter(|&slots| slots > 0)
    }

    /// The work in flight at the time `at` of the reading, if it can be seen.
    pub fn running(&self, at: f64) -> Option<Running> {
        let in_queues = total(self.reading, |queue| queue.busy)?;
        let named = busy(self.workers());
        let everyone_is_named = self.reading.workers.is_some() && named >= in_queues;
        let oldest = if everyone_is_named {
            oldest(self.workers(), at)
        } else {
            let busy_queues = self.reading.queues.values().filter(|queue| queue.busy > Some(0));
            let starts: Option<Vec<f64>> = busy_queues.map(|queue| queue.busy_since).collect();
            starts.and_then(|starts| starts.into_iter().reduce(f64::min)).map(|since| Job { since, seen_at: at })
        };
        let occupant = |(replica, workers): (&Replica, &Vec<&Worker>)| Occupant {
            id: replica.id.clone(),
            busy: busy(workers.iter().copied()),
            oldest: self::oldest(workers.iter().copied(), at),
            heartbeat: workers.iter().filter_map(|worker| worker.heartbeat).reduce(f64::min),
        };
        // A list that is too long still shows a removed replica, and naming that again would take a busy one.
        let can_choose = self.status.can_choose && self.status.members.len() <= self.status.replicas as usize;
        let by_replica = self.by_replica.as_ref().filter(|_| can_choose && everyone_is_named);
        Some(Running {
            lag: self.reading.busy_lag,
            backlog: self.reading.queues.values().any(is_waited_on),
            busy: named.max(in_queues),
            oldest,
            replicas: by_replica.map(|replicas| self.status.members.iter().zip(replicas).map(occupant).collect()),
        })
    }
}

fn busy<'a>(workers: impl Iterator<Item = &'a Worker>) -> u64 {
    workers.map(|worker| u64::from(worker.busy)).sum()
}

/// Unknown if any busy worker does not say since when.
fn oldest<'a>(workers: impl Iterator<Item = &'a Worker>, at: f64) -> Option<Job> {
    let job = |worker: &Worker| Some(Job { since: worker.busy_since?, seen_at: worker.heartbeat.unwrap_or(at) });
    let jobs: Vec<Job> = workers.filter(|worker| worker.busy > 0).map(job).collect::<Option<_>>()?;
    let since = jobs.iter().map(|job| job.since).reduce(f64::min)?;
    // A later job with a fresher heartbeat may have shown a greater age.
    Some(Job { since, seen_at: since + jobs.iter().map(|job| job.age()).fold(0.0, f64::max) })
}
