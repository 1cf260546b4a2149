//! `tidegate status`.

use crate::client::Server;
use crate::options::Format;
use crate::output::{plain, seconds, table};
use crate::say;
use std::process::ExitCode;
use tidegate_control::ServiceStatus;

/// Show every service's count and state, problems first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  TIDEGATE_TOKEN=... tidegate status")]
pub struct Args {
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut services: Vec<ServiceStatus> = crate::runtime().block_on(args.server.get(&["services"]))?;
    services.sort_by_key(|service| service.state);
    let header = ["SERVICE", "STATE", "REPLICAS", "READY", "TARGET", "LIMITS", "WAITING", "WAIT", "PROMISE"];
    args.format.print(&services, || {
        say!("{}", table(header, services.iter().map(row)));
        let notes: Vec<String> = services.iter().flat_map(notes).collect();
        if !notes.is_empty() {
            say!("\n{}", notes.join("\n"));
        }
    })
}

fn notes(service: &ServiceStatus) -> impl Iterator<Item = String> {
    let problems = service.problems.iter().map(|problem| ("problem", &problem.message));
    let all = problems.chain(service.warnings.iter().map(|warning| ("warning", warning)));
    all.map(|(label, text)| format!("{label}: {}: {}", service.name, plain(text)))
}

fn row(service: &ServiceStatus) -> [String; 9] {
    let known = |figure: Option<String>| figure.unwrap_or_else(|| "-".into());
    let time = |ms: Option<f64>| known(ms.map(|ms| seconds(ms / 1000.0)));
    [
        service.name.clone(),
        format!("{}{}", service.state.name(), if service.dry_run { " (dry run)" } else { "" }),
        service.replicas.to_string(),
        known(service.ready.map(|ready| ready.to_string())),
        service.decision.target.to_string(),
        format!("{} to {}", service.limits.min, service.limits.max),
        known(service.observation.waiting.map(|waiting| waiting.to_string())),
        time(service.observation.wait_ms),
        time(service.limits.max_wait_ms),
    ]
}
