//! tidegate's drop-in replacement for quivr-autoscaler: its variables, steps, calls, log lines and exit codes, on
//! tidegate's own `backlog` rule, platforms and queue reader.

mod equivalent;
mod go_duration;
mod log;
mod settings;
mod step;

use settings::{Environment, Settings, Target};
use std::process::ExitCode;
use std::time::Instant;
use step::{Calls, Scaler};
use tidegate_platforms::quivr::Backend;
use tidegate_queues::{QuivrConfig, QuivrReader};
use tidegate_wire::setting::Duration;
use tokio::signal::unix::{SignalKind, signal};

const ENVIRONMENT: Environment<'static> =
    Environment(&|name| std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned());

/// Scales until INT or TERM. Only a failure at start-up ends it sooner.
pub async fn run() -> ExitCode {
    scale().await.inspect_err(|error| log::stopped(error)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// The tidegate.toml that does what the environment asks of quivr-autoscaler.
///
/// # Errors
/// The first fault in the environment, as [`run`] would log it.
pub fn equivalent_config() -> Result<String, String> {
    let enabled = ENVIRONMENT.enabled()?;
    Ok(equivalent::config(&ENVIRONMENT.settings()?, enabled))
}

async fn scale() -> Result<(), String> {
    if !ENVIRONMENT.enabled()? {
        log::disabled();
        return Ok(());
    }
    let settings = ENVIRONMENT.settings()?;
    let remote = Remote::open(&settings)?;
    let listen = |kind| signal(kind).map_err(|error| format!("cannot listen for signals: {error}"));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    log::started(&settings);

    let (mut scaler, start) = (Scaler::new(settings.rule, settings.bounds), Instant::now());
    let steps = async {
        loop {
            log::decision(&scaler.step(&remote, start.elapsed().as_secs_f64()).await);
            tokio::time::sleep(settings.interval).await;
        }
    };
    tokio::select! {
        biased;
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        never = steps => never,
    }
}

struct Remote {
    backend: Backend,
    reader: QuivrReader,
    queue: &'static str,
}

impl Remote {
    fn open(settings: &Settings) -> Result<Self, String> {
        let backend = match &settings.target {
            Target::Kubernetes { deployment, service_account_dir } => {
                Backend::kubernetes(deployment, service_account_dir.as_deref(), settings.timeout)
            }
            Target::Railway { token, service, environment, api_url } => {
                Backend::railway(token.clone(), service, environment, api_url.clone(), settings.timeout)
            }
        };
        let (url, token) = (settings.queue_url.clone(), settings.queue_key.clone());
        let source = QuivrConfig { url, token, timeout: Some(Duration(settings.timeout)), interval: None };
        Ok(Self { backend: in_words(backend)?, reader: in_words(QuivrReader::new(&source))?, queue: settings.queue })
    }
}

impl Calls for Remote {
    async fn replicas(&self) -> Result<u32, String> {
        in_words(self.backend.replicas().await)
    }

    async fn waiting(&self) -> Result<u64, String> {
        in_words(self.reader.waiting(self.queue).await)
    }

    async fn set_replicas(&self, count: u32) -> Result<(), String> {
        in_words(self.backend.set_replicas(count).await)
    }
}

fn in_words<T>(result: Result<T, impl ToString>) -> Result<T, String> {
    result.map_err(|cause| cause.to_string())
}
