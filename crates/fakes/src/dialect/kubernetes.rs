//! Deployments, for the mishaps that a real API server cannot be made to have. It is reached as `kubectl proxy` is.

use super::{Dialect, Reply, count_in, page};
use crate::{APP, Request, Target, World};
use serde_json::{Value, json};

pub struct Kubernetes;

impl Dialect for Kubernetes {
    fn name(&self) -> &'static str {
        "kubernetes"
    }

    fn settings(&self, target: &str, _: &str) -> Value {
        json!({"deployment": target, "namespace": APP})
    }

    fn needs_credential(&self) -> bool {
        false
    }

    fn is_write(&self, request: &Request) -> bool {
        request.method == "PATCH"
    }

    fn refusal(&self, status: u16, message: &str) -> Reply {
        Reply::json(status, json!({"kind": "Status", "status": "Failure", "message": message, "code": status}))
    }

    fn answer(&self, world: &mut World, request: &Request) -> Reply {
        let (method, path) = request.route();
        let targets = world.targets.iter();
        let items = match (method, &path[..]) {
            ("POST", [.., "selfsubjectaccessreviews"]) => {
                return Reply::json(201, json!({"status": {"allowed": true}}));
            }
            ("GET", [.., APP, "deployments"]) => targets.map(|(name, target)| deployment(name, target)).collect(),
            ("GET", [.., APP, "statefulsets"]) => Vec::new(),
            ("GET", [.., APP, "pods"]) => targets.flat_map(|(name, target)| pods(name, target)).collect(),
            ("GET", [.., APP, "horizontalpodautoscalers"]) => {
                let autoscaler = |name| json!({"metadata": {"name": name}, "spec": {"scaleTargetRef": {"kind": "Deployment", "name": name}}});
                targets.filter(|(_, target)| target.has_autoscaler).map(|(name, _)| autoscaler(name)).collect()
            }
            ("GET", [.., APP, "deployments", name]) if world.targets.contains_key(*name) => {
                return Reply::ok(deployment(name, &world.targets[*name]));
            }
            (_, [.., APP, "deployments", name, "scale"]) if world.targets.contains_key(*name) => {
                let target = world.targets.get_mut(*name).unwrap();
                if request.header("content-type") == "application/merge-patch+json" {
                    target.count = count_in(&request.body["spec"]["replicas"]).unwrap();
                }
                let spec = if target.count == 0 { json!({}) } else { json!({"replicas": target.count}) };
                return Reply::ok(
                    json!({"kind": "Scale", "spec": spec, "status": {"replicas": target.count, "selector": "app=shop"}}),
                );
            }
            _ => return self.refusal(404, "not found"),
        };
        let (items, next) = page(items, request.query["continue"].parse().unwrap_or(0), world.page_size);
        Reply::ok(
            json!({"items": items, "metadata": {"continue": next.map(|next| next.to_string()).unwrap_or_default()}}),
        )
    }
}

fn deployment(name: &str, target: &Target) -> Value {
    let container = json!({"name": "main", "command": Vec::from_iter(target.command.split(' '))});
    let pod = json!({"terminationGracePeriodSeconds": target.grace_seconds.unwrap_or(30), "containers": [container]});
    let replicas = target.count + u32::from(target.deploying);
    json!({
        "kind": "Deployment", "metadata": {"name": name},
        "spec": {"replicas": target.count, "selector": {}, "template": {"spec": pod}},
        "status": {"replicas": replicas, "updatedReplicas": target.count, "readyReplicas": target.ready()},
    })
}

fn pods(name: &str, target: &Target) -> Vec<Value> {
    let pod = |(number, is_ready): (u32, bool)| {
        let owner = json!({"kind": "ReplicaSet", "name": format!("{name}-5d9c")});
        json!({
            "metadata": {"name": format!("{name}-5d9c-{number}"), "ownerReferences": [owner]},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}]},
        })
    };
    target.replicas().map(pod).collect()
}
