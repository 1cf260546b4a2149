//! The few fields of Kubernetes objects that scaling needs. Kubernetes leaves a zero out.

use super::Kind;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Deserialize)]
pub struct List<T> {
    #[serde(default)]
    pub metadata: Metadata,
    pub items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub annotations: BTreeMap<String, String>,
    pub deletion_timestamp: Option<String>,
    #[serde(rename = "continue")]
    pub next_page: String,
    generation: u64,
    owner_references: Vec<Owner>,
}

#[derive(Deserialize)]
struct Owner {
    kind: String,
    name: String,
}

/// A `Scale`, a `Deployment` or a `StatefulSet`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Scalable {
    pub kind: String,
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Progress,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub replicas: u32,
    paused: bool,
    update_strategy: Value,
    template: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    pub ready_replicas: u32,
    pub selector: String,
    replicas: u32,
    updated_replicas: u32,
    observed_generation: Option<u64>,
    current_revision: String,
    update_revision: String,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: String,
    pub message: String,
}

impl Scalable {
    /// A change of count moves the generation and `updatedReplicas` too, and must not pass for a rollout.
    pub fn is_rolling_out(&self, kind: Kind) -> bool {
        let Self { metadata, spec, status, .. } = self;
        let is_unseen = status.observed_generation.is_some_and(|seen| seen < metadata.generation);
        let is_edited = is_unseen && spec.replicas == status.replicas;
        let has_old_pods = status.updated_replicas < status.replicas;
        match kind {
            Kind::Deployment => {
                let reason = self.condition("Progressing").map_or("", |condition| &condition.reason);
                let revision = metadata.annotations.get("deployment.kubernetes.io/revision");
                let is_replacing = revision.is_some_and(|revision| revision != "1") && reason == "ReplicaSetUpdated";
                !spec.paused && reason != "ProgressDeadlineExceeded" && (is_edited || has_old_pods || is_replacing)
            }
            Kind::StatefulSet => {
                let partition = spec.update_strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
                let is_automatic = spec.update_strategy["type"] != "OnDelete" && partition == 0;
                is_automatic && (is_edited || (has_old_pods && status.current_revision != status.update_revision))
            }
        }
    }

    /// Why pods cannot be created. A resource quota does not fail the write, and shows only here.
    pub fn failure(&self) -> Option<&Condition> {
        self.condition("ReplicaFailure").filter(|condition| condition.status == "True")
    }

    pub fn grace(&self) -> Option<Duration> {
        self.spec.template["spec"]["terminationGracePeriodSeconds"].as_u64().map(Duration::from_secs)
    }

    /// The first container's command line.
    pub fn command(&self) -> Option<String> {
        let container = &self.spec.template["spec"]["containers"][0];
        let words = ["command", "args"].into_iter().filter_map(|part| container[part].as_array()).flatten();
        Some(words.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")).filter(|line| !line.is_empty())
    }

    fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.kind == kind)
    }
}

#[derive(Deserialize)]
pub struct Pod {
    pub metadata: Metadata,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
    conditions: Vec<Condition>,
}

impl Pod {
    /// A selector can match the pods of other workloads too. A Deployment's ReplicaSets add a hash to its name.
    pub fn belongs_to(&self, kind: Kind, name: &str) -> bool {
        self.metadata.owner_references.iter().any(|owner| match kind {
            Kind::Deployment => {
                owner.kind == "ReplicaSet" && owner.name.rsplit_once('-').is_some_and(|(stem, _)| stem == name)
            }
            Kind::StatefulSet => owner.kind == "StatefulSet" && owner.name == name,
        })
    }

    pub fn has_ended(&self) -> bool {
        matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    pub fn is_ready(&self) -> bool {
        self.status.conditions.iter().any(|condition| condition.kind == "Ready" && condition.status == "True")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn rolls(kind: Kind, spec: Value, status: Value) -> bool {
        let metadata = json!({"generation": 7, "annotations": {"deployment.kubernetes.io/revision": "2"}});
        let object: Scalable =
            serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap();
        object.is_rolling_out(kind)
    }

    #[test]
    fn a_change_of_count_is_no_rollout() {
        for kind in [Kind::Deployment, Kind::StatefulSet] {
            let before = json!({"observedGeneration": 6, "replicas": 2, "updatedReplicas": 2});
            assert!(!rolls(kind, json!({"replicas": 5}), before.clone()));
            assert!(rolls(kind, json!({"replicas": 2}), before));
        }
    }

    #[test]
    fn a_rollout_that_will_not_end_by_itself_is_over() {
        let mixed = |reason| json!({"replicas": 3, "updatedReplicas": 1, "updateRevision": "b", "conditions": [{"type": "Progressing", "reason": reason}]});
        assert!(rolls(Kind::Deployment, json!({}), mixed("ReplicaSetUpdated")));
        assert!(!rolls(Kind::Deployment, json!({}), mixed("ProgressDeadlineExceeded")));
        assert!(!rolls(Kind::Deployment, json!({"paused": true}), mixed("DeploymentPaused")));
        assert!(rolls(Kind::StatefulSet, json!({}), mixed("")));
        assert!(!rolls(Kind::StatefulSet, json!({"updateStrategy": {"type": "OnDelete"}}), mixed("")));
        assert!(!rolls(Kind::StatefulSet, json!({"updateStrategy": {"rollingUpdate": {"partition": 2}}}), mixed("")));
    }
}
