//! What every platform must do. A new one adds its name to [`PLATFORMS`], and its dialect to the fakes.

use crate::stage::{Stage, WORKER};
use crate::{pass, replicas, start, state, to, until};
use std::time::{Duration, Instant};
use tidegate_fakes::{Mishap, TOKEN};
use tidegate_fleet::{OutsideChange, Running};
use tidegate_platforms::{Change, ErrorKind};

/// Those with an HTTP API come first, and the one that nothing else can touch comes last.
const PLATFORMS: [&str; 9] = ["heroku", "railway", "kubernetes", "render", "fly", "ecs", "nomad", "command", "local"];
const HOSTED: &[&str] = PLATFORMS.split_at(8).0;
const WITH_API: &[&str] = PLATFORMS.split_at(7).0;

/// Checks one clause on all of `platforms` at once, each on a thread that bears its name.
fn holds_on(platforms: &[&'static str], clause: impl AsyncFn(&'static str, Stage) + Sync) {
    std::thread::scope(|scope| {
        for platform in platforms {
            let check = || {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
                runtime.block_on(clause(platform, Stage::new(platform)));
            };
            std::thread::Builder::new().name(platform.to_string()).spawn_scoped(scope, check).unwrap();
        }
    });
}

async fn running(stage: &Stage) -> Running {
    let running = start(&stage.open());
    until(&running, "first read", |state| state.status.is_some()).await;
    running
}

/// Waits until `count` replicas are set and ready, with nothing left over from getting there.
async fn settled(running: &Running, count: u32) {
    let is_ready = |status: &tidegate_platforms::Status| (status.replicas, status.ready) == (count, Some(count));
    let state =
        until(running, "settled count", |state| state.pending.is_none() && state.status.iter().any(is_ready)).await;
    assert_eq!((state.write_error, state.outside_change), (None, None));
}

#[test]
fn it_reads_the_count_readiness_and_grace_period() {
    holds_on(WITH_API, async |platform, stage| {
        stage.fake().edit(WORKER, |target| (target.count, target.booting, target.grace_seconds) = (5, 2, Some(95)));
        let fleet = stage.open();
        let status = fleet.read().await.unwrap();
        assert_eq!((status.replicas, status.ready, status.deploying), (5, Some(3), false));
        assert_eq!(status.warnings, [""; 0]);
        let grace = status.grace.or(fleet.facts().grace).unwrap();
        assert_eq!(grace.as_secs(), if matches!(platform, "heroku" | "nomad") { 30 } else { 95 });
        assert!(fleet.facts().target.starts_with(platform));
        assert_eq!(fleet.probe().await, []);
        assert!(stage.fake().writes().is_empty());
    });
}

#[test]
fn it_goes_up_and_down_and_to_zero_where_that_is_allowed() {
    holds_on(&PLATFORMS, async |platform, stage| {
        let (floor, running) = (stage.open().facts().floor, running(&stage).await);
        assert_eq!(floor, u32::from(matches!(platform, "railway" | "render")));
        for count in [5, 3, floor, 4] {
            running.set(to(count));
            settled(&running, count).await;
            assert!(platform == "local" || stage.count() == count);
        }
        if floor > 0 {
            running.set(to(0));
            until(&running, "refusal of zero", |state| state.write_error.is_some()).await;
            assert_eq!(stage.count(), 4);
        }
        running.shut_down().await;
        if let Stage::Hosted(fake) = stage {
            assert_eq!(fake.count("other"), 3);
        }
    });
}

#[test]
fn named_replicas_go_first_where_it_can_choose() {
    // The real API server shows the same for Kubernetes.
    holds_on(&["fly", "local"], async |_, stage| {
        let running = running(&stage).await;
        running.set(to(3));
        settled(&running, 3).await;
        let before = state(&running).status.unwrap();
        assert!(before.can_choose);
        running.set(Change { remove_first: vec![before.members[0].id.clone()], ..to(2) });
        let after = until(&running, "removal", |state| state.status.as_ref().unwrap().members.len() == 2).await;
        let ids =
            |members: &[tidegate_platforms::Replica]| Vec::from_iter(members.iter().map(|member| member.id.clone()));
        assert_eq!(ids(&after.status.unwrap().members), ids(&before.members[1..]));
        running.shut_down().await;
    });
}

#[test]
fn a_refused_write_is_reported_and_tried_again() {
    holds_on(HOSTED, async |_, stage| {
        let running = running(&stage).await;
        stage.refuse_next_write();
        running.set(to(1));
        let state = until(&running, "refusal", |state| state.write_error.is_some()).await;
        assert_eq!((replicas(&state), state.pending), (Some(2), Some(1)));
        assert_eq!(state.write_error.unwrap().kind, ErrorKind::Refused);
        settled(&running, 1).await;
        assert_eq!(stage.count(), 1);
    });
}

#[test]
fn a_lost_reply_is_neither_applied_twice_nor_taken_for_an_outside_change() {
    holds_on(HOSTED, async |_, stage| {
        let running = running(&stage).await;
        stage.lose_next_reply();
        running.set(to(5));
        settled(&running, 5).await;
        assert_eq!(stage.count(), 5);
    });
}

#[test]
fn it_waits_as_long_as_a_429_says() {
    holds_on(WITH_API, async |platform, stage| {
        let running = running(&stage).await;
        stage.fake().world().next_writes.push_back(Mishap::RateLimit(3));
        let asked = Instant::now();
        running.set(to(3));
        let error = until(&running, "429", |state| state.write_error.is_some()).await.write_error.unwrap();
        // AWS throttles with a 400 and no time to wait.
        let retry_after = (platform != "ecs").then_some(Duration::from_secs(3));
        assert_eq!(error.kind, ErrorKind::RateLimited { retry_after });
        until(&running, "retry", |state| state.pending.is_none()).await;
        assert!(asked.elapsed() >= retry_after.unwrap_or(Duration::from_secs(1)));
        assert_eq!((stage.count(), stage.fake().writes().len()), (3, 2));
    });
}

#[test]
fn a_bad_credential_is_denied_and_not_repeated_in_the_message() {
    holds_on(HOSTED, async |platform, stage| {
        stage.exit_with(77);
        if platform == "kubernetes" {
            stage.fake().world().outage = Some(Mishap::Status(401));
        }
        let error = stage.open_as(WORKER, "fm2_not-the-right-one").read().await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Denied, "{error}");
        assert!(!error.message.contains("not-the-right-one"), "{error}");
    });
}

#[test]
fn a_missing_target_is_not_found() {
    holds_on(HOSTED, async |_, stage| {
        stage.exit_with(66);
        let error = stage.open_as("wroker", TOKEN).read().await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::NotFound, "{error}");
    });
}

#[test]
fn a_deploy_holds_a_fall_and_delays_no_rise_beyond_its_end() {
    holds_on(HOSTED, async |_, stage| {
        stage.set_deploying(true);
        let running = running(&stage).await;
        assert!(state(&running).status.unwrap().deploying);
        running.set(to(1));
        pass(2).await;
        assert_eq!((stage.count(), state(&running).write_error), (2, None));
        running.set(to(4));
        pass(1).await;
        assert_eq!(state(&running).write_error, None);
        stage.set_deploying(false);
        settled(&running, 4).await;
        assert_eq!(stage.count(), 4);
    });
}

#[test]
fn an_outside_change_is_noticed() {
    holds_on(HOSTED, async |_, stage| {
        let running = running(&stage).await;
        stage.set_count(7);
        let state = until(&running, "outside change", |state| state.outside_change.is_some()).await;
        assert_eq!(state.outside_change, Some(OutsideChange { sequence: 1, from: 2, to: 7 }));
        assert_eq!(replicas(&state), Some(7));
    });
}

#[test]
fn every_page_is_read() {
    holds_on(WITH_API, async |_, stage| {
        stage.set_count(11);
        let whole = stage.open().read().await.unwrap();
        stage.fake().world().page_size = 1;
        assert_eq!(stage.open().read().await.unwrap(), whole);
        assert_eq!(whole.ready, Some(11));
    });
}

#[test]
fn no_broken_reply_reads_as_a_count_or_reveals_the_token() {
    use Mishap::{Empty, Flood, Garbage, Hang, LoseReply, Redirect, Status, Trickle};
    holds_on(WITH_API, async |platform, stage| {
        for mishap in [Status(400), Status(403), Status(500), Empty, Garbage, Flood, LoseReply, Redirect] {
            stage.fake().world().outage = Some(mishap);
            let fleet = stage.open();
            let said = format!("{:?} {:?}", fleet.read().await.expect_err(platform), fleet.probe().await);
            assert!(!said.contains(TOKEN), "{mishap:?}: {said}");
            assert!(mishap == Status(403) || !said.contains("fatal: true"), "{mishap:?}: {said}");
        }
        assert!(stage.fake().requests().iter().all(|request| request.path != "/elsewhere"));
        let stalls = [Hang, Trickle].map(|mishap| {
            let stage = Stage::new(platform);
            stage.fake().world().outage = Some(mishap);
            async move { stage.open().read().await.unwrap_err().kind }
        });
        assert_eq!(futures_util::future::join_all(stalls).await, [ErrorKind::Unavailable; 2]);
    });
}

#[test]
fn a_native_autoscaler_is_found() {
    holds_on(&["heroku", "kubernetes", "render", "fly", "ecs", "nomad"], async |platform, _| {
        let stage = Stage::Hosted(tidegate_fakes::Fake::start(platform, &[("web", 2)]));
        assert_eq!(stage.open_as("web", TOKEN).probe().await, []);
        stage.fake().edit("web", |target| target.has_autoscaler = true);
        let findings = stage.open_as("web", TOKEN).probe().await;
        assert_eq!(Vec::from_iter(findings.iter().map(|finding| finding.fatal)), [platform != "nomad"]);
    });
}

#[test]
fn a_rise_past_the_platforms_limit_goes_as_far_as_the_limit() {
    holds_on(&["heroku", "fly", "nomad"], async |_, stage| {
        stage.fake().edit(WORKER, |target| target.limit = Some(6));
        let running = running(&stage).await;
        running.set(to(9));
        settled(&running, 6).await;
        assert_eq!(state(&running).status.unwrap().ceiling, Some(6));
    });
}

/// The quota tests trust these costs. Fly's starts and stops count against each Machine's own limit.
#[test]
fn calls_cost_no_more_than_the_quota_is_told() {
    holds_on(&["heroku", "railway", "render", "fly", "ecs"], async |name, stage| {
        let platform = stage.config(WORKER, TOKEN).open(WORKER).unwrap();
        let (quota, calls) =
            (platform.quota().unwrap(), || std::mem::take(&mut stage.fake().world().requests).len() as u32);
        platform.read().await.unwrap();
        calls();
        platform.read().await.unwrap();
        assert_eq!(calls(), quota.read_cost);
        platform.set(&to(3)).await.unwrap();
        assert!(calls() <= quota.write_cost + u32::from(name == "fly"));
    });
}

#[test]
fn siblings_share_one_read_and_a_bad_one_spoils_it_for_nobody() {
    holds_on(&["heroku", "railway", "ecs"], async |platform, _| {
        let names: Vec<String> = (1..=25).map(|number| format!("worker{number}")).collect();
        let targets: Vec<(&str, u32)> = names.iter().map(String::as_str).zip(1..).collect();
        let (stage, fleets) =
            (Stage::Hosted(tidegate_fakes::Fake::start(platform, &targets)), tidegate_fleet::Fleets::default());
        stage.fake().world().page_size = 1000;
        let open = |name: &str| fleets.open(&stage.config(name, TOKEN), name).unwrap();
        let (typo, good): (_, Vec<_>) = (open("typo"), names.iter().map(|name| open(name)).collect());
        let counts = futures_util::future::join_all(good.iter().map(|fleet| fleet.read())).await;
        assert!(counts.into_iter().map(|status| status.unwrap().replicas).eq(1..=25));
        let is_read = |request: &&tidegate_fakes::Request| !request.header("x-amz-target").contains("TaskDefinition");
        assert_eq!(stage.fake().requests().iter().filter(is_read).count(), if platform == "ecs" { 3 } else { 2 });
        assert_eq!(typo.read().await.unwrap_err().kind, ErrorKind::NotFound);
    });
}
