//! Sidekiq's processes, and the jobs that each ran at its last heartbeat.

use crate::Error;
use crate::redis::batch::{Batch, Fields, Ticket};
use crate::redis::{Redis, parse};
use crate::tally::Tally;
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use tidegate_wire::reading::Worker;

/// The seconds between heartbeats in Sidekiq 6, and from 7 on.
const OLD_BEAT: f64 = 5.0;
const BEAT: f64 = 10.0;
/// After two missed heartbeats a process has probably been killed.
const OVERDUE_AFTER: f64 = 2.0 * BEAT;
/// After this its keys expire.
const DEAD_AFTER: f64 = 60.0;

#[derive(Default)]
pub struct Processes {
    /// By identity. A process's jobs are fetched once for each heartbeat, as they carry their payloads.
    known: HashMap<String, Process>,
    read_at: f64,
}

#[derive(Clone)]
struct Process {
    fields: Fields<5>,
    /// Its last heartbeat, by our clock if that is later: one that we saw arrive is recent whatever it says.
    alive_at: f64,
    beats_every: f64,
    worker: Worker,
    jobs: Vec<Work>,
}

#[derive(Clone, Deserialize)]
struct Work {
    queue: String,
    run_at: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    hostname: Option<String>,
    pid: Option<u32>,
    concurrency: Option<u32>,
    queues: Vec<String>,
    capsules: BTreeMap<String, Capsule>,
    version: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Capsule {
    weights: BTreeMap<String, IgnoredAny>,
}

impl Processes {
    pub async fn count(
        &mut self,
        redis: &Redis,
        prefix: &str,
        identities: &BTreeSet<String>,
        tally: &mut Tally<'_>,
    ) -> Result<(), Error> {
        self.refresh(redis, prefix, identities, tally.now()).await?;
        let (mut workers, mut beats_every) = (Vec::new(), None);
        for process in identities.iter().filter_map(|identity| self.known.get(identity)) {
            let mut worker = process.worker.clone();
            let silence = tally.now() - process.alive_at;
            let queue = process.jobs.first().map(|job| &job.queue).or(worker.queues.first());
            if silence > DEAD_AFTER || queue.is_some_and(|queue| tally.is_dead(&worker, queue, process.alive_at)) {
                continue;
            }
            if silence <= OVERDUE_AFTER {
                process.jobs.iter().for_each(|job| tally.running(&mut worker, &job.queue, job.run_at));
                beats_every = Some(process.beats_every.max(beats_every.unwrap_or(0.0)));
                workers.push(worker);
            } else if !process.jobs.is_empty() {
                // It may only be stalled, and then its replica must not pass for idle.
                let busy_since = process.jobs.iter().filter_map(|job| job.run_at).reduce(f64::min);
                workers.push(Worker { busy: process.jobs.len() as u32, busy_since, quiet: true, ..worker });
            }
        }
        tally.all_workers(workers);
        tally.reading.busy_lag = 2.0 * beats_every.unwrap_or(BEAT);
        Ok(())
    }

    async fn refresh(
        &mut self,
        redis: &Redis,
        prefix: &str,
        identities: &BTreeSet<String>,
        now: f64,
    ) -> Result<(), Error> {
        let mut batch = Batch::default();
        let fields = ["beat", "busy", "quiet", "concurrency", "info"];
        let asked: Vec<_> = identities.iter().map(|id| batch.fields(format!("{prefix}{id}"), fields)).collect();
        let mut replies = redis.run(batch).await?;

        let (mut batch, mut known, mut changed) = (Batch::default(), HashMap::new(), Vec::new());
        for (identity, fields) in identities.iter().zip(asked) {
            let fields = replies.take(fields)?;
            let earlier = self.known.get(identity);
            if let Some(same) = earlier.filter(|earlier| earlier.fields == fields) {
                known.insert(identity.clone(), same.clone());
            } else if let Some(mut process) = Process::new(identity, fields) {
                if earlier.is_some_and(|earlier| earlier.worker.heartbeat < process.worker.heartbeat) {
                    process.alive_at = process.alive_at.max(self.read_at);
                }
                // The hash was named `workers` up to 6.4.1.
                let work: [Ticket<Vec<Vec<u8>>>; 2] =
                    ["work", "workers"].map(|name| batch.of("HVALS", format!("{prefix}{identity}:{name}")));
                changed.push((identity, process, work));
            }
        }
        let mut replies = redis.run(batch).await?;
        for (identity, mut process, work) in changed {
            for jobs in work {
                process.jobs.extend(replies.take(jobs)?.iter().filter_map(|job| parse(job)));
            }
            process.add_unlisted_jobs();
            known.insert(identity.clone(), process);
        }
        (self.known, self.read_at) = (known, now);
        Ok(())
    }
}

impl Process {
    /// `None` once its hash has expired.
    fn new(identity: &str, fields: Fields<5>) -> Option<Self> {
        let [beat, _, quiet, concurrency, info] = &fields;
        let beat: f64 = beat.as_ref()?.parse().ok().filter(|beat: &f64| beat.is_finite())?;
        let Info { hostname, pid, concurrency: slots, mut queues, capsules, version } =
            info.as_ref().and_then(|info| parse(info.as_bytes())).unwrap_or_default();
        if queues.is_empty() {
            queues.extend(capsules.into_values().flat_map(|capsule| capsule.weights.into_keys()));
        }
        let mut parts = identity.rsplitn(3, ':').skip(1);
        let (pid_part, host_part) = (parts.next(), parts.next());
        let worker = Worker {
            host: hostname.unwrap_or_else(|| host_part.unwrap_or(identity).into()),
            pid: pid.or_else(|| pid_part?.parse().ok()),
            queues,
            slots: concurrency.as_ref().and_then(|slots| slots.parse().ok()).or(slots),
            heartbeat: Some(beat),
            quiet: quiet.as_deref() == Some("true"),
            ..Default::default()
        };
        let beats_every = if version.is_some() { BEAT } else { OLD_BEAT };
        Some(Self { fields, alive_at: beat, beats_every, worker, jobs: Vec::new() })
    }

    /// The list of jobs is rewritten apart from their count, and between the two a busy process must not look idle.
    fn add_unlisted_jobs(&mut self) {
        let busy = self.fields[1].as_ref().and_then(|busy| busy.parse::<u16>().ok()).map_or(0, usize::from);
        if busy > self.jobs.len() {
            let queue = self.worker.queues.first().map_or("default", String::as_str).into();
            self.jobs.resize(busy, Work { queue, run_at: None });
        }
    }
}
