//! Our requests, and the fakes' replies, against the schemas that the platforms publish.

use crate::{open, to, worker_on};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;
use tidegate_fakes::{APP, ENVIRONMENT, Fake, Request, TOKEN};
use tidegate_platforms::{heroku, quivr, railway};
use tidegate_testkit::{repository, run, tool};

/// The distinct operations that were checked, with `invalid` or `unpublished` after each one that did not pass.
fn check(platform: &str, requests: &[Request]) -> Vec<String> {
    let describe = |request: &Request| {
        let Request { method, path, body, reply, .. } = request;
        json!({"method": method, "path": path, "target": request.header("x-amz-target"), "body": body, "reply": reply})
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, requests.iter().map(describe).collect::<Value>().to_string()).unwrap();
    let mut python = Command::new(tool("python/bin/python"));
    python.arg(repository("crates/platforms/tests/hosted/schemas.py")).arg(platform);
    run(python.arg(repository("../shared/schemas")).arg(file.path())).lines().map(String::from).collect()
}

async fn exercised(platform: &str) -> Fake {
    let (fake, platform) = worker_on(platform);
    for count in [3, 1] {
        platform.read().await.unwrap();
        platform.set(&to(count)).await.unwrap();
    }
    fake
}

#[tokio::test]
#[ignore = "slow: needs the published schemas"]
async fn heroku() {
    let fake = exercised("heroku").await;
    let account = heroku::Account::new(TOKEN.into(), fake.url().parse().ok());
    account.set_config_vars(APP, &BTreeMap::from([("A".into(), "b".into())])).await.unwrap();
    let mut requests = fake.requests();
    let checked =
        ["GET /apps/*/dynos", "GET /apps/*/formation", "PATCH /apps/*/config-vars", "PATCH /apps/*/formation/*"];
    assert_eq!(check("heroku", &requests), checked);
    requests[2].body["quantity"] = json!("3");
    assert_eq!(check("heroku", &requests[2..3]), ["PATCH /apps/*/formation/* invalid"]);
}

#[tokio::test]
#[ignore = "slow: needs the published schemas"]
async fn railway() {
    let fake = exercised("railway").await;
    let mut settings = fake.settings("worker", TOKEN);
    settings["railway"]["write"] = json!("redeploy");
    open(settings.clone()).set(&to(4)).await.unwrap();
    open(settings).read_batch(&["worker".into(), "worker".into()]).await.unwrap();
    let account = railway::Account::new(TOKEN.into(), railway::TokenKind::Project, fake.url().parse().ok());
    account.services(&account.environment().await.unwrap()).await.unwrap();
    let quivr =
        quivr::Backend::railway(TOKEN.into(), "worker", ENVIRONMENT, fake.url().parse().ok(), Duration::from_secs(60));
    quivr.unwrap().set_replicas(2).await.unwrap();
    let mut requests = fake.requests();
    let checked = [
        "environment",
        "environment serviceInstance",
        "environment serviceInstance serviceInstance",
        "environmentPatchCommit",
        "projectToken",
        "serviceInstance",
        "serviceInstanceDeploy",
        "serviceInstanceUpdate",
    ];
    assert_eq!(check("railway", &requests), checked);
    requests[0].body["variables"] = json!({});
    assert_eq!(check("railway", &requests[..1]), ["environment serviceInstance invalid"]);
}

#[tokio::test]
#[ignore = "slow: needs the published schemas"]
async fn fly_and_ecs() {
    let checked = ["GET /apps/*/machines", "POST /apps/*/machines/*/start", "POST /apps/*/machines/*/stop"];
    assert_eq!(check("fly", &exercised("fly").await.requests()), checked);
    let checked = ["DescribeServices", "DescribeTaskDefinition unpublished", "UpdateService"];
    assert_eq!(check("ecs", &exercised("ecs").await.requests()), checked);
}
