//! Calls to a running server.

use anyhow::{Context, anyhow, bail};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::time::Duration;
use tidegate_wire::host::is_loopback;

const DEFAULT_URL: &str = "http://127.0.0.1:7700";
/// Longer than any long poll.
const TIME_OUT: Duration = Duration::from_secs(60);

#[derive(Clone, clap::Args)]
pub struct Server {
    /// The server's address
    #[arg(long, env = "TIDEGATE_URL", hide_env_values = true, default_value = DEFAULT_URL, value_parser = address)]
    pub url: Url,
}

fn address(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(if text.is_empty() { DEFAULT_URL } else { text }).ok();
    let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or("TIDEGATE_URL or --url must start with http:// or https://")
}

/// The server could not be reached, so a call may be worth repeating.
#[derive(Debug)]
pub struct Unreachable(String);

impl std::fmt::Display for Unreachable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cannot reach tidegate at {}: start `tidegate serve`, or set TIDEGATE_URL", self.0)
    }
}

impl Server {
    /// From the environment only, since other users can read a command's arguments.
    pub fn token(&self) -> anyhow::Result<String> {
        let set =
            |name| std::env::var(name).ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        (set("TIDEGATE_TOKEN").or_else(|| set("TIDEGATE_ADMIN_TOKEN")))
            .context("set TIDEGATE_TOKEN to a token of this server")
    }

    /// A request with the token. Each of `path` is one segment below `/v1`, whatever characters it holds.
    pub fn request(&self, method: Method, path: &[&str]) -> anyhow::Result<RequestBuilder> {
        let mut url = self.url.clone();
        let not_http = |()| anyhow!("TIDEGATE_URL must start with http:// or https://");
        url.path_segments_mut().map_err(not_http)?.pop_if_empty().push("v1").extend(path);
        // A redirect would drop the token, and turn a POST into a GET.
        let builder = reqwest::Client::builder().timeout(TIME_OUT).redirect(reqwest::redirect::Policy::none());
        let client = if url.host_str().is_some_and(is_loopback) { builder.no_proxy() } else { builder }.build()?;
        Ok(client.request(method, url).bearer_auth(self.token()?))
    }

    /// Sends a request, and turns a refusal into an error with the server's words.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let unreachable = || Unreachable(self.url.origin().ascii_serialization());
        let reply = request.send().await.map_err(reqwest::Error::without_url).with_context(unreachable)?;
        let status = reply.status();
        if status.is_success() {
            return Ok(reply);
        }
        let body: serde_json::Value = reply.json().await.unwrap_or_default();
        match (
            status,
            body["error"].as_str().map(|error| error.lines().map(crate::output::plain).collect::<Vec<_>>().join("\n")),
        ) {
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, Some(error)) => bail!("{error}; check TIDEGATE_TOKEN"),
            (StatusCode::METHOD_NOT_ALLOWED, _) if self.url.path().contains("/api/") => {
                bail!("TIDEGATE_URL is the agents' URL: leave out /api/ and what follows")
            }
            (_, Some(error)) => bail!(error),
            (_, None) if status.is_redirection() => {
                bail!("the server answered {status}; set TIDEGATE_URL to where that leads, usually its https:// form")
            }
            (_, None) => bail!("the server answered {status}; check that TIDEGATE_URL is tidegate's address"),
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> anyhow::Result<T> {
        self.json(self.request(Method::GET, path)?).await
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.json(self.request(method, path)?.json(body)).await
    }

    pub async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let reply = self.send(request).await?.json().await.map_err(reqwest::Error::without_url);
        reply.context("cannot read the server's answer; check that TIDEGATE_URL is tidegate's address")
    }
}
