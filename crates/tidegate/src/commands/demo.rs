//! `tidegate demo`: the real server and real worker processes, on a built-in queue.

mod load;
mod queue;
mod screen;
mod worker;

use anyhow::Context;
use queue::Queue;
use std::net::SocketAddr;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use tidegate_config::{Config, literal};
use tidegate_server::{Options, Server};
use tidegate_wire::setting::Duration;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

const SERVICE: &str = "worker";
const MAX_WAIT: Duration = Duration::from_secs(2);
const ANY_PORT: &str = "127.0.0.1:0";

/// Watch real worker processes follow a load that rises and falls
///
/// It runs the real server on a built-in queue, needs nothing else, and leaves nothing behind.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate demo --for 30s")]
pub struct Args {
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long = "for", value_name = "DURATION")]
    length: Option<Duration>,
    /// Be one of the demo's replicas, and take jobs from this address
    #[arg(long, hide = true)]
    worker_of: Option<SocketAddr>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.worker_of {
        Some(queue) => worker::work(queue)?,
        None => crate::runtime().block_on(demonstrate(args.length))?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn demonstrate(length: Option<Duration>) -> anyhow::Result<()> {
    let ended = end(length)?;
    let folder =
        tempfile::Builder::new().prefix("tidegate-demo-").tempdir().context("cannot make a temporary folder")?;
    let (queue, figures, jobs) =
        (Arc::<Queue>::default(), TcpListener::bind(ANY_PORT).await?, TcpListener::bind(ANY_PORT).await?);
    let config = config(folder.path(), figures.local_addr()?, jobs.local_addr()?)?;
    tokio::spawn(Arc::clone(&queue).serve_figures(figures));
    tokio::spawn(Arc::clone(&queue).serve_workers(jobs));

    let (token, stop) = (tidegate_setup::new_token(), CancellationToken::new());
    let options = Options { config, admin_token: Some(token.as_str().into()), ..Options::default() };
    let server = Server::start(options, stop.clone()).await?;
    let (control, address, link) = (server.control().clone(), server.address(), server.sign_in_link());
    let show = async {
        // The server must stop in good order whatever ends the show, a closed pipe included.
        let _stop = stop.drop_guard();
        screen::introduce(address, &token, &link)?;
        tokio::select! {
            never = load::generate(&queue) => never,
            failed = screen::follow(&queue, &control) => failed,
            () = ended => Ok(()),
        }
    };
    let ((), shown) = tokio::join!(server.run(), show);
    folder.close().context("cannot remove the temporary folder")?;
    if let Err(error) = shown.and_then(|()| screen::conclude(&queue)) {
        crate::output::stop(&error);
    }
    Ok(())
}

/// Listens for signals from now on, and resolves at the first or after `length`.
fn end(length: Option<Duration>) -> std::io::Result<impl Future<Output = ()>> {
    let [interrupt, terminate, hang_up] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
    let (mut interrupt, mut terminate, mut hang_up) = (interrupt?, terminate?, hang_up?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hang_up.recv() => {}
            () = tokio::time::sleep(length.map_or(std::time::Duration::MAX, |length| length.0)) => {}
        }
    })
}

fn config(folder: &Path, figures: SocketAddr, jobs: SocketAddr) -> anyhow::Result<Config> {
    let database = literal(&format!("sqlite:{}", folder.join("demo.db").display()));
    let program = literal(&std::env::current_exe()?.to_string_lossy());
    let text = format!(
        r#"
        [server]
        listen = "{ANY_PORT}"
        database = {database}

        [service.{SERVICE}]
        kind = "worker"
        max_wait = "{MAX_WAIT}"
        max = 12
        slots = 1
        boot = "200ms"
        interruptible = true
        platform.local = {{ command = [{program}, "demo", "--worker-of", "{jobs}"], grace = "2s" }}

        [service.{SERVICE}.source.http]
        url = "http://{figures}"
        interval = "250ms"
        waiting = "/waiting"
        wait_seconds = "/wait_seconds"
        busy = "/busy"
        completed = "/completed"
        "#
    );
    Ok(Config::parse("the demo's configuration", &text, &|_| None)?)
}
