//! Sidekiq's `schedule` and `retry` sets. All queues share them, so the first jobs are fetched to learn their queues.

use crate::Error;
use crate::redis::batch::{Batch, Ticket};
use crate::redis::{FIRST_PAGE, Redis, affordable, parse};
use crate::tally::Tally;
use serde::Deserialize;

/// A sample up to this long is fetched at every read, and a longer one after [`SAMPLE_LIFE`] seconds.
const CHEAP_SAMPLE: usize = 50;
const SAMPLE_LIFE: f64 = 5.0;
/// The same, once the number of due jobs shows that the sample is out of date.
const WRONG_SAMPLE_LIFE: f64 = 0.5;
/// The seconds overdue after which no worker can be promoting.
const STRANDED_AFTER: f64 = 60.0;

pub struct Schedule {
    key: String,
    /// The due time and queue of the first jobs, in order.
    sample: Vec<(f64, String)>,
    sampled_at: f64,
    /// How many jobs to fetch.
    limit: usize,
    /// More jobs are due than the sample holds.
    has_unseen_due: bool,
}

#[derive(Deserialize)]
struct Job {
    queue: String,
}

impl Schedule {
    pub fn new(key: String) -> Self {
        Self { key, sample: Vec::new(), sampled_at: 0.0, limit: FIRST_PAGE, has_unseen_due: false }
    }

    /// How many jobs there are, and how many are due.
    pub fn ask_sizes(&self, batch: &mut Batch, now: f64) -> [Ticket<usize>; 2] {
        [f64::INFINITY, now].map(|until| batch.ask("ZCOUNT", self.key.clone(), ("-inf", until)))
    }

    pub async fn count(&mut self, redis: &Redis, all: usize, due: usize, tally: &mut Tally<'_>) -> Result<(), Error> {
        let now = tally.now();
        let is_wrong = self.due_in_sample(now) != due.min(self.limit);
        let life = if is_wrong { WRONG_SAMPLE_LIFE } else { SAMPLE_LIFE };
        if all == 0 {
            self.sample.clear();
        } else if all <= CHEAP_SAMPLE || self.sample.len() <= CHEAP_SAMPLE || (now - self.sampled_at).abs() >= life {
            self.fetch(redis).await?;
            self.sampled_at = now;
        }
        self.has_unseen_due = due > self.sample.len() && self.sample.len() >= self.limit;
        let promoted = self.due_in_sample(now).saturating_sub(due);
        for (at, queue) in &self.sample[promoted..] {
            tally.scheduled(queue, *at);
            tally.queue(queue).capped |= self.has_unseen_due;
        }
        Ok(())
    }

    /// Due jobs beyond the sample may be any queue's. Any worker promotes them all, so if none does, any may wake.
    pub fn wake_any_if_stranded(&self, tally: &mut Tally<'_>) {
        let is_overdue = self.sample.first().is_some_and(|(at, _)| tally.now() - at > STRANDED_AFTER);
        let reading = &mut tally.reading;
        if self.has_unseen_due && is_overdue && reading.workers.iter().flatten().all(|worker| worker.quiet) {
            for queue in reading.queues.values_mut().chain([&mut reading.unlisted]) {
                queue.due = queue.due.max(Some(1));
            }
        }
    }

    fn due_in_sample(&self, now: f64) -> usize {
        self.sample.partition_point(|(at, _)| *at <= now)
    }

    async fn fetch(&mut self, redis: &Redis) -> Result<(), Error> {
        // An earlier reply may have failed by its size, so a failure starts over from a short page.
        let mut limit = std::mem::replace(&mut self.limit, FIRST_PAGE);
        loop {
            let mut batch = Batch::default();
            let jobs = batch.ask::<Vec<(Vec<u8>, f64)>>("ZRANGE", self.key.clone(), (0, limit - 1, "WITHSCORES"));
            let jobs = redis.run(batch).await?.take(jobs)?;
            let affordable = affordable(jobs.iter().map(|(payload, _)| payload.len()));
            if jobs.len() == limit && affordable >= 2 * limit {
                limit = affordable;
                continue;
            }
            // As in Sidekiq, a job that names no queue goes to `default`.
            let queue = |payload: &[u8]| parse::<Job>(payload).map_or_else(|| "default".into(), |job| job.queue);
            self.sample = jobs.iter().map(|(payload, at)| (*at, queue(payload))).collect();
            self.limit = limit.min(affordable);
            return Ok(());
        }
    }
}
