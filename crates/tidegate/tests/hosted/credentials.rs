//! Credentials that come from the process's surroundings.

use crate::{BINARY, outcome, web};
use axum::http::HeaderMap;
use serde_json::json;
use tidegate_fakes::{Fake, Kube, TOKEN};
use tidegate_testkit::{Tidegate, free_port, wait_until};

/// A config without keys, in an environment where the AWS chain finds nothing and tries no metadata address.
fn on_ecs(fake: &Fake) -> Tidegate {
    let platform =
        format!(r#"{{ cluster = "shop", service = "web", region = "eu-west-1", api_url = "{}" }}"#, fake.url());
    Tidegate::new(BINARY, &web("web", &format!("max = 5\nplatform.ecs = {platform}")))
}

fn check_with(tidegate: &Tidegate, variables: &[(&str, &str)]) -> String {
    let mut command = tidegate.command(&["check"]);
    command.env_clear().env("HOME", tidegate.folder()).env("AWS_EC2_METADATA_DISABLED", "true");
    String::from_utf8(command.envs(variables.iter().copied()).output().unwrap().stdout).unwrap()
}

#[test]
fn aws_keys_come_from_the_environment_or_a_profile() {
    let fake = Fake::start("ecs", &[("web", 2)]);
    let tidegate = on_ecs(&fake);
    let said = check_with(&tidegate, &[]);
    assert!(said.contains("no AWS credentials were found"), "{said}");
    assert!(check_with(&tidegate, &[("AWS_ACCESS_KEY_ID", TOKEN), ("AWS_SECRET_ACCESS_KEY", "key")]).contains("2 set"));
    let profile = format!("[default]\naws_access_key_id = {TOKEN}\naws_secret_access_key = key\n");
    std::fs::write(tidegate.folder().join("credentials"), profile).unwrap();
    assert!(check_with(&tidegate, &[("AWS_SHARED_CREDENTIALS_FILE", "credentials")]).contains("2 set"));
}

#[test]
fn a_task_roles_keys_are_fetched_past_any_proxy() {
    let (fake, runtime, port) =
        (Fake::start("ecs", &[("web", 2)]), tokio::runtime::Runtime::new().unwrap(), free_port());
    let keys = async |headers: HeaderMap| {
        assert_eq!(headers["authorization"], "for-this-task");
        json!({"AccessKeyId": TOKEN, "SecretAccessKey": "key", "Token": "session", "Expiration": "2099-01-01T00:00:00Z"}).to_string()
    };
    let listener = runtime.block_on(tokio::net::TcpListener::bind(("127.0.0.1", port))).unwrap();
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(keys)).into_future());
    let variables = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*format!("http://127.0.0.1:{port}/keys")),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "for-this-task"),
        ("HTTP_PROXY", &format!("http://127.0.0.1:{}", free_port())),
    ];
    let said = check_with(&on_ecs(&fake), &variables);
    assert!(said.contains("2 set"), "{said}");
    assert_eq!(fake.requests()[0].header("x-amz-security-token"), "session");
}

#[test]
fn a_token_for_loopback_does_not_go_through_a_proxy() {
    let (fake, proxy) = (Fake::start("heroku", &[("web", 2)]), Fake::start("heroku", &[]));
    let tidegate = Tidegate::new(BINARY, &web("web", &format!("max = 5\n{}", fake.toml("web", TOKEN))));
    assert!(check_with(&tidegate, &[("HTTP_PROXY", &proxy.url())]).contains("2 set"));
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_kubeconfig_context_works_while_a_proxy_is_set() {
    let (fake, proxy) = (Fake::start("kubernetes", &[("web", 2)]), Fake::start("heroku", &[]));
    let tidegate =
        Tidegate::new(BINARY, &web("web", "max = 5\nplatform.kubernetes = { deployment = \"web\", context = \"c\" }"));
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": {"server": fake.url()}}],
        "users": [{"name": "u", "user": {"token": TOKEN}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", "namespace": "shop"}}],
    });
    std::fs::write(tidegate.folder().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    let said = check_with(&tidegate, &[("KUBECONFIG", "kubeconfig"), ("HTTPS_PROXY", &proxy.url())]);
    assert!(said.contains("kubernetes:c/shop/deployments/web: 2 set"), "{said}");
    assert!(proxy.requests().is_empty());
}

#[test]
fn outside_a_pod_kubernetes_needs_a_named_context() {
    let tidegate = Tidegate::new(BINARY, &web("web", "max = 5\nplatform.kubernetes = { deployment = \"web\" }"));
    assert!(check_with(&tidegate, &[]).contains("name a kubeconfig context"));
}

#[test]
#[ignore = "slow: runs a Kubernetes control plane"]
fn a_pod_scales_as_its_service_account_and_follows_its_token() {
    let kube = Kube::start();
    kube.create("Deployment", "web", 1);
    let rule = |verbs| json!([{"apiGroups": ["apps"], "resources": ["deployments/scale"], "verbs": verbs}]);
    kube.grant("viewer", rule(json!(["get"])));
    kube.grant("scaler", rule(json!(["get", "patch"])));
    let mount = kube.mount("viewer");
    let mut tidegate =
        Tidegate::new(BINARY, &web("web", "min = 3\nmax = 5\nplatform.kubernetes = { deployment = \"web\" }"))
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", &kube.port().to_string())
            .env("TIDEGATE_SERVICE_ACCOUNT_DIR", mount.to_str().unwrap());
    wait_until("check to name the permission", 60, || outcome(&tidegate, &["check"]).1.contains("grant `patch`"));
    tidegate.start();
    tidegate.wait_for("web", "refused write", 60, |state| state["problems"].to_string().contains("cannot patch"));
    std::fs::rename(kube.mount("scaler").join("token"), mount.join("token")).unwrap();
    tidegate.wait_for("web", "rise to min", 120, |state| state["replicas"] == 3);
    assert_eq!(kube.replicas("deployment/web"), 3);
}
