//! The built-in worker adapters, which are the server's own readers.

use super::{AdapterError, Source};
use crate::builder::Settings;
use std::time::Duration;
use tidegate_queues::{Connections, DelayedJobConfig, QueConfig, Request, ResqueConfig, SidekiqConfig, SourceConfig};

const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// Those that are compiled in, chosen and given a URL.
pub(super) fn configured(settings: &Settings) -> Vec<Source> {
    let (redis, database) = (settings.redis_url.as_ref(), settings.database_url.as_ref());
    let sidekiq = |url: &String| SourceConfig::Sidekiq(SidekiqConfig { url: url.into(), ..Default::default() });
    let resque = |url: &String| SourceConfig::Resque(ResqueConfig { url: url.into(), ..Default::default() });
    let delayed = |url: &String| SourceConfig::DelayedJob(DelayedJobConfig { url: url.into(), ..Default::default() });
    let que = |url: &String| SourceConfig::Que(QueConfig { url: url.into(), ..Default::default() });
    let configs = [
        redis.filter(|_| cfg!(feature = "sidekiq")).map(sidekiq),
        redis.filter(|_| cfg!(feature = "resque")).map(resque),
        database.filter(|_| cfg!(feature = "delayed-job")).map(delayed),
        database.filter(|_| cfg!(feature = "que")).map(que),
    ];
    let chosen = configs.into_iter().flatten().filter(|config| settings.wants_adapter(config.name()));
    let warn = |config: &SourceConfig, error: &AdapterError| {
        settings.log.warn(format_args!("The worker adapter {} cannot start: {error}", config.name()));
    };
    chosen.filter_map(|config| open(&config).inspect_err(|error| warn(&config, error)).ok()).collect()
}

fn open(config: &SourceConfig) -> Result<Source, AdapterError> {
    let reader = Connections::default().open(config)?;
    // Made at the first read, on the agent's thread: tokio forbids dropping a runtime inside the application's.
    let mut runtime = None;
    let read = move || {
        let runtime = match &mut runtime {
            Some(runtime) => runtime,
            empty => empty.insert(tokio::runtime::Builder::new_current_thread().enable_all().build()?),
        };
        let request = Request { now: crate::unix_time().as_secs_f64(), ..Request::default() };
        let reading = runtime.block_on(async { tokio::time::timeout(READ_TIMEOUT, reader.read(&request)).await });
        let mut reading = reading.map_err(|_| "the store did not answer in 10 seconds")??;
        // A store without queues must still be heard from.
        reading.queues.entry("default".into()).or_insert_with(|| reading.unlisted.clone());
        Ok(reading)
    };
    Ok(Source { name: config.name().into(), read: Box::new(read) })
}
