//! The counters that requests write to, without a lock or an allocation.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Instant;
use tidegate_wire::compact::{self, WAIT_MS};

/// Threads spread over this many sets of counters, so that they seldom share a cache line.
const SHARDS: usize = 16;

/// The counters after those of the queue times.
const UNMEASURED: usize = WAIT_MS.len();
const DROPPED: usize = UNMEASURED + 1;
const COUNTERS: usize = DROPPED + 1;

/// How many low bits of [`Shard::load`] count the requests in flight.
const IN_FLIGHT_BITS: u32 = 22;

/// What a request's header said.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wait {
    Micros(u64),
    Unmeasured,
    Absurd,
}

#[derive(Debug)]
pub(crate) struct Recorder {
    epoch: Instant,
    /// The Unix time of `epoch` in microseconds, which saves each request the reading of a second clock.
    unix_epoch: AtomicU64,
    shards: Box<[Shard]>,
}

#[derive(Debug)]
#[repr(C, align(128))]
pub(crate) struct Shard {
    /// The requests in flight and, in the bits above, the sum of all end times less the sum of all start times.
    ///
    /// Adding the present time once for each request in flight gives the total time in the application, unfinished
    /// requests included. Sharing a word keeps the two consistent. The sum wraps; only its changes matter.
    load: AtomicU64,
    counts: [AtomicU64; COUNTERS],
}

impl Shard {
    #[inline]
    pub fn end(&self, now: u64) {
        self.load.fetch_add((now << IN_FLIGHT_BITS).wrapping_sub(1), Relaxed);
    }
}

impl Recorder {
    pub fn new() -> Self {
        let shard = |_| Shard { load: AtomicU64::new(0), counts: [const { AtomicU64::new(0) }; COUNTERS] };
        let recorder = Self { epoch: Instant::now(), unix_epoch: 0.into(), shards: (0..SHARDS).map(shard).collect() };
        recorder.follow_wall_clock();
        recorder
    }

    /// Microseconds on a clock that never steps.
    #[inline]
    pub fn now(&self) -> u64 {
        let elapsed = self.epoch.elapsed();
        elapsed.as_secs() * 1_000_000 + u64::from(elapsed.subsec_micros())
    }

    #[inline]
    pub fn unix_micros(&self, now: u64) -> u64 {
        self.unix_epoch.load(Relaxed).wrapping_add(now)
    }

    pub fn follow_wall_clock(&self) {
        let (before, unix, after) = (self.now(), crate::unix_time().as_micros() as u64, self.now());
        // If the thread was paused between the readings, they do not belong together.
        if after - before < 100 || self.unix_epoch.load(Relaxed) == 0 {
            self.unix_epoch.store(unix.wrapping_sub(before), Relaxed);
        }
    }

    /// Counts a request, which must [end](Shard::end) on the same shard.
    #[inline]
    pub fn begin(&self, now: u64, wait: Wait) -> &Shard {
        let counter = match wait {
            Wait::Micros(micros) => compact::bucket(micros / 1000).unwrap_or(DROPPED),
            Wait::Unmeasured => UNMEASURED,
            Wait::Absurd => DROPPED,
        };
        let shard = &self.shards[thread_number() % SHARDS];
        shard.counts[counter].fetch_add(1, Relaxed);
        shard.load.fetch_add(1_u64.wrapping_sub(now << IN_FLIGHT_BITS), Relaxed);
        shard
    }
}

#[inline]
fn thread_number() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(1);
    thread_local!(static NUMBER: Cell<usize> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(THREADS.fetch_add(1, Relaxed));
    }
    NUMBER.get()
}

/// What the reporter has taken from a recorder and not yet put in a report.
#[derive(Debug)]
pub(crate) struct Tally {
    counts: [u64; COUNTERS],
    busy_micros: i64,
    /// The recorder's wrapping total of time in the application, as last read.
    total_busy: u64,
}

impl Tally {
    pub fn new() -> Self {
        Self { counts: [0; COUNTERS], busy_micros: 0, total_busy: 0 }
    }

    /// Moves the recorder's counts here, and gives the number of requests in flight.
    pub fn collect(&mut self, recorder: &Recorder, now: u64) -> u64 {
        let (mut total_busy, mut in_flight) = (0_u64, 0);
        for shard in &recorder.shards {
            let load = shard.load.load(Relaxed);
            let running = load & ((1 << IN_FLIGHT_BITS) - 1);
            total_busy =
                total_busy.wrapping_add(load - running).wrapping_add(running.wrapping_mul(now) << IN_FLIGHT_BITS);
            in_flight += running;
            for (total, count) in self.counts.iter_mut().zip(&shard.counts).filter(|(_, count)| count.load(Relaxed) > 0)
            {
                *total += count.swap(0, Relaxed);
            }
        }
        // Signed, since a request may begin just after `now`. The next reading makes up for it.
        self.busy_micros += (total_busy.wrapping_sub(self.total_busy) as i64) >> IN_FLIGHT_BITS;
        self.total_busy = total_busy;
        in_flight
    }

    pub fn has_requests(&self) -> bool {
        self.counts.iter().any(|count| *count > 0)
    }

    pub fn has_wait_above(&self, ms: u64) -> bool {
        WAIT_MS.iter().zip(&self.counts).any(|(wait, count)| *wait > ms && *count > 0)
    }

    pub fn take(&mut self) -> compact::Web {
        let counts = std::mem::replace(&mut self.counts, [0; COUNTERS]);
        let busy_ms = self.busy_micros.max(0) / 1000;
        self.busy_micros -= busy_ms * 1000;
        let waits = &counts[..UNMEASURED];
        let first = waits.iter().position(|count| *count > 0).unwrap_or(0);
        let end = waits.iter().rposition(|count| *count > 0).map_or(0, |last| last + 1);
        let (unmeasured, dropped) = (counts[UNMEASURED], counts[DROPPED]);
        compact::Web { waits: waits[first..end].to_vec(), first, unmeasured, dropped, busy_ms: busy_ms as u64 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use tidegate_wire::histogram::Histogram;

    #[test]
    fn a_long_request_is_busy_in_each_window_that_it_spans() {
        // The second start is just before the sum of times wraps.
        for start in [0, (1 << (64 - IN_FLIGHT_BITS)) - 1500] {
            let (recorder, mut tally) = (Recorder::new(), Tally::new());
            let mut window = |now| (tally.collect(&recorder, start + now), tally.take().busy_ms);
            let long = recorder.begin(start + 1000, Wait::Unmeasured);
            recorder.begin(start + 2000, Wait::Unmeasured).end(start + 5000);
            assert_eq!(window(10_000), (1, 12));
            assert_eq!(window(30_000), (1, 20));
            long.end(start + 34_000);
            assert_eq!(window(50_000), (0, 4));
            assert_eq!(window(90_000), (0, 0));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 24,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn no_count_is_lost_while_threads_record_and_windows_merge(threads in vec(vec(0..5000_u64, 0..300), 1..20)) {
            let (recorder, mut tally, mut merged, mut busy_ms) = (Recorder::new(), Tally::new(), Histogram::default(), 0);
            let mut cut = || {
                tally.collect(&recorder, 0);
                let web = tally.take();
                merged.merge(&web.waits().collect());
                busy_ms += web.busy_ms;
            };
            std::thread::scope(|scope| {
                let record = |ms: &u64| recorder.begin(0, Wait::Micros(ms * 1000)).end(3000);
                let spawn = |waits| scope.spawn(move || (0..10).for_each(|_| <[u64]>::iter(waits).for_each(record)));
                let running: Vec<_> = threads.iter().map(|waits| spawn(waits)).collect();
                while !running.iter().all(|thread| thread.is_finished()) {
                    cut();
                }
            });
            cut();
            let expected: Histogram = threads.concat().iter().map(|ms| (WAIT_MS[compact::bucket(*ms).unwrap()], 10)).collect();
            prop_assert_eq!(busy_ms, 3 * expected.count());
            prop_assert_eq!(merged, expected);
        }
    }
}
