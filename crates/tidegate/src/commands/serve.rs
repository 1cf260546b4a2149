//! `tidegate serve`.

use crate::options::{ConfigFile, Logging};
use crate::say;
use std::io::IsTerminal;
use std::process::ExitCode;
use tidegate_config::process_environment;
use tidegate_server::{Options, Server};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Run the autoscaler
///
/// The admin token is TIDEGATE_ADMIN_TOKEN. Without it, one is generated at the first start on a terminal and shown
/// once. HUP reloads the configuration. TERM or Ctrl-C stops the server, and gives local replicas their grace period.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate serve --config tidegate.toml --log-format json")]
pub struct Args {
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    logging: Logging,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.logging.start();
    let token = |name| process_environment(name).filter(|token| !token.is_empty()).map(Into::into);
    let options = Options {
        config: args.config.load()?,
        origin: Some(args.config.origin()),
        admin_token: token("TIDEGATE_ADMIN_TOKEN"),
        read_token: token("TIDEGATE_READ_TOKEN"),
        may_generate_token: std::io::stdout().is_terminal(),
    };
    crate::runtime().block_on(async {
        let (stop, mut term, mut interrupt) =
            (CancellationToken::new(), signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        // Past a limit on file size, a write should fail rather than end the process.
        let _ignored = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
        let (mut hangup, stopper) = (signal(SignalKind::hangup())?, stop.clone());
        tokio::spawn(async move {
            tokio::select! { _ = term.recv() => {}, _ = interrupt.recv() => {} }
            tracing::info!("stopping");
            stopper.cancel();
        });
        let server = Server::start(options, stop).await?;
        if let Some(token) = &server.generated_token {
            say!("The admin token, which is shown only this once:\n\n    export TIDEGATE_TOKEN={}\n", token.expose());
        }
        let reload = server.reloader();
        tokio::select! {
            () = server.run() => {}
            () = async { while hangup.recv().await.is_some() { reload("SIGHUP").await } } => {}
        }
        Ok(ExitCode::SUCCESS)
    })
}
