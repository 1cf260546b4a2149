//! What is known of one service over a stretch of time. Buckets merge in any order.

use serde::Serialize;
use tidegate_policy::Observation;

/// One step of a chart. `None` is a gap: nothing was known of that figure then.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Point {
    /// The start of the step, in Unix seconds.
    pub at: f64,
    /// The mean count set on the platform.
    pub replicas: Option<f64>,
    /// The mean number of them that were running.
    pub ready: Option<f64>,
    /// The mean count that the policy advised.
    pub target: Option<f64>,
    /// The mean of the observed waits.
    pub wait_ms: Option<f64>,
    pub worst_wait_ms: Option<f64>,
    pub max_wait_ms: Option<f64>,
    /// The mean number of jobs waiting.
    pub backlog: Option<f64>,
    /// Work finished a second.
    pub throughput: Option<f64>,
    /// Jobs or requests finished.
    pub work: Option<f64>,
    /// How many of them were late.
    pub late: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    /// The time observed, which leaves out gaps. A fixed fleet would have cost this times `peak_replicas`.
    pub seconds: f64,
    pub replica_seconds: f64,
    /// What the policy's advice would have cost, as in a dry run.
    pub target_seconds: f64,
    pub peak_replicas: u32,
    /// Jobs or requests finished.
    pub work: f64,
    /// How many of them were late. For workers: those finished while the oldest job was past `max_wait`.
    pub late: f64,
    /// The time for which the wait was past `max_wait`, which is known even where work is not counted.
    pub late_seconds: f64,
    /// The time for which there was a wait to judge and a `max_wait` to judge it by.
    pub judged_seconds: f64,
    /// Whether work was counted for nearly all of that time, so that `late` of `work` speaks for the whole.
    pub counts_work: bool,
}

impl Totals {
    /// The share of work that was late, or else of time. It is unknown if no wait was judged.
    pub fn late_share(&self) -> Option<f64> {
        let of_time = mean(self.late_seconds, self.judged_seconds)?;
        Some(if self.counts_work { self.late / self.work } else { of_time }.min(1.0))
    }
}

/// Counters are unknown for a moment after each start.
const NEARLY_ALL: f64 = 0.9;

// The figures of a bucket, in their stored order. A gauge is its integral over time, beside the seconds that it was known.
const SECONDS: usize = 0;
const REPLICAS: usize = 1;
const TARGET: usize = 2;
const READY: usize = 3;
const WAIT: usize = 5;
const BACKLOG: usize = 7;
const THROUGHPUT: usize = 9;
const LATE_SECONDS: usize = 11;
const WORK: usize = 12;
const LATE: usize = 13;
// From here on, figures merge by their maximum.
const PEAK_REPLICAS: usize = 14;
const WORST_WAIT: usize = 15;
const MAX_WAIT: usize = 16;
const FIGURES: usize = 17;

/// A bucket's place in its row, then its figures as little-endian `f32`.
const STORED_BYTES: usize = 1 + 4 * FIGURES;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Bucket([f64; FIGURES]);

/// An observation with what is needed to weigh it.
pub(crate) struct Sample<'a> {
    pub observation: &'a Observation,
    pub target: u32,
    pub max_wait_ms: Option<f64>,
    /// The seconds since the one before, unless a gap lies between.
    pub elapsed: Option<f64>,
}

impl Sample<'_> {
    /// A failed reading is partial, so it is charted as a gap.
    fn signal(&self, value: Option<f64>) -> Option<f64> {
        value.filter(|value| value.is_finite() && self.observation.failed.is_none())
    }

    fn is_late(&self) -> bool {
        self.signal(self.observation.wait_ms).zip(self.max_wait_ms).is_some_and(|(wait, limit)| wait > limit)
    }
}

impl Bucket {
    /// Takes the sample as the state of things for some seconds.
    pub fn hold(&mut self, sample: &Sample, seconds: f64) {
        let (line, figures) = (sample.observation, &mut self.0);
        figures[SECONDS] += seconds;
        figures[REPLICAS] += f64::from(line.replicas) * seconds;
        figures[TARGET] += f64::from(sample.target) * seconds;
        figures[LATE_SECONDS] += if sample.is_late() { seconds } else { 0.0 };

        let wait = sample.signal(line.wait_ms);
        let rate = line.completed.zip(sample.elapsed).and_then(|(done, elapsed)| mean(done as f64, elapsed));
        let gauges = [
            (READY, line.ready.map(f64::from)),
            (WAIT, wait),
            (BACKLOG, sample.signal(line.waiting.map(|jobs| jobs as f64))),
            (THROUGHPUT, sample.signal(line.throughput.or(rate))),
        ];
        for (figure, value) in gauges.into_iter().filter_map(|(figure, value)| Some((figure, value?))) {
            figures[figure] += value * seconds;
            figures[figure + 1] += seconds;
        }
        let peaks = [(PEAK_REPLICAS, Some(line.replicas.into())), (WORST_WAIT, wait), (MAX_WAIT, sample.max_wait_ms)];
        for (figure, value) in peaks {
            figures[figure] = figures[figure].max(value.unwrap_or(0.0));
        }
    }

    /// Counts the sample's finished work.
    pub fn count(&mut self, sample: &Sample) {
        let work = sample.observation.completed.unwrap_or(0);
        self.0[WORK] += work as f64;
        self.0[LATE] += sample.observation.late.unwrap_or(if sample.is_late() { work } else { 0 }) as f64;
    }

    pub fn merge(&mut self, other: &Self) {
        for (figure, (mine, theirs)) in self.0.iter_mut().zip(other.0).enumerate() {
            *mine = if figure < PEAK_REPLICAS { *mine + theirs } else { mine.max(theirs) };
        }
    }

    pub fn encode(&self, index: u8, body: &mut Vec<u8>) {
        body.push(index);
        body.extend(self.0.iter().flat_map(|figure| (*figure as f32).to_le_bytes()));
    }

    pub fn decode(body: &[u8]) -> impl Iterator<Item = (u8, Self)> {
        body.as_chunks::<STORED_BYTES>().0.iter().map(|[index, figures @ ..]| {
            let figures = figures.as_chunks().0;
            (*index, Self(std::array::from_fn(|figure| f32::from_le_bytes(figures[figure]).into())))
        })
    }

    pub fn point(&self, at: f64) -> Point {
        let figures = &self.0;
        // Storage keeps seven digits, so that a steady 3 would otherwise come back as 2.9999999.
        let tidy = |sum, seconds| mean(sum, seconds).map(|mean| (mean * 1e3).round() / 1e3);
        let gauge = |figure: usize| tidy(figures[figure], figures[figure + 1]);
        let counts_work = figures[THROUGHPUT + 1] > 0.0 || figures[WORK] > 0.0;
        Point {
            at,
            replicas: tidy(figures[REPLICAS], figures[SECONDS]),
            ready: gauge(READY),
            target: tidy(figures[TARGET], figures[SECONDS]),
            wait_ms: gauge(WAIT),
            worst_wait_ms: gauge(WAIT).and(Some(figures[WORST_WAIT])),
            max_wait_ms: Some(figures[MAX_WAIT]).filter(|limit| *limit > 0.0),
            backlog: gauge(BACKLOG),
            throughput: gauge(THROUGHPUT),
            work: counts_work.then_some(figures[WORK]),
            late: counts_work.then_some(figures[LATE]),
        }
    }

    pub fn totals(&self) -> Totals {
        let judged_seconds = if self.0[MAX_WAIT] > 0.0 { self.0[WAIT + 1] } else { 0.0 };
        Totals {
            judged_seconds,
            counts_work: self.0[WORK] > 0.0 && self.0[THROUGHPUT + 1] >= NEARLY_ALL * judged_seconds,
            seconds: self.0[SECONDS],
            replica_seconds: self.0[REPLICAS],
            target_seconds: self.0[TARGET],
            peak_replicas: self.0[PEAK_REPLICAS] as u32,
            work: self.0[WORK],
            late: self.0[LATE],
            late_seconds: self.0[LATE_SECONDS],
        }
    }
}

fn mean(sum: f64, weight: f64) -> Option<f64> {
    (weight > 0.0).then(|| sum / weight)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A second for each wait and count of finished work.
    fn late_share(lines: &[(Option<f64>, Option<u64>)], max_wait_ms: Option<f64>) -> Option<f64> {
        let mut bucket = Bucket::default();
        for &(wait_ms, completed) in lines {
            let observation = &Observation { wait_ms, completed, ..Observation::default() };
            let sample = Sample { observation, target: 1, max_wait_ms, elapsed: Some(1.0) };
            bucket.hold(&sample, 1.0);
            bucket.count(&sample);
        }
        bucket.totals().late_share()
    }

    #[test]
    fn lateness_is_of_work_where_that_was_counted_throughout_and_otherwise_of_time() {
        let (on_time, late, limit) = (Some(10.0), Some(200.0), Some(100.0));
        assert_eq!(late_share(&[(on_time, Some(9)), (late, Some(1))], limit), Some(0.1));
        assert_eq!(late_share(&[(on_time, Some(9)), (late, None)], limit), Some(0.5));
        assert_eq!(late_share(&[(on_time, None), (late, None), (None, None), (None, None)], limit), Some(0.5));
    }

    #[test]
    fn lateness_is_unknown_without_a_wait_or_a_promise() {
        assert_eq!(late_share(&[(None, Some(9))], Some(100.0)), None);
        assert_eq!(late_share(&[(Some(200.0), Some(9))], None), None);
    }
}
