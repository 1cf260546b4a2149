//! Memory that stays bounded while names and reports keep changing.

use std::collections::{BTreeMap, HashSet, VecDeque};
use tidegate_wire::compact;

/// Enough for three reports from each of the most processes, which covers a stock agent's retries.
const MOST_DIGESTS: usize = 3 * crate::MOST_PROCESSES;

/// The digests of the reports that may still be resent.
#[derive(Debug, Default)]
pub(crate) struct Digests {
    known: HashSet<u64>,
    arrivals: VecDeque<(f64, u64)>,
}

impl Digests {
    /// Whether `digest` is new.
    pub fn insert(&mut self, now: f64, digest: u64) -> bool {
        while let Some(&(at, oldest)) = self.arrivals.front()
            && (self.arrivals.len() >= MOST_DIGESTS || !within(now, at, compact::OLDEST_MS as f64 / 1000.0))
        {
            self.known.remove(&oldest);
            self.arrivals.pop_front();
        }
        let is_new = self.known.insert(digest);
        if is_new {
            self.arrivals.push_back((now, digest));
        }
        is_new
    }
}

/// Whether `at` is at most `seconds` from `now`. Either way counts, so that a clock set back keeps nothing fresh.
pub(crate) fn within(now: f64, at: f64, seconds: f64) -> bool {
    (now - at).abs() <= seconds
}

/// Once `map` holds more than `most`, drops the entries heard from longest ago: a tenth more, so that it seldom runs.
pub(crate) fn keep_newest<K: Ord, V>(map: &mut BTreeMap<K, V>, most: usize, heard_at: impl Fn(&V) -> f64) {
    if map.len() <= most {
        return;
    }
    let mut times: Vec<f64> = map.values().map(&heard_at).collect();
    let surplus = map.len() - most + most / 10;
    let (older, &mut cutoff, _) = times.select_nth_unstable_by(surplus, f64::total_cmp);
    let mut tied = older.iter().filter(|at| **at == cutoff).count();
    map.retain(|_, entry| match heard_at(entry) {
        at if at == cutoff && tied > 0 => {
            tied -= 1;
            false
        }
        at => at >= cutoff,
    });
}
