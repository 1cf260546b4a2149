//! When work arrives. Times are seconds from the start of the run.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, Poisson, StandardNormal};

/// The arrivals of a whole run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Load {
    seconds: f64,
    batches: Vec<Batch>,
}

/// Jobs that arrive at random moments from `from` to `until`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Batch {
    from: f64,
    until: f64,
    count: Count,
    length: Option<f32>,
    scheduled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Count {
    Exactly(f64),
    OnAverage(f64),
}

/// How long jobs run: log-normal, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct JobLength {
    pub mean: f64,
    /// The standard deviation of the logarithm. At 0 all jobs are alike; at 1, one in a hundred takes six means.
    pub spread: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Job {
    pub arrives: f64,
    pub length: f32,
    /// Known in advance, and moved to the queue only by a running worker.
    pub scheduled: bool,
}

impl Load {
    /// A run of this length in which nothing arrives.
    pub fn none(seconds: f64) -> Self {
        Self { seconds, batches: Vec::new() }
    }

    /// Random arrivals at `rate` a second.
    pub fn steady(seconds: f64, rate: f64) -> Self {
        Self::none(seconds).with(0.0, seconds, Count::OnAverage(rate * seconds))
    }

    /// Random arrivals at a rate a second that is a function of the time.
    pub fn varying(seconds: f64, rate: impl Fn(f64) -> f64) -> Self {
        (0..seconds as u32).map(f64::from).fold(Self::none(seconds), |load, second| {
            load.with(second, second + 1.0, Count::OnAverage(rate(second + 0.5)))
        })
    }

    /// Adds `count` jobs at one moment.
    pub fn burst(self, at: f64, count: u32) -> Self {
        self.spread(at, at, count.into())
    }

    /// Adds `count` jobs at random moments of an interval. A fraction is the chance of one more.
    pub fn spread(self, from: f64, until: f64, count: f64) -> Self {
        self.with(from, until, Count::Exactly(count))
    }

    /// Adds jobs that fall due at `at`, as scheduled and retrying jobs do.
    pub fn scheduled(mut self, at: f64, count: u32) -> Self {
        let count = Count::Exactly(count.into());
        self.batches.push(Batch { from: at, until: at, count, length: None, scheduled: true });
        self
    }

    /// Adds one job of a known length.
    pub fn job(self, at: f64, length: f64) -> Self {
        self.burst(at, 1).lasting(length)
    }

    /// Gives a known length to the jobs that were added last.
    pub(crate) fn lasting(mut self, length: f64) -> Self {
        if let Some(batch) = self.batches.last_mut() {
            batch.length = Some(length as f32);
        }
        self
    }

    /// The same pattern with `factor` times the jobs.
    pub fn scaled(mut self, factor: f64) -> Self {
        for Batch { count: Count::Exactly(count) | Count::OnAverage(count), .. } in &mut self.batches {
            *count *= factor;
        }
        self
    }

    /// Only the first `seconds`.
    pub fn truncated(mut self, seconds: f64) -> Self {
        self.seconds = self.seconds.min(seconds);
        self.batches.retain(|batch| batch.from < seconds);
        self
    }

    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    pub fn expected_jobs(&self) -> f64 {
        self.batches.iter().map(|&Batch { count: Count::Exactly(count) | Count::OnAverage(count), .. }| count).sum()
    }

    /// Every job, in order of arrival.
    pub fn jobs(&self, length: JobLength, seed: u64) -> Vec<Job> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let median = length.mean * libm::exp(-length.spread * length.spread / 2.0);
        let mut jobs = Vec::with_capacity((self.expected_jobs() * 1.01) as usize);
        for batch in &self.batches {
            let count = match batch.count {
                Count::Exactly(count) => count + random.random::<f64>(),
                Count::OnAverage(mean) => Poisson::new(mean).map_or(0.0, |poisson| poisson.sample(&mut random)),
            };
            let first = jobs.len();
            jobs.extend((0..count as usize).map(|_| {
                let arrives = batch.from + (batch.until - batch.from) * random.random::<f64>();
                let drawn = || (median * libm::exp(length.spread * random.sample::<f64, _>(StandardNormal))) as f32;
                Job { arrives, length: batch.length.unwrap_or_else(drawn), scheduled: batch.scheduled }
            }));
            jobs[first..].sort_unstable_by(by_arrival);
        }
        // Batches mostly follow one another, so this has little left to do.
        jobs.sort_by(by_arrival);
        jobs.retain(|job| job.arrives < self.seconds);
        jobs
    }

    fn with(mut self, from: f64, until: f64, count: Count) -> Self {
        self.batches.push(Batch { from, until, count, length: None, scheduled: false });
        self
    }
}

fn by_arrival(one: &Job, other: &Job) -> std::cmp::Ordering {
    one.arrives.total_cmp(&other.arrives)
}
