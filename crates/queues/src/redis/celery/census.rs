//! Tells the tasks of one list that are ready from those with an ETA to come.
//!
//! Both sit in the list while no worker runs. Counting the second kind would wake a worker that takes them into
//! memory, finds nothing to do, stops, and puts them back.

use super::Message;
use crate::redis::batch::Batch;
use crate::redis::{FIRST_PAGE, Redis, affordable, parse};
use crate::tally::Tally;
use crate::{Error, fingerprint};

/// How far to look past the head of a list that workers have cause to take from anyway.
const ENOUGH: usize = 100;
/// How far to look at all. Messages beyond count as ready.
const FURTHEST: usize = 200_000;

/// The messages seen so far, from the head. Producers add at the other end, so each is fetched once.
#[derive(Default)]
pub struct Census {
    tasks: Vec<Task>,
    page: usize,
}

#[derive(Clone, Copy)]
struct Task {
    fingerprint: u64,
    /// When it became ready, or will.
    ready_at: f64,
    /// The message has no time, so `ready_at` is when it was first seen.
    is_unstamped: bool,
}

impl Task {
    fn new(message: &[u8], now: f64) -> Self {
        let fingerprint = fingerprint(message);
        let message: Message = parse(message).unwrap_or_default();
        // A producer's clock may be ahead of ours, but what it has published is ready.
        let published_at = message.properties.published_at.map(|at| at.min(now));
        let stamped = message.eta().into_iter().chain(published_at).reduce(f64::max);
        Self { fingerprint, ready_at: stamped.unwrap_or(now), is_unstamped: stamped.is_none() }
    }

    fn is_ready(&self, now: f64) -> bool {
        self.is_unstamped || self.ready_at <= now
    }
}

impl Census {
    pub async fn update(
        &mut self,
        redis: &Redis,
        key: &str,
        (length, head): (usize, &[u8]),
        now: f64,
    ) -> Result<(), Error> {
        let head = Task::new(head, now);
        let taken = self.tasks.iter().position(|task| task.fingerprint == head.fingerprint);
        match taken.filter(|taken| self.tasks.len() - taken <= length) {
            Some(taken) => drop(self.tasks.drain(..taken)),
            None => *self = Self { tasks: vec![head], page: FIRST_PAGE },
        }
        while self.tasks.len() < length.min(FURTHEST) && !self.has_seen_enough(now) {
            let (seen, mut batch) = (self.tasks.len() as i64, Batch::default());
            let page = batch.ask::<Vec<Vec<u8>>>("LRANGE", key.into(), (-seen - self.page as i64, -seen - 1));
            self.page = FIRST_PAGE;
            let page = redis.run(batch).await?.take(page)?;
            if page.is_empty() {
                break;
            }
            self.tasks.extend(page.iter().rev().map(|message| Task::new(message, now)));
            self.page = affordable(page.iter().map(Vec::len)).min(self.tasks.len().max(ENOUGH));
        }
        Ok(())
    }

    fn has_seen_enough(&self, now: f64) -> bool {
        self.tasks.iter().filter(|task| task.is_ready(now)).nth(ENOUGH - 1).is_some()
    }

    pub fn count(&self, queue: &str, length: usize, tally: &mut Tally<'_>) {
        let now = tally.now();
        let by_time = |one: &&Task, other: &&Task| one.ready_at.total_cmp(&other.ready_at);
        let later = self.tasks.iter().filter(|task| !task.is_ready(now));
        let oldest = self.tasks.iter().filter(|task| task.is_ready(now)).min_by(by_time);
        tally.upcoming(queue, later.clone().min_by(by_time).map(|task| task.ready_at));
        tally.waiting(queue, length.saturating_sub(later.count()) as u64, oldest.map(|task| task.ready_at));
        tally.queue(queue).wait_is_lower_bound |= oldest.is_some_and(|task| task.is_unstamped);
    }
}
