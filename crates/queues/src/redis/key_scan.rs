//! Finds the keys that match a pattern a little at a time, for libraries that keep no list of their queues.

use super::Redis;
use crate::Error;
use crate::tally::{MOST, too_many};
use redis::FromRedisValue;
use std::collections::BTreeSet;
use tidegate_wire::reading::Reading;

const KEYS_A_PAGE: usize = 1000;
/// Until the first sweep ends, some queues are unseen. Later sweeps take one page a read.
const PAGES_A_READ_AT_FIRST: usize = 100;

pub struct KeyScan {
    before: String,
    after: &'static str,
    /// The seconds between the end of one sweep and the start of the next.
    rest: f64,
    master: usize,
    cursor: u64,
    /// What the `*` stood for in this sweep so far, and in the last whole one.
    found: BTreeSet<String>,
    last_sweep: Option<(f64, BTreeSet<String>)>,
}

impl KeyScan {
    /// Looks for `{before}*{after}`.
    pub fn new(before: String, after: &'static str, rest: f64) -> Self {
        Self { before, after, rest, master: 0, cursor: 0, found: BTreeSet::new(), last_sweep: None }
    }

    /// Whether every key has been looked at once.
    pub fn is_complete(&self) -> bool {
        self.last_sweep.is_some()
    }

    /// Looks a little further, and gives what the `*` has stood for.
    pub async fn advance(&mut self, redis: &Redis, now: f64) -> Result<BTreeSet<String>, Error> {
        let mut pages = match &self.last_sweep {
            None => PAGES_A_READ_AT_FIRST,
            Some((ended, _)) => usize::from((now - ended).abs() >= self.rest),
        };
        while pages > 0 {
            let mut scan = redis::cmd("SCAN");
            scan.arg((self.cursor, "MATCH", self.pattern(), "COUNT", KEYS_A_PAGE));
            let Some(reply) = redis.on_master(self.master, scan).await? else {
                self.last_sweep = Some((now, std::mem::take(&mut self.found)));
                (self.master, self.cursor) = (0, 0);
                break;
            };
            // Where SCAN is refused the sweep stays incomplete, and the queues that services name are still read.
            let Ok((cursor, keys)) = <(u64, Vec<Vec<u8>>)>::from_redis_value(reply) else { break };
            let middle = |key| str::from_utf8(key).ok()?.strip_prefix(&self.before)?.strip_suffix(self.after);
            self.found.extend(keys.iter().filter_map(|key| middle(key)).map(String::from));
            if self.found.len() > MOST {
                (self.master, self.cursor, self.found) = Default::default();
                return Err(too_many("queues"));
            }
            self.cursor = cursor;
            if cursor == 0 { self.master += 1 } else { pages -= 1 }
        }
        let earlier = self.last_sweep.iter().flat_map(|(_, names)| names);
        Ok(earlier.chain(&self.found).cloned().collect())
    }

    fn pattern(&self) -> String {
        let escaped = self
            .before
            .chars()
            .flat_map(|letter| "*?[]\\".contains(letter).then_some('\\').into_iter().chain([letter]));
        format!("{}*{}", escaped.collect::<String>(), self.after)
    }

    /// Until a sweep has ended, a reading can speak only for the queues that were `read`.
    pub fn qualify(&self, read: &BTreeSet<String>, reading: &mut Reading) {
        if !self.is_complete() {
            let idle = std::mem::take(&mut reading.unlisted);
            read.iter().for_each(|name| _ = reading.queues.entry(name.clone()).or_insert_with(|| idle.clone()));
            reading
                .warnings
                .push("some queues may not have been found yet: allow SCAN, or name them in `queues`".into());
        }
    }
}
