//! Replicas, and the jobs that they take and finish.

use crate::outcome::Tally;
use crate::scenario::Conditions;
use crate::{Job, Scenario};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};
use tidegate_policy::Kind;

/// The time of the run, and the progress that a job would have made in it. A crowded dependency parts the two.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    pub time: f64,
    pub progress: f64,
}

#[derive(Debug, Default)]
pub struct Replica {
    pub ready_at: f64,
    pub removed_at: Option<f64>,
    pub busy: u32,
    pub completed: u64,
    /// The requests that were routed to it, by their place in the load.
    queue: VecDeque<u32>,
}

/// A job in flight. The heap's top is the one that ends first.
#[derive(Debug)]
pub struct Task {
    /// In [`Clock::progress`].
    ends: f64,
    pub since: f64,
    pub replica: usize,
}

impl Ord for Task {
    fn cmp(&self, other: &Self) -> Ordering {
        // Neither is negative, so their bits are in order, and quicker to compare.
        other.ends.to_bits().cmp(&self.ends.to_bits())
    }
}

impl PartialOrd for Task {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Task {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Task {}

pub struct Fleet<'a> {
    scenario: &'a Scenario,
    jobs: &'a [Job],
    /// The shared queue is `jobs[taken..tally.arrived]`.
    taken: usize,
    /// Jobs of low priority that have been passed over, and wait too.
    pub overtaken: VecDeque<usize>,
    /// Every replica that there has been. The lists below hold places in it, oldest first.
    pub replicas: Vec<Replica>,
    pub ready: Vec<usize>,
    pub booting: VecDeque<usize>,
    pub draining: Vec<usize>,
    /// A worker's free slots, longest idle first, which is the order in which Redis serves blocked clients.
    idle: VecDeque<usize>,
    pub running: BinaryHeap<Task>,
    /// The wait of each job that has started, in order of starting.
    pub waits: Vec<f32>,
    pub tally: Tally,
    pub conditions: Conditions,
    pub max_wait: f64,
    billed_until: f64,
    random: ChaCha8Rng,
}

impl<'a> Fleet<'a> {
    pub fn new(scenario: &'a Scenario, jobs: &'a [Job]) -> Self {
        let initial = scenario.initial as usize;
        Self {
            scenario,
            jobs,
            taken: 0,
            overtaken: VecDeque::new(),
            replicas: std::iter::repeat_with(Replica::default).take(initial).collect(),
            ready: Vec::new(),
            booting: (0..initial).collect(),
            draining: Vec::new(),
            idle: VecDeque::new(),
            running: BinaryHeap::new(),
            waits: Vec::with_capacity(jobs.len()),
            tally: Tally::default(),
            conditions: scenario.conditions(0.0),
            max_wait: scenario.settings.max_wait.unwrap_or(f64::INFINITY),
            billed_until: 0.0,
            random: ChaCha8Rng::seed_from_u64(scenario.seed.wrapping_add(1)),
        }
    }

    /// The count set on the platform.
    pub fn count(&self) -> u32 {
        (self.ready.len() + self.booting.len()) as u32
    }

    /// The places in the load of the jobs in the shared queue.
    pub fn queued(&self) -> std::ops::Range<usize> {
        self.taken..self.tally.arrived
    }

    /// When each job that has yet to start arrived.
    pub fn unstarted(&self) -> impl Iterator<Item = f64> {
        let routed = self.ready.iter().chain(&self.draining).flat_map(|&id| &self.replicas[id].queue);
        self.queued()
            .chain(self.overtaken.iter().copied())
            .chain(routed.map(|&job| job as usize))
            .map(|job| self.jobs[job].arrives)
    }

    pub fn next_arrival(&self) -> f64 {
        self.jobs.get(self.tally.arrived).map_or(f64::INFINITY, |job| job.arrives)
    }

    pub fn next_ready(&self) -> f64 {
        self.booting.front().map_or(f64::INFINITY, |&id| self.replicas[id].ready_at)
    }

    /// In [`Clock::progress`].
    pub fn next_end(&self) -> f64 {
        self.running.peek().map_or(f64::INFINITY, |task| task.ends)
    }

    pub fn arrive(&mut self, clock: Clock) {
        self.tally.arrived += 1;
        self.hand_out(clock);
    }

    pub fn become_ready(&mut self, clock: Clock) {
        let Some(id) = self.booting.pop_front() else { return };
        self.ready.push(id);
        if self.scenario.settings.kind == Kind::Worker {
            self.idle.extend(std::iter::repeat_n(id, self.scenario.slots as usize));
        }
        self.hand_out(clock);
    }

    pub fn finish(&mut self, clock: Clock) {
        let Some(Task { replica: id, since, .. }) = self.running.pop() else { return };
        let replica = &mut self.replicas[id];
        replica.busy -= 1;
        replica.completed += 1;
        self.tally.completed += 1;
        self.tally.slot_seconds += clock.time - since;
        let stopped_at = replica.removed_at.zip(self.scenario.grace).map(|(removed, grace)| removed + grace);
        self.tally.interrupted += u64::from(stopped_at.is_some_and(|at| at < clock.time));
        if let Some(job) = replica.queue.pop_front() {
            self.start(job as usize, id, clock);
        } else if replica.removed_at.is_some() {
            if replica.busy == 0 {
                self.bill(clock.time);
                self.draining.retain(|&other| other != id);
            }
        } else if self.scenario.settings.kind == Kind::Worker {
            self.idle.push_back(id);
            self.hand_out(clock);
        }
    }

    /// Orders or removes replicas. Those in `first` go first, then the newest.
    pub fn resize(&mut self, count: u32, first: impl IntoIterator<Item = usize>, time: f64) {
        self.bill(time);
        let surplus = self.count().saturating_sub(count) as usize;
        if surplus > 0 {
            let newest = self.booting.iter().rev().chain(self.ready.iter().rev()).copied();
            let unmarked = |&id: &usize| self.replicas[id].removed_at.replace(time).is_none();
            let leaving: Vec<_> = first.into_iter().chain(newest).filter(unmarked).take(surplus).collect();
            self.draining.extend(leaving.into_iter().filter(|&id| self.replicas[id].busy > 0));
            let stays = |id: &usize| self.replicas[*id].removed_at.is_none();
            self.booting.retain(stays);
            self.ready.retain(stays);
            self.idle.retain(stays);
        }
        for _ in self.count()..count {
            let boot = self.scenario.boot * self.conditions.boot_factor * self.random.random_range(0.8..1.2);
            let ready_at = time.max(self.conditions.boots_from) + boot;
            let place = self.booting.partition_point(|&id| self.replicas[id].ready_at <= ready_at);
            self.booting.insert(place, self.replicas.len());
            self.replicas.push(Replica { ready_at, ..Replica::default() });
        }
    }

    /// A replica is paid for from its order until its last job ends.
    pub fn bill(&mut self, time: f64) {
        let paid = f64::from(self.count()) + self.draining.len() as f64;
        self.tally.replica_seconds += paid * (time - std::mem::replace(&mut self.billed_until, time));
    }

    fn hand_out(&mut self, clock: Clock) {
        while self.taken < self.tally.arrived && !self.ready.is_empty() {
            match self.scenario.settings.kind {
                Kind::Worker
                    if self.scenario.low_priority_every.is_some_and(|every| self.taken.is_multiple_of(every)) =>
                {
                    self.overtaken.push_back(self.taken);
                }
                Kind::Worker => {
                    let Some(id) = self.idle.pop_front() else { return };
                    self.start(self.taken, id, clock);
                }
                Kind::Web => {
                    let id = self.ready[self.random.random_range(0..self.ready.len() as u32) as usize];
                    if self.replicas[id].busy < self.scenario.slots {
                        self.start(self.taken, id, clock);
                    } else {
                        self.replicas[id].queue.push_back(self.taken as u32);
                    }
                }
            }
            self.taken += 1;
        }
        while let Some(&job) = self.overtaken.front()
            && let Some(id) = self.idle.pop_front()
        {
            self.overtaken.pop_front();
            self.start(job, id, clock);
        }
    }

    fn start(&mut self, job: usize, replica: usize, clock: Clock) {
        let Job { arrives, length, .. } = self.jobs[job];
        let wait = clock.time - arrives;
        self.waits.push(wait as f32);
        self.tally.started += 1;
        self.tally.late += u64::from(wait > self.max_wait);
        self.replicas[replica].busy += 1;
        let ends = clock.progress + f64::from(length) * self.conditions.job_factor;
        self.running.push(Task { ends, since: clock.time, replica });
    }
}
