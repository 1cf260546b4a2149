//! A platform's HTTP API: bounded calls, and one way to turn a failure into an [`Error`].

mod fault;
mod transport;

pub use fault::{Fault, Refusal};
pub use transport::{Exchange, Token, Transport, client_builder, install_tls, root_cause, send_through};

use crate::{Allowance, Error, ErrorKind};
use http::{HeaderMap, Method};
use http_body_util::{BodyExt, Limited};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Mutex;
use std::time::Duration;
use tidegate_wire::setting::Secret;
use url::Url;

/// Ends a listing whose pages never do.
pub const MOST_PAGES: usize = 40;

/// What every call of an [`Api`] keeps to.
#[derive(Clone, Copy)]
pub struct Conduct {
    pub user_agent: &'static str,
    /// For one request, its body included.
    pub timeout: Duration,
    pub largest_reply: usize,
}

impl Default for Conduct {
    fn default() -> Self {
        let user_agent = concat!("tidegate/", env!("CARGO_PKG_VERSION"));
        Self { user_agent, timeout: Duration::from_secs(10), largest_reply: 16 << 20 }
    }
}

/// What to tell the operator about a platform's refusals.
pub struct Hints {
    pub platform: &'static str,
    pub denied: &'static str,
    pub missing: &'static str,
}

pub struct Api {
    hints: &'static Hints,
    base: Url,
    transport: Box<dyn Transport>,
    conduct: Conduct,
    allowance: Mutex<Allowance>,
}

impl Api {
    pub fn new(hints: &'static Hints, base: Url, transport: impl Transport + 'static) -> Self {
        Self { hints, base, transport: Box::new(transport), conduct: Conduct::default(), allowance: Mutex::default() }
    }

    pub fn with_conduct(self, conduct: Conduct) -> Self {
        Self { conduct, ..self }
    }

    pub fn get(&self, path: &[&str]) -> Call<'_> {
        self.call(Method::GET, path)
    }

    pub fn post(&self, path: &[&str], body: &Value) -> Call<'_> {
        Call { body: Some(body.to_string()), ..self.call(Method::POST, path) }
    }

    pub fn patch(&self, path: &[&str], body: &Value) -> Call<'_> {
        Call { body: Some(body.to_string()), ..self.call(Method::PATCH, path) }
    }

    /// Each part of `path` is escaped, and stays one segment.
    pub fn call(&self, method: Method, path: &[&str]) -> Call<'_> {
        let mut url = self.base.clone();
        if !path.is_empty()
            && let Ok(mut segments) = url.path_segments_mut()
        {
            segments.pop_if_empty().extend(path);
        }
        Call { api: self, method, url, headers: Vec::new(), body: None }
    }

    pub fn allowance(&self) -> Allowance {
        *self.allowance.lock().unwrap()
    }

    /// Names the quota that `credential` has at this address.
    pub fn account(&self, credential: &Secret) -> Secret {
        format!("{} {} {}", self.hints.platform, self.base, credential.expose()).into()
    }

    pub fn explain(&self, fault: Fault) -> Error {
        fault.explain(self.hints)
    }

    pub fn endless_listing(&self) -> Error {
        let message = format!("{} sent more than {MOST_PAGES} pages of one listing", self.hints.platform);
        Error::new(ErrorKind::Unavailable, message)
    }
}

/// The configured address, or else the platform's own.
pub fn address(configured: Option<&Url>, default: &'static str) -> Url {
    configured.cloned().unwrap_or_else(|| default.parse().expect("a valid built-in URL"))
}

pub struct Call<'a> {
    api: &'a Api,
    method: Method,
    url: Url,
    headers: Vec<(&'static str, String)>,
    body: Option<String>,
}

impl Call<'_> {
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(name, value);
        self
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// The JSON of a successful reply.
    pub async fn fetch<T: DeserializeOwned>(self) -> Result<T, Error> {
        let api = self.api;
        self.send().await.and_then(|reply| reply.json()).map_err(|fault| api.explain(fault))
    }

    /// Makes one attempt. Any status but 2xx is a fault.
    pub async fn send(self) -> Result<Reply, Fault> {
        let (api, Conduct { timeout, largest_reply, .. }) = (self.api, self.api.conduct);
        let deadline = tokio::time::Instant::now() + timeout;
        let exchange = tokio::time::timeout_at(deadline, api.transport.send(self.request()?)).await;
        let Exchange { response, secret } =
            exchange.map_err(|_| Fault::Network(format!("no answer within {} s", timeout.as_secs())))??;
        let (head, body) = response.into_parts();
        let body = tokio::time::timeout_at(deadline, Limited::new(body, largest_reply).collect()).await;
        let body = body.ok().and_then(Result::ok).map(|body| body.to_bytes().into());
        let is_whole = body.is_some();
        let reply =
            Reply { status: head.status.as_u16(), headers: head.headers, body: body.unwrap_or_default(), secret };
        *api.allowance.lock().unwrap() = reply.allowance();
        match (head.status.is_success(), is_whole) {
            (true, true) => Ok(reply),
            (true, false) => Err(Fault::Unreadable),
            (false, _) => Err(Fault::Refused(Refusal::of(&reply))),
        }
    }

    fn request(self) -> Result<http::Request<Vec<u8>>, Fault> {
        let mut request = http::Request::builder().method(self.method).uri(self.url.as_str());
        let defaults = [("user-agent", self.api.conduct.user_agent), ("accept", "application/json")];
        for (name, value) in
            defaults.into_iter().chain(self.body.as_ref().map(|_| ("content-type", "application/json")))
        {
            if self.headers.iter().all(|(given, _)| *given != name) {
                request = request.header(name, value);
            }
        }
        let request = self.headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        request.body(self.body.unwrap_or_default().into_bytes()).map_err(|error| Fault::Network(error.to_string()))
    }
}

pub struct Reply {
    pub status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
    secret: Secret,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        // Serde's own message would quote the reply.
        serde_json::from_slice(&self.body).map_err(|_| Fault::NotJson)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Makes the platform's words fit for a message. Scrubbing comes first, so that no cut leaves half a secret.
    pub fn quote(&self, text: &str) -> String {
        let text = self.secret.scrub(text);
        let mut after_scheme = false;
        // A kubeconfig's plug-in supplies tokens that we never see, but an echo of one follows its scheme.
        let words = text.split_whitespace().map(|word| {
            let is_token = std::mem::replace(&mut after_scheme, word.ends_with("Bearer"));
            if is_token { "[redacted]" } else { word }
        });
        words.flat_map(|word| " ".chars().chain(word.chars())).skip(1).take(400).collect()
    }

    fn allowance(&self) -> Allowance {
        let number = |name| self.header(name)?.trim().parse().ok();
        let remaining = number("ratelimit-remaining").or_else(|| number("x-ratelimit-remaining"));
        Allowance { calls: number("x-ratelimit-limit"), remaining }
    }
}
