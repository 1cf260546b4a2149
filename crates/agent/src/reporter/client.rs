//! Posting to the server, whose URL holds a token that must reach no log.

use crate::log::Log;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};
use ureq::tls::TlsConfig;

const TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_REPLY: u64 = 4096;

pub(crate) enum Client {
    Http {
        http: ureq::Agent,
        url: String,
        host: String,
    },
    /// Logs instead.
    Development,
}

#[derive(Debug)]
pub(super) struct Post {
    /// What follows the agent's URL.
    pub suffix: String,
    pub content_type: &'static str,
    pub body: String,
}

impl Post {
    pub fn json(suffix: &str, body: String) -> Self {
        Self { suffix: suffix.into(), content_type: "application/json", body }
    }
}

pub(super) struct Failure {
    pub reason: String,
    /// The same body would be refused again.
    pub is_final: bool,
}

impl Client {
    pub fn new(url: &str) -> io::Result<Self> {
        let url = url.trim().trim_end_matches('/');
        let uri = url.parse::<http::Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let host = uri.as_ref().and_then(|uri| uri.authority()?.as_str().rsplit('@').next());
        let host = host.ok_or_else(|| io::Error::other("its URL should look like https://HOST/api/TOKEN"))?.to_owned();
        let is_local = uri.as_ref().and_then(http::Uri::host).is_some_and(tidegate_wire::host::is_loopback);

        #[allow(deprecated, reason = "the alternative, aws-lc, needs a longer build and more tools")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build())
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
            .user_agent(concat!("tidegate-agent/", env!("CARGO_PKG_VERSION")));
        Ok(Self::Http { http: config.build().into(), url: url.into(), host })
    }

    /// The reply's body, which is empty if the server took the post and then answered nonsense.
    pub(super) fn send(&self, post: &Post, log: &Log) -> Result<Vec<u8>, Failure> {
        let shown = &post.body[..post.body.floor_char_boundary(2048)];
        log.debug(format_args!("Reporting {} bytes to {}: {shown:?}", post.body.len(), post.suffix));
        // The HTTP client panics if, for one, the system refuses it a thread for a DNS look-up.
        let panicked = |_| Err(Failure { reason: "the HTTP client panicked".into(), is_final: false });
        catch_unwind(AssertUnwindSafe(|| self.post(post))).unwrap_or_else(panicked)
    }

    fn post(&self, post: &Post) -> Result<Vec<u8>, Failure> {
        let Self::Http { http, url, .. } = self else { return Ok(Vec::new()) };
        let request = http.post(format!("{url}{}", post.suffix)).content_type(post.content_type);
        let reason = |error: ureq::Error| error.to_string().replace(url, "[the URL]");
        let mut reply = request.send(&post.body).map_err(|error| Failure { reason: reason(error), is_final: false })?;
        let advice = match reply.status().as_u16() {
            200..=299 => {
                return Ok(reply.body_mut().with_config().limit(LONGEST_REPLY).read_to_vec().unwrap_or_default());
            }
            300..=399 => "; use the URL that it redirects to",
            401 | 403 => "; check the token at the end of the URL",
            404 | 405 => "; check the URL's path, and set TIDEGATE_AGENT_PROTOCOL=v3 for a service other than tidegate",
            _ => "",
        };
        let is_final = matches!(reply.status().as_u16(), 400 | 413 | 415 | 422);
        Err(Failure { reason: format!("it answered {}{advice}", reply.status()), is_final })
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http { host, .. } => f.write_str(host),
            Self::Development => f.write_str("this log, in development mode"),
        }
    }
}
