//! Calls within one namespace of a cluster.

use super::objects::{List, Scalable};
use super::{Access, Kind};
use crate::api::{Api, Call, Fault, MOST_PAGES};
use crate::{Error, Listed};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub const CORE: &[&str] = &["api", "v1"];
pub const APPS: &[&str] = &["apis", "apps", "v1"];
pub const AUTOSCALING: &[&str] = &["apis", "autoscaling", "v2"];

pub struct Namespace {
    pub api: Api,
    pub name: String,
}

impl Namespace {
    pub fn open(access: &Access) -> Result<Self, Error> {
        access.open().map(|(api, name)| Self { api, name })
    }

    pub fn get(&self, group: &[&str], path: &[&str]) -> Call<'_> {
        self.api.get(&[group, &["namespaces", &self.name], path].concat())
    }

    pub fn merge(&self, group: &[&str], path: &[&str], patch: &Value) -> Call<'_> {
        let call = self.api.patch(&[group, &["namespaces", &self.name], path].concat(), patch);
        call.header("content-type", "application/merge-patch+json")
    }

    pub fn read_scale(&self, kind: Kind, name: &str) -> Call<'_> {
        self.get(APPS, &[kind.resource(), name, "scale"])
    }

    /// Has no `resourceVersion`, which any change of status would make stale.
    pub fn write_scale(&self, kind: Kind, name: &str, count: u32) -> Call<'_> {
        self.merge(APPS, &[kind.resource(), name, "scale"], &json!({"spec": {"replicas": count}}))
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        group: &[&str],
        resource: &str,
        labels: &str,
    ) -> Result<Vec<T>, Error> {
        let (mut all, mut next_page) = (Vec::new(), String::new());
        for _ in 0..MOST_PAGES {
            let call = self.get(group, &[resource]).query("limit", "250").query("labelSelector", labels);
            let page: List<T> = call.query("continue", &next_page).fetch().await?;
            all.extend(page.items.into_iter().flatten());
            next_page = page.metadata.next_page;
            if next_page.is_empty() {
                return Ok(all);
            }
        }
        Err(self.api.endless_listing())
    }

    /// Asks, without trying it, whether we may patch what `attributes` describe. Any signed-in user may ask.
    pub async fn may_patch(&self, mut attributes: Value) -> Result<bool, Error> {
        (attributes["verb"], attributes["namespace"]) = (json!("patch"), json!(self.name));
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        });
        let call = self.api.post(&["apis", "authorization.k8s.io", "v1", "selfsubjectaccessreviews"], &review);
        call.fetch::<Value>().await?["status"]["allowed"].as_bool().ok_or_else(|| self.api.explain(Fault::NotJson))
    }
}

/// A Deployment or StatefulSet that could be scaled.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub kind: Kind,
    pub namespace: String,
    pub listed: Listed,
}

/// The Deployments and StatefulSets of a namespace.
pub async fn list(access: &Access) -> Result<Vec<Workload>, Error> {
    let (namespace, mut workloads) = (Namespace::open(access)?, Vec::new());
    for kind in [Kind::Deployment, Kind::StatefulSet] {
        for object in namespace.list::<Scalable>(APPS, kind.resource(), "").await? {
            let (command, name) = (object.command(), object.metadata.name);
            let listed = Listed { id: name.clone(), name, replicas: Some(object.spec.replicas), command };
            workloads.push(Workload { kind, namespace: namespace.name.clone(), listed });
        }
    }
    Ok(workloads)
}
