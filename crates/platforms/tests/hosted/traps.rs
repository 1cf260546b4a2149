//! The traps of Heroku, Render, Fly, Nomad and ECS.

use crate::{open, to, worker_on};
use serde_json::json;
use std::collections::BTreeMap;
use tidegate_fakes::{APP, Fake, Mishap, TOKEN};
use tidegate_platforms::{ErrorKind, heroku};

#[tokio::test]
async fn heroku_is_sent_only_the_quantity_and_lists_only_this_types_dynos() {
    let (fake, heroku) = worker_on("heroku");
    heroku.set(&to(3)).await.unwrap();
    assert_eq!(
        (&*fake.writes()[0].path, &fake.writes()[0].body),
        ("/apps/shop/formation/worker", &json!({"quantity": 3}))
    );
    let members = heroku.read().await.unwrap().members;
    assert_eq!(Vec::from_iter(members.iter().map(|member| &*member.id)), ["worker.1", "worker.2", "worker.3"]);
}

#[tokio::test]
async fn herokus_default_limit_is_known_and_not_enforced() {
    let status = worker_on("heroku").1.read().await.unwrap();
    assert_eq!((status.usual_ceiling, status.ceiling), (Some(100), None));
}

#[tokio::test]
async fn heroku_names_the_process_types_that_exist() {
    let fake = Fake::start("heroku", &[("web", 1), ("worker", 1)]);
    let error = open(fake.settings("wrk", TOKEN)).read().await.unwrap_err();
    assert_eq!(error.message, "the Heroku app shop has no process type wrk: it has web, worker");
}

#[tokio::test]
async fn heroku_lists_targets_and_sets_config_vars() {
    let fake = Fake::start("heroku", &[("web", 2), ("worker", 0)]);
    fake.world().config_vars.insert("KEPT".into(), "1".into());
    let account = heroku::Account::new(TOKEN.into(), fake.url().parse().ok());
    assert_eq!(account.apps().await.unwrap(), [APP]);
    let processes = account.processes(APP).await.unwrap();
    assert_eq!(
        Vec::from_iter(processes.iter().map(|one| (&*one.id, one.replicas))),
        [("web", Some(2)), ("worker", Some(0))]
    );
    account.set_config_vars(APP, &BTreeMap::from([("NEW".into(), "2".into())])).await.unwrap();
    assert_eq!(
        account.config_vars(APP).await.unwrap(),
        [("KEPT".into(), "1".into()), ("NEW".into(), "2".into())].into()
    );
}

#[tokio::test]
async fn a_name_stays_one_segment_of_the_path() {
    let fake = Fake::start("heroku", &[]);
    assert_eq!(open(fake.settings("../a?b#c", TOKEN)).set(&to(1)).await.unwrap_err().kind, ErrorKind::NotFound);
    assert_eq!(fake.writes()[0].path, "/apps/shop/formation/..%2Fa%3Fb%23c");
}

#[tokio::test]
async fn a_disk_a_volume_or_a_basic_dyno_allows_one_replica() {
    for platform in ["heroku", "railway", "render"] {
        let (fake, platform) = worker_on(platform);
        assert_eq!(platform.read().await.unwrap().ceiling, None);
        fake.edit("worker", |target| target.is_single = true);
        assert_eq!(platform.read().await.unwrap().ceiling, Some(1));
    }
}

#[tokio::test]
async fn under_renders_autoscaler_the_instances_are_the_count_and_nothing_is_written() {
    let (fake, render) = worker_on("render");
    fake.edit("worker", |target| (target.has_autoscaler, target.count) = (true, 4));
    let status = render.read().await.unwrap();
    assert_eq!((status.replicas, status.warnings.len()), (4, 1));
    assert!(render.set(&to(5)).await.unwrap_err().message.contains("autoscaling is on"));
    assert!(fake.writes().is_empty());
}

#[tokio::test]
async fn fly_passes_over_a_full_host() {
    let (fake, fly) = worker_on("fly");
    fake.edit("worker", |target| (target.on_full_hosts, target.limit) = (vec![3], Some(5)));
    fly.set(&to(4)).await.unwrap();
    assert_eq!((fake.count("worker"), fly.read().await.unwrap().members.last().unwrap().id.as_str()), (4, "worker-5"));
    assert!(fly.set(&to(5)).await.unwrap_err().message.contains("could not reserve"));
}

#[tokio::test]
async fn fly_starts_no_other_machine_in_place_of_one_that_may_have_started() {
    let (fake, fly) = worker_on("fly");
    fake.world().next_writes.push_back(Mishap::LoseReply);
    assert_eq!(fly.set(&to(3)).await.unwrap_err().kind, ErrorKind::Unavailable);
    fly.set(&to(3)).await.unwrap();
    assert_eq!((fake.count("worker"), fake.writes().len()), (3, 1));
}

#[tokio::test]
async fn fly_wakes_from_zero_without_a_listing() {
    let (fake, fly) = worker_on("fly");
    fly.set(&to(0)).await.unwrap();
    fly.read().await.unwrap();
    fake.world().requests.clear();
    fly.set(&to(2)).await.unwrap();
    assert_eq!((fake.count("worker"), fake.requests().len(), fake.writes().len()), (2, 2, 2));
}

#[tokio::test]
async fn fly_takes_a_token_with_its_scheme() {
    let (fake, _) = worker_on("fly");
    assert_eq!(open(fake.settings("worker", &format!("FlyV1 {TOKEN}"))).read().await.unwrap().replicas, 2);
}

#[tokio::test]
async fn nomads_grace_period_is_capped_by_its_clients() {
    let (fake, _) = worker_on("nomad");
    fake.edit("worker", |target| target.grace_seconds = Some(600));
    let mut settings = fake.settings("worker", TOKEN);
    settings["nomad"]["max_kill_timeout"] = json!("5m");
    assert_eq!(open(settings).read().await.unwrap().grace.unwrap().as_secs(), 300);
}

#[tokio::test]
async fn ecs_names_the_action_to_allow() {
    let (fake, ecs) = worker_on("ecs");
    fake.world().next_writes.push_back(Mishap::Status(403));
    let error = ecs.set(&to(3)).await.unwrap_err();
    assert!(error.kind == ErrorKind::Denied && error.message.ends_with("allow ecs:UpdateService)"), "{error}");
}
