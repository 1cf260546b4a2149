//! Keys from the configuration, or from AWS's standard chain.

use crate::Error;
use crate::transport::Connector;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::http::{SharedHttpConnector, http_client_fn};
use schemars::JsonSchema;
use serde::Deserialize;
use std::time::{Duration, SystemTime};
use tidegate_wire::setting::Secret;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// Fixed AWS keys, in place of the standard credential chain.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "AwsKeys")]
pub struct Keys {
    /// The key's id.
    pub access_key_id: Secret,
    /// The key itself.
    pub secret_access_key: Secret,
    /// For temporary keys only.
    pub session_token: Option<Secret>,
}

impl Keys {
    /// `text` without any part of these keys.
    pub fn scrub(&self, text: &str) -> String {
        scrub(&self.credentials(), text)
    }

    fn credentials(&self) -> Credentials {
        let session = self.session_token.as_ref().map(|token| token.expose().to_owned());
        Credentials::new(self.access_key_id.expose(), self.secret_access_key.expose(), session, None, "tidegate")
    }
}

pub fn scrub(credentials: &Credentials, text: &str) -> String {
    let parts = [credentials.session_token(), Some(credentials.secret_access_key()), Some(credentials.access_key_id())];
    parts.into_iter().flatten().fold(text.to_owned(), |text, part| Secret::from(part).scrub(&text))
}

pub enum Source {
    Fixed(Credentials),
    Chain(Mutex<Option<(Credentials, Instant)>>),
}

impl Source {
    /// Keys in a file can be rotated without any expiry to announce it.
    const LONGEST_USE: Duration = Duration::from_secs(600);
    const EXPIRY_MARGIN: Duration = Duration::from_secs(60);

    pub fn new(keys: Option<&Keys>) -> Self {
        keys.map_or_else(|| Self::Chain(Mutex::default()), |keys| Self::Fixed(keys.credentials()))
    }

    pub async fn get(&self, region: &str) -> Result<Credentials, Error> {
        let mut cache = match self {
            Self::Fixed(credentials) => return Ok(credentials.clone()),
            Self::Chain(cache) => cache.lock().await,
        };
        if let Some((credentials, fetched)) = &*cache
            && fetched.elapsed() < Self::LONGEST_USE
            && credentials.expiry().is_none_or(|expiry| expiry > SystemTime::now() + Self::EXPIRY_MARGIN)
        {
            return Ok(credentials.clone());
        }
        let credentials = Box::pin(from_chain(region)).await?;
        *cache = Some((credentials.clone(), Instant::now()));
        Ok(credentials)
    }
}

async fn from_chain(region: &str) -> Result<Credentials, Error> {
    let config = ProviderConfig::without_region()
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_http_client(http_client_fn(|_, _| SharedHttpConnector::new(Connector)));
    let chain = DefaultCredentialsChain::builder().configure(config).region(Region::new(region.to_owned()));
    // The causes are left out, since they can quote a provider's reply or a line of the credentials file.
    chain.build().await.provide_credentials().await.map_err(|error| match error {
        CredentialsError::CredentialsNotLoaded(_) => Error::Credentials(
            "no AWS credentials were found: give tidegate an IAM role, or set AWS_ACCESS_KEY_ID and \
             AWS_SECRET_ACCESS_KEY"
                .into(),
        ),
        error => Error::Credentials(format!(
            "cannot load AWS credentials ({error}): try `aws sts get-caller-identity` in the same environment"
        )),
    })
}
