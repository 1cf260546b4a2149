//! Celery with a Redis broker.
//!
//! A task is acknowledged as it starts, so running tasks are nowhere in Redis and `busy` is unknown.

mod census;

use super::batch::{Batch, Ticket};
use super::key_scan::KeyScan;
use super::{INTERVAL, Redis, no_keys, parse};
use crate::layout::Layout;
use crate::tally::{MOST, Tally, add, idle_queue};
use crate::time::parse_utc;
use crate::{CeleryConfig, Error, Request};
use census::Census;
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;
use tidegate_wire::reading::{QueueReading, Reading, Worker};

/// How many delivered messages are fetched in one read. Each is fetched once.
const DELIVERIES_A_READ: usize = 200;

pub struct Celery {
    redis: Arc<Redis>,
    prefix: String,
    separator: String,
    priority_steps: Vec<u8>,
    visibility_timeout: f64,
    exchanges: KeyScan,
    /// By key, the lists that hold messages.
    lists: HashMap<String, Census>,
    /// By delivery tag, the queue and ETA of each message that a worker has taken and not acknowledged.
    delivered: HashMap<String, (String, Option<f64>)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    headers: Headers,
    properties: Properties,
}

#[derive(Default, Deserialize)]
struct Headers {
    eta: Option<String>,
}

#[derive(Default, Deserialize)]
struct Properties {
    /// Added by Judoscale's adapter.
    published_at: Option<f64>,
}

impl Message {
    fn eta(&self) -> Option<f64> {
        self.headers.eta.as_ref().and_then(parse_utc)
    }
}

impl Celery {
    pub fn new(config: &CeleryConfig, redis: Arc<Redis>) -> Self {
        let prefix = config.key_prefix();
        Self {
            redis,
            separator: config.separator.clone().unwrap_or_else(|| "\x06\x16".into()),
            priority_steps: config.priority_steps.clone().unwrap_or_else(|| vec![0, 3, 6, 9]),
            visibility_timeout: config.visibility_timeout.map_or(3600.0, |timeout| timeout.seconds()),
            exchanges: KeyScan::new(format!("{prefix}_kombu.binding."), "", 0.0),
            lists: HashMap::new(),
            delivered: HashMap::new(),
            prefix,
        }
    }

    /// The queues that are bound to an exchange, but for those of Celery's own control messages and events.
    async fn bound_queues(&mut self, now: f64) -> Result<BTreeSet<String>, Error> {
        let exchanges = self.exchanges.advance(&self.redis, now).await?;
        let exchanges = exchanges.iter().filter(|name| !name.ends_with(".pidbox") && *name != "celeryev");
        let mut batch = Batch::default();
        let keys = exchanges.map(|exchange| format!("{}_kombu.binding.{exchange}", self.prefix));
        let asked: Vec<_> = keys.map(|key| batch.members(key, "queues")).collect();
        let (mut replies, mut names) = (self.redis.run(batch).await?, BTreeSet::new());
        for bindings in asked {
            let queue = |binding: &String| binding.splitn(3, &self.separator).nth(2).map(String::from);
            names.extend(replies.members(bindings)?.iter().filter_map(queue));
        }
        Ok(names)
    }

    async fn count_listed(&mut self, names: &BTreeSet<String>, tally: &mut Tally<'_>) -> Result<(), Error> {
        let (mut batch, mut asked) = (Batch::default(), Vec::new());
        let steps: BTreeSet<u8> = self.priority_steps.iter().copied().chain([0]).collect();
        for (name, step) in names.iter().flat_map(|name| steps.iter().map(move |step| (name, step))) {
            let suffix = if *step == 0 { String::new() } else { format!("{}{step}", self.separator) };
            let key = format!("{}{name}{suffix}", self.prefix);
            asked.push((name, batch.of::<usize>("LLEN", key.clone()), key));
        }
        let mut replies = self.redis.run(batch).await?;
        let (mut batch, mut lists) = (Batch::default(), Vec::new());
        for (name, length, key) in asked {
            match replies.take(length)? {
                0 => {}
                length => lists.push((name, length, batch.ask::<Option<Vec<u8>>>("LINDEX", key.clone(), -1), key)),
            }
        }
        let mut replies = self.redis.run(batch).await?;
        let keys: BTreeSet<&String> = lists.iter().map(|(.., key)| key).collect();
        self.lists.retain(|key, _| keys.contains(key));
        for (name, length, head, key) in lists {
            let Some(head) = replies.take(head)? else { continue };
            let census = self.lists.entry(key.clone()).or_default();
            census.update(&self.redis, &key, (length, &head), tally.now()).await?;
            census.count(name, length, tally);
        }
        Ok(())
    }

    async fn count_delivered(&mut self, tally: &mut Tally<'_>) -> Result<(), Error> {
        let mut batch = Batch::default();
        let index = (format!("{}unacked_index", self.prefix), (0, MOST - 1, "WITHSCORES"));
        let tags: Ticket<HashMap<String, f64>> = batch.ask("ZRANGE", index.0, index.1);
        let tags = self.redis.run(batch).await?.take(tags)?;
        self.delivered.retain(|tag, _| tags.contains_key(tag));

        let mut batch = Batch::default();
        let unseen = tags.keys().filter(|tag| !self.delivered.contains_key(*tag)).take(DELIVERIES_A_READ);
        let key = format!("{}unacked", self.prefix);
        let asked: Vec<_> = unseen.map(|tag| (tag, batch.ask::<Option<Vec<u8>>>("HGET", key.clone(), tag))).collect();
        let mut replies = self.redis.run(batch).await?;
        for (tag, entry) in asked {
            if let Some((message, _, queue)) =
                replies.take(entry)?.and_then(|entry| parse::<(Message, IgnoredAny, String)>(&entry))
            {
                self.delivered.insert(tag.clone(), (queue, message.eta()));
            }
        }

        for (tag, (queue, eta)) in &self.delivered {
            // Once this has passed, any running worker puts the message back.
            let (restored_at, eta) = (tags[tag] + self.visibility_timeout, eta.filter(|eta| *eta > tally.now()));
            if restored_at <= tally.now() || tally.is_dead(&Worker::default(), queue, tags[tag]) {
                tally.scheduled(queue, restored_at.max(eta.unwrap_or(0.0)));
            } else if eta.is_some() {
                tally.upcoming(queue, eta);
            } else {
                add(&mut tally.queue(queue).reserved, 1);
            }
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Layout for Celery {
    async fn read(&mut self, request: &Request) -> Result<Reading, Error> {
        let mut tally = Tally::new(request, QueueReading { busy: None, reserved: Some(0), ..idle_queue() });
        let mut names = self.bound_queues(request.now).await?;
        names.iter().for_each(|name| _ = tally.queue(name));
        names.extend(request.named_queues.iter().cloned().chain(["celery".into()]));
        self.count_listed(&names, &mut tally).await?;
        self.count_delivered(&mut tally).await?;
        if tally.reading.queues.is_empty() && self.exchanges.is_complete() {
            tally.warn(no_keys("Celery"));
        }
        let mut reading = tally.finish()?;
        self.exchanges.qualify(&names, &mut reading);
        Ok(reading)
    }

    fn interval(&self) -> Duration {
        INTERVAL
    }
}
