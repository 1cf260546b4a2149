//! A Deployment or StatefulSet. Only `get` and `patch` on its scale are required; each further permission adds detail.

pub(crate) mod access;
pub(crate) mod config;
pub(crate) mod namespace;
pub(crate) mod objects;

pub use access::Access;
pub use config::{Config, Kind};
pub use namespace::{Workload, list};

use crate::api::Fault;
use crate::grant::Grant;
use crate::{Change, Error, ErrorKind, Facts, Finding, Manner, Platform, Replica, Status};
use namespace::{APPS, AUTOSCALING, CORE, Namespace};
use objects::{Pod, Scalable};
use serde_json::{Value, json};
use std::sync::Mutex;
use std::time::Duration;
use tokio::time::Instant;

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// Below any cost that users set, and so also the sign that a mark is ours.
const LOWEST_COST: &str = "-2147483647";

pub(crate) struct Kubernetes {
    config: Config,
    namespace: Namespace,
    get_workload: Grant,
    list_pods: Grant,
    may_patch_pods: Mutex<Option<(bool, Instant)>>,
}

impl Kubernetes {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let namespace = Namespace::open(&config.access())?;
        Ok(Self {
            config: Config { namespace: Some(namespace.name.clone()), ..config.clone() },
            namespace,
            get_workload: Grant::default(),
            list_pods: Grant::default(),
            may_patch_pods: Mutex::default(),
        })
    }

    /// Any other object, even an empty one, would read as a count of zero.
    fn as_scale(&self, reply: Scalable) -> Result<Scalable, Error> {
        if reply.kind == "Scale" { Ok(reply) } else { Err(self.namespace.api.explain(Fault::NotJson)) }
    }

    async fn scale(&self) -> Result<Scalable, Error> {
        let (kind, name) = self.config.workload();
        self.as_scale(self.namespace.read_scale(kind, name).fetch().await?)
    }

    /// The workload's pods that have not ended, and those of them that are being deleted.
    async fn pods(&self, scale: &Scalable) -> Result<(Vec<Pod>, Vec<Pod>), Error> {
        let (kind, name) = self.config.workload();
        let pods: Vec<Pod> = self.list_pods.attempt(self.namespace.list(CORE, "pods", &scale.status.selector)).await?;
        let own = pods.into_iter().filter(|pod| pod.belongs_to(kind, name) && !pod.has_ended());
        Ok(own.partition(|pod| pod.metadata.deletion_timestamp.is_none()))
    }

    /// A StatefulSet always loses its highest ordinal.
    async fn can_choose(&self) -> bool {
        if self.config.workload().0 == Kind::StatefulSet {
            return false;
        }
        if let Some((allowed, _)) = self.may_patch_pods.lock().unwrap().filter(|(_, at)| at.elapsed() < Grant::RECHECK)
        {
            return allowed;
        }
        let answer = self.namespace.may_patch(json!({"resource": "pods"})).await.ok();
        *self.may_patch_pods.lock().unwrap() = answer.map(|allowed| (allowed, Instant::now()));
        answer == Some(true)
    }

    /// Gives the pods to remove the lowest deletion cost, and takes it from any that an earlier attempt left with it.
    async fn mark(&self, change: &Change) -> Result<(), Error> {
        let scale = self.scale().await?;
        let surplus = scale.spec.replicas.saturating_sub(change.count) as usize;
        let chosen = &change.remove_first[..surplus.min(change.remove_first.len())];
        let (pods, _) = self.pods(&scale).await?;
        if let Some(gone) = chosen.iter().find(|name| pods.iter().all(|pod| pod.metadata.name != **name)) {
            let message = format!("the idle pod {gone} has gone, and Kubernetes might remove a busy one in its place");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        for pod in pods {
            let is_chosen = chosen.contains(&pod.metadata.name);
            if is_chosen != pod.metadata.annotations.get(DELETION_COST).is_some_and(|cost| cost == LOWEST_COST) {
                let patch = json!({"metadata": {"annotations": {DELETION_COST: is_chosen.then_some(LOWEST_COST)}}});
                self.namespace.merge(CORE, &["pods", &pod.metadata.name], &patch).fetch::<Value>().await?;
            }
        }
        Ok(())
    }

    async fn write_permission(&self) -> Option<Finding> {
        let (kind, name) = self.config.workload();
        let scale = json!({"group": "apps", "resource": kind.resource(), "subresource": "scale", "name": name});
        match self.namespace.may_patch(scale).await {
            Ok(true) => None,
            Ok(false) => Some(Finding::fatal(format!(
                "the credential cannot scale {name}: grant `patch` on `{}/scale` (API group apps) in the namespace {}",
                kind.resource(),
                self.namespace.name
            ))),
            Err(error) => Some(Finding::unchecked("the permission to scale", &error)),
        }
    }

    /// KEDA acts through an HPA too.
    async fn rival(&self) -> Option<Finding> {
        let (kind, name) = self.config.workload();
        let autoscalers: Vec<Value> = match self.namespace.list(AUTOSCALING, "horizontalpodautoscalers", "").await {
            Ok(autoscalers) => autoscalers,
            Err(error) => return Some(Finding::unchecked("for a HorizontalPodAutoscaler", &error)),
        };
        let rival = autoscalers.iter().find(|autoscaler| {
            let target = &autoscaler["spec"]["scaleTargetRef"];
            target["name"] == name && target["kind"] == format!("{kind:?}")
        })?;
        Some(Finding::fatal(format!(
            "the HorizontalPodAutoscaler {} also sets the count of {name}: delete it, or the KEDA ScaledObject that owns it",
            rival["metadata"]["name"].as_str().unwrap_or_default()
        )))
    }
}

#[async_trait::async_trait]
impl Platform for Kubernetes {
    fn facts(&self) -> Facts {
        self.config.facts()
    }

    async fn read(&self) -> Result<Status, Error> {
        let (kind, name) = self.config.workload();
        let scale = self.scale().await?;
        let mut status = Status { replicas: scale.spec.replicas, ..Status::default() };
        let workload = self.get_workload.attempt(self.namespace.get(APPS, &[kind.resource(), name]).fetch()).await;
        if let Some(workload) = status.detail::<Scalable>("readiness, rollouts or the grace period", workload)? {
            status.ready = Some(workload.status.ready_replicas.min(status.replicas));
            status.deploying = workload.is_rolling_out(kind);
            status.grace = workload.grace();
            status
                .warnings
                .extend(workload.failure().map(|failure| format!("pods cannot be created: {}", failure.message)));
        }
        match self.pods(&scale).await {
            // Choosing pods is optional, so going without the permission is nothing to warn of.
            Err(Error { kind: ErrorKind::Denied, .. }) => {}
            pods => {
                if let Some((pods, leaving)) = status.detail("the pods", pods)? {
                    let counted = status.ready;
                    status.list(pods.iter().map(|pod| Replica::new(&pod.metadata.name, pod.is_ready())));
                    (status.ready, status.draining) = (counted.or(status.ready), leaving.len() as u32);
                    status.shows_draining = true;
                    status.can_choose = self.can_choose().await;
                }
            }
        }
        Ok(status)
    }

    async fn set(&self, change: &Change) -> Result<(), Error> {
        let (kind, name) = self.config.workload();
        // If the marks cannot be set, the write fails: Kubernetes might otherwise remove a busy pod.
        if kind == Kind::Deployment && !change.remove_first.is_empty() {
            self.mark(change).await?;
        }
        self.as_scale(self.namespace.write_scale(kind, name, change.count).fetch().await?).map(drop)
    }

    async fn probe(&self) -> Vec<Finding> {
        [self.write_permission().await, self.rival().await].into_iter().flatten().collect()
    }

    /// The API server's reads never lag.
    fn manner(&self) -> Manner {
        Manner { lag: Duration::ZERO, ..Manner::default() }
    }
}
