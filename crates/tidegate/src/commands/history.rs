//! `tidegate history`.

use crate::client::Server;
use crate::options::Format;
use crate::output::{seconds, table, time};
use crate::say;
use serde_json::Value;
use std::process::ExitCode;
use tidegate_store::{AuditRecord, ChangeRecord};
use tidegate_wire::setting::Duration;

/// Show a service's changes of count, its figures over time, or the audit log
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate history worker --since 6h\n  \
    tidegate history worker --figures --since 30d --csv > worker.csv\n  tidegate history --audit")]
pub struct Args {
    /// The service
    #[arg(required_unless_present = "audit")]
    service: Option<String>,
    /// Replicas, wait, backlog and cost over time, instead of the changes
    #[arg(long, conflicts_with = "audit")]
    figures: bool,
    /// Who changed which setting, instead of the changes
    #[arg(long)]
    audit: bool,
    /// How far back to go
    #[arg(long, value_name = "DURATION", default_value = "24h")]
    since: Duration,
    /// The most rows [default: 50, or 10,000 as CSV]
    #[arg(long)]
    limit: Option<u32>,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (server, service) = (&args.server, args.service.as_deref());
    let request = match service.filter(|_| !args.audit) {
        Some(name) => server
            .request(reqwest::Method::GET, &["services", name, if args.figures { "history" } else { "changes" }])?,
        None => server.request(reqwest::Method::GET, &["audit"])?.query(&[("subject", service)]),
    };
    let limit = args.limit.unwrap_or(if args.csv { 10_000 } else { 50 });
    let request = request.query(&[("since", args.since.to_string()), ("limit", limit.to_string())]);
    if args.csv {
        let text = crate::runtime()
            .block_on(async { anyhow::Ok(server.send(request.query(&[("format", "csv")])).await?.text().await?) })?;
        say!("{}", text.trim_end_matches('\n'));
        return Ok(ExitCode::SUCCESS);
    }
    let answer: Value = crate::runtime().block_on(server.json(request))?;
    let text = match () {
        () if args.audit => audit(serde::Deserialize::deserialize(&answer)?),
        () if args.figures => figures(&answer),
        () => changes(serde::Deserialize::deserialize(&answer)?),
    };
    args.format.print(&answer, || say!("{text}"))
}

fn changes(changes: Vec<ChangeRecord>) -> String {
    let row = |change: ChangeRecord| [time(change.at), format!("{} to {}", change.from, change.to), change.reason];
    table(["TIME", "COUNT", "REASON"], changes.into_iter().map(row))
}

fn audit(records: Vec<AuditRecord>) -> String {
    let row = |AuditRecord { at, actor, action, subject, before, after }| {
        [time(at), actor, action, subject, before.to_string(), after.to_string()]
    };
    table(["TIME", "WHO", "DID", "TO", "BEFORE", "AFTER"], records.into_iter().map(row))
}

fn figures(history: &Value) -> String {
    let number =
        |value: &Value| value.as_f64().map_or("-".into(), |number| ((number * 100.0).round() / 100.0).to_string());
    let row = |point: &Value| {
        let wait = point["wait_ms"].as_f64().map_or("-".into(), |ms| seconds(ms / 1000.0));
        let [replicas, ready, backlog, throughput] =
            ["replicas", "ready", "backlog", "throughput"].map(|name| number(&point[name]));
        [time(point["at"].as_f64().unwrap_or_default()), replicas, ready, wait, backlog, throughput]
    };
    let points = history["points"].as_array().into_iter().flatten().rev();
    let cost = &history["cost"];
    let with_money = |hours: &str, money: &str| match &cost[money] {
        Value::Null => format!("{} replica-hours", number(&cost[hours])),
        money => format!("{} replica-hours, costing {}", number(&cost[hours]), number(money)),
    };
    format!(
        "{}\n\nUsed: {}. A fixed fleet at the peak: {}. Late: {}.",
        table(["TIME", "REPLICAS", "READY", "WAIT", "BACKLOG", "DONE/S"], points.map(row)),
        with_money("replica_hours", "money"),
        with_money("fixed_replica_hours", "fixed_money"),
        cost["late_share"].as_f64().map_or("unknown".into(), |share| format!("{:.2}%", 100.0 * share)),
    )
}
