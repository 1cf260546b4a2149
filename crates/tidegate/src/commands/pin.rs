//! `tidegate pin`.

use crate::client::Server;
use crate::options::Format;
use crate::output::time;
use crate::say;
use reqwest::Method;
use std::process::ExitCode;
use tidegate_server::{PinRequest, ServiceSettings};
use tidegate_wire::setting::Duration;

/// Hold a service at a count for a time
///
/// Budgets still cap it, and it still waits for running jobs before it shrinks.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate pin worker 8 --for 2h\n  tidegate pin worker --clear")]
pub struct Args {
    /// The service
    service: String,
    /// The count, up to the service's max
    #[arg(required_unless_present = "clear")]
    count: Option<u32>,
    /// How long to hold it
    #[arg(long = "for", value_name = "DURATION", default_value = "1h")]
    length: Duration,
    /// End the pin now
    #[arg(long, conflicts_with_all = ["count", "length"])]
    clear: bool,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    format: Format,
}

pub fn run(Args { service, count, length, server, format, .. }: Args) -> anyhow::Result<ExitCode> {
    let method = if count.is_some() { Method::PUT } else { Method::DELETE };
    let request = count.map(|count| PinRequest { count, length });
    let settings: ServiceSettings =
        crate::runtime().block_on(server.call(method, &["services", &service, "pin"], &request))?;
    let paused = if settings.paused || settings.all_paused {
        " It is paused, so its count stays until it is resumed."
    } else {
        ""
    };
    format.print(&settings, || match settings.pin {
        Some(pin) => say!("{service} is pinned to {} until {}.{paused}", pin.count, time(pin.until)),
        None => say!("{service} is not pinned."),
    })
}
