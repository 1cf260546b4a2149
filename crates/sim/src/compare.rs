//! `auto` beside the other rules and a fixed fleet, on the very same jobs.

mod search;
mod text;

use crate::{Job, JobLength, Load, Outcome, Scenario, Summary, Unfit};
use search::Search;
use serde::Serialize;
use tidegate_policy::{Kind, Rule, Settings};

/// The points of each line of a chart.
const POINTS: usize = 480;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub inputs: Inputs,
    /// `auto`, `backlog`, `band` and `fixed`, and then `current` if the service has another rule than `auto`.
    pub results: Vec<Entry>,
    /// The replicas that the arriving work would keep busy, in equal slices of the run.
    #[serde(skip)]
    pub(crate) work: Vec<f64>,
}

/// What was simulated. Times are in seconds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Inputs {
    /// Where the load came from.
    pub load: String,
    pub seconds: f64,
    pub jobs: usize,
    pub kind: Kind,
    pub max_wait: f64,
    pub objective: f64,
    pub min: u32,
    pub max: u32,
    pub slots: u32,
    pub boot: f64,
    pub job_length: JobLength,
    pub grace: Option<f64>,
    pub price_per_hour: Option<f64>,
    pub seed: u64,
    /// The Unix time of the start.
    pub start: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub name: &'static str,
    /// The lines of the configuration file that give this result.
    pub settings: String,
    /// Whether no more work was late than the objective allows.
    pub kept: bool,
    #[serde(flatten)]
    pub summary: Summary,
    /// In the currency of the price.
    pub cost: Option<f64>,
    /// Equal slices of the run.
    #[serde(skip)]
    pub(crate) slices: Vec<Summary>,
}

/// Runs `auto` as the service is set, and each peer with its cheapest settings that keep the same promise.
///
/// `progress` is told, from several threads, of each further share of the whole that is done.
pub fn compare(
    scenario: &Scenario,
    price_per_hour: Option<f64>,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<Comparison, Unfit> {
    let max_wait = scenario.settings.max_wait.ok_or(Unfit::NoPromise)?;
    let jobs = scenario.jobs()?;
    let Settings { kind, objective, min, max, ref rule, .. } = scenario.settings;
    // Each trial copies the scenario, and has no more use for a load whose jobs are drawn.
    let bare = Scenario { load: Load::none(scenario.load.seconds()), ..scenario.clone() };
    let search = Search::new(&bare, &jobs, max_wait, progress);
    let found = std::thread::scope(|threads| {
        let own = threads.spawn(|| {
            let current = (*rule != Rule::Auto).then(|| ("current", search.as_set(rule.clone(), 0.0)));
            (search.as_set(Rule::Auto, search::AUTO_SHARE), current)
        });
        let fixed = search.fixed();
        let (search, enough) = (&search, fixed.0.settings.min);
        let band = threads.spawn(move || search.band(enough));
        let (backlog, band) = (search.backlog(enough), band.join().expect("a search that does not panic"));
        let (auto, current) = own.join().expect("a run that does not panic");
        [("auto", auto), ("backlog", backlog), ("band", band), ("fixed", fixed)].into_iter().chain(current)
    });

    let seconds = scenario.load.seconds();
    let entry = |(name, (tried, outcome)): (&'static str, (Scenario, Outcome))| {
        let summary = outcome.summary();
        Entry {
            name,
            settings: text::settings(name, &tried.settings),
            kept: search.keeps(outcome.totals.late),
            cost: price_per_hour.map(|price| price * summary.replica_hours),
            summary,
            slices: slices(seconds).map(|slice| outcome.between(slice)).collect(),
        }
    };
    let results = found.map(entry).collect();
    let Scenario { slots, boot, job: job_length, grace, seed, start, .. } = *scenario;
    let work = slices(seconds).map(|slice| work(&jobs, slice, slots)).collect();
    let (load, jobs) = (scenario.name.clone(), jobs.len());
    let inputs = Inputs {
        load,
        seconds,
        jobs,
        kind,
        max_wait,
        objective,
        min,
        max,
        slots,
        boot,
        job_length,
        grace,
        price_per_hour,
        seed,
        start,
    };
    Ok(Comparison { inputs, results, work })
}

/// A `max` that a load does not press against: twice what its busiest minute keeps busy, and ten more.
pub fn ample_max(scenario: &Scenario) -> Result<u32, Unfit> {
    let jobs = scenario.jobs()?;
    let minutes = (0..=(scenario.load.seconds() / 60.0) as u32).map(|minute| f64::from(minute) * 60.0);
    let peak = minutes.map(|start| work(&jobs, start..start + 60.0, scenario.slots)).fold(0.0, f64::max);
    Ok(((2.0 * peak).ceil() as u32).saturating_add(10).max(scenario.settings.min).min(Scenario::MOST_REPLICAS))
}

/// The fleet that a rule finds at the start: one that does the first minutes' work with a little to spare.
pub(crate) fn opening_fleet(jobs: &[Job], slots: u32, settings: &Settings) -> u32 {
    ((work(jobs, 0.0..120.0, slots) / 0.7).ceil() as u32).max(settings.min).min(settings.max)
}

fn slices(seconds: f64) -> impl Iterator<Item = std::ops::Range<f64>> {
    let width = slice_width(seconds);
    (0..(seconds / width).ceil() as u32)
        .map(move |place| f64::from(place) * width..seconds.min(f64::from(place + 1) * width))
}

/// A multiple of ten seconds, so that steps fall on the edges.
pub(crate) fn slice_width(seconds: f64) -> f64 {
    (seconds / POINTS as f64 / 10.0).ceil() * 10.0
}

/// The replicas that the jobs of a period would keep busy throughout it.
fn work(jobs: &[Job], period: std::ops::Range<f64>, slots: u32) -> f64 {
    let before = |time: f64| jobs.partition_point(|job| job.arrives < time);
    let seconds =
        jobs[before(period.start)..before(period.end)].iter().fold(0.0, |sum, job| sum + f64::from(job.length));
    seconds / f64::from(slots) / (period.end - period.start)
}
