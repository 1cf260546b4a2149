//! How a request gets its credential and reaches the platform.

use super::Fault;
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use std::error::Error;
use std::sync::LazyLock;
use tidegate_wire::host::is_loopback;
use tidegate_wire::setting::Secret;

#[async_trait::async_trait]
pub trait Transport: Send + Sync {
    async fn send(&self, request: Request<Vec<u8>>) -> Result<Exchange, Fault>;
}

pub struct Exchange {
    pub response: Response<UnsyncBoxBody<bytes::Bytes, Fault>>,
    /// The credential that was sent, which the reply could echo.
    pub secret: Secret,
}

/// A credential in a header.
pub struct Token {
    pub header: &'static str,
    /// What precedes the secret, with its space.
    pub scheme: &'static str,
    /// An empty one sends no header.
    pub secret: Secret,
}

impl Token {
    pub fn bearer(secret: Secret) -> Self {
        Self { header: "authorization", scheme: "Bearer ", secret }
    }
}

#[async_trait::async_trait]
impl Transport for Token {
    async fn send(&self, request: Request<Vec<u8>>) -> Result<Exchange, Fault> {
        type Client = LazyLock<reqwest::Result<reqwest::Client>>;
        static REMOTE: Client = LazyLock::new(|| client_builder().build());
        static LOOPBACK: Client = LazyLock::new(|| client_builder().no_proxy().build());
        let client = if request.uri().host().is_some_and(is_loopback) { &LOOPBACK } else { &REMOTE };
        send_through(client.as_ref().map_err(|error| Fault::Network(root_cause(error)))?, self, request).await
    }
}

/// Follows no redirect, which could take the credential elsewhere.
pub fn client_builder() -> reqwest::ClientBuilder {
    install_tls();
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none())
}

pub fn install_tls() {
    // An error only says that a provider is installed already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub async fn send_through(
    client: &reqwest::Client,
    token: &Token,
    mut request: Request<Vec<u8>>,
) -> Result<Exchange, Fault> {
    if !token.secret.expose().is_empty() {
        let mut value = HeaderValue::try_from([token.scheme, token.secret.expose()].concat())
            .map_err(|_| Fault::Credential("the token has a character that no token has".into()))?;
        value.set_sensitive(true);
        request.headers_mut().insert(token.header, value);
    }
    let response = async { client.execute(request.try_into()?).await }.await;
    let response = Response::from(response.map_err(|error| Fault::Network(root_cause(&error.without_url())))?);
    let response = response.map(|body| body.map_err(|_| Fault::Unreadable).boxed_unsync());
    Ok(Exchange { response, secret: token.secret.clone() })
}

/// An error's innermost cause, which is the one that says what happened.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
