//! A mergeable count of waits.

use serde::{Deserialize, Serialize};

/// The longest wait that a web request can have had. Anything longer comes from a bad header or clock.
pub const LONGEST_WAIT_MS: u64 = 600_000;

/// How many requests waited how long, in bounded memory.
///
/// Waits are rounded up to three significant digits. They are therefore exact up to a second, and so is the count of
/// those above any limit that is written with three digits. It is serialised as `[milliseconds, count]` pairs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<(u64, u64)>", into = "Vec<(u64, u64)>")]
pub struct Histogram {
    /// By bucket, with no trailing zero.
    counts: Vec<u64>,
}

/// Each power of ten from 100 on has the buckets 101 to 1,000, scaled.
const BUCKETS_PER_DECADE: u64 = 900;

#[inline]
fn bucket(mut ms: u64) -> usize {
    let mut offset = 0;
    while ms > 1000 {
        ms = ms.div_ceil(10);
        offset += BUCKETS_PER_DECADE;
    }
    (offset + ms) as usize
}

fn bucket_ms(bucket: usize) -> u64 {
    let decade = (bucket as u64).saturating_sub(101) / BUCKETS_PER_DECADE;
    (bucket as u64 - decade * BUCKETS_PER_DECADE) * 10_u64.pow(decade as u32)
}

impl Histogram {
    /// Adds `count` waits of `ms`, which is capped at [`LONGEST_WAIT_MS`].
    #[inline]
    pub fn record(&mut self, ms: u64, count: u64) {
        if count == 0 {
            return;
        }
        let bucket = bucket(ms.min(LONGEST_WAIT_MS));
        if bucket >= self.counts.len() {
            self.counts.resize(bucket + 1, 0);
        }
        self.counts[bucket] = self.counts[bucket].saturating_add(count);
    }

    pub fn merge(&mut self, other: &Self) {
        self.counts.resize(self.counts.len().max(other.counts.len()), 0);
        for (count, added) in self.counts.iter_mut().zip(&other.counts) {
            *count = count.saturating_add(*added);
        }
    }

    /// Each wait that occurred and its count, shortest first.
    pub fn iter(&self) -> impl Iterator<Item = (u64, u64)> {
        self.counts.iter().enumerate().filter(|(_, count)| **count > 0).map(|(at, count)| (bucket_ms(at), *count))
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().copied().fold(0, u64::saturating_add)
    }

    /// How many waited longer than `ms`.
    pub fn count_above(&self, ms: u64) -> u64 {
        let ms = ms.min(LONGEST_WAIT_MS);
        let first = bucket(ms) + usize::from(bucket_ms(bucket(ms)) == ms);
        self.counts.iter().skip(first).copied().fold(0, u64::saturating_add)
    }

    /// The nearest-rank percentile, for a `percent` from 0 to 100.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        let rank = (u128::from(self.count()) * u128::from(percent)).div_ceil(100);
        let mut seen = 0;
        self.iter().find_map(|(ms, count)| {
            seen += u128::from(count);
            (seen >= rank).then_some(ms)
        })
    }
}

impl FromIterator<(u64, u64)> for Histogram {
    fn from_iter<I: IntoIterator<Item = (u64, u64)>>(pairs: I) -> Self {
        let mut histogram = Self::default();
        pairs.into_iter().for_each(|(ms, count)| histogram.record(ms, count));
        histogram
    }
}

impl From<Vec<(u64, u64)>> for Histogram {
    fn from(pairs: Vec<(u64, u64)>) -> Self {
        pairs.into_iter().collect()
    }
}

impl From<Histogram> for Vec<(u64, u64)> {
    fn from(histogram: Histogram) -> Self {
        histogram.iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    fn of(waits: &[u64]) -> Histogram {
        waits.iter().map(|ms| (*ms, 1)).collect()
    }

    #[test]
    fn every_wait_is_rounded_up_by_less_than_one_percent() {
        for ms in 0..=LONGEST_WAIT_MS {
            let rounded = bucket_ms(bucket(ms));
            assert!(rounded == ms || ms > 1000 && (ms..ms + ms / 100).contains(&rounded), "{ms} became {rounded}");
        }
    }

    #[test]
    fn an_empty_histogram_has_no_percentile() {
        assert_eq!(Histogram::default().percentile(95), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn merging_in_any_order_loses_nothing(a in vec(0..700_000_u64, 0..50), b in vec(0..2000_u64, 0..50)) {
            let (mut ab, mut ba) = (of(&a), of(&b));
            ab.merge(&of(&b));
            ba.merge(&of(&a));
            prop_assert_eq!(&ab, &ba);
            prop_assert_eq!(ab.count(), (a.len() + b.len()) as u64);
            prop_assert_eq!(ab, of(&[a, b].concat()));
        }

        #[test]
        fn figures_match_the_sorted_waits(mut waits in vec(0..20_000_u64, 1..200), limit in 0..1000_u64) {
            waits.sort();
            let histogram = of(&waits);
            let exact = waits[(waits.len() * 95).div_ceil(100) - 1];
            prop_assert!((exact..=exact + exact / 100).contains(&histogram.percentile(95).unwrap()));
            for limit in [limit, limit * 10] {
                prop_assert_eq!(histogram.count_above(limit), waits.iter().filter(|ms| **ms > limit).count() as u64);
            }
            let text = serde_json::to_string(&histogram).unwrap();
            prop_assert_eq!(serde_json::from_str::<Histogram>(&text).unwrap(), histogram);
        }
    }
}
