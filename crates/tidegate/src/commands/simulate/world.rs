//! The scenario that the arguments describe: defaults, then the configuration, then the data, then the options.

use super::{Args, FleetArgs, KindArg, SignalsArg};
use anyhow::{Context, ensure};
use std::path::Path;
use tidegate_config::{Config, Service};
use tidegate_policy::{Kind, Observation, Settings};
use tidegate_sim::arrivals::{self, Columns};
use tidegate_sim::{Load, Scenario, Shape, Signals, history};
use tidegate_store::{Entry, Store};

const DAY: f64 = 86_400.0;

/// The scenario, and the price of a replica-hour.
pub fn build(args: &Args) -> anyhow::Result<(Scenario, Option<f64>)> {
    let Args { load, fleet, .. } = args;
    let config = args.service.as_ref().map(|name| anyhow::Ok((name, args.config.load()?))).transpose()?;
    let service = config.as_ref().map(|(name, config)| config.service(name)).transpose()?.map(AsRef::as_ref);
    let settings = settings(service, fleet)?;

    let mut scenario = match (&load.csv, load.shape, &config) {
        (Some(path), ..) => from_csv(path, args, settings).with_context(|| format!("cannot use {}", path.display()))?,
        (None, None, Some((name, config))) => from_history(name, config, fleet, &settings)?,
        (None, shape, _) => from_shape(shape.unwrap_or(Shape::Daily), args, settings)?,
    };
    apply(fleet, &mut scenario);
    scenario.seed = args.seed;
    scenario.schedules = service.map(|service| service.schedule.clone()).unwrap_or_default();
    let platform = service.and_then(|service| service.platform.as_ref()).zip(args.service.as_ref());
    let change_interval = platform.and_then(|(platform, name)| platform.facts(name).change_interval);
    scenario.change_interval = change_interval.map(|interval| interval.as_secs_f64());
    let whole = std::mem::take(&mut scenario.load).truncated(load.duration.unwrap_or(f64::INFINITY));
    let to_total = load.jobs.map(|jobs| jobs as f64 / whole.expected_jobs().max(1.0));
    scenario.load = whole.scaled(load.scale.or(to_total).unwrap_or(1.0));
    if service.is_none() && fleet.max.is_none() {
        scenario.settings.max = tidegate_sim::ample_max(&scenario)?;
    }
    Ok((scenario, fleet.price.or(service.and_then(|service| service.price_per_hour))))
}

fn settings(service: Option<&Service>, fleet: &FleetArgs) -> anyhow::Result<Settings> {
    let base = match (service, fleet.kind) {
        (Some(service), _) => service.policy_settings(),
        (None, Some(KindArg::Web)) => Settings::new(Kind::Web, 0.25, Scenario::MOST_REPLICAS),
        (None, _) => Settings::new(Kind::Worker, 30.0, Scenario::MOST_REPLICAS),
    };
    let (min, max) = (fleet.min.unwrap_or(base.min), fleet.max.unwrap_or(base.max));
    ensure!(min <= max, "`min` is {min}, above the `max` of {max}: change --min or --max");
    let (max_wait, objective) = (fleet.max_wait.or(base.max_wait), fleet.objective.unwrap_or(base.objective));
    // A hint that contradicted the simulated world would only mislead the policy.
    let (slots, boot) =
        (base.slots.map(|hint| fleet.slots.unwrap_or(hint)), base.boot.map(|hint| fleet.boot.unwrap_or(hint)));
    Ok(Settings { min, max, max_wait, objective, slots, boot, ..base })
}

fn apply(fleet: &FleetArgs, scenario: &mut Scenario) {
    let is_web = scenario.settings.kind == Kind::Web;
    scenario.slots = fleet.slots.unwrap_or(scenario.slots);
    scenario.boot = fleet.boot.unwrap_or(scenario.boot);
    scenario.job.mean = fleet.job_length.unwrap_or(scenario.job.mean);
    scenario.job.spread = fleet.job_spread.unwrap_or(scenario.job.spread);
    (scenario.grace, scenario.chooses) = (fleet.grace.filter(|_| !is_web), fleet.removes_idle);
    (scenario.signals, scenario.step) = match fleet.signals {
        None => return,
        Some(SignalsArg::Exact) => (Signals::Exact, 1.0..=1.0),
        Some(SignalsArg::Heartbeat) => (Signals::Heartbeat(fleet.every), 1.0..=1.0),
        Some(SignalsArg::Stock) if is_web => (Signals::QueueTimes, fleet.every..=fleet.every),
        Some(SignalsArg::Stock) => (Signals::DepthAndAge, fleet.every..=fleet.every),
    };
}

fn from_shape(shape: Shape, args: &Args, settings: Settings) -> anyhow::Result<Scenario> {
    let mut scenario =
        Scenario { name: format!("The {} shape", shape.name()), ..Scenario::new(settings, Load::default()) };
    apply(&args.fleet, &mut scenario);
    Ok(shape.fill(scenario, args.load.duration.unwrap_or(DAY), args.seed)?)
}

fn from_csv(path: &Path, args: &Args, settings: Settings) -> anyhow::Result<Scenario> {
    let (time, count) = (args.load.time_column.clone(), args.load.count_column.clone());
    let columns = Columns { time, count, without_lengths: args.fleet.job_length.is_some() };
    let arrivals = match path == "-" {
        true => arrivals::read(std::io::stdin().lock(), &columns)?,
        false => arrivals::read(std::fs::File::open(path)?, &columns)?,
    };
    let mut scenario = Scenario::new(settings, arrivals.load);
    scenario.name = format!("The CSV ({})", arrivals.reading);
    scenario.start = arrivals.start.unwrap_or(scenario.start);
    scenario.job.mean = arrivals.job_length.unwrap_or(scenario.job.mean);
    Ok(scenario)
}

fn from_history(name: &str, config: &Config, fleet: &FleetArgs, settings: &Settings) -> anyhow::Result<Scenario> {
    let read = crate::runtime().block_on(observations(config.server.database.expose(), name));
    let history = read.and_then(|observations| Ok(history::rebuild(&observations, settings, fleet.job_length)?));
    let history =
        history.with_context(|| format!("cannot replay the history of `{name}` (--shape and --csv need none)"))?;
    let how = if history.counted { "" } else { " (arrivals estimated from its queue)" };
    Ok(Scenario { name: format!("The history of {name}{how}"), ..history.scenario })
}

async fn observations(database: &str, service: &str) -> anyhow::Result<Vec<Observation>> {
    let store = Store::open_existing(database).await?;
    let (mut export, mut observations) = (store.export(service, 0.0), Vec::new());
    while let Some(entry) = export.next().await? {
        if let Entry::Observation(recorded) = entry {
            observations.push(recorded.observation);
        }
    }
    Ok(observations)
}
