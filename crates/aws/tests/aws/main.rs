//! Whole calls, against a fake ECS.

use serde_json::{Value, json};
use std::process::Command;
use tidegate_aws::{Api, Client, Error, Keys, validate_region};
use tidegate_fakes::{Fake, Mishap, TOKEN};
use tidegate_testkit::{repository, run, tool};

async fn describe(fake: &Fake, session_token: &str) -> Result<Value, Error> {
    let keys = Keys {
        access_key_id: TOKEN.into(),
        secret_access_key: "a/secret+key".into(),
        session_token: Some(session_token.into()),
    };
    let client = Client::new(Api::ECS, "eu-west-1", Some(&fake.url().parse().unwrap()), Some(&keys))?;
    client.call("DescribeServices", &json!({"cluster": "café", "services": ["worker"]})).await
}

#[tokio::test]
async fn botocore_signs_the_request_that_arrives_as_we_did() {
    let fake = Fake::start("ecs", &[("worker", 2)]);
    assert_eq!(describe(&fake, "a-session").await.unwrap()["services"][0]["desiredCount"], 2);
    let request = &fake.requests()[0];
    let names = ["content-type", "host", "x-amz-date", "x-amz-security-token", "x-amz-target"];
    let headers: Value = names.into_iter().map(|name| (name, request.header(name))).collect();
    let given =
        json!({"url": fake.url(), "headers": headers, "body": request.body.to_string(), "secret": "a/secret+key"});
    let script = repository("crates/aws/tests/aws/sign.py");
    let signature = run(Command::new(tool("python/bin/python")).arg(script).arg(given.to_string()));
    let expected =
        format!("/eu-west-1/ecs/aws4_request, SignedHeaders={}, Signature={}", names.join(";"), signature.trim());
    assert!(request.header("authorization").ends_with(&expected), "{request:?}");
    assert_eq!(request.header("x-amz-target"), "AmazonEC2ContainerServiceV20141113.DescribeServices");
}

#[tokio::test]
async fn refusals_are_classed_by_their_code_and_hold_no_key() {
    let fake = Fake::start("ecs", &[]);
    for (status, throttled, denied) in [(429, true, false), (401, false, true), (403, false, true), (500, false, false)]
    {
        fake.world().outage = Some(Mishap::Status(status));
        let error = describe(&fake, "a-session").await.unwrap_err();
        assert_eq!((error.is_throttled(), error.is_denied()), (throttled, denied), "{error}");
        assert!(error.to_string().contains("Credential=[redacted]/") && !error.to_string().contains('#'), "{error}");
    }
}

#[tokio::test]
async fn a_key_that_cannot_be_sent_is_an_error() {
    let error = describe(&Fake::start("ecs", &[]), "two\nlines").await.unwrap_err();
    std::assert_matches!(error, Error::Credentials(_), "{error}");
}

#[test]
fn a_region_cannot_change_the_host() {
    assert_eq!(validate_region("us-gov-west-1"), Ok(()));
    assert!(["", "US-EAST-1", "us-east-1.example.test/", "eu"].iter().all(|region| validate_region(region).is_err()));
}
