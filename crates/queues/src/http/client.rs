//! A GET that follows no redirect, and bounds the reply in time and size.

use crate::Error;
use reqwest::ClientBuilder;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::convert::identity;
use std::sync::LazyLock;
use std::time::Duration;
use tidegate_wire::host::is_loopback;
use tidegate_wire::setting::Secret;
use url::Url;

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub struct Client {
    pub client: reqwest::Client,
    pub headers: HeaderMap,
    pub time_limit: Duration,
    pub largest_reply: usize,
}

/// Never holds a URL or anything that the server sent.
pub enum Failure {
    Request(String),
    Redirect,
    Status(u16),
    Body(String),
}

/// The connections that all sources share.
fn pool(url: &Url) -> Result<reqwest::Client, Error> {
    static REMOTE: LazyLock<Result<reqwest::Client, Error>> = LazyLock::new(|| build(identity));
    static LOOPBACK: LazyLock<Result<reqwest::Client, Error>> = LazyLock::new(|| build(ClientBuilder::no_proxy));
    if url.host_str().is_some_and(is_loopback) { LOOPBACK.clone() } else { REMOTE.clone() }
}

fn build(adjust: fn(ClientBuilder) -> ClientBuilder) -> Result<reqwest::Client, Error> {
    // reqwest takes only the process's provider. If the application has installed its own, that one stays.
    let _ = crate::tls_provider().install_default();
    let builder = ClientBuilder::new().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    let client = adjust(builder).user_agent("tidegate").build();
    client.map_err(|error| Error(format!("cannot make an HTTP client: {}", cause(error))))
}

impl Client {
    pub fn new(server: &Url, token: Option<&Secret>, headers: &BTreeMap<String, Secret>) -> Result<Self, Error> {
        let bearer = token.map(|token| (AUTHORIZATION.as_str(), format!("Bearer {}", token.expose())));
        let mut map = HeaderMap::new();
        for (name, value) in
            headers.iter().map(|(name, value)| (name.as_str(), value.expose().to_owned())).chain(bearer)
        {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) =
                header.ok_or_else(|| Error(format!("the header {name:?} must be one line of text")))?;
            value.set_sensitive(true);
            map.insert(name, value);
        }
        Ok(Self { client: pool(server)?, headers: map, time_limit: TIME_LIMIT, largest_reply: 8 << 20 })
    }

    /// The body of a reply with status 200.
    pub async fn get(&self, url: &Url) -> Result<Vec<u8>, Failure> {
        let request = self.client.get(url.clone()).headers(self.headers.clone()).timeout(self.time_limit);
        let mut reply = request.send().await.map_err(|error| Failure::Request(cause(error)))?;
        match reply.status().as_u16() {
            200 => {}
            301..=303 | 307 | 308 if reply.headers().contains_key("location") => return Err(Failure::Redirect),
            status => return Err(Failure::Status(status)),
        }
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(|error| Failure::Body(cause(error)))? {
            if body.len() + chunk.len() > self.largest_reply {
                return Err(Failure::Body(format!("it is over {} MiB", self.largest_reply >> 20)));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// `expected` says what the reply should be, for the error when it is not.
    pub async fn json<T: DeserializeOwned>(&self, url: &Url, expected: &str) -> Result<T, Error> {
        let server = url.origin().ascii_serialization();
        let body = self.get(url).await.map_err(|failure| failure.explain(&server))?;
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        serde_json::from_slice(body).map_err(|_| Error(format!("the reply of {server} is not {expected}")))
    }
}

impl Failure {
    fn explain(self, server: &str) -> Error {
        Error(match self {
            Self::Request(cause) => format!("cannot reach {server}: {cause}"),
            Self::Redirect => format!("{server} answered with a redirect: put its target in `url`"),
            Self::Status(status @ (401 | 403)) => format!("{server} answered {status}: check the source's credentials"),
            Self::Status(status @ (400 | 404 | 422)) => {
                format!("{server} answered {status}: check the source's settings")
            }
            Self::Status(status) => format!("{server} answered {status}"),
            Self::Body(cause) => format!("cannot read the reply of {server}: {cause}"),
        })
    }
}

fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
