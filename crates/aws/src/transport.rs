//! One bounded HTTP exchange, for our calls and for those of the credential chain.

use crate::{Error, with_causes};
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use http_body_util::{BodyExt, Limited};
use std::sync::LazyLock;
use std::time::Duration;
use url::Host;

const TIMEOUT: Duration = Duration::from_secs(10);
/// Outside AWS nothing answers for the instance's role, and the chain should soon say so.
const NEARBY_CONNECT: Duration = Duration::from_secs(2);
const LARGEST_REPLY: usize = 4 << 20;

static REMOTE: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| builder().build());
/// For loopback and the link-local credential endpoints, whose plain-text keys must not pass through a proxy.
static NEARBY: LazyLock<reqwest::Result<reqwest::Client>> =
    LazyLock::new(|| builder().no_proxy().connect_timeout(NEARBY_CONNECT).build());

fn builder() -> reqwest::ClientBuilder {
    // An error only says that a provider is installed already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT)
}

fn is_nearby(host: &str) -> bool {
    match Host::parse(host) {
        Ok(Host::Ipv4(address)) if address.is_link_local() => true,
        Ok(Host::Ipv6(address)) if address.is_unique_local() => true,
        _ => tidegate_wire::host::is_loopback(host),
    }
}

pub async fn exchange(request: http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>, Error> {
    let unreachable = |error: &reqwest::Error| Error::Unavailable(format!("cannot reach AWS: {}", with_causes(error)));
    let client = if request.uri().host().is_some_and(is_nearby) { &NEARBY } else { &REMOTE };
    let client = client.as_ref().map_err(unreachable)?;
    let response = async { client.execute(request.try_into()?).await }.await;
    let (head, body) = http::Response::from(response.map_err(|error| unreachable(&error.without_url()))?).into_parts();
    let body = Limited::new(body, LARGEST_REPLY).collect().await;
    let body = body.map_err(|_| Error::Unavailable("AWS's reply was cut short, too slow or over 4 MiB".into()))?;
    Ok(http::Response::from_parts(head, body.to_bytes().into()))
}

/// Lends [`exchange`] to the credential chain.
#[derive(Debug)]
pub struct Connector;

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(async move {
            let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
            let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
            let response = exchange(request).await.map_err(|error| ConnectorError::io(error.into()))?;
            response.map(SdkBody::from).try_into().map_err(|error| ConnectorError::other(Box::new(error), None))
        })
    }
}
