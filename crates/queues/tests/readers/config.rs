//! Settings, which need no store.

use crate::support::source;
use proptest::prelude::*;
use serde_json::{Value, json};
use tidegate_queues::{Connections, SourceConfig};

#[test]
fn each_mistake_says_what_to_write_and_keeps_the_password_out() {
    let (redis, postgres) = ("redis://:hunter2@cache", "postgres://app:hunter2@db/shop");
    let cases = [
        (json!({"sidekiq": {"url": "cache:6379"}}), "like \"redis://"),
        (json!({"sidekiq": {"url": postgres}}), "wrong scheme"),
        (json!({"sidekiq": {"url": "redis://:hunter2/x@cache"}}), "percent-encode"),
        (json!({"sidekiq": {"url": "redis://:hunter2@cache/jobs"}}), "database's number"),
        (json!({"rq": {"url": redis, "cluster": true, "sentinels": [redis]}}), "not both"),
        (json!({"rq": {"url": "redis://cache/1", "cluster": true}}), "only database 0"),
        (json!({"rq": {"url": redis, "ca_file": "ca.pem"}}), "rediss://"),
        (json!({"delayed_job": {"url": redis}}), "postgres://, mysql:// or sqlite:"),
        (json!({"delayed_job": {"url": "sqlite::memory:"}}), "application's file"),
        (json!({"delayed_job": {"url": postgres, "table": "jobs; DROP TABLE users"}}), "only letters"),
        (json!({"delayed_job": {"url": postgres, "time_zone": "Paris"}}), "Europe/Paris"),
        (json!({"delayed_job": {"url": postgres, "interval": "1ms"}}), "from 100ms"),
        (json!({"que": {"url": "mysql://db/shop"}}), "PostgreSQL"),
        (json!({"sql": {"url": postgres, "query": "SELECT 1; COMMIT; DELETE FROM jobs"}}), "one SELECT"),
        (json!({"rabbitmq": {"url": "amqp://app:hunter2@broker"}}), "management API"),
        (json!({"http": {"url": "http://app", "waiting": "queue.depth"}}), "JSON pointer"),
        (json!({"http": {"url": "http://app", "waiting": "/a", "token": "hunter2\nx"}}), "one line"),
        (json!({"prometheus": {"url": "http://app", "waiting": "a", "wait_ms": "b", "wait_seconds": "c"}}), "not both"),
        (json!({"quivr": {"url": "http://app:hunter2@app", "token": "key"}}), "`token`"),
        (json!({"sqs": {"url": "http://127.0.0.1/1/jobs"}}), "set `region`"),
        (json!({"sqs": {"url": "http://127.0.0.1/jobs"}}), "an account and a queue"),
    ];
    for (settings, advice) in cases {
        let source = source(settings);
        let error = source.validate().unwrap_err().0;
        assert!(error.contains(advice), "{error}");
        assert!(!format!("{error} {}", source.store_identity()).contains("hunter2"), "{error}");
        assert_eq!(Connections::default().open(&source).err().unwrap().0, error);
    }
}

#[test]
fn identity_ignores_credentials_and_spelling_but_not_the_place() {
    let identity = |settings: Value| source(settings).store_identity();
    let sidekiq = |url| identity(json!({"sidekiq": {"url": url}}));
    assert_eq!(sidekiq("redis://a:hunter2@127.0.0.1"), "sidekiq at localhost:6379/0");
    assert_eq!(sidekiq("rediss://LOCALHOST:6379/0?ssl_cert_reqs=none"), "sidekiq at localhost:6379/0");
    assert_ne!(sidekiq("redis://localhost/1"), sidekiq("redis://localhost"));
    let resque = |prefix: Option<&str>| identity(json!({"resque": {"url": "redis://cache", "prefix": prefix}}));
    assert_eq!(resque(None), resque(Some("resque:")));
    assert_ne!(resque(None), resque(Some("shop")));
    let que = |url| identity(json!({"que": {"url": url}}));
    assert_eq!(que("postgresql://a:b@db:5432/shop?sslmode=require"), que("postgres://db/shop"));
    assert_ne!(que("postgres:///shop"), que("postgres:///blog"));
    let http = |url, waiting| identity(json!({"http": {"url": url, "waiting": waiting}}));
    assert_ne!(http("http://app/stats", "/a"), http("http://app/stats", "/b"));
    assert!(!http("http://app/hunter2?key=hunter2", "/a").contains("hunter2"));
}

#[test]
fn secrets_are_scrubbed_in_each_form_that_a_server_may_echo() {
    let source =
        source(json!({"celery": {"url": "redis://:p%40ss-word@jobs", "sentinels": ["redis://one?password=second"]}}));
    assert_eq!(source.scrub("p%40ss-word p@ss-word second"), "[redacted] [redacted] [redacted]");
    assert!(!format!("{source:?}").contains("word@"));
}

#[test]
fn every_name_is_a_key_of_the_configuration() {
    for name in SourceConfig::NAMES {
        let error = serde_json::from_value::<SourceConfig>(json!({*name: {"uri": ""}})).unwrap_err().to_string();
        assert!(error.starts_with("unknown field `uri`"), "{name}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_url_shows_its_password(
        (name, scheme) in prop::sample::select(&[("rq", "redis"), ("que", "postgres"), ("rabbitmq", "http")]),
        before in "[ -~]{0,4}",
        after in "[ -~]{0,4}",
    ) {
        let source = source(json!({name: {"url": format!("{scheme}://app:{before}hunter2{after}@host/0")}}));
        let shown = format!("{:?} {}", source.validate(), source.store_identity());
        prop_assert!(!shown.contains("hunter2"), "{shown}");
    }
}
