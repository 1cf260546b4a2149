//! The settings of a Kubernetes workload.

use super::Access;
use crate::{Facts, validate};
use schemars::JsonSchema;
use serde::Deserialize;
use std::path::PathBuf;
use std::time::Duration;
use url::Url;

/// A Deployment or StatefulSet on Kubernetes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "KubernetesPlatform")]
pub struct Config {
    /// The Deployment's name.
    pub deployment: Option<String>,
    /// The StatefulSet's name, in place of `deployment`.
    pub statefulset: Option<String>,
    /// If left out, the namespace of tidegate's own pod, or of the context.
    pub namespace: Option<String>,
    /// A kubeconfig context. If left out, tidegate uses the service account of its own pod.
    pub context: Option<String>,
    /// The file that holds `context`; `KUBECONFIG` or `~/.kube/config` if left out.
    pub kubeconfig: Option<PathBuf>,
    /// Replaces the API server's address.
    #[schemars(with = "Option<String>")]
    pub api_url: Option<Url>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Deployment,
    StatefulSet,
}

impl Kind {
    pub(crate) fn resource(self) -> &'static str {
        match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
        }
    }
}

/// Whether `text` is a DNS subdomain, as the names of Kubernetes objects must be.
pub fn is_name(text: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        !label.is_empty() && label.trim_matches('-') == label && label.bytes().all(is_allowed)
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

impl Config {
    pub(crate) fn validate(&self) -> Result<(), String> {
        if self.deployment.is_some() == self.statefulset.is_some() {
            return Err("set either `deployment` or `statefulset`".into());
        }
        let names =
            [("deployment", &self.deployment), ("statefulset", &self.statefulset), ("namespace", &self.namespace)];
        if let Some((key, _)) = names.iter().find(|(_, name)| !name.as_deref().is_none_or(is_name)) {
            return Err(format!("`{key}` must be a Kubernetes name: lower-case letters, digits, `-` and `.`"));
        }
        if self.kubeconfig.is_some() && self.context.is_none() {
            return Err(
                "`kubeconfig` needs a `context`, so that `kubectl config use-context` cannot redirect tidegate".into(),
            );
        }
        validate::api_url(self.api_url.as_ref())
    }

    pub(crate) fn facts(&self) -> Facts {
        let (kind, name) = self.workload();
        let cluster = self.context.as_deref().or_else(|| self.api_url.as_ref().map(Url::authority));
        let parts = [cluster, self.namespace.as_deref(), Some(kind.resource()), Some(name)];
        Facts {
            target: format!("kubernetes:{}", parts.into_iter().flatten().collect::<Vec<_>>().join("/")),
            hosted: true,
            grace: Some(Duration::from_secs(30)),
            grace_raised_by: "terminationGracePeriodSeconds in the pod template",
            ..Facts::default()
        }
    }

    pub(super) fn workload(&self) -> (Kind, &str) {
        match &self.statefulset {
            Some(name) => (Kind::StatefulSet, name),
            None => (Kind::Deployment, self.deployment.as_deref().unwrap_or_default()),
        }
    }

    pub(super) fn access(&self) -> Access {
        let Self { context, kubeconfig, namespace, api_url, .. } = self.clone();
        Access { context, kubeconfig, namespace, api_url }
    }
}
