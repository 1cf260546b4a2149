//! What is refused and known without a call.

use serde_json::{Value, json};
use tidegate_platforms::PlatformConfig;

fn parse(settings: Value) -> PlatformConfig {
    serde_json::from_value(settings).unwrap()
}

#[test]
fn each_target_has_a_name_and_limits() {
    let arn = "arn:aws:ecs:eu-west-1:123456789012:service/shop/web";
    let cases = [
        (json!({"heroku": {"app": "shop", "process": "web", "token": "t"}}), "heroku:shop/web", 0, None),
        (json!({"railway": {"service": "s", "environment": "e", "token": "t"}}), "railway:e/s", 1, Some(50)),
        (
            json!({"railway": {"service": "s", "environment": "e", "token": "t", "plan": "hobby"}}),
            "railway:e/s",
            1,
            Some(6),
        ),
        (json!({"kubernetes": {"deployment": "web"}}), "kubernetes:deployments/web", 0, None),
        (
            json!({"kubernetes": {"statefulset": "db", "namespace": "n", "context": "c"}}),
            "kubernetes:c/n/statefulsets/db",
            0,
            None,
        ),
        (json!({"render": {"service": "srv-1", "token": "t"}}), "render:srv-1", 1, Some(100)),
        (json!({"fly": {"app": "shop", "process": "app", "token": "t"}}), "fly:shop/app", 0, None),
        (
            json!({"ecs": {"cluster": "shop", "service": arn, "region": "eu-west-1"}}),
            "ecs:eu-west-1/shop/web",
            0,
            Some(5000),
        ),
        (json!({"nomad": {"job": "shop", "group": "web"}}), "nomad:127.0.0.1:4646/default/shop/web", 0, None),
        (json!({"command": {"read": ["a"], "set": ["b"]}}), "command:service", 0, None),
    ];
    for (settings, target, floor, ceiling) in cases {
        let config = parse(settings);
        let facts = config.facts("service");
        assert_eq!((config.validate(), &*facts.target, facts.floor, facts.ceiling), (Ok(()), target, floor, ceiling));
    }
}

#[test]
fn a_bad_setting_is_named_and_not_repeated() {
    let heroku = |key: &str, value: &str| {
        let mut settings = json!({"heroku": {"app": "shop", "process": "web", "token": "t"}});
        settings["heroku"][key] = json!(value);
        settings
    };
    let cases = [
        (heroku("app", ""), "`app` is empty"),
        (heroku("process", ".."), "`process` is not a name"),
        (heroku("token", " "), "`token` is empty"),
        (heroku("token", "hunter2\nx"), "line break"),
        (heroku("api_url", "https://me:hunter2@example.test"), "`api_url` must be"),
        (heroku("api_url", "localhost:8080"), "`api_url` must be"),
        (json!({"kubernetes": {}}), "either `deployment` or `statefulset`"),
        (json!({"kubernetes": {"deployment": "a", "statefulset": "b"}}), "either `deployment` or `statefulset`"),
        (json!({"kubernetes": {"deployment": "deployment/hunter2"}}), "`deployment` must be a Kubernetes name"),
        (json!({"kubernetes": {"deployment": "a", "kubeconfig": "file"}}), "needs a `context`"),
        (json!({"ecs": {"cluster": "c", "service": "s", "region": "Ireland"}}), "not an AWS region"),
    ];
    for (settings, expected) in cases {
        let message = parse(settings).validate().unwrap_err();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn every_part_of_a_fly_token_is_scrubbed() {
    let config = parse(json!({"fly": {"app": "shop", "process": "app", "token": "FlyV1 fm2_one,fm2_two"}}));
    assert_eq!(config.scrub("bad fm2_two and fm2_one"), "bad [redacted] and [redacted]");
    assert!(!format!("{config:?}").contains("fm2_"));
}
