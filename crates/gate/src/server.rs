//! HTTP calls to one gate of a tidegate server.

use crate::member::{Answer, Report, STANDBY_TIMEOUT};
use crate::{BoxError, Error};
use std::fmt;
use std::sync::Arc;
use tidegate_wire::gate::check_name;
use tidegate_wire::host::is_loopback;
use ureq::http::{HeaderValue, Response, StatusCode, Uri, header::AUTHORIZATION};
use ureq::tls::{PemItem, RootCerts, TlsConfig};

const LONGEST_REPLY: u64 = 64 * 1024;
const LONGEST_COMPLAINT: usize = 300;

/// One gate of a tidegate server.
///
/// ```
/// let server = tidegate_gate::Server::new("https://tidegate.example.com", "jobs", "the-token-of-this-gate-only")?;
/// # Ok::<(), tidegate_gate::Error>(())
/// ```
#[derive(Clone)]
pub struct Server {
    agent: ureq::Agent,
    gate_url: String,
    authorization: HeaderValue,
}

/// Why a call had no answer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// Trying again will not help until someone changes a setting.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unreachable(String),
}

impl Server {
    /// The gate named `gate` on the server at `url`, with that gate's token. Nothing is sent yet.
    ///
    /// For `https` it trusts the certificates in `SSL_CERT_FILE` if that is set, and otherwise Mozilla's roots.
    pub fn new(url: &str, gate: &str, token: &str) -> Result<Self, Error> {
        check_name("gate", gate)?;
        let gate_url = format!("{}/v1/gates/{gate}", url.trim().trim_end_matches('/'));
        let is_http = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
        let uri = gate_url.parse().ok().filter(is_http).ok_or(Error::BadUrl)?;
        let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
        let mut authorization = header.ok().filter(|_| !token.trim().is_empty()).ok_or(Error::BadToken)?;
        authorization.set_sensitive(true);
        Ok(Self { agent: agent(&uri, trusted_roots()?), gate_url, authorization })
    }

    /// The gate named `gate` on the server at `TIDEGATE_URL`, with the token in `TIDEGATE_TOKEN`.
    pub fn from_env(gate: &str) -> Result<Self, Error> {
        let variable = |name| std::env::var(name).map_err(|_| Error::Unset(name));
        Self::new(&variable("TIDEGATE_URL")?, gate, &variable("TIDEGATE_TOKEN")?)
    }

    pub(crate) fn report(&self, report: &Report) -> Result<Answer, Failure> {
        let request = self.agent.post(format!("{}/members", self.gate_url)).header(AUTHORIZATION, &self.authorization);
        let body = serde_json::to_vec(report).expect("a report is plain data");
        let answer = serde_json::from_str(&read(request.content_type("application/json").send(body))?);
        let answer = answer.ok().filter(|answer: &Answer| answer.sequence == report.sequence);
        answer.ok_or_else(|| Failure::Unreachable("the reply is not a tidegate server's".into()))
    }

    pub(crate) fn active_cluster(&self) -> Result<String, BoxError> {
        Ok(read(self.agent.get(format!("{}/active", self.gate_url)).header(AUTHORIZATION, &self.authorization).call())?)
    }
}

impl fmt::Debug for Server {
    /// The URL may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}

fn trusted_roots() -> Result<RootCerts, Error> {
    let Some(file) = std::env::var_os("SSL_CERT_FILE").filter(|file| !file.is_empty()) else {
        return Ok(RootCerts::WebPki);
    };
    let pem = std::fs::read(file).map_err(Error::Certificates)?;
    let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(certificates.into())
}

fn agent(server: &Uri, roots: RootCerts) -> ureq::Agent {
    #[allow(deprecated, reason = "ring needs only a C compiler, and the application's own provider is left alone")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(provider).build())
        .user_agent(concat!("tidegate-gate/", env!("CARGO_PKG_VERSION")))
        .timeout_global(Some(STANDBY_TIMEOUT))
        .http_status_as_error(false)
        .proxy(ureq::Proxy::try_from_env().filter(|_| !server.host().is_some_and(is_loopback)))
        .max_redirects(0);
    config.build().into()
}

fn read(response: Result<Response<ureq::Body>, ureq::Error>) -> Result<String, Failure> {
    let unreachable = |error: ureq::Error| Failure::Unreachable(error.to_string());
    let mut response = response.map_err(unreachable)?;
    let body = response.body_mut().with_config().limit(LONGEST_REPLY).lossy_utf8(true).read_to_string();
    match response.status() {
        StatusCode::OK => body.map_err(unreachable),
        status => {
            let complaint = format!("{status}{}", explanation(&body.unwrap_or_default()));
            let may_pass = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
            Err(if may_pass { Failure::Unreachable(complaint) } else { Failure::Refused(complaint) })
        }
    }
}

/// A tidegate server's own words. A proxy's error page is left out.
fn explanation(body: &str) -> String {
    let json: serde_json::Value = serde_json::from_str(body).unwrap_or_default();
    let printable = |text: &str| text.chars().filter(|c| !c.is_control()).take(LONGEST_COMPLAINT).collect::<String>();
    json["error"].as_str().map(|text| format!(": {}", printable(text))).unwrap_or_default()
}
