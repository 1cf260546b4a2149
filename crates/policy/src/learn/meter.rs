//! Measures the work that comes and goes, from whichever signals a source has.

use super::Arrivals;
use super::mean::Speed;
use super::overtaking::Overtaking;
use super::slots::Slots;
use super::uncounted::Uncounted;
use super::window::{Window, Windows};
use crate::line::Line;
use serde::{Deserialize, Serialize};

/// A window lasts until this many jobs are expected, because the filters misjudge smaller counts, but for at most
/// this share of `max_wait`.
const COUNTED_JOBS: f64 = 12.0;
const COUNTED_SPAN: f64 = 0.01;
/// Without a count of completed jobs, a window lasts this share of `max_wait`.
const UNCOUNTED_SPAN: f64 = 0.25;
const DEPTH_ONLY_SPAN: f64 = 0.05;
/// No window waits for more than this many seconds.
const LONGEST_SPAN: f64 = 10.0;
/// More completions than this many times the expected, in one window alone, are a counter that jumped.
const COUNTER_JUMP: f64 = 8.0;
/// While nothing waits, a job that runs for this many usual lengths is an exception and no measure of the rest.
const EXCEPTIONAL_LENGTHS: f64 = 20.0;
/// The seconds that a throughput is averaged over.
const REPORT_SECONDS: f64 = 5.0;
/// The jobs that it takes to trust busy slots alone.
const GLIMPSES: f64 = 200.0;
/// The least seconds between samples of the slots.
const SLOTS_SPACING: f64 = 8.0;

/// The work of one window.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flow {
    pub span: f64,
    pub arrived: f64,
    /// The variance of `arrived`, as a multiple of a Poisson count's.
    pub noise: f64,
    /// Spare replicas hid the load, so `arrived` is only a guess.
    pub hidden: bool,
    /// The jobs done, where that was measured and the replicas never lacked work.
    pub done_flat_out: Option<f64>,
}

impl Flow {
    /// The log-likelihood that these arrivals came at the rate `low` rather than `high`.
    pub fn evidence_of_fall(&self, high: f64, low: f64) -> f64 {
        ((high - low) * self.span - self.arrived * libm::log(high.max(1e-9) / low.max(1e-9))) / self.noise
    }
}

/// What the meter needs to know besides a line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub max_wait: f64,
    /// The slots that the workers or the user state.
    pub slots: Option<f64>,
    /// Seconds since the number of ready replicas changed.
    pub steady_for: f64,
    /// The arrivals a second that are expected now.
    pub rate: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meter {
    windows: Windows,
    arrivals: Arrivals,
    overtaking: Overtaking,
    slots: Slots,
    /// Jobs for each second of a busy slot.
    slot_speed: Speed,
    /// Jobs for each second of a replica that never lacks work.
    replica_speed: Speed,
    uncounted: Uncounted,
    /// The source counts completed jobs.
    counted: bool,
    /// Jobs that have left the queue but not yet reached counters that lag.
    in_transit: f64,
    completed_at: f64,
    /// The running jobs that have lasted exceptionally long.
    exceptional: f64,
    /// The last window had more completions than seem possible.
    jumped: bool,
}

impl Meter {
    /// Takes in a worker's line.
    pub fn observe_jobs(&mut self, line: &Line, context: &Context) -> Option<Flow> {
        let shortest = match line.completed {
            Some(_) => (COUNTED_JOBS / context.rate.max(1e-9)).min(COUNTED_SPAN * context.max_wait),
            // Without an age, the pace shows only in the short time that a queue takes to drain.
            None if line.wait.is_none() => DEPTH_ONLY_SPAN * context.max_wait,
            None => UNCOUNTED_SPAN * context.max_wait,
        };
        let window = self.windows.add(line, shortest.min(LONGEST_SPAN))?;
        self.sample_slots(&window, line, context);
        // A line that lacks the counter once, as after its reset, is no reason to change method.
        let was_counted = std::mem::replace(&mut self.counted, line.completed.is_some());
        let flow = match window.completed {
            Some(completed) => self.count(&window, line, completed)?,
            None if was_counted || self.counted => return None,
            None => {
                let known = (self.pace(context.slots), self.slots(context.slots));
                let flow = self.uncounted.infer(&window, line, known, context.rate, &mut self.arrivals)?;
                if let Some((started, trust)) = flow.started {
                    self.replica_speed.add(started * trust, window.replica_seconds * trust, flow.flow.span * trust);
                }
                flow.flow
            }
        };
        self.arrivals.forget_before(line.at - context.max_wait.max(line.wait.unwrap_or(0.0)) - flow.span);
        Some(flow)
    }

    /// Takes in a web service's line. Requests are seen only as they finish.
    pub fn observe_requests(&mut self, line: &Line) -> Option<Flow> {
        let uncounted = Line { completed: None, ..*line };
        let window = self.windows.add(if line.throughput.is_some() { &uncounted } else { line }, 0.0)?;
        let span = line.at - window.from;
        let done = line.throughput.map(|throughput| throughput * span).or(window.completed)?;
        if let Some(busy) = line.busy {
            self.slot_speed.add(done, busy * span, span);
        }
        // A throughput repeats what the last reports said, so lines in between add nothing new.
        let noise = if line.throughput.is_some() { (REPORT_SECONDS / span).max(1.0) } else { 1.0 };
        Some(Flow { span, arrived: done, noise, hidden: false, done_flat_out: None })
    }

    pub fn interrupt(&mut self) {
        self.windows.interrupt();
        self.in_transit = 0.0;
    }

    fn sample_slots(&mut self, window: &Window, line: &Line, context: &Context) {
        let settled = context.steady_for >= line.lag.unwrap_or(0.0);
        if let Some(busy) = line.busy.filter(|&busy| busy > 0.0 && window.saturated && settled && line.ready > 0) {
            let spacing = SLOTS_SPACING.max(self.job_length().unwrap_or(0.0) / 2.0);
            self.slots.observe(line.at, (busy / f64::from(line.ready)).max(1e-3), spacing);
        }
    }

    /// Every job that arrived is now waiting, running or done.
    fn count(&mut self, window: &Window, line: &Line, completed: f64) -> Option<Flow> {
        let span = line.at - window.from;
        let expected = self.pace(None).map_or(f64::INFINITY, |pace| pace * window.replica_seconds.max(span));
        let jumped = completed > COUNTER_JUMP * (expected + line.busy.unwrap_or(0.0) + 5.0);
        if !std::mem::replace(&mut self.jumped, jumped) && jumped {
            return None;
        }
        if let Some((before, now)) = window.busy.zip(line.busy) {
            let ordinary = (before + now) / 2.0 - self.exceptional_jobs(window, line, before.min(now), completed);
            self.slot_speed.add(completed, ordinary * span, span);
        }
        if window.saturated {
            self.replica_speed.add(completed, window.replica_seconds, span);
        }

        let growth = |before: Option<f64>, now: Option<f64>| now.zip(before).map_or(0.0, |(now, before)| now - before);
        let balance = growth(window.waiting, line.waiting) + growth(window.busy, line.busy) + completed;
        let arrived = (balance - self.in_transit).max(0.0);
        // Only this window's shortfall is carried: jobs that were deleted never reach the counters.
        self.in_transit = (-balance).clamp(0.0, expected);
        self.arrivals.add(window.from, line.at, arrived);
        self.overtaking.observe(line, &self.arrivals, span);
        Some(Flow { span, arrived, noise: 1.0, hidden: false, done_flat_out: window.saturated.then_some(completed) })
    }

    /// How many of the `running` jobs are no measure of the rest.
    fn exceptional_jobs(&mut self, window: &Window, line: &Line, running: f64, completed: f64) -> f64 {
        if completed > 0.0 || running == 0.0 {
            self.completed_at = line.at;
        }
        let usual = self.job_length().unwrap_or(f64::INFINITY).max(line.at - window.from);
        self.exceptional = match line.at - self.completed_at > EXCEPTIONAL_LENGTHS * usual {
            _ if window.saturated => 0.0,
            true => running,
            false => self.exceptional.min(running),
        };
        self.exceptional
    }

    pub fn slots(&self, stated: Option<f64>) -> Option<f64> {
        self.slots.get(stated)
    }

    pub fn job_length(&self) -> Option<f64> {
        let from_pace = || Some(self.slots(None)? / self.replica_speed.get()?);
        self.slot_speed.get().map(f64::recip).or_else(from_pace)
    }

    /// The jobs that one replica can finish in a second.
    pub fn pace(&self, stated_slots: Option<f64>) -> Option<f64> {
        // Busy slots measure every job, where a saturated replica measures only some and is confused by drains.
        let from_slots = self.slots(stated_slots).zip(self.slot_speed.get()).map(|(slots, speed)| slots * speed);
        let direct = self.replica_speed.get();
        match (from_slots, direct) {
            _ if !self.counted => direct.or(from_slots).or(self.uncounted.pace()),
            // A few glimpses of `busy` can be far out, and too high a pace is the dangerous mistake.
            (Some(from_slots), Some(direct)) if self.slot_speed.evidence() < GLIMPSES => Some(from_slots.min(direct)),
            _ => from_slots.or(direct),
        }
    }

    /// The number of jobs that the pace rests on.
    pub fn evidence(&self) -> f64 {
        self.slot_speed.evidence().max(self.replica_speed.evidence())
    }

    /// The source gives only the oldest job's age, so jobs are in a made-up unit: a replica's second of work.
    pub fn is_unitless(&self) -> bool {
        !self.counted && self.uncounted.is_age_only()
    }

    /// The jobs that waited at the end of the log of arrivals, unless lines have been skipped since.
    pub fn logged_waiting(&self) -> Option<f64> {
        self.windows.open().filter(|window| Some(window.from) == self.arrivals.until())?.waiting
    }

    /// How many times longer the oldest job waits than it would in order of arrival.
    pub fn overtaking(&self) -> f64 {
        self.overtaking.factor()
    }

    pub fn arrivals(&self) -> &Arrivals {
        &self.arrivals
    }
}
