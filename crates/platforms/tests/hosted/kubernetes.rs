//! Kubernetes, against a real API server and its controllers.

use crate::{documented, eventually, open, to};
use serde_json::json;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tidegate_fakes::{Fake, Kube, Mishap};
use tidegate_platforms::kubernetes::{Access, Kind, list};
use tidegate_platforms::{Change, ErrorKind, Platform, PlatformConfig, Status};

fn workload(kubeconfig: &Path, kind: &str, name: &str) -> Arc<dyn Platform> {
    open(json!({"kubernetes": {kind: name, "context": "test", "kubeconfig": kubeconfig}}))
}

async fn status_when(platform: &Arc<dyn Platform>, what: &str, wanted: impl Fn(&Status) -> bool) -> Status {
    eventually(what, async || platform.read().await.ok().filter(&wanted)).await
}

/// Waits for `count` pods and makes them ready.
async fn boot(kube: &Kube, platform: &Arc<dyn Platform>, count: usize) -> Status {
    let created = status_when(platform, "pods", |status| status.members.len() == count).await;
    created.members.iter().filter(|member| !member.ready).for_each(|member| kube.make_ready(&member.id));
    status_when(platform, "ready pods", |status| status.ready == Some(count as u32)).await
}

#[tokio::test]
#[ignore = "slow: runs a Kubernetes control plane"]
async fn a_real_cluster() {
    let kube = Kube::start();
    kube.create("Deployment", "worker", 2);
    kube.apply(&documented("kubernetes", "yaml"));
    let worker = workload(&kube.kubeconfig("tidegate"), "deployment", "worker");
    the_documented_role_reads_scales_and_spares_busy_pods(&kube, &worker).await;
    a_rollout_is_a_deploy_and_an_outside_change_is_not(&kube, &worker).await;
    an_hpa_is_found(&kube, &worker).await;
    the_scale_alone_is_enough(&kube).await;
    what_is_missing_is_named(&kube).await;
    a_stateful_set_scales_but_cannot_choose(&kube).await;
}

async fn the_documented_role_reads_scales_and_spares_busy_pods(kube: &Kube, worker: &Arc<dyn Platform>) {
    let status = status_when(worker, "the Role", |status| status.can_choose).await;
    assert_eq!((status.replicas, status.ready, status.grace), (2, Some(0), Some(Duration::from_secs(90))));
    assert_eq!((status.deploying, status.warnings, worker.probe().await), (false, vec![], vec![]));
    worker.set(&to(6)).await.unwrap();
    let mut pods: Vec<String> = boot(kube, worker, 6).await.members.into_iter().map(|member| member.id).collect();
    // As if an earlier attempt had marked a pod that has become busy since.
    kube.kubectl(&["annotate", "pod", &pods[0], "controller.kubernetes.io/pod-deletion-cost=-2147483647"]);
    worker.set(&Change { remove_first: vec!["worker-replaced".into()], ..to(5) }).await.unwrap_err();
    assert_eq!(kube.replicas("deployment/worker"), 6);
    for victim in [3, 1, 2, 1] {
        let remove_first = vec![pods.remove(victim), pods[0].clone()];
        worker.set(&Change { remove_first, ..to(pods.len() as u32) }).await.unwrap();
        status_when(worker, "a removal", |status| status.members.len() == pods.len()).await;
        assert_eq!(kube.pods("worker"), pods);
    }
    worker.set(&to(0)).await.unwrap();
    assert_eq!(status_when(worker, "no pods", |status| status.members.is_empty()).await.replicas, 0);
}

async fn a_rollout_is_a_deploy_and_an_outside_change_is_not(kube: &Kube, worker: &Arc<dyn Platform>) {
    kube.kubectl(&["scale", "deployment/worker", "--replicas=2"]);
    let status = worker.read().await.unwrap();
    assert_eq!((status.replicas, status.deploying), (2, false));
    boot(kube, worker, 2).await;
    kube.kubectl(&["set", "image", "deployment/worker", "main=shop:2"]);
    status_when(worker, "a rollout", |status| status.deploying && status.members.len() == 3).await;
    eventually("the rollout's end", async || {
        let status = worker.read().await.unwrap();
        status.members.iter().filter(|member| !member.ready).for_each(|member| kube.make_ready(&member.id));
        (!status.deploying).then_some(())
    })
    .await;
    assert_eq!(kube.pods("worker").len(), 2);
}

async fn an_hpa_is_found(kube: &Kube, worker: &Arc<dyn Platform>) {
    kube.kubectl(&["autoscale", "deployment", "worker", "--max=5", "--name=rival"]);
    let findings = worker.probe().await;
    assert!(findings[0].fatal && findings[0].message.contains("HorizontalPodAutoscaler rival"), "{findings:?}");
}

async fn the_scale_alone_is_enough(kube: &Kube) {
    kube.grant(
        "least",
        json!([{"apiGroups": ["apps"], "resources": ["deployments/scale"], "verbs": ["get", "patch"]}]),
    );
    let worker = workload(&kube.kubeconfig("least"), "deployment", "worker");
    let status = status_when(&worker, "the Role", |_| true).await;
    assert_eq!((status.replicas, status.ready, status.can_choose), (2, None, false));
    assert!(status.warnings[0].contains(r#"cannot get resource "deployments""#), "{status:?}");
    worker.set(&to(3)).await.unwrap();
    assert_eq!(kube.replicas("deployment/worker"), 3);
    assert!(worker.probe().await.iter().all(|finding| !finding.fatal));
}

async fn what_is_missing_is_named(kube: &Kube) {
    kube.grant("viewer", json!([{"apiGroups": ["apps"], "resources": ["deployments/scale"], "verbs": ["get"]}]));
    let kubeconfig = kube.kubeconfig("viewer");
    let worker = workload(&kubeconfig, "deployment", "worker");
    status_when(&worker, "the Role", |_| true).await;
    let findings = worker.probe().await;
    assert!(findings[0].fatal && findings[0].message.contains("grant `patch` on `deployments/scale`"), "{findings:?}");
    assert_eq!(worker.set(&to(1)).await.unwrap_err().kind, ErrorKind::Denied);
    assert_eq!(workload(&kubeconfig, "deployment", "wroker").read().await.unwrap_err().kind, ErrorKind::NotFound);
}

async fn a_stateful_set_scales_but_cannot_choose(kube: &Kube) {
    kube.create("StatefulSet", "queue", 1);
    let queue = workload(&kube.admin_kubeconfig(), "statefulset", "queue");
    let status = boot(kube, &queue, 1).await;
    assert_eq!((&*status.members[0].id, status.can_choose, status.deploying), ("queue-0", false, false));
    queue.set(&to(2)).await.unwrap();
    assert!(!boot(kube, &queue, 2).await.deploying);
    kube.kubectl(&["set", "image", "statefulset/queue", "main=shop:2"]);
    status_when(&queue, "a rollout", |status| status.deploying).await;
    let access =
        Access { context: Some("test".into()), kubeconfig: Some(kube.admin_kubeconfig()), ..Access::default() };
    let listed = list(&access).await.unwrap().into_iter().map(|one| (one.kind, one.listed.name, one.listed.replicas));
    assert!(listed.eq([(Kind::Deployment, "worker".into(), Some(3)), (Kind::StatefulSet, "queue".into(), Some(2))]));
}

/// The result of a read through a kubeconfig whose user is `user`, from a server that echoes credentials.
async fn failure_of(user: &str, context: &str) -> String {
    let (fake, file) = (Fake::start("kubernetes", &[]), tempfile::NamedTempFile::new().unwrap());
    fake.world().outage = Some(Mishap::Status(403));
    let cluster = format!("clusters: [{{name: c, cluster: {{server: '{}'}}}}]", fake.url());
    let contexts = "contexts: [{name: test, context: {cluster: c, user: u}}]";
    std::fs::write(&file, format!("{cluster}\n{contexts}\nusers: [{{name: u, user: {user}}}]")).unwrap();
    let settings = json!({"kubernetes": {"deployment": "web", "context": context, "kubeconfig": file.path()}});
    let platform = serde_json::from_value::<PlatformConfig>(settings).unwrap().open("web");
    async { platform?.read().await }.await.unwrap_err().message
}

#[tokio::test]
async fn no_credential_of_a_kubeconfig_reaches_a_message() {
    let plug_in = |script: &str| {
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": "Never"}})
            .to_string()
    };
    for (user, context, expected) in [
        ("{token: hunter2}".into(), "test", "holder of Bearer [redacted]"),
        (plug_in(r#"echo '{"status":{"token":"hunter2"}}'"#), "test", "holder of Bearer [redacted]"),
        (plug_in("echo hunter2; exit 1"), "test", "gave no credential"),
        ("{token: [hunter2".into(), "test", "kubeconfig is not valid"),
        ("{token: hunter2}".into(), "prod", "no context prod: it has test"),
    ] {
        let message = failure_of(&user, context).await;
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}
