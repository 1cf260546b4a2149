//! Turns one service's observations into rows of buckets, without reading the database.
//!
//! A row is rewritten whole as it fills, so writing it twice is harmless. After a restart or a clock jump a new row
//! covers the same time under another key, and readers merge the two.

use super::bucket::{Bucket, Sample};
use super::{TIERS, Tier};
use tidegate_policy::Observation;

/// The year 9999 in Unix seconds.
pub(crate) const LATEST: f64 = 2.534e11;

/// An observation stands for the time since the one before, unless that was longer ago than this.
const LONGEST_STEP: f64 = 120.0;

/// The seconds given to an observation after a gap: enough to chart it, and too few to cost anything.
const MOMENT: f64 = 1.0 / 1024.0;

pub(crate) struct Row {
    pub resolution: i64,
    pub start: i64,
    pub seq: i64,
    pub body: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Builder {
    previous_at: Option<f64>,
    open: [Option<OpenRow>; TIERS.len()],
}

struct OpenRow {
    /// With the buckets before the current one.
    row: Row,
    index: u8,
    bucket: Bucket,
}

impl OpenRow {
    fn to_row(&self) -> Row {
        let mut body = self.row.body.clone();
        self.bucket.encode(self.index, &mut body);
        Row { body, ..self.row }
    }
}

impl Builder {
    /// Gives the rows that this observation closes. `seq` is unique to the observation, and keys any that it opens.
    pub fn add(&mut self, observation: &Observation, target: u32, max_wait_ms: Option<f64>, seq: i64) -> Vec<Row> {
        let at = observation.at.clamp(MOMENT, LATEST);
        let elapsed = self.previous_at.replace(at).map(|previous| at - previous);
        let elapsed = elapsed.filter(|elapsed| (MOMENT..=LONGEST_STEP).contains(elapsed));
        let (sample, mut closed) = (Sample { observation, target, max_wait_ms, elapsed }, Vec::new());
        for (tier, open) in TIERS.into_iter().zip(&mut self.open) {
            let mut from = at - elapsed.unwrap_or(MOMENT);
            while from < at {
                let number = from as i64 / tier.resolution;
                let until = at.min(((number + 1) * tier.resolution) as f64);
                let bucket = seek(open, tier, number * tier.resolution, seq, &mut closed);
                bucket.hold(&sample, until - from);
                if until == at {
                    bucket.count(&sample);
                }
                from = until;
            }
        }
        closed
    }

    /// The rows that are still filling, as they stand.
    pub fn open_rows(&self) -> impl Iterator<Item = Row> {
        self.open.iter().flatten().map(OpenRow::to_row)
    }
}

/// Moves to the bucket that starts at `at`, closing the open row unless the bucket is further along in it.
fn seek<'a>(open: &'a mut Option<OpenRow>, tier: Tier, at: i64, seq: i64, closed: &mut Vec<Row>) -> &'a mut Bucket {
    let (start, index) = (at - at % tier.span(), (at % tier.span() / tier.resolution) as u8);
    closed.extend(open.take_if(|open| open.row.start != start || open.index > index).map(|open| open.to_row()));
    let open = open.get_or_insert_with(|| {
        let row = Row { resolution: tier.resolution, start, seq, body: Vec::new() };
        OpenRow { row, index, bucket: Bucket::default() }
    });
    if open.index != index {
        std::mem::take(&mut open.bucket).encode(open.index, &mut open.row.body);
        open.index = index;
    }
    &mut open.bucket
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeSet;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_tier_counts_all_work_and_time_whatever_the_clock_does(
            steps in prop::collection::vec(prop_oneof![8 => 0.0..130.0, 1 => Just(0.0), 1 => -5e4..5e4], 1..60),
        ) {
            let (mut builder, mut rows, mut at, mut seconds) = (Builder::default(), Vec::new(), 1.8e9, 0.0);
            for (seq, step) in (0..).zip(&steps) {
                at += step;
                seconds += if seq > 0 && (0.0..=LONGEST_STEP).contains(step) { *step } else { 0.0 };
                let observation = Observation { at, replicas: 3, completed: Some(7), ..Observation::default() };
                rows.extend(builder.add(&observation, 3, None, seq));
            }
            rows.extend(builder.open_rows());
            let keys: BTreeSet<_> = rows.iter().map(|row| (row.resolution, row.start, row.seq)).collect();
            prop_assert_eq!(keys.len(), rows.len());
            for tier in TIERS {
                let mut whole = Bucket::default();
                let rows = rows.iter().filter(|row| row.resolution == tier.resolution);
                rows.flat_map(|row| Bucket::decode(&row.body)).for_each(|(_, bucket)| whole.merge(&bucket));
                prop_assert_eq!(whole.totals().work, 7.0 * steps.len() as f64);
                prop_assert!((whole.totals().replica_seconds - 3.0 * seconds).abs() < 0.25);
            }
        }
    }
}
