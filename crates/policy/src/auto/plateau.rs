//! Finds the count past which more replicas bring no more throughput, because something they share is the limit.
//!
//! Jobs that grew longer with a release look just the same, so a suspicion is tested by running fewer replicas.

use crate::line::Line;
use crate::{Bounds, Reason};
use serde::{Deserialize, Serialize};

/// A stint measures throughput to about 5%: this many jobs, over at least the shortest time and at most the longest.
const STINT_JOBS: f64 = 700.0;
const SHORTEST_STINT: f64 = 30.0;
const LONGEST_STINT: f64 = 1800.0;
/// A pace that falls below this share of the best one, beyond what chance explains, is suspect.
const SUSPECT: f64 = 0.8;
/// A backlog that will be gone in this many stints is not worth an experiment.
const SOON: f64 = 3.0;
/// Each step of the descent keeps this share of the replicas.
const DESCENT: f64 = 0.65;
/// Throughput has held if it is at least this share of the top.
const HELD: f64 = 0.85;
/// Nothing holds a replica back at this share of the best pace.
const UNHINDERED: f64 = 0.88;
/// Seconds between probes above the knee, and until a ceiling that nothing reaches is forgotten.
const REST: f64 = 900.0;
/// Seconds over which the best pace sinks to one that has held since, while work is in time.
const BEST_LASTS: f64 = 7200.0;

/// What one window says about throughput.
#[derive(Clone, Copy, Debug, Default)]
pub struct Output {
    pub at: f64,
    pub span: f64,
    pub ready: u32,
    /// The jobs done, if work was overdue throughout.
    pub done: Option<f64>,
    pub waiting: f64,
    /// A replica's pace as now believed, and the number of jobs behind that.
    pub pace: f64,
    pub evidence: f64,
    pub job_length: f64,
}

/// The throughput at one count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Sample {
    count: u32,
    throughput: f64,
}

/// A measurement under way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Stint {
    count: u32,
    /// Jobs that began at an earlier count have ended by this time.
    settled_at: f64,
    waiting: f64,
    jobs: f64,
    seconds: f64,
}

/// The pace of a replica that nothing holds back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Best {
    count: u32,
    pace: f64,
    evidence: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    /// Running fewer, until throughput falls.
    #[default]
    Descending,
    Resting,
    /// Running more, to see whether the limit has gone.
    Probing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Limit {
    phase: Phase,
    since: f64,
    ceiling: u32,
    /// The most replicas tried, and the throughput that any number gives.
    top: Sample,
    /// The fewest replicas known to give it. `None` while this is only a suspicion.
    knee: Option<u32>,
    /// A probe above the knee has failed too. Until then, the limit may have gone while fewer were being tried.
    confirmed: bool,
    /// When the ceiling last held the count down.
    bound_at: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plateau {
    best: Option<Best>,
    stint: Option<Stint>,
    limit: Option<Limit>,
}

impl Plateau {
    pub fn observe(&mut self, seen: &Output, Bounds { min: least, max: most }: Bounds) {
        if self.limit.is_some_and(|limit| seen.at - limit.bound_at > REST) {
            self.release();
        }
        self.note_best(seen);
        let Some((sample, draining)) = self.measure(seen) else { return };
        let Some(limit) = self.limit else {
            if !draining && self.is_suspect(sample) {
                let limit = Limit { top: sample, bound_at: seen.at, ..Limit::default() };
                self.limit = descend(limit, sample.count, 0, least, seen.at);
            }
            return;
        };
        let wanted = limit.ceiling.min(most);
        if sample.count.abs_diff(wanted) <= wanted / 10 {
            match self.conclude(limit, sample, least, seen.at) {
                Some(limit) => self.limit = Some(limit),
                None => self.release(),
            }
        }
    }

    fn release(&mut self) {
        *self = Self::default();
    }

    fn note_best(&mut self, seen: &Output) {
        let latest = Best { count: seen.ready, pace: seen.pace, evidence: seen.evidence };
        let in_time = seen.done.is_none();
        self.best = match self.best {
            _ if self.limit.is_some() || seen.ready == 0 => return,
            Some(best) if best.evidence < STINT_JOBS && (in_time || seen.ready <= best.count) => Some(latest),
            // The best pace sinks only slowly, or it would follow a fleet that creeps past the knee.
            Some(best) if in_time => {
                Some(Best { pace: seen.pace.max(best.pace / (1.0 + seen.span / BEST_LASTS)), ..best })
            }
            best => best.or(Some(latest)),
        };
    }

    /// Returns a stint once it is complete, and whether the backlog will soon be gone anyway.
    fn measure(&mut self, seen: &Output) -> Option<(Sample, bool)> {
        let (Some(done), Some(best)) = (seen.done, self.best) else { return self.stint.take().and(None) };
        let usual_length = seen.job_length * seen.pace / best.pace;
        let settling = (2.0 * seen.job_length).min(120.0_f64.max(2.0 * usual_length));
        let fresh =
            Stint { count: seen.ready, settled_at: seen.at + settling, waiting: seen.waiting, ..Stint::default() };
        let same_count = |stint: &Stint| stint.count.abs_diff(seen.ready) <= stint.count / 10;
        let stint = self.stint.insert(self.stint.filter(same_count).unwrap_or(fresh));
        if seen.at - seen.span < stint.settled_at {
            stint.waiting = seen.waiting;
            return None;
        }
        (stint.jobs, stint.seconds) = (stint.jobs + done, stint.seconds + seen.span);
        // A stall shows in the jobs that should have been done.
        let stalled = best.pace * f64::from(stint.count) * stint.seconds > 10.0 * stint.jobs + STINT_JOBS;
        let stalled = stalled && stint.jobs < STINT_JOBS / 50.0;
        let long_enough = stint.seconds >= LONGEST_STINT && stint.jobs >= STINT_JOBS / 7.0;
        if stint.seconds < SHORTEST_STINT || !(stint.jobs >= STINT_JOBS || stalled || long_enough) {
            return None;
        }
        let sample = Sample { count: stint.count, throughput: stint.jobs.max(0.0) / stint.seconds };
        let draining = seen.waiting < SOON * (stint.waiting - seen.waiting);
        *stint = Stint { settled_at: stint.settled_at, ..fresh };
        Some((sample, draining))
    }

    fn is_suspect(&self, sample: Sample) -> bool {
        self.best.is_some_and(|best| {
            let expected = best.pace * f64::from(sample.count);
            let threshold = SUSPECT / (1.0 + 3.0 / best.evidence.sqrt());
            sample.throughput < (threshold * expected).min(expected - 2.0 * best.pace)
        })
    }

    /// The next step of the experiment, or `None` if there is no limit after all.
    fn conclude(&self, mut limit: Limit, sample: Sample, least: u32, now: f64) -> Option<Limit> {
        let (top, pace) = (limit.top.throughput, sample.throughput / f64::from(sample.count.max(1)));
        let knee = limit.knee.unwrap_or(limit.top.count);
        // Where the whole stint had next to no jobs, ratios mean nothing.
        let noise = self.best.map_or(0.0, |best| 0.1 * best.pace);
        let unhindered = self.best.is_some_and(|best| pace > UNHINDERED * best.pace);
        match limit.phase {
            Phase::Descending if sample.throughput + noise >= HELD * top => {
                limit.top.throughput = top.max((top + sample.throughput) / 2.0);
                limit.knee = Some(sample.count);
                if unhindered && !limit.confirmed {
                    return Some(probe(limit, sample.count.max((top / pace).round() as u32), now));
                }
                let estimate = self.best.map_or(0.0, |best| limit.top.throughput / best.pace);
                descend(limit, sample.count, estimate as u32, least, now)
            }
            Phase::Descending => {
                let found = ((top / pace.max(1e-9) + 0.3).round() as u32).min(knee.saturating_add(knee / 6));
                let real = f64::from(found) < SUSPECT * f64::from(limit.top.count);
                real.then_some(Limit { phase: Phase::Resting, since: now, ceiling: found, knee: Some(found), ..limit })
            }
            Phase::Resting if sample.throughput > 1.5 * top + noise => None,
            Phase::Resting if now - limit.since < REST => Some(limit),
            Phase::Resting => {
                limit.top.throughput = sample.throughput;
                Some(probe(limit, knee, now))
            }
            Phase::Probing => {
                let added = f64::from(sample.count) / f64::from(knee.max(1)) - 1.0;
                if unhindered || sample.throughput > top * (1.0 + (0.65 * added).max(0.2)) + noise {
                    // The limit has moved. It is followed step by step, since this may also have been luck.
                    limit.top.throughput = sample.throughput;
                    return (sample.count < limit.top.count).then(|| probe(limit, sample.count, now));
                }
                limit.top = Sample { count: limit.top.count.max(sample.count), throughput: sample.throughput };
                descend(Limit { confirmed: true, ..limit }, knee, 0, least, now)
            }
        }
    }

    /// Holds `wanted` under the ceiling, if there is one.
    pub fn apply(&mut self, now: f64, wanted: u32, reasons: &mut Vec<Reason>) -> u32 {
        let Some(limit) = self.limit.as_mut().filter(|limit| wanted > limit.ceiling) else { return wanted };
        limit.bound_at = now;
        let (ceiling, Sample { count: tried, throughput }) = (limit.ceiling, limit.top);
        reasons.push(match limit.knee {
            Some(knee) => Reason::Plateau { wanted, knee, tried, throughput, ceiling },
            None => Reason::TestingThroughput { wanted, tried, throughput, ceiling },
        });
        ceiling
    }

    /// Whether the ceiling held the count down on this line or the one before.
    pub fn is_binding(&self, line: &Line) -> bool {
        self.limit.is_some_and(|limit| line.at - limit.bound_at <= line.elapsed.unwrap_or(0.0))
    }

    pub fn knee(&self) -> Option<u32> {
        self.limit?.knee
    }
}

fn probe(limit: Limit, knee: u32, now: f64) -> Limit {
    Limit {
        phase: Phase::Probing,
        since: now,
        knee: Some(knee),
        ceiling: knee.saturating_add(2.max(knee / 2)),
        ..limit
    }
}

/// One step down from `count`, or further if the knee is `estimated` to lie lower. At the floor, the descent rests.
fn descend(limit: Limit, count: u32, estimated: u32, least: u32, now: f64) -> Option<Limit> {
    let from = if limit.knee.is_some() && estimated > 0 { count.min(estimated.max(count / 8)) } else { count };
    let ceiling = ((DESCENT * f64::from(from)) as u32).max(least).max(1);
    if ceiling < count {
        Some(Limit { phase: Phase::Descending, since: now, ceiling, ..limit })
    } else {
        limit.knee.map(|knee| Limit { phase: Phase::Resting, since: now, ceiling: knee, ..limit })
    }
}
