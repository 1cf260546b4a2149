//! AWS's JSON protocol: one signed POST per operation.

use crate::credentials::{Source, scrub};
use crate::{Error, Keys, signature, transport};
use aws_credential_types::Credentials;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::SystemTime;
use url::Url;

/// An AWS service that speaks the JSON protocol.
#[derive(Clone, Copy, Debug)]
pub struct Api {
    /// In its host name and its signatures.
    name: &'static str,
    target: &'static str,
    version: &'static str,
}

impl Api {
    pub const ECS: Self = Self { name: "ecs", target: "AmazonEC2ContainerServiceV20141113", version: "1.1" };
    pub const SQS: Self = Self { name: "sqs", target: "AmazonSQS", version: "1.0" };
    pub const AUTO_SCALING: Self =
        Self { name: "application-autoscaling", target: "AnyScaleFrontendService", version: "1.1" };
}

/// Refuses a region that could not be part of a host name.
pub fn validate_region(region: &str) -> Result<(), String> {
    let is_valid = region.contains('-') && region.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    if is_valid { Ok(()) } else { Err(format!("{region:?} is not an AWS region: write one like \"us-east-1\"")) }
}

pub struct Client {
    api: Api,
    region: String,
    endpoint: String,
    credentials: Source,
}

impl Client {
    /// Does no I/O. Without `keys`, the standard chain finds credentials at the first call.
    pub fn new(api: Api, region: &str, endpoint: Option<&Url>, keys: Option<&Keys>) -> Result<Self, Error> {
        validate_region(region).map_err(Error::Unavailable)?;
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let endpoint = endpoint.map_or_else(|| format!("https://{}.{region}.{domain}/", api.name), Url::to_string);
        Ok(Self { api, region: region.into(), endpoint, credentials: Source::new(keys) })
    }

    /// Makes one attempt, of at most 10 s and 4 MiB.
    pub async fn call<T: DeserializeOwned>(&self, operation: &str, input: &Value) -> Result<T, Error> {
        let credentials = self.credentials.get(&self.region).await?;
        let request = self.request(operation, input, &credentials).map_err(|error| {
            Error::Credentials(scrub(&credentials, &format!("cannot sign with these AWS credentials: {error}")))
        })?;
        let reply = transport::exchange(request).await?;
        if !reply.status().is_success() {
            return Err(refusal(&reply, &credentials));
        }
        // Serde's own message would quote the reply.
        serde_json::from_slice(reply.body())
            .map_err(|_| Error::Unavailable(format!("AWS's reply to {operation} is not the JSON that was expected")))
    }

    fn request(
        &self,
        operation: &str,
        input: &Value,
        credentials: &Credentials,
    ) -> Result<http::Request<Vec<u8>>, Box<dyn std::error::Error>> {
        let mut request = http::Request::post(&self.endpoint)
            .header("content-type", format!("application/x-amz-json-{}", self.api.version))
            .header("x-amz-target", format!("{}.{operation}", self.api.target))
            .body(input.to_string().into_bytes())?;
        signature::sign(&mut request, credentials, (&self.region, self.api.name), SystemTime::now())?;
        Ok(request)
    }
}

fn refusal(reply: &http::Response<Vec<u8>>, credentials: &Credentials) -> Error {
    let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    let header = reply.headers().get("x-amzn-errortype").and_then(|value| value.to_str().ok());
    // A code can come as `namespace#Code:URL`.
    let code = body["__type"].as_str().or(header).and_then(|code| code.split(':').next()?.rsplit('#').next());
    let message = body["message"].as_str().or(body["Message"].as_str());
    let quote = |text: Option<&str>| scrub(credentials, text.unwrap_or_default()).chars().take(500).collect();
    Error::Service { status: reply.status().as_u16(), code: quote(code), message: quote(message) }
}
