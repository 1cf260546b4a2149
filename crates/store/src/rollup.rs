//! Observations summed into buckets of time, at four resolutions, and the charts that are read from them.

mod bucket;
pub(crate) mod builder;

pub use bucket::{Point, Totals};

use crate::store::local_now;
use crate::tables::check_name;
use crate::{Result, Store};
use bucket::Bucket;
use serde::Serialize;
use std::collections::BTreeMap;

pub(crate) const HOUR: i64 = 3600;
pub(crate) const DAY: i64 = 24 * HOUR;

/// From fine to coarse. Each is kept a little past a round range, so that a chart of that range can use it.
pub(crate) const TIERS: [Tier; 4] = [
    Tier { resolution: 10, kept: 2 * HOUR },
    Tier { resolution: 60, kept: 25 * HOUR },
    Tier { resolution: 900, kept: 8 * DAY },
    Tier { resolution: HOUR, kept: 91 * DAY },
];

/// Few enough that rewriting a row is cheap, and enough that a chart reads few rows.
const BUCKETS_PER_ROW: i64 = 12;
const MOST_POINTS: usize = 2000;
const MOST_TREND_POINTS: usize = 120;

/// Both in seconds.
#[derive(Clone, Copy)]
pub(crate) struct Tier {
    pub resolution: i64,
    pub kept: i64,
}

impl Tier {
    /// The seconds that one row covers.
    pub fn span(self) -> i64 {
        self.resolution * BUCKETS_PER_ROW
    }
}

/// A chart's data: evenly spaced points, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Series {
    /// Seconds between points.
    pub step: u64,
    pub points: Vec<Point>,
    pub totals: Totals,
}

impl Store {
    /// About `points` points (at most 2,000) between two times, or fewer where the data is coarser.
    pub async fn series(&self, service: &str, from: f64, to: f64, points: usize) -> Result<Series> {
        check_name(service)?;
        let grid = Grid::new(from, to, points.min(MOST_POINTS), local_now());
        let sql = "SELECT start, body FROM tidegate_rollups \
            WHERE resolution = $1 AND start > $2 AND start < $3 AND service = $4";
        let (mut cells, mut values) = (grid.cells(), grid.bounds());
        values.push(service.into());
        let add = |(start, body): (i64, Vec<u8>)| grid.add(&mut cells, start, &body);
        self.database().read().await?.each(sql, values, add).await?;
        Ok(grid.series(&cells))
    }

    /// A short series (at most 120 points) for every service that has data between two times, in one query.
    pub async fn trends(&self, from: f64, to: f64, points: usize) -> Result<BTreeMap<String, Series>> {
        let grid = Grid::new(from, to, points.min(MOST_TREND_POINTS), local_now());
        let sql =
            "SELECT service, start, body FROM tidegate_rollups WHERE resolution = $1 AND start > $2 AND start < $3";
        let mut services = BTreeMap::new();
        let add = |(service, start, body): (String, i64, Vec<u8>)| {
            grid.add(services.entry(service).or_insert_with(|| grid.cells()), start, &body);
        };
        self.database().read().await?.each(sql, grid.bounds(), add).await?;
        Ok(services.into_iter().map(|(service, cells)| (service, grid.series(&cells))).collect())
    }

    /// The sums between two times, widened to whole buckets of the finest resolution that suits the range.
    pub async fn totals(&self, service: &str, from: f64, to: f64) -> Result<Totals> {
        Ok(self.series(service, from, to, MOST_POINTS).await?.totals)
    }
}

/// The points of a chart. They fall on multiples of the step, so a live chart does not shimmer as its range moves.
struct Grid {
    tier: Tier,
    step: i64,
    from: i64,
    to: i64,
}

impl Grid {
    fn new(from: f64, to: f64, points: usize, now: f64) -> Self {
        let to = to.clamp(0.0, builder::LATEST).ceil() as i64;
        let from = (from as i64).clamp((to - 400 * DAY).max(0), to);
        let wanted_step = ((to - from) as u64).div_ceil(points.max(1) as u64).max(1);
        let mut kept = TIERS.into_iter().filter(|tier| now - from as f64 <= tier.kept as f64);
        let finest = kept.next().unwrap_or(TIERS[TIERS.len() - 1]);
        let tier = kept.rfind(|tier| tier.resolution as u64 <= wanted_step).unwrap_or(finest);
        let step = wanted_step.next_multiple_of(tier.resolution as u64) as i64;
        Self { tier, step, from: from - from % tier.resolution, to }
    }

    /// The resolution, and the open range of the rows' starts.
    fn bounds(&self) -> Vec<crate::tables::Value> {
        vec![self.tier.resolution.into(), (self.from - self.tier.span()).into(), self.to.into()]
    }

    fn first(&self) -> i64 {
        self.from - self.from % self.step
    }

    fn cells(&self) -> Vec<Bucket> {
        vec![Bucket::default(); ((self.to - self.first()) as u64).div_ceil(self.step as u64) as usize]
    }

    fn add(&self, cells: &mut [Bucket], start: i64, body: &[u8]) {
        for (index, bucket) in Bucket::decode(body) {
            let at = start + i64::from(index) * self.tier.resolution;
            if (self.from..self.to).contains(&at) {
                cells[((at - self.first()) / self.step) as usize].merge(&bucket);
            }
        }
    }

    fn series(&self, cells: &[Bucket]) -> Series {
        let mut whole = Bucket::default();
        cells.iter().for_each(|cell| whole.merge(cell));
        let points = (0..).zip(cells).map(|(index, cell)| cell.point((self.first() + index * self.step) as f64));
        Series { step: self.step as u64, points: points.collect(), totals: whole.totals() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_range_reads_the_coarsest_tier_that_fills_its_points() {
        let now = 1_800_000_000;
        let cases =
            [(900, 10, 10), (6 * HOUR, 60, 120), (DAY, 60, 300), (7 * DAY, 900, 2700), (90 * DAY, HOUR, 8 * HOUR)];
        for (range, resolution, step) in cases {
            let grid = Grid::new((now - range) as f64, now as f64, 300, now as f64);
            assert_eq!((grid.tier.resolution, grid.step), (resolution, step), "{range} s");
        }
        let last_week = Grid::new((now - 7 * DAY) as f64, (now - 7 * DAY + HOUR) as f64, 300, now as f64);
        assert_eq!(last_week.tier.resolution, 900);
    }

    #[test]
    fn no_range_makes_many_points() {
        let times = [f64::NAN, f64::NEG_INFINITY, -5.0, 0.0, 1.8e9, 1.8e9 + 0.5, 1e300, f64::INFINITY];
        for (from, to) in times.into_iter().flat_map(|from| times.map(|to| (from, to))) {
            assert!(Grid::new(from, to, 0, 1.8e9).cells().len() <= 2, "{from} to {to}");
        }
    }
}
