use crate::{Node, World, soon, until};
use tidegate_cluster::Ending;
use tidegate_policy::Observation;
use tidegate_store::{ChangeRecord, Error, Filter};
use tidegate_testkit::Postgres;

#[tokio::test]
async fn nodes_share_evenly_with_the_fewest_moves_and_a_clean_stop_hands_over() {
    let (postgres, world) = (Postgres::start(), World::default());
    let a = Node::running(&postgres.url(), &world, 30).await;
    until("one node to run everything", || a.held() == 30).await;
    assert!(a.cluster.is_alone());
    let b = Node::running(&postgres.url(), &world, 30).await;
    until("an even split", || (a.held(), b.held()) == (15, 15) && world.acquisitions() == 45).await;
    assert!(!a.cluster.is_alone());

    a.cluster.leave().await;
    assert_eq!(postgres.sql("SELECT count(*) FROM tidegate_nodes"), "1", "nobody waits for an expiry");
    until("the hand-over", || b.held() == 30 && world.acquisitions() == 60).await;
}

#[tokio::test]
async fn a_dead_nodes_services_move_only_after_its_permits_have_lapsed() {
    let (postgres, world) = (Postgres::start(), World::default());
    let Node { cluster, loops: _frozen, .. } = Node::running(&postgres.url(), &world, 4).await;
    until("the leases", || world.acquisitions() == 4).await;
    // Its loops keep their leases, but nothing renews or ends them, as under SIGSTOP.
    drop(cluster);
    let b = Node::running(&postgres.url(), &world, 4).await;
    until("the take-over", || b.held() == 4 && world.acquisitions() == 8).await;
}

#[tokio::test]
async fn different_configs_never_share_a_target_and_each_runs_what_only_it_has() {
    let (postgres, world) = (Postgres::start(), World::default());
    let (mut old, mut new) = (Node::join(&postgres.url()).await, Node::join(&postgres.url()).await);
    old.run(&world, "worker", &["app/worker"]);
    until("the old config", || old.held() == 1).await;
    new.run(&world, "renamed", &["app/worker", "app/mailer"]);
    new.run(&world, "added", &[&"a very long command\0".repeat(500)]);
    until("the added service", || new.cluster.holds("added")).await;
    assert!(!new.cluster.holds("renamed"));
    assert_eq!(postgres.sql("SELECT count(*) FROM tidegate_leases WHERE target LIKE '%mailer'"), "0", "all or none");

    old.loops.shutdown().await;
    until("the new config", || new.held() == 2 && world.acquisitions() == 3).await;
}

#[tokio::test]
async fn a_successor_resumes_from_all_that_was_recorded() {
    let postgres = Postgres::start();
    let (a, b) = (Node::join(&postgres.url()).await, Node::join(&postgres.url()).await);
    let lease = soon("the lease", a.claim("web", &[]).acquired()).await;
    let claim = b.claim("web", &[]);
    lease.store().record_snapshot("web", 1.0, "learned");
    lease.store().record_observation("web", &Observation::default(), 3, None);
    lease.store().publish("guards", "web", "paused");
    drop(lease);

    let lease = soon("the hand-over", claim.acquired()).await;
    let resume = lease.store().resume("web").await.unwrap();
    assert_eq!((resume.snapshot.unwrap().state.as_str(), resume.observations.len()), ("learned", 1));
    assert_eq!(lease.store().get("guards", "web").await.unwrap().unwrap().body, "\"paused\"");
}

#[tokio::test]
async fn a_former_owners_writes_are_fenced_but_its_changes_are_kept() {
    let postgres = Postgres::start();
    let node = Node::join(&postgres.url()).await;
    let claim = node.claim("web", &["app"]);
    let former = soon("the lease", claim.acquired()).await;
    postgres.sql("DELETE FROM tidegate_nodes");

    let stale = former.store();
    stale.record_snapshot("web", 1.0, "stale");
    stale.publish("guards", "web", "stale");
    assert_eq!(stale.put("gate", "jobs", "stale").await, Err(Error::Fenced));
    stale.record_change(ChangeRecord::default()).await.unwrap();
    stale.flush().await.unwrap();
    assert_eq!(stale.health().fenced_rows, 2);
    assert_eq!(node.store.resume("web").await.unwrap().snapshot, None);
    assert_eq!(node.store.list("guards").await.unwrap(), []);
    assert_eq!(node.store.changes(&Filter::default()).await.unwrap().len(), 1);

    assert_eq!(soon("the news", former.ending()).await, Ending::Lost);
    assert!(!former.permit()());
    let generation = former.generation();
    drop(former);
    assert!(soon("a new lease", claim.acquired()).await.generation() > generation);
}

#[tokio::test]
async fn nodes_stop_acting_while_postgres_is_away_and_recover_by_themselves() {
    let (mut postgres, world) = (Postgres::start(), World::default());
    let url = postgres.url();
    let (a, b) = tokio::join!(Node::running(&url, &world, 6), Node::running(&url, &world, 6));
    until("the leases", || a.held() + b.held() == 6).await;
    postgres.stop();
    until("the permits to lapse", || a.held() + b.held() == 0).await;
    postgres.resume();
    until("the recovery", || (a.held(), b.held()) == (3, 3) && world.acquisitions() >= 6).await;
}

#[tokio::test]
#[ignore = "slow: ten thousand groups move between two nodes"]
async fn ten_thousand_groups_are_shared_in_few_transactions() {
    let (postgres, world) = (Postgres::start(), World::default());
    let transactions = || postgres.sql("SELECT txid_current()").parse::<u64>().unwrap();
    let a = Node::running(&postgres.url(), &world, 10_000).await;
    let before = transactions();
    until("one node to run everything", || world.acquisitions() == 10_000).await;
    let b = Node::running(&postgres.url(), &world, 10_000).await;
    until("the moves", || world.acquisitions() == 15_000).await;
    assert_eq!((a.held(), b.held()), (5000, 5000));
    assert!(transactions() - before < 500);
}
