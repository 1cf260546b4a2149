//! `tidegate simulate`, as its users run it.

use serde_json::{Value, json};
use std::process::Stdio;
use tidegate_policy::{Kind, Settings};
use tidegate_sim::{JobLength, Load, Scenario};
use tidegate_store::Store;
use tidegate_testkit::Tidegate;

const WORKER: &str = r#"
[service.worker]
kind = "worker"
max_wait = "45s"
min = 2
max = 12
price_per_hour = 0.25
rule.backlog = { per_replica = 20 }
source.sidekiq = { url = "redis://127.0.0.1:1" }
"#;

fn tidegate() -> Tidegate {
    Tidegate::new(env!("CARGO_BIN_EXE_tidegate"), WORKER)
}

fn words(line: &str) -> Vec<&str> {
    ["simulate"].into_iter().chain(line.split(' ')).collect()
}

fn simulate(tidegate: &Tidegate, line: &str) -> Value {
    serde_json::from_str(&tidegate.run(&words(&format!("{line} --json")))).unwrap()
}

#[test]
fn a_shape_needs_no_configuration_and_gives_a_table_and_a_chart() {
    let tidegate = tidegate();
    std::fs::remove_file(tidegate.folder().join("tidegate.toml")).unwrap();
    let line = words("--shape spikes --duration 2h --jobs 20000 --price 0.1 --html chart.html");
    let table = tidegate.run(&line);
    for start in ["The spikes shape: ", "RULE ", "auto ", "backlog ", "band ", "fixed "] {
        assert!(table.lines().any(|line| line.starts_with(start)), "{table}");
    }
    assert_eq!(table, tidegate.run(&line));
    assert!(std::fs::read_to_string(tidegate.folder().join("chart.html")).unwrap().contains("<svg"));
}

#[test]
fn the_settings_shown_are_valid_in_a_file_and_give_the_same_result() {
    let (tidegate, load) = (tidegate(), "worker --shape hourly --duration 2h");
    for peer in &simulate(&tidegate, load)["results"].as_array().unwrap()[1..3] {
        let settings = peer["settings"].as_str().unwrap().replacen(", ", "\n", 1);
        tidegate
            .write_config(&WORKER.replace("min = 2\n", "").replace("rule.backlog = { per_replica = 20 }", &settings));
        let current = &simulate(&tidegate, load)["results"][4];
        assert_eq!((&current["name"], &current["cost"]), (&json!("current"), &peer["cost"]), "{settings}");
    }
}

#[test]
fn a_spreadsheets_csv_meets_a_services_settings_and_the_options() {
    let tidegate = tidegate();
    let rows: String = (0..60).map(|minute| format!("31.01.2027 10:{minute:02};120\r\n")).collect();
    std::fs::write(tidegate.folder().join("jobs.csv"), format!("\u{feff}Time;Jobs\r\n{rows}")).unwrap();
    let output = simulate(&tidegate, "worker --csv jobs.csv --scale 2 --slots 10 --job-length 2s --job-spread 0");
    let (inputs, fixed) = (&output["inputs"], &output["results"][3]);
    assert_eq!(
        [&inputs["jobs"], &inputs["seconds"], &inputs["max_wait"]],
        [&json!(14_400), &json!(3600.0), &json!(45.0)]
    );
    assert_eq!([&fixed["replica_hours"], &fixed["cost"], &fixed["late_share"]], [2.0, 0.5, 0.0]);
}

#[tokio::test]
async fn a_services_stored_history_is_replayed() {
    let (tidegate, job) = (tidegate(), JobLength { mean: 2.0, spread: 1.0 });
    let past = Scenario::new(Settings::new(Kind::Worker, 45.0, 12), Load::steady(1200.0, 6.0));
    let past = Scenario { slots: 3, job, initial: 4, start: tidegate_testkit::now() - 1200.0, ..past }.run();
    let store = Store::open(&format!("sqlite:{}", tidegate.folder().join("tidegate.db").display())).await.unwrap();
    store.record_snapshot("worker", past.timeline[0].observation.at, "{}");
    past.timeline.iter().for_each(|step| store.record_observation("worker", &step.observation, step.count, None));
    store.close().await.unwrap();

    let inputs = &simulate(&tidegate, "worker")["inputs"];
    assert_eq!(inputs["slots"], 3);
    assert!(inputs["jobs"].as_u64().unwrap().abs_diff(past.summary().jobs as u64) < 20, "{inputs}");
    assert!((inputs["job_length"]["mean"].as_f64().unwrap() - 2.0).abs() < 0.1, "{inputs}");
}

#[test]
fn mistakes_say_what_to_do() {
    let tidegate = tidegate();
    std::fs::write(tidegate.folder().join("bad.csv"), "time,count\n0,5\n60,n/a\n").unwrap();
    let cases = [
        ("--boot 30", "write \"30s\""),
        ("--min 5 --max 2", "change --min or --max"),
        ("--jobs 999999999999", "--scale"),
        ("--duration 3000d", "the limit is 35"),
        ("--csv absent.csv", "absent.csv"),
        ("--csv bad.csv", "line 3: `n/a` is not a count"),
        ("wroker", "`worker`"),
        ("worker", "--shape and --csv need none"),
        ("--duration 1m --html no/such/chart.html", "cannot write the chart"),
    ];
    for (line, advice) in cases {
        let output = tidegate.command(&words(line)).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error.contains(advice), "{line}: {error}");
    }
    assert!(!tidegate.folder().join("tidegate.db").exists());
}

#[test]
fn a_closed_pipe_still_leaves_the_chart() {
    let (tidegate, (reader, writer)) = (tidegate(), std::io::pipe().unwrap());
    drop(reader);
    let mut command = tidegate.command(&words("--duration 10m --html chart.html"));
    assert!(command.stdout(writer).stderr(Stdio::null()).status().unwrap().success());
    assert!(tidegate.folder().join("chart.html").exists());
}
