//! Reaching a cluster: as a pod's service account, or through a kubeconfig.

use crate::api::{Api, Exchange, Fault, Hints, Token, Transport, client_builder, root_cause, send_through};
use crate::{Error, ErrorKind};
use http::Request;
use http_body_util::BodyExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use secrecy::ExposeSecret;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tidegate_wire::setting::Secret;
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

pub const HINTS: Hints = Hints {
    platform: "Kubernetes",
    denied: "the credential must be valid, and bound to a Role that grants this",
    missing: "check the name and `namespace`",
};

/// Which cluster and namespace to use.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Without a context, tidegate is a pod in the cluster. It never falls back on whichever context is current.
    pub context: Option<String>,
    pub kubeconfig: Option<PathBuf>,
    pub namespace: Option<String>,
    pub api_url: Option<Url>,
}

impl Access {
    /// The API and the namespace. This reads files and makes no call.
    pub(crate) fn open(&self) -> Result<(Api, String), Error> {
        let (api, namespace) = match &self.context {
            Some(context) => self.through_kubeconfig(context),
            None => self.in_cluster(),
        }
        .map_err(|message| Error::new(ErrorKind::Refused, message))?;
        Ok((api, self.namespace.clone().or(namespace).unwrap_or_else(|| "default".into())))
    }

    fn in_cluster(&self) -> Result<(Api, Option<String>), String> {
        let mount = Mount::new(std::env::var_os("TIDEGATE_SERVICE_ACCOUNT_DIR").as_ref().map(Path::new));
        match self.api_url.clone() {
            // Such as `kubectl proxy`, which brings its own credential.
            Some(url) if !mount.0.exists() => Ok((Api::new(&HINTS, url, Token::bearer(Secret::default())), None)),
            url => {
                let url = url.or_else(cluster_address).ok_or(
                    "tidegate is not running in a Kubernetes pod: name a kubeconfig context with `context = \"NAME\"`",
                )?;
                let unreadable = || {
                    format!("cannot read ca.crt in {}: the pod needs automountServiceAccountToken", mount.0.display())
                };
                Ok((Api::new(&HINTS, url, mount.service_account().ok_or_else(unreadable)?), mount.namespace()))
            }
        }
    }

    fn through_kubeconfig(&self, name: &str) -> Result<(Api, Option<String>), String> {
        let file = read_kubeconfig(self.kubeconfig.as_deref())?;
        let context = file.contexts.iter().find(|context| context.name == name).ok_or_else(|| {
            let known: Vec<&str> = file.contexts.iter().map(|context| &*context.name).collect();
            format!("the kubeconfig has no context {name}: it has {}", known.join(", "))
        })?;
        let namespace = context.context.as_ref().and_then(|context| context.namespace.clone());
        // The client puts the cluster's address in place of this one.
        let placeholder = crate::api::address(None, "https://kubernetes");
        Ok((Api::new(&HINTS, placeholder, Login { access: self.clone(), session: Mutex::default() }), namespace))
    }
}

fn read_kubeconfig(path: Option<&Path>) -> Result<Kubeconfig, String> {
    use kube::config::KubeconfigError::{FindPath, ReadConfig};
    path.map_or_else(Kubeconfig::read, Kubeconfig::read_from).map_err(|error| match error {
        ReadConfig(error, path) => format!("cannot read the kubeconfig {}: {error}", path.display()),
        FindPath => "no kubeconfig was found: set `kubeconfig`".into(),
        // A parser's message quotes the file, which holds credentials.
        _ => "the kubeconfig is not valid: `kubectl config view` says why".into(),
    })
}

/// The API server's address, as Kubernetes gives it to every pod.
pub fn cluster_address() -> Option<Url> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    format!("https://{host}:{port}").parse().ok()
}

/// The folder in which a pod finds its service account.
pub struct Mount(PathBuf);

impl Mount {
    pub fn new(folder: Option<&Path>) -> Self {
        let folder = folder.filter(|folder| !folder.as_os_str().is_empty());
        Self(folder.unwrap_or(Path::new("/var/run/secrets/kubernetes.io/serviceaccount")).into())
    }

    pub fn namespace(&self) -> Option<String> {
        Some(std::fs::read_to_string(self.0.join("namespace")).ok()?.trim().into())
    }

    /// Trusts the cluster's own CA and no other. The API server is inside the cluster, where no proxy reaches.
    pub fn service_account(&self) -> Option<ServiceAccount> {
        let roots = reqwest::Certificate::from_pem_bundle(&std::fs::read(self.0.join("ca.crt")).ok()?).ok();
        let client =
            client_builder().no_proxy().tls_certs_only(roots.filter(|roots| !roots.is_empty())?).build().ok()?;
        Some(ServiceAccount { client, token_file: self.0.join("token") })
    }
}

pub struct ServiceAccount {
    client: reqwest::Client,
    token_file: PathBuf,
}

#[async_trait::async_trait]
impl Transport for ServiceAccount {
    /// Reads the token for each request, because it rotates.
    async fn send(&self, request: Request<Vec<u8>>) -> Result<Exchange, Fault> {
        let token = Secret::from(tokio::fs::read_to_string(&self.token_file).await.unwrap_or_default());
        if token.expose().is_empty() {
            return Err(Fault::Credential(format!("{} is empty or unreadable", self.token_file.display())));
        }
        send_through(&self.client, &Token::bearer(token), request).await
    }
}

/// A kubeconfig context, loaded anew now and then because its certificates and tokens get replaced.
struct Login {
    access: Access,
    session: Mutex<Option<(kube::Client, Secret, Instant)>>,
}

impl Login {
    const SESSION: Duration = Duration::from_secs(600);

    async fn sign_in(&self) -> Result<(kube::Client, Secret, Instant), String> {
        let file = read_kubeconfig(self.access.kubeconfig.as_deref())?;
        let options = KubeConfigOptions { context: self.access.context.clone(), ..KubeConfigOptions::default() };
        let mut config =
            kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|error| error.to_string())?;
        if let Some(url) = &self.access.api_url {
            config.cluster_url = url.as_str().parse().map_err(|_| "`api_url` is not valid")?;
        }
        if config.cluster_url.host().is_some_and(tidegate_wire::host::is_loopback) {
            config.proxy_url = None;
        }
        config.default_retry = false;
        let token = config.auth_info.token.as_ref().map(|token| token.expose_secret().into()).unwrap_or_default();
        crate::api::install_tls();
        // A credential plug-in runs here, and blocks.
        let client = tokio::task::spawn_blocking(|| kube::Client::try_from(config)).await;
        let client = client.map_err(|error| error.to_string())?.map_err(|error| describe(&error))?;
        Ok((client, token, Instant::now()))
    }
}

#[async_trait::async_trait]
impl Transport for Login {
    async fn send(&self, request: Request<Vec<u8>>) -> Result<Exchange, Fault> {
        let (client, secret, _) = {
            let mut session = self.session.lock().await;
            match session.as_ref().filter(|(_, _, since)| since.elapsed() < Self::SESSION) {
                Some(current) => current.clone(),
                None => session.insert(self.sign_in().await.map_err(Fault::Credential)?).clone(),
            }
        };
        let response = client.send(request.map(Into::into)).await.map_err(|error| Fault::Network(describe(&error)))?;
        if response.status() == 401 {
            *self.session.lock().await = None;
        }
        Ok(Exchange { response: response.map(|body| body.map_err(|_| Fault::Unreadable).boxed_unsync()), secret })
    }
}

/// A failed plug-in's error holds its output, and with it perhaps a token.
fn describe(error: &kube::Error) -> String {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |&error| error.source());
    if causes.any(|cause| cause.is::<kube::client::AuthError>()) {
        return "the context gave no credential: try it with `kubectl --context NAME auth whoami`".into();
    }
    root_cause(error)
}
