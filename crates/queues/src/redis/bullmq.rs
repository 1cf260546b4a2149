//! BullMQ 5 and 6.

use super::batch::{Batch, Fields, Replies, Ticket};
use super::key_scan::KeyScan;
use super::{INTERVAL, Redis, no_keys, parse};
use crate::layout::Layout;
use crate::tally::{MOST, Tally, earliest, idle_queue};
use crate::time::FirstSeen;
use crate::{BullmqConfig, Error, Request, Stopping};
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;
use tidegate_wire::reading::Reading;

/// A delayed job's score is its due time in milliseconds times this, plus a tiebreak.
const SCORE_PER_MS: f64 = 4096.0;
/// Prioritized jobs are not in order of age, so this many from each end are looked at.
const PRIORITIZED_SAMPLE: usize = 10;

pub struct Bullmq {
    redis: Arc<Redis>,
    prefix: String,
    grace: Option<Duration>,
    queues: KeyScan,
    retried: FirstSeen<String>,
}

struct QueueTickets {
    meta: Ticket<Fields<2>>,
    due: Ticket<u64>,
    next_due: Ticket<Vec<(String, f64)>>,
    listed: Ticket<u64>,
    heads: Ticket<Vec<String>>,
    prioritized: Ticket<u64>,
    prioritized_ends: [Ticket<Vec<String>>; 2],
    active: Ticket<Vec<String>>,
    completed: Ticket<Option<u64>>,
}

/// A queue whose jobs' hashes have been asked for.
struct Queue {
    name: String,
    waiting: u64,
    /// Its limit on running jobs over all workers.
    concurrency: Option<u64>,
    oldest: Vec<(String, Ticket<Fields<3>>)>,
    active: Vec<(Ticket<bool>, Ticket<Fields<2>>)>,
}

#[derive(Deserialize)]
struct Options {
    delay: f64,
}

impl Bullmq {
    pub fn new(config: &BullmqConfig, redis: Arc<Redis>) -> Self {
        let (prefix, grace) = (config.key_prefix(), config.grace.map(|grace| grace.0));
        Self { redis, queues: KeyScan::new(prefix.clone(), ":meta", 0.0), prefix, grace, retried: FirstSeen::default() }
    }

    fn key(&self, queue: &str, part: &str) -> String {
        format!("{}{queue}:{part}", self.prefix)
    }

    fn ask_queue(&self, batch: &mut Batch, name: &str, now: f64) -> QueueTickets {
        let key = |part| self.key(name, part);
        let last_due_score = ((now * 1000.0).floor() + 1.0) * SCORE_PER_MS - 1.0;
        let ends = [(0, PRIORITIZED_SAMPLE as i64 - 1), (-(PRIORITIZED_SAMPLE as i64), -1)];
        QueueTickets {
            meta: batch.fields(key("meta"), ["paused", "concurrency"]),
            due: batch.ask("ZCOUNT", key("delayed"), ("-inf", last_due_score)),
            next_due: batch.first_above(key("delayed"), last_due_score),
            listed: batch.of("LLEN", key("wait")),
            heads: batch.ask("LRANGE", key("wait"), (-2, -1)),
            prioritized: batch.of("ZCARD", key("prioritized")),
            prioritized_ends: ends.map(|range| batch.ask("ZRANGE", key("prioritized"), range)),
            active: batch.ask("LRANGE", key("active"), (0, MOST - 1)),
            completed: batch.ask("HGET", key("metrics:completed"), "count"),
        }
    }

    fn ask_jobs(
        &self,
        batch: &mut Batch,
        name: String,
        (tickets, replies): (QueueTickets, &mut Replies),
        tally: &mut Tally<'_>,
    ) -> Result<Queue, Error> {
        let [paused, concurrency] = replies.take(tickets.meta)?;
        let next_due = replies.take(tickets.next_due)?.pop();
        tally.due(&name, replies.take(tickets.due)?);
        tally.upcoming(&name, next_due.map(|(_, score)| (score / SCORE_PER_MS).floor() / 1000.0));

        // Old versions left a marker among the jobs.
        let (markers, mut ids): (Vec<_>, Vec<_>) =
            replies.take(tickets.heads)?.into_iter().partition(|id| id.starts_with("0:"));
        let prioritized = replies.take(tickets.prioritized)?;
        let waiting = replies.take(tickets.listed)?.saturating_sub(markers.len() as u64).saturating_add(prioritized);
        for end in tickets.prioritized_ends {
            ids.extend(replies.take(end)?);
        }
        let queue = tally.queue(&name);
        queue.paused = paused.is_some();
        queue.completed_total = replies.take(tickets.completed)?;
        queue.wait_is_lower_bound = prioritized > 2 * PRIORITIZED_SAMPLE as u64;

        let oldest = ids.iter().map(|id| self.key(&name, id));
        let oldest = oldest.map(|key| (key.clone(), batch.fields(key, ["timestamp", "opts", "processedOn"]))).collect();
        let active = replies.take(tickets.active)?.into_iter().map(|id| self.key(&name, &id));
        let active = active
            .map(|key| (batch.of("EXISTS", format!("{key}:lock")), batch.fields(key, ["processedOn", "finishedOn"])));
        Ok(Queue {
            active: active.collect(),
            name,
            waiting,
            concurrency: concurrency.and_then(|limit| limit.parse().ok()),
            oldest,
        })
    }

    fn count_jobs(&mut self, queue: Queue, replies: &mut Replies, tally: &mut Tally<'_>) -> Result<(), Error> {
        let Queue { name, waiting, concurrency, oldest, active } = queue;
        let free_slots = concurrency.map(|limit| limit.saturating_sub(active.len() as u64));
        for (is_locked, job) in active {
            match (replies.take(is_locked)?, replies.take(job)?) {
                (true, [started, _]) => tally.busy(&name, 1, seconds(started)),
                // Its worker is gone, and the next one's check for stalled jobs puts it back.
                (false, [Some(_), None]) => tally.due(&name, 1),
                // It ended between the two reads.
                (false, _) => {}
            }
        }
        let mut since = None;
        for (key, job) in oldest {
            let [created, options, started] = replies.take(job)?;
            let delay = options.and_then(|options| parse::<Options>(options.as_bytes())).map_or(0.0, |job| job.delay);
            // Nothing records when a job that has run before came back.
            let ready_at = seconds(created).filter(|_| started.is_none()).map(|created| created + delay / 1000.0);
            tally.queue(&name).wait_is_lower_bound |= ready_at.is_none();
            since = earliest(since, Some(ready_at.unwrap_or_else(|| self.retried.since(key, tally.now()))));
        }
        // Jobs beyond the queue's limit are blocked, and more workers would not take them.
        tally.waiting(&name, waiting.min(free_slots.unwrap_or(waiting)), since);
        Ok(())
    }
}

fn seconds(milliseconds: Option<String>) -> Option<f64> {
    Some(milliseconds?.parse::<f64>().ok()? / 1000.0)
}

#[async_trait::async_trait]
impl Layout for Bullmq {
    async fn read(&mut self, request: &Request) -> Result<Reading, Error> {
        let mut names = self.queues.advance(&self.redis, request.now).await?;
        // A name cannot hold a colon, so such a key has a longer prefix and is another application's.
        names.retain(|name| !name.contains(':'));
        let mut tally = Tally::new(request, idle_queue());
        if names.is_empty() && self.queues.is_complete() {
            tally.warn(no_keys("BullMQ"));
        }
        names.extend(request.named_queues.iter().cloned());

        let mut batch = Batch::default();
        let asked: Vec<_> = names.iter().map(|name| self.ask_queue(&mut batch, name, request.now)).collect();
        let mut replies = self.redis.run(batch).await?;
        let mut batch = Batch::default();
        let queues = names.iter().cloned().zip(asked);
        let queues = queues.map(|(name, tickets)| self.ask_jobs(&mut batch, name, (tickets, &mut replies), &mut tally));
        let queues = queues.collect::<Result<Vec<_>, _>>()?;
        let mut replies = self.redis.run(batch).await?;
        queues.into_iter().try_for_each(|queue| self.count_jobs(queue, &mut replies, &mut tally))?;
        self.retried.end_read();

        let mut reading = tally.finish()?;
        self.queues.qualify(&names, &mut reading);
        Ok(reading)
    }

    fn interval(&self) -> Duration {
        INTERVAL
    }

    fn stopping(&self) -> Stopping {
        // Node ends at TERM unless the application closes its workers, and the store cannot show whether it does.
        let raised_by = "awaiting `worker.close()` on TERM, stated as `grace` in source.bullmq";
        Stopping { grace: Some(self.grace.unwrap_or_default()), raised_by }
    }
}
