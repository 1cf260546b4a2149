//! The HTTP client that alerts, heartbeats and forwarding share.

use crate::ConfigError;
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode, header, redirect};
use std::sync::LazyLock;
use std::time::Duration;
use tidegate_wire::host::is_loopback;
use url::Url;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("the request failed: {0}")]
    Unreachable(String),
    #[error("the answer was {status}{}", if status.is_redirection() { ": use the URL that it redirects to" } else { "" })]
    Refused { status: StatusCode, retry_after: Option<Duration> },
}

impl Error {
    pub(crate) fn may_pass(&self) -> bool {
        match self {
            Self::Config(_) => false,
            Self::Unreachable(_) => true,
            Self::Refused { status, .. } => status.is_server_error() || matches!(status.as_u16(), 408 | 429),
        }
    }
}

fn build(builder: ClientBuilder) -> Result<Client, Error> {
    // Deprecated for lacking post-quantum key exchange, but the only provider that builds without cmake.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = builder.user_agent(concat!("tidegate/", env!("CARGO_PKG_VERSION")));
    // A redirect would take a signed or private body somewhere that nobody configured.
    builder.redirect(redirect::Policy::none()).timeout(Duration::from_secs(10)).build().map_err(unreachable)
}

/// Sends a request, and never reads the answer's body.
pub(crate) async fn send(url: Url, request: impl FnOnce(&Client, Url) -> RequestBuilder) -> Result<(), Error> {
    // Made when first needed, since loading the system's certificates costs time and memory.
    static REMOTE: LazyLock<Result<Client, Error>> = LazyLock::new(|| build(Client::builder()));
    static LOOPBACK: LazyLock<Result<Client, Error>> = LazyLock::new(|| build(Client::builder().no_proxy()));
    let client = if url.host_str().is_some_and(is_loopback) { &LOOPBACK } else { &REMOTE };
    let answer = request(client.as_ref().map_err(Error::clone)?, url).send().await.map_err(unreachable)?;
    if answer.status().is_success() {
        return Ok(());
    }
    let seconds = answer.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Err(Error::Refused { status: answer.status(), retry_after: seconds.map(Duration::from_secs) })
}

fn unreachable(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
}

/// Appends path segments, which cannot climb out of the base or change its host.
pub(crate) fn join<'a>(base: &Url, segments: impl Iterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// Logs once when something starts to fail, and once when it works again.
#[derive(Default)]
pub(crate) struct Outage(std::sync::atomic::AtomicBool);

impl Outage {
    pub fn note(&self, what: &str, outcome: &Result<(), Error>) {
        match (self.0.swap(outcome.is_err(), std::sync::atomic::Ordering::Relaxed), outcome) {
            (false, Err(error)) => tracing::warn!(%error, "{what} is failing"),
            (true, Ok(())) => tracing::info!("{what} works again"),
            _ => {}
        }
    }
}
