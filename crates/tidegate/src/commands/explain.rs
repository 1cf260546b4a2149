//! `tidegate explain`.

use crate::client::Server;
use crate::options::Format;
use crate::output::{plain, seconds, table};
use crate::say;
use std::process::ExitCode;
use tidegate_control::ServiceStatus;
use tidegate_policy::{Kind, Learned, Observation};

/// Say why a service has its count, in words and numbers
#[derive(clap::Args)]
#[command(after_help = "Example:\n  TIDEGATE_TOKEN=... tidegate explain worker")]
pub struct Args {
    /// The service to explain
    service: String,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let service: ServiceStatus = crate::runtime().block_on(args.server.get(&["services", &args.service]))?;
    args.format.print(&service, || explain(&service))
}

fn explain(service: &ServiceStatus) {
    let ServiceStatus { name, replicas, decision, limits, .. } = service;
    let ready = service.ready.map(|ready| format!(", {ready} ready")).unwrap_or_default();
    let place = service.platform.as_ref().map(|platform| format!(" on {}", plain(platform))).unwrap_or_default();
    say!(
        "{name} ({}) has {replicas} replica{}{ready}{place}.\n",
        service.state.name(),
        if *replicas == 1 { "" } else { "s" }
    );

    let line = |label: &str, text: &str| say!("{label:<9}{}", plain(text));
    let age = service.data_at.map(|at| format!("{} ago", seconds((service.at - at).max(0.0))));
    line("Saw", &list(figures(service.kind, &service.observation).into_iter().chain([age]), "nothing yet"));
    line("Wants", &format!("{}: {}", decision.target, decision.reason));
    service.holds.iter().for_each(|hold| line("But", hold));
    match (service.dry_run, service.count == *replicas) {
        (true, _) => line("So", "nothing is changed: it only advises"),
        (false, true) => line("So", &format!("it stays at {replicas}")),
        (false, false) => line("So", &format!("it is being set to {}", service.count)),
    }
    let settings = [
        Some(format!("{} to {} replicas, by the rule {}", limits.min, limits.max, limits.rule)),
        limits.max_wait_ms.map(|ms| format!("work may wait {}", seconds(ms / 1000.0))),
        (!limits.schedules.is_empty()).then(|| format!("under the schedule {}", limits.schedules.join(" and "))),
        (!service.overridden.is_empty()).then(|| format!("with {} overridden", service.overridden.join(" and "))),
    ];
    line("Limits", &list(settings, ""));
    line("Learned", &list(lessons(&service.learned), "nothing yet"));
    service.problems.iter().for_each(|problem| line("Problem", &problem.message));
    service.warnings.iter().for_each(|warning| line("Warning", warning));
    service.exceptions.iter().take(1).for_each(|exception| line("Agent", &exception.message));

    if !service.queues.is_empty() {
        let known = |figure: Option<u64>| figure.map_or("-".into(), |figure| figure.to_string());
        let rows = service.queues.iter().map(|(name, queue)| {
            let name = format!(
                "{}{}",
                if name.is_empty() { "(no queue)" } else { name },
                if queue.paused { " (paused)" } else { "" }
            );
            let oldest = queue.wait_ms.map_or("-".into(), |ms| seconds(ms as f64 / 1000.0));
            let at_least =
                |is_bound: bool, figure: String| if is_bound { format!("at least {figure}") } else { figure };
            [
                name,
                at_least(queue.capped, known(queue.waiting)),
                at_least(queue.wait_is_lower_bound, oldest),
                known(queue.busy),
                known(queue.due),
            ]
        });
        say!("\n{}", table(["QUEUE", "WAITING", "OLDEST", "RUNNING", "DUE"], rows));
    }
}

fn list(parts: impl IntoIterator<Item = Option<String>>, if_empty: &str) -> String {
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    if parts.is_empty() { if_empty.into() } else { parts.join(", ") }
}

fn figures(kind: Kind, seen: &Observation) -> [Option<String>; 7] {
    let wait = if kind == Kind::Web { "p95 queue time" } else { "oldest" };
    [
        seen.failed.clone(),
        seen.waiting.map(|waiting| format!("{}{waiting} waiting", if seen.capped { "at least " } else { "" })),
        seen.wait_ms.map(|ms| format!("{wait} {}", seconds(ms / 1000.0))),
        seen.busy.map(|busy| format!("{} in flight", (busy * 10.0).round() / 10.0)),
        seen.completed.map(|completed| format!("{completed} finished")),
        seen.late.map(|late| format!("{late} late")),
        seen.due.filter(|&due| due > 0).map(|due| format!("{due} due")),
    ]
}

fn lessons(learned: &Learned) -> [Option<String>; 7] {
    [
        learned.boot.map(|boot| format!("a replica boots in {}", seconds(boot))),
        learned.slots.map(|slots| format!("runs {slots:.0} at once")),
        learned.pace.map(|pace| format!("finishes {pace:.2} a second")),
        learned.job_length.map(|length| format!("each takes {}", seconds(length))),
        learned.rate.map(|rate| format!("{rate:.2} arrive a second")),
        learned.period.map(|period| format!("the load repeats every {}", seconds(period))),
        learned.plateau.map(|count| format!("more than {count} replicas do not help")),
    ]
}
