//! The applications under test, and what their jobs wrote down.

use crate::TIDEGATE;
use serde_json::Value;
use std::io::Write;
use std::process::{Command, Stdio};
use tidegate_testkit::{Signal, Tidegate, run};

pub const APPS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scaling/apps");

/// A server that is not started yet, whose workers and producers share a journal and `variable`.
pub fn application(config: &str, variable: &str, url: &str) -> Tidegate {
    let tidegate = Tidegate::new(TIDEGATE, &config.replace("APPS", APPS)).env(variable, url);
    let journal = tidegate.folder().join("journal");
    std::fs::write(&journal, "").unwrap();
    tidegate.env("JOURNAL", journal.to_str().unwrap())
}

/// Runs one of the Ruby applications in the server's environment.
pub fn ruby(tidegate: &Tidegate, app: &str, arguments: &[&str]) {
    let like = tidegate.command(&[]);
    let environment = like.get_envs().filter_map(|(name, value)| Some((name, value?)));
    run(Command::new("ruby").arg(format!("{APPS}/{app}.rb")).args(arguments).envs(environment));
}

/// Each job that has reached `event`, with the time, in order of name.
pub fn journal(tidegate: &Tidegate, event: &str) -> Vec<(String, f64)> {
    let text = std::fs::read_to_string(tidegate.folder().join("journal")).unwrap();
    let entries = text.lines().filter_map(|line| line.strip_prefix(event)?.trim().split_once(' '));
    let mut entries: Vec<(String, f64)> = entries.map(|(name, at)| (name.into(), at.parse().unwrap())).collect();
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    entries
}

/// A job that was cut short would have started twice, or never ended.
#[track_caller]
pub fn assert_each_ran_once(tidegate: &Tidegate, jobs: usize) {
    let names = |event| journal(tidegate, event).into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    let mut ended = names("end");
    assert_eq!(names("start"), ended);
    ended.dedup();
    assert_eq!((ended.len(), names("end").len()), (jobs, jobs));
}

/// The stored observations, without the snapshots.
pub fn history(tidegate: &Tidegate, service: &str) -> Vec<Value> {
    json_lines(&tidegate.run(&["export", service])).into_iter().filter(|line| line.get("snapshot").is_none()).collect()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Stops the server, and checks that `export | decide` gives each target that it chose.
#[track_caller]
pub fn assert_replays(tidegate: &mut Tidegate, service: &str) {
    assert!(tidegate.stop(Signal::TERM).success());
    let mut exported = tempfile::tempfile().unwrap();
    exported.write_all(tidegate.run(&["export", service]).as_bytes()).unwrap();
    std::io::Seek::rewind(&mut exported).unwrap();
    let replayed = json_lines(&run(tidegate.command(&["decide", service]).stdin(Stdio::from(exported))));
    let targets =
        |lines: &[Value]| lines.iter().map(|line| (line["at"].as_f64(), line["target"].as_u64())).collect::<Vec<_>>();
    assert!(!replayed.is_empty());
    assert_eq!(targets(&replayed), targets(&history(tidegate, service)));
}

pub fn count_is(count: u64) -> impl Fn(&Value) -> bool {
    move |state| state["replicas"] == count
}
