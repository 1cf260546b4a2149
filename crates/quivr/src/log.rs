//! quivr-autoscaler's log: one JSON object a line on standard output, with its keys in a fixed order.

use crate::go_duration;
use crate::settings::Settings;
use crate::step::Report;
use serde_json::{Value, json};
use std::io::Write;

pub fn disabled() {
    write("INFO", "autoscaler disabled", []);
}

pub fn stopped(error: &str) {
    write("ERROR", "autoscaler stopped", [("error", json!(error))]);
}

pub fn started(settings: &Settings) {
    let fields = [
        ("backend", json!(settings.target.backend())),
        ("queue", json!(settings.queue)),
        ("min", json!(settings.bounds.min)),
        ("max", json!(settings.bounds.max)),
        ("documents_per_replica", json!(settings.rule.per_replica)),
        ("downscale_window", json!(go_duration::format(settings.rule.downscale_window.0))),
        ("interval", json!(go_duration::format(settings.interval))),
        ("min_scale_interval", json!(go_duration::format(settings.rule.min_scale_interval.0))),
    ];
    write("INFO", "autoscaler started", fields);
}

pub fn decision(report: &Report) {
    let count = |count: Option<u32>| json!(count.map_or(-1, i64::from));
    let fields = [
        ("outcome", json!(report.outcome)),
        ("waiting", report.waiting.map_or(json!(-1), Value::from)),
        ("current", count(report.current)),
        ("target", count(report.target)),
        ("applied", count(report.applied)),
    ];
    let error = report.error.as_ref().map(|error| ("error", json!(error)));
    write(if error.is_some() { "WARN" } else { "INFO" }, "autoscaling decision", fields.into_iter().chain(error));
}

fn write(level: &str, message: &str, fields: impl IntoIterator<Item = (&'static str, Value)>) {
    let first = [("time", json!(jiff::Timestamp::now())), ("level", json!(level)), ("msg", json!(message))];
    let members: Vec<String> =
        first.into_iter().chain(fields).map(|(key, value)| format!("\"{key}\":{value}")).collect();
    // Scaling matters more than a log that nobody reads.
    let _ = writeln!(std::io::stdout(), "{{{}}}", members.join(","));
}
