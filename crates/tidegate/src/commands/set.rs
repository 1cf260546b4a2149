//! `tidegate set`.

use crate::client::Server;
use crate::options::Format;
use crate::output::{seconds, table};
use crate::say;
use reqwest::Method;
use serde_json::{Map, Value};
use std::process::ExitCode;
use tidegate_control::OVERRIDABLE;
use tidegate_server::ServiceSettings;

/// Override a service's settings, or show them
///
/// The keys are min, max, max_wait, rule, schedule and dry_run, with values as in the file. An override is stored, and
/// lapses when its key changes in the file.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate set worker max=12 max_wait=1m --preview\n  \
    tidegate set worker 'rule={backlog={per_replica=100}}'\n  tidegate set worker --reset max")]
pub struct Args {
    /// The service
    service: String,
    /// The settings to override
    #[arg(value_name = "KEY=VALUE", value_parser = setting)]
    settings: Vec<(String, Value)>,
    /// Go back to the file's value of this key
    #[arg(long, value_name = "KEY", value_parser = OVERRIDABLE)]
    reset: Vec<String>,
    /// Save nothing; replay the last day with and without the change
    #[arg(long)]
    preview: bool,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    format: Format,
}

/// The shell takes the quotes off `max_wait="1m"`, so what is not a TOML value is a string.
fn setting(text: &str) -> Result<(String, Value), String> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as max=12")?;
    let parsed = toml::de::ValueDeserializer::parse(value.trim()).and_then(serde::Deserialize::deserialize);
    match parsed {
        Ok(parsed) => Ok((key.trim().into(), parsed)),
        Err(error) if value.contains(['{', '[']) => Err(error.message().into()),
        Err(_) => Ok((key.trim().into(), value.trim().into())),
    }
}

pub fn run(Args { service, settings, reset, preview, server, format }: Args) -> anyhow::Result<ExitCode> {
    let changes: Map<_, _> = reset.into_iter().map(|key| (key, Value::Null)).chain(settings).collect();
    if preview {
        let preview: Value =
            crate::runtime().block_on(server.call(Method::POST, &["services", &service, "preview"], &changes))?;
        return format.print(&preview, || print_preview(&preview));
    }
    let method = if changes.is_empty() { Method::GET } else { Method::PATCH };
    let settings: ServiceSettings =
        crate::runtime().block_on(server.call(method, &["services", &service, "settings"], &changes))?;
    let shown = |value: &Value| {
        value.as_str().map_or_else(|| if value.is_null() { "-".into() } else { value.to_string() }, str::to_owned)
    };
    let row = |key: &str| {
        let in_file =
            settings.overridden.iter().any(|overridden| overridden == key).then(|| shown(&settings.file[key]));
        [key.into(), shown(&settings.values[key]), in_file.unwrap_or_default()]
    };
    format.print(&settings, || say!("{}", table(["KEY", "IN FORCE", "OVERRIDES"], OVERRIDABLE.map(row))))
}

fn print_preview(preview: &Value) {
    let row = |plan: &str| {
        let figure = |name: &str| preview[plan][name].as_f64().unwrap_or_default();
        let money = preview["price_per_hour"]
            .as_f64()
            .map_or("-".into(), |price| format!("{:.2}", price * figure("replica_hours")));
        let late = format!("{:.2}%", 100.0 * figure("late_share"));
        [
            plan.into(),
            format!("{:.2}", figure("replica_hours")),
            money,
            late,
            seconds(figure("p99_wait")),
            figure("changes").to_string(),
        ]
    };
    say!("Estimates for the last {}; nothing was saved.\n", seconds(preview["seconds"].as_f64().unwrap_or_default()));
    say!(
        "{}",
        table(["SETTINGS", "REPLICA-HOURS", "MONEY", "LATE", "P99 WAIT", "CHANGES"], ["current", "proposed"].map(row))
    );
}
