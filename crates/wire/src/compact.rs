//! The reports of `tidegate-agent`: counters and a histogram, whose size does not follow the traffic.

use crate::histogram::LONGEST_WAIT_MS;
use crate::reading::QueueReading;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Where reports are posted, under the agent's URL.
pub const SUFFIX: &str = "/compact/reports";

/// A report older than this is never sent, so a server need not remember for longer which ones it has counted.
pub const OLDEST_MS: u64 = 600_000;

/// What one process saw since its previous report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Random, and new each time that the process starts.
    pub instance: String,
    /// Rises with each report. A retry keeps its number.
    pub seq: u64,
    /// The time that the counters cover.
    pub window_ms: u64,
    /// How long ago the window ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub age_ms: u64,
    /// The longest pause before the next report.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interval_ms: Option<u64>,
    /// The process is stopping.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last: bool,
    #[serde(default)]
    pub replica: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pid: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub software: Software,
    /// Present if the process serves requests, even when it had none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub web: Option<Web>,
    /// Shared queues, as this process last read them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queues: BTreeMap<String, QueueReading>,
    /// There are more queues than it reports.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more_queues: bool,
    /// Why a worker must stay although nothing waits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_awake: Option<String>,
    /// This process's own work, by queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub jobs: BTreeMap<String, Jobs>,
    /// Why a queue could not be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
}

/// What a reporting process is made of. Each part is a name and a version, such as `ruby 3.1.2`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Software {
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub runtime: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub framework: Option<String>,
    /// The job libraries whose queues it reads.
    #[serde(skip_serializing_if = "is_default")]
    pub adapters: Vec<String>,
}

/// The requests that reached the process in the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Web {
    /// Counts of queue times, for the entries of [`WAIT_MS`] from `first` on.
    #[serde(skip_serializing_if = "is_default")]
    pub waits: Vec<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub first: usize,
    /// Requests with no usable header, or with a large upload.
    #[serde(skip_serializing_if = "is_default")]
    pub unmeasured: u64,
    /// Requests whose queue time was absurd.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: u64,
    /// Time in the application during the window, summed over requests, unfinished ones included.
    pub busy_ms: u64,
}

impl Web {
    /// Each queue time that occurred and its count, shortest first.
    pub fn waits(&self) -> impl Iterator<Item = (u64, u64)> {
        let times = WAIT_MS.iter().skip(self.first).copied();
        times.zip(self.waits.iter().copied()).filter(|(_, count)| *count > 0)
    }

    pub fn requests(&self) -> u64 {
        self.waits.iter().chain([&self.unmeasured, &self.dropped]).copied().fold(0, u64::saturating_add)
    }
}

/// One process's work on one queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Jobs {
    /// Jobs running at the end of the window.
    pub busy: u32,
    /// For how long the oldest of those had run.
    #[serde(skip_serializing_if = "is_default")]
    pub longest_ms: u64,
    /// Jobs that ended in the window.
    pub completed: u64,
    /// Their durations, summed.
    #[serde(skip_serializing_if = "is_default")]
    pub duration_ms: u64,
}

/// The server's answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// A request that waits longer is late, and worth a report at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_wait_ms: Option<u64>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The queue times that a report can tell apart. Every whole millisecond is within 2% of one.
pub const WAIT_MS: [u64; 396] = {
    let mut times = [0; 396];
    let (mut at, mut scale) = (1, 1);
    while at < times.len() {
        let previous = times[at - 1];
        if previous == 500 * scale {
            scale *= 10;
        }
        let step = match previous / scale {
            0..50 => 1,
            50..100 => 2,
            100..200 => 4,
            200..250 => 5,
            _ => 10,
        };
        times[at] = previous + step * scale;
        at += 1;
    }
    assert!(times[times.len() - 1] == LONGEST_WAIT_MS);
    times
};

/// The index of the entry of [`WAIT_MS`] nearest to `ms`, or `None` if `ms` is absurd.
#[inline]
pub fn bucket(ms: u64) -> Option<usize> {
    if ms <= 50 {
        return Some(ms as usize);
    }
    let above = WAIT_MS.partition_point(|time| *time < ms);
    Some(above - usize::from(ms - WAIT_MS[above - 1] <= WAIT_MS.get(above)? - ms))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::histogram::Histogram;

    #[test]
    fn every_wait_is_within_two_percent_of_its_bucket() {
        for ms in 0..=LONGEST_WAIT_MS {
            let rounded = WAIT_MS[bucket(ms).unwrap()];
            assert!(rounded.abs_diff(ms) * 50 <= ms, "{ms} became {rounded}");
        }
        assert_eq!(bucket(LONGEST_WAIT_MS + 1), None);
    }

    #[test]
    fn the_servers_histogram_adds_no_rounding() {
        let histogram: Histogram = WAIT_MS.iter().map(|ms| (*ms, 1)).collect();
        assert!(histogram.iter().map(|(ms, _)| ms).eq(WAIT_MS));
    }
}
