//! Railway's traps.

use crate::{open, to, worker_on};
use serde_json::json;
use std::time::Duration;
use tidegate_fakes::{ENVIRONMENT, Fake, Mishap, REGION, TOKEN};
use tidegate_platforms::railway::{Account, TokenKind};
use tidegate_platforms::{ErrorKind, Platform, quivr};

fn with(fake: &Fake, key: &str, value: &str) -> std::sync::Arc<dyn Platform> {
    let mut settings = fake.settings("worker", TOKEN);
    settings["railway"][key] = json!(value);
    open(settings)
}

#[tokio::test]
async fn a_patch_restarts_nothing_and_is_read_back_from_the_settings() {
    let (fake, railway) = worker_on("railway");
    railway.set(&to(5)).await.unwrap();
    let patch = json!({"services": {"worker": {"deploy": {"multiRegionConfig": {REGION: {"numReplicas": 5}}}}}});
    assert_eq!((fake.writes().len(), &fake.writes()[0].body["variables"]["p"]), (1, &patch));
    assert_eq!((fake.target("worker").restarts, railway.read().await.unwrap().replicas), (0, 5));
}

#[tokio::test]
async fn a_region_that_moved_since_the_last_read_is_not_added_back() {
    let (fake, railway) = worker_on("railway");
    railway.read().await.unwrap();
    fake.edit("worker", |target| target.regions = vec!["us-west2".into()]);
    railway.set(&to(3)).await.unwrap();
    assert_eq!(fake.target("worker").regions, ["us-west2"]);
}

#[tokio::test]
async fn zero_several_regions_and_no_region_are_refused_without_a_write() {
    let cases: [(&[&str], _, _); 3] =
        [(&[REGION], 0, "fewer than 1"), (&["a", "b"], 3, "several regions (a, b)"), (&[], 3, "will not guess")];
    for (regions, count, expected) in cases {
        let (fake, railway) = worker_on("railway");
        fake.edit("worker", |target| target.regions = regions.iter().map(ToString::to_string).collect());
        let error = railway.set(&to(count)).await.unwrap_err();
        assert!(error.kind == ErrorKind::Refused && error.message.contains(expected), "{error}");
        assert!(fake.writes().is_empty());
    }
}

#[tokio::test]
async fn a_redeploy_counts_only_once_deployed_and_is_not_repeated() {
    let (fake, _) = worker_on("railway");
    let railway = with(&fake, "write", "redeploy");
    assert_eq!(railway.facts().change_interval, Some(Duration::from_secs(300)));
    assert_eq!(railway.manner().cooldown, Duration::from_secs(300));
    fake.world().next_writes.extend([Mishap::LoseReply]);
    railway.set(&to(4)).await.unwrap_err();
    assert_eq!((fake.target("worker").undeployed, railway.read().await.unwrap().replicas), (Some(4), 2));
    for _ in 0..2 {
        railway.set(&to(4)).await.unwrap();
    }
    assert_eq!((fake.count("worker"), fake.target("worker").restarts), (4, 1));
    fake.edit("worker", |target| target.deploying = true);
    assert_eq!(railway.set(&to(6)).await.unwrap_err().kind, ErrorKind::Deploying);
}

#[tokio::test]
async fn each_kind_of_token_travels_in_its_own_header() {
    let (fake, project) = worker_on("railway");
    project.read().await.unwrap();
    with(&fake, "token_kind", "account").read().await.unwrap();
    let sent = fake
        .requests()
        .into_iter()
        .map(|request| ["project-access-token", "authorization"].map(|name| request.header(name).to_owned()));
    assert_eq!(Vec::from_iter(sent), [[TOKEN, ""], ["", &format!("Bearer {TOKEN}")]]);
}

#[tokio::test]
async fn the_quota_hints_at_the_plan_but_never_prevents_a_write() {
    let (fake, railway) = worker_on("railway");
    fake.world().hourly_limit = Some(100);
    assert_eq!(railway.read().await.unwrap().usual_ceiling, Some(2));
    fake.world().hourly_limit = Some(1000);
    railway.set(&to(9)).await.unwrap();
    fake.world().next_writes.push_back(Mishap::Status(422));
    assert_eq!(railway.set(&to(10)).await.unwrap_err().kind, ErrorKind::OverLimit { limit: 6 });
}

#[tokio::test]
async fn the_older_write_sees_a_patch_that_left_the_manifest_behind() {
    let (fake, patching) = worker_on("railway");
    patching.set(&to(5)).await.unwrap();
    assert_eq!(with(&fake, "write", "redeploy").read().await.unwrap().replicas, 5);
}

#[tokio::test]
async fn a_project_token_lists_its_services_page_by_page() {
    let fake = Fake::start("railway", &[("svc-web", 3), ("svc-worker", 2)]);
    fake.world().page_size = 1;
    let account = Account::new(TOKEN.into(), TokenKind::Project, fake.url().parse().ok());
    let services = account.services(&account.environment().await.unwrap()).await.unwrap();
    let listed = services.iter().map(|service| (&*service.id, &*service.name, service.replicas));
    assert_eq!(Vec::from_iter(listed), [("svc-web", "web", Some(3)), ("svc-worker", "worker", Some(2))]);
}

#[tokio::test]
async fn quivrs_back_end_makes_its_calls_and_fails_in_its_words() {
    let (fake, _) = worker_on("railway");
    let backend = |seconds| {
        quivr::Backend::railway(
            TOKEN.into(),
            "worker",
            ENVIRONMENT,
            fake.url().parse().ok(),
            Duration::from_secs(seconds),
        )
        .unwrap()
    };
    backend(60).set_replicas(4).await.unwrap();
    assert_eq!((backend(60).replicas().await, fake.target("worker").restarts), (Ok(4), 1));
    assert!(fake.requests().iter().map(|request| request.header("user-agent")).eq(["quivr-autoscaler"; 4]));
    for (mishap, seconds, cause) in [
        (Mishap::Status(401), 60, "Railway GraphQL request rejected"),
        (Mishap::Status(503), 60, "API HTTP status 503"),
        (Mishap::RateLimit(1), 60, "API HTTP status 429"),
        (Mishap::Redirect, 60, "API request failed"),
        (Mishap::Hang, 1, "API request failed"),
        (Mishap::Flood, 60, "API response unreadable or too large"),
        (Mishap::Garbage, 60, "invalid API JSON response"),
        (Mishap::Empty, 60, "Railway service instance missing"),
    ] {
        fake.world().outage = Some(mishap);
        assert_eq!(backend(seconds).replicas().await.unwrap_err().to_string(), cause);
    }
}
