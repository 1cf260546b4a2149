//! `tidegate simulate`.

mod progress;
mod world;

use crate::options::ConfigFile;
use crate::say;
use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::path::PathBuf;
use std::process::ExitCode;
use tidegate_sim::{Comparison, Shape};
use tidegate_wire::setting::Duration;

/// See what auto would cost on a load, beside backlog, band and a fixed fleet
///
/// It runs the real policy and guards job by job, and changes nothing. The other rules get their cheapest settings that
/// keep the promise on this very load.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tidegate simulate --shape spikes --max-wait 1m --price 0.07
  tidegate simulate --csv jobs.csv --slots 10 --boot 45s --job-length 2s --html chart.html
  tidegate simulate worker")]
pub struct Args {
    /// A service of the configuration: its settings and, unless another load is given, its stored history
    service: Option<String>,
    #[command(flatten)]
    config: ConfigFile,
    /// The same seed gives the same result
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Also write a self-contained chart
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    fleet: FleetArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
struct LoadArgs {
    /// A built-in load [default without a service: daily]
    #[arg(long, value_parser = shapes(), conflicts_with = "csv")]
    shape: Option<Shape>,
    /// Arrivals: a time for each job, or a time and a count for each interval; - is standard input
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// The CSV's column of times, if its header is not recognised
    #[arg(long, value_name = "NAME", requires = "csv")]
    time_column: Option<String>,
    /// The CSV's column of counts, or `none` if each row is one job
    #[arg(long, value_name = "NAME", requires = "csv")]
    count_column: Option<String>,
    /// How much to simulate, from the start [default: a shape's first day, or all the data]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| seconds(text, 60.0))]
    duration: Option<f64>,
    /// Scale the load to about this many jobs in all
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    jobs: Option<u64>,
    /// Multiply the load by this
    #[arg(long, value_name = "FACTOR", conflicts_with = "jobs", value_parser = |text: &str| number(text, 1e-9, 1e9))]
    scale: Option<f64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Service (each replaces what the configuration or the history says)")]
struct FleetArgs {
    /// Whether replicas share a queue or are routed requests [default: worker]
    #[arg(long, conflicts_with = "service")]
    kind: Option<KindArg>,
    /// The promise [default: 30s, or 250ms for web]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| seconds(text, 0.001))]
    max_wait: Option<f64>,
    /// The share of work that must keep it [default: 0.99]
    #[arg(long, value_name = "SHARE", value_parser = |text: &str| number(text, 0.5, 0.9999))]
    objective: Option<f64>,
    /// The fewest replicas [default: 1]
    #[arg(long, value_name = "COUNT")]
    min: Option<u32>,
    /// The most replicas [default: well above the load's peak]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    max: Option<u32>,
    /// The jobs that one replica runs at once [default: 5]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    slots: Option<u32>,
    /// From ordering a replica until it takes work [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| seconds(text, 0.0))]
    boot: Option<f64>,
    /// The mean length of a job [default: 4s, or 400ms for web]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| seconds(text, 0.0001))]
    job_length: Option<f64>,
    /// How lengths vary: at 0 all are alike, and at 1 one in a hundred takes six times the mean [default: 1]
    #[arg(long, value_name = "SIGMA", value_parser = |text: &str| number(text, 0.0, 3.0))]
    job_spread: Option<f64>,
    /// What the source can see [default: exact]
    #[arg(long)]
    signals: Option<SignalsArg>,
    /// The time between heartbeats, or between a stock agent's reports
    #[arg(long, value_name = "TIME", default_value = "10s", requires = "signals", value_parser = |text: &str| seconds(text, 1.0))]
    every: f64,
    /// The time that a removed worker's jobs have to end, which the guards then protect [default: all they need]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| seconds(text, 0.0))]
    grace: Option<f64>,
    /// The platform lets tidegate choose which replica to remove
    #[arg(long)]
    removes_idle: bool,
    /// What one replica costs an hour, in any currency
    #[arg(long, value_name = "AMOUNT", value_parser = |text: &str| number(text, 0.0, 1e9))]
    price: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum KindArg {
    Worker,
    Web,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SignalsArg {
    /// The queue and the work in flight, each second
    Exact,
    /// The queue each second, and each replica's work at its heartbeats, as from Sidekiq
    Heartbeat,
    /// In reports, the queue's depth and age or the requests' queue times, as from a stock agent
    Stock,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (scenario, price) = world::build(&args)?;
    let comparison = progress::showing(|advance| tidegate_sim::compare(&scenario, price, advance))?;
    // The chart comes first, because a closed pipe ends the program; a failure to write it must not lose the table.
    let written = args.html.as_ref().map(|path| {
        std::fs::write(path, comparison.html()).with_context(|| format!("cannot write the chart to {}", path.display()))
    });
    if args.json {
        say!("{}", serde_json::to_string_pretty(&comparison)?);
    } else {
        print_table(&comparison);
    }
    written.transpose().map(|_| ExitCode::SUCCESS)
}

fn print_table(comparison: &Comparison) {
    comparison.introduction().iter().for_each(|line| say!("{}", crate::output::plain(line)));
    say!("\n{}\n\n{}", crate::output::table(Comparison::COLUMNS, comparison.rows()), comparison.verdict());
    comparison.cautions().iter().for_each(|line| say!("{line}"));
    say!("\nSettings (for backlog, band and fixed, the cheapest found with hindsight):");
    comparison.results.iter().for_each(|entry| say!("  {:<8} {}", entry.name, entry.settings));
}

fn shapes() -> impl TypedValueParser<Value = Shape> {
    let named = |name: String| Shape::ALL.into_iter().find(|shape| shape.name() == name).ok_or("no such shape");
    PossibleValuesParser::new(Shape::ALL.map(Shape::name)).try_map(named)
}

fn seconds(text: &str, least: f64) -> Result<f64, String> {
    let seconds = text.parse::<Duration>().map_err(|error| error.to_string())?.seconds();
    if seconds < least { Err(format!("it must be at least {least}s")) } else { Ok(seconds) }
}

fn number(text: &str, least: f64, most: f64) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("it must be a number from {least} to {most}"))
}
