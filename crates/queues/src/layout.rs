//! What each library's module implements, and the guards that every reader gets around it.

use crate::{Error, QueueReader, Request, SourceConfig, Stopping};
use std::time::Duration;
use tidegate_wire::reading::Reading;
use tokio::sync::Mutex;

/// One library's way of keeping jobs in its store.
#[async_trait::async_trait]
pub trait Layout: Send {
    /// May be dropped at any await, so what it remembers must be sound at each.
    async fn read(&mut self, request: &Request) -> Result<Reading, Error>;

    async fn advise(&mut self) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    fn interval(&self) -> Duration;

    fn stopping(&self) -> Stopping {
        Stopping::default()
    }
}

/// Gives a [`Layout`] a time limit, and keeps secrets out of its errors.
pub struct Guarded {
    interval: Duration,
    stopping: Stopping,
    source: SourceConfig,
    layout: Mutex<Box<dyn Layout>>,
}

impl Guarded {
    const TIME_LIMIT: Duration = Duration::from_secs(12);
    /// A store's own words are quoted in errors, and may be of any length.
    const LONGEST_ERROR: usize = 500;

    pub fn new(layout: Box<dyn Layout>, source: &SourceConfig) -> Self {
        let (interval, stopping) = (layout.interval(), layout.stopping());
        Self { interval, stopping, source: source.clone(), layout: Mutex::new(layout) }
    }

    async fn guard<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let late = |_| Error(format!("{} did not answer within {:?}", self.source.store_identity(), Self::TIME_LIMIT));
        tokio::time::timeout(Self::TIME_LIMIT, work).await.map_err(late)?.map_err(|error| {
            let text = self.source.scrub(&error.0).replace(char::is_control, " ");
            Error(text.chars().take(Self::LONGEST_ERROR).collect())
        })
    }
}

#[async_trait::async_trait]
impl QueueReader for Guarded {
    async fn read(&self, request: &Request) -> Result<Reading, Error> {
        self.guard(async { self.layout.lock().await.read(request).await }).await
    }

    async fn advise(&self) -> Vec<String> {
        // A store that cannot be asked has no advice, and `read` says what is wrong with it.
        self.guard(async { self.layout.lock().await.advise().await }).await.unwrap_or_default()
    }

    fn interval(&self) -> Duration {
        self.interval
    }

    fn stopping(&self) -> Stopping {
        self.stopping
    }
}
