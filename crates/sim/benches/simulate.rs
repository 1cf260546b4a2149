//! A day of a million jobs, beside the time that it takes only to draw those jobs.

use std::fmt::Write;
use std::hint::black_box;
use std::time::Instant;
use tidegate_guards::schedule::{Limits, Schedule, in_force};
use tidegate_policy::{Backlog, Kind, Rule, Settings};
use tidegate_sim::{JobLength, Scenario, Shape, arrivals, compare, history};
use tidegate_testkit::bench::{report, time_per_call};

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

fn main() {
    let settings = Settings::new(Kind::Worker, 30.0, 50);
    let day = Scenario::new(settings.clone(), Shape::Daily.load(86_400.0, 1e6, 1));
    let (jobs, drawing) = timed(|| day.load.jobs(day.job, day.seed));
    let row = |what: &str, seconds: f64, goal: &str| {
        report(what, &format!("{seconds:.2} s"), &format!("drawing the jobs: {drawing:.2} s"), goal);
    };

    let backlog =
        Scenario { settings: Settings { rule: Rule::Backlog(Backlog::new(10)), ..settings.clone() }, ..day.clone() };
    row("simulate a day of a million jobs: backlog", timed(|| backlog.run()).1, "1 s");
    let (outcome, seconds) = timed(|| day.run());
    row("simulate a day of a million jobs: auto", seconds, "1 s");
    let job = JobLength { mean: 0.4, spread: 0.8 };
    let web = Scenario { settings: Settings::new(Kind::Web, 0.25, 50), job, ..day.clone() };
    row("simulate a day of a million requests: auto", timed(|| web.run()).1, "1 s");
    row(
        "compare four rules, with the search for peers' settings",
        timed(|| compare(&day, None, &|_| ()).unwrap()).1,
        "4 s",
    );

    let observations: Vec<_> = outcome.timeline.into_iter().map(|step| step.observation).collect();
    let preview =
        || history::preview(&observations, settings.clone(), Settings { min: 4, ..settings.clone() }).unwrap();
    row("preview a setting on that day's history", timed(preview).1, "3 s");

    let schedules = serde_json::json!([
        {"time_zone": "Europe/Paris", "days": "weekdays", "hours": "8-18", "min": 3},
        {"time_zone": "UTC", "cron": "30 2 1 * *", "length": "45m", "min": 8},
        {"time_zone": "America/New_York", "from": "2027-01-01", "until": "2027-01-29", "min": 12},
    ]);
    let schedules: Vec<Schedule> = serde_json::from_value(schedules).unwrap();
    let usual = Limits { min: 1, max: 50, max_wait: None };
    let call = time_per_call(1000, || drop(black_box(in_force(&schedules, black_box(day.start), 30.0, usual))));
    let step = format!("a simulated second: {:.1} µs", seconds * 1e6 / 86_400.0);
    report("the limits in force under three schedules", &format!("{call:.1?}"), &step, "10 µs");

    let mut file = String::from("enqueued_at,duration\n");
    for job in &jobs {
        let at = jiff::Timestamp::from_millisecond(((day.start + job.arrives) * 1000.0) as i64).unwrap();
        writeln!(file, "{at},{:.3}", job.length).unwrap();
    }
    let read = || arrivals::read(file.as_bytes(), &arrivals::Columns::default()).unwrap();
    let split = timed(|| csv::Reader::from_reader(file.as_bytes()).into_records().count()).1;
    let (figure, beside) = (format!("{:.2} s", timed(read).1), format!("only splitting its cells: {split:.2} s"));
    report("read a CSV of a million jobs", &figure, &beside, "1 s");
}
