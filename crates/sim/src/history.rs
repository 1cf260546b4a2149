//! A service as its stored observations show it, and what other settings would have made of its load.

use crate::compare::opening_fleet;
use crate::{JobLength, Load, Scenario, Signals, Summary};
use serde::Serialize;
use std::convert::Infallible;
use std::ops::ControlFlow;
use tidegate_guards::schedule::Schedule;
use tidegate_policy::{Kind, Learned, Observation, Policy, Rule, Settings};

const SHORTEST_HISTORY: f64 = 60.0;
/// How often stock agents report, and so the time that one lump of their counts stands for.
const REPORT_INTERVAL: f64 = 10.0;
/// Lines further apart have a gap between them, of which the later one's figures say nothing.
const LONGEST_STEP: f64 = 120.0;
/// Keeps a preview to about a second.
const PREVIEW_JOBS: u64 = 3_000_000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HistoryError {
    #[error("there is less than a minute of history: let the service run for longer, which a dry run is enough for")]
    TooShort,
    #[error("the history shows no work, or not yet how fast a replica gets through it")]
    PaceUnknown,
    #[error(transparent)]
    Unfit(#[from] crate::Unfit),
}

/// The world that the observations describe.
#[derive(Clone, Debug)]
pub struct History {
    pub scenario: Scenario,
    /// Whether the arrivals were counted. If not, they are the policy's estimate from the queue's depth and age.
    pub counted: bool,
}

/// Settings to try on a history.
#[derive(Clone, Debug)]
pub struct Plan {
    pub settings: Settings,
    pub schedules: Vec<Schedule>,
}

impl From<Settings> for Plan {
    fn from(settings: Settings) -> Self {
        Self { settings, schedules: Vec::new() }
    }
}

/// Two plans on the very same jobs. Both are estimates, so compare them with each other and not with the bill.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Preview {
    /// How much history was replayed. Of a very busy service it is only the latest part.
    pub seconds: f64,
    /// See [`History::counted`].
    pub counted: bool,
    pub current: Summary,
    pub proposed: Summary,
}

/// Estimates replica-hours and lateness under today's settings and under new ones. It blocks for up to a few seconds.
///
/// Each plan's lateness is by its own `max_wait`, and is zero without one.
pub fn preview(
    observations: &[Observation],
    current: impl Into<Plan>,
    proposed: impl Into<Plan>,
) -> Result<Preview, HistoryError> {
    let (current, mut room) = (current.into(), Some(PREVIEW_JOBS));
    let too_many = observations.iter().rposition(|seen| {
        room = room.and_then(|room| room.checked_sub(seen.completed.unwrap_or(0)));
        room.is_none()
    });
    let History { mut scenario, counted } = rebuild(&observations[too_many.unwrap_or(0)..], &current.settings, None)?;
    let jobs = scenario.jobs()?;
    let mut estimate = |Plan { settings, schedules }| {
        scenario.initial = opening_fleet(&jobs, scenario.slots, &settings);
        (scenario.settings, scenario.schedules) = (settings, schedules);
        let ControlFlow::<Infallible, _>::Continue(outcome) =
            crate::world::run_sampled(&scenario, &jobs, f64::INFINITY, |_| ControlFlow::Continue(()));
        outcome.summary()
    };
    let (current, proposed) = (estimate(current), estimate(proposed.into()));
    Ok(Preview { seconds: scenario.load.seconds(), counted, current, proposed })
}

/// Works out the arrivals, slots, boot time and job length behind observations that are in order of time.
///
/// `job_length` is the user's word for it. Observations cannot show how lengths vary, so that stays the default.
pub fn rebuild(
    observations: &[Observation],
    settings: &Settings,
    job_length: Option<f64>,
) -> Result<History, HistoryError> {
    let usable =
        observations.iter().filter(|seen| seen.failed.is_none() && seen.has_signal() && seen.validate().is_ok());
    let mut lines: Vec<_> = usable.collect();
    lines.dedup_by(|next, kept| next.at <= kept.at);
    let latest = lines.last().map_or(0.0, |seen| seen.at);
    let start =
        lines.first().map(|seen| seen.at).filter(|at| latest - at >= SHORTEST_HISTORY).ok_or(HistoryError::TooShort)?;

    let mostly = |has: fn(&Observation) -> bool| 2 * lines.iter().filter(|seen| has(seen)).count() > lines.len();
    let (counted, shows_busy) = (mostly(|seen| seen.completed.is_some()), mostly(|seen| seen.busy.is_some()));
    let (learned, estimated) = learn(&lines, settings);
    let mut scenario = Scenario { start, ..Scenario::new(settings.clone(), Load::default()) };
    let fullest =
        lines.iter().filter_map(|seen| Some(seen.busy? / f64::from(seen.ready.unwrap_or(seen.replicas).max(1))));
    let told = settings.slots.or(lines.iter().rev().find_map(|seen| seen.slots)).map(f64::from);
    let slots = told.or(learned.slots).or(fullest.reduce(f64::max).map(f64::ceil));
    scenario.slots = slots.map_or(scenario.slots, |slots| (slots.round() as u32).max(1));
    scenario.boot = learned.boot.or(settings.boot).unwrap_or(scenario.boot);
    let from_pace = learned.pace.map(|pace| f64::from(scenario.slots) / pace);
    let mean = job_length.or(mean_length(&lines)).or(from_pace).ok_or(HistoryError::PaceUnknown)?;
    scenario.job = JobLength { mean, ..scenario.job };

    let arrivals = if counted { count_arrivals(&lines, settings.kind) } else { estimated };
    let intervals = lines.windows(2).zip(arrivals);
    let add =
        |load: Load, (pair, count): (&[&Observation], f64)| load.spread(pair[0].at - start, pair[1].at - start, count);
    scenario.load = intervals.fold(Load::none(latest - start), add);
    let beat =
        lines.iter().rev().find_map(|seen| Some(seen.busy_lag.filter(|&lag| lag > 0.0)? / Signals::BEATS_OF_LAG));
    scenario.signals = match (counted, shows_busy) {
        (true, true) => beat.filter(|_| settings.kind == Kind::Worker).map_or(Signals::Exact, Signals::Heartbeat),
        (true, false) => Signals::QueueTimes,
        _ if !mostly(|seen| seen.wait_ms.is_some()) => Signals::DepthOnly,
        _ if !mostly(|seen| seen.waiting.is_some()) => Signals::AgeOnly,
        _ => Signals::DepthAndAge,
    };
    let mut steps: Vec<_> = lines.windows(2).map(|pair| pair[1].at - pair[0].at).collect();
    let middle = steps.len() / 2;
    let step = steps.select_nth_unstable_by(middle, f64::total_cmp).1.round().max(1.0);
    scenario.step = step..=step;
    scenario.change_interval = lines.last().and_then(|seen| seen.change_interval);
    Ok(History { scenario, counted })
}

/// What `auto` makes of the lines: the service, and the arrivals between each line and the next.
fn learn(lines: &[&Observation], settings: &Settings) -> (Learned, Vec<f64>) {
    // A service under another rule may have no promise, and what is learned does not depend on it.
    let max_wait = settings.max_wait.or(Some(30.0));
    let mut policy = Policy::new(Settings { rule: Rule::Auto, max_wait, ..settings.clone() });
    let arrivals = lines.windows(2).map(|pair| {
        policy.decide(&Observation { rule: None, ..pair[1].clone() });
        policy.learned().rate.zip(step(pair)).map_or(0.0, |(rate, seconds)| rate * seconds)
    });
    let arrivals = arrivals.collect();
    (policy.learned(), arrivals)
}

fn step(pair: &[&Observation]) -> Option<f64> {
    Some(pair[1].at - pair[0].at).filter(|&seconds| seconds <= LONGEST_STEP)
}

/// By Little's law.
fn mean_length(lines: &[&Observation]) -> Option<f64> {
    let both = lines.windows(2).filter_map(|pair| Some((pair[1].busy? * step(pair)?, pair[1].completed?)));
    let (busy, completed) = both.fold((0.0, 0.0), |sums, (busy, completed)| (sums.0 + busy, sums.1 + completed as f64));
    (busy > 0.0 && completed > 0.0).then(|| busy / completed)
}

/// The arrivals between each line and the next: the jobs that started, and the growth of the queue.
fn count_arrivals(lines: &[&Observation], kind: Kind) -> Vec<f64> {
    let growth =
        |before: Option<f64>, after: Option<f64>| before.zip(after).map_or(0.0, |(before, after)| after - before);
    let mut arrivals: Vec<f64> = Vec::with_capacity(lines.len());
    for (index, pair) in lines.windows(2).enumerate() {
        let [before, after] = [pair[0], pair[1]];
        arrivals.push(growth(before.waiting.map(|jobs| jobs as f64), after.waiting.map(|jobs| jobs as f64)));
        // A heartbeat or a report tells of all the time since the one before it.
        let lumps = kind == Kind::Web && after.throughput.is_some();
        let lag = after.busy_lag.unwrap_or(if lumps { REPORT_INTERVAL } else { 0.0 });
        let first = lines[..index].partition_point(|seen| seen.at < after.at - lag).max(index.saturating_sub(100));
        let started = after.completed.unwrap_or(0) as f64 + growth(before.busy, after.busy);
        let rate = started / (after.at - lines[first].at);
        (first..=index).for_each(|place| arrivals[place] += rate * (lines[place + 1].at - lines[place].at));
    }
    // Figures that trail the queue can make an interval negative. The next ones make up for it, but not for the
    // thousands of jobs of a queue that somebody cleared.
    let (mut owed, mut owed_since) = (0.0, 0.0);
    for (count, line) in arrivals.iter_mut().zip(lines) {
        if owed == 0.0 || line.at - owed_since > 6.0 * REPORT_INTERVAL {
            (owed, owed_since) = (0.0, line.at);
        }
        (*count, owed) = ((*count - owed).max(0.0), (owed - *count).max(0.0));
    }
    arrivals
}
