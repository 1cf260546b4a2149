//! Nomad against a real server, and ECS against moto.

use crate::{documented, eventually, open, to};
use serde_json::{Value, json};
use std::time::Duration;
use tidegate_aws::{Api, Client, Keys};
use tidegate_fakes::{Moto, Nomad};
use tidegate_platforms::ErrorKind;

/// With no client a deployment never ends, and `max_parallel = 0` has none.
fn job(id: &str, max_parallel: u32) -> Value {
    let task =
        json!({"Name": "main", "Driver": "exec", "Config": {"command": "/bin/true"}, "KillTimeout": 20_000_000_000u64});
    let group = json!({
        "Name": "worker", "Count": 2, "Tasks": [task],
        "Update": {"MaxParallel": max_parallel}, "Scaling": {"Min": 0, "Max": 8},
    });
    json!({"Job": {"ID": id, "Type": "service", "TaskGroups": [group]}})
}

#[tokio::test]
#[ignore = "slow: runs a Nomad server"]
async fn a_real_nomad() {
    let nomad = Nomad::start();
    nomad.post("jobs", &job("shop/eu", 0));
    nomad.post("jobs", &job("rolling", 1));
    let group = |job: &str, group: &str, token: &str| {
        open(json!({"nomad": {"job": job, "group": group, "token": token, "api_url": nomad.url()}}))
    };
    let token = nomad.token("documented", &documented("nomad", "hcl"));
    let worker = group("shop/eu", "worker", &token);
    assert_eq!(worker.probe().await, []);
    let status = worker.read().await.unwrap();
    assert_eq!((status.replicas, status.ready, status.deploying), (2, Some(0), false));
    assert_eq!((status.floor, status.ceiling, status.grace), (Some(0), Some(8), Some(Duration::from_secs(20))));
    for count in [5, 0, 3] {
        worker.set(&to(count)).await.unwrap();
        assert_eq!(worker.read().await.unwrap().replicas, count);
    }
    assert_eq!(worker.set(&to(9)).await.unwrap_err().kind, ErrorKind::OverLimit { limit: 8 });

    let rolling = group("rolling", "worker", &token);
    eventually("a deployment", async || rolling.read().await.unwrap().deploying.then_some(())).await;
    assert_eq!(rolling.set(&to(4)).await.unwrap_err().kind, ErrorKind::Deploying);

    for (job, name, token, kind) in [
        ("nothing", "worker", &*token, ErrorKind::NotFound),
        ("shop/eu", "wroker", &*token, ErrorKind::NotFound),
        ("shop/eu", "worker", "00000000-0000-0000-0000-000000000000", ErrorKind::Denied),
    ] {
        assert_eq!(group(job, name, token).read().await.unwrap_err().kind, kind, "{job} {name}");
    }

    let allowing = |name, list| nomad.token(name, &format!(r#"namespace "default" {{ capabilities = [{list}] }}"#));
    let least = group("shop/eu", "worker", &allowing("least", r#""read-job-scaling", "scale-job""#));
    least.set(&to(4)).await.unwrap();
    let status = least.read().await.unwrap();
    assert_eq!((status.replicas, status.warnings.len()), (4, 1));
    let findings = group("shop/eu", "worker", &allowing("viewer", r#""read-job-scaling""#)).probe().await;
    assert!(findings[0].fatal && findings[0].message.contains("grant scale-job"), "{findings:?}");
}

#[tokio::test]
#[ignore = "slow: runs moto"]
async fn ecs_on_moto() {
    let (moto, keys) = (Moto::start(), json!({"access_key_id": "test-id", "secret_access_key": "test-key"}));
    let call = async |api, operation, input| {
        let keys: Keys = serde_json::from_value(keys.clone()).unwrap();
        let client = Client::new(api, "eu-west-1", moto.url().parse().ok().as_ref(), Some(&keys)).unwrap();
        // The first call to a service loads it, which can outlast the time-out.
        eventually(operation, async || client.call::<Value>(operation, &input).await.ok()).await;
    };
    let container = json!({"name": "main", "image": "shop", "memory": 128, "stopTimeout": 90});
    call(Api::ECS, "CreateCluster", json!({"clusterName": "shop"})).await;
    call(Api::ECS, "RegisterTaskDefinition", json!({"family": "worker", "containerDefinitions": [container]})).await;
    let service = json!({"cluster": "shop", "serviceName": "worker", "taskDefinition": "worker", "desiredCount": 2});
    call(Api::ECS, "CreateService", service).await;
    let service = |cluster: &str, service: &str| {
        open(
            json!({"ecs": {"cluster": cluster, "service": service, "region": "eu-west-1", "keys": keys, "api_url": moto.url()}}),
        )
    };
    let worker = service("shop", "worker");
    let status = worker.read().await.unwrap();
    assert_eq!((status.replicas, status.grace, status.deploying), (2, Some(Duration::from_secs(90)), false));
    for count in [5, 0, 3] {
        worker.set(&to(count)).await.unwrap();
        assert_eq!(worker.read().await.unwrap().replicas, count);
    }
    assert_eq!(service("shop", "wroker").read().await.unwrap_err().kind, ErrorKind::NotFound);
    assert_eq!(service("shop", "wroker").set(&to(1)).await.unwrap_err().kind, ErrorKind::NotFound);
    assert_eq!(service("shpo", "worker").read().await.unwrap_err().kind, ErrorKind::NotFound);

    call(Api::AUTO_SCALING, "DescribeScalableTargets", json!({"ServiceNamespace": "ecs"})).await;
    assert_eq!(worker.probe().await, []);
    let target = json!({
        "ServiceNamespace": "ecs", "ResourceId": "service/shop/worker", "ScalableDimension": "ecs:service:DesiredCount",
        "MinCapacity": 1, "MaxCapacity": 4,
    });
    call(Api::AUTO_SCALING, "RegisterScalableTarget", target).await;
    assert!(worker.probe().await[0].fatal);
}
