//! One node on SQLite.

use crate::{Node, is_ready, soon};
use tidegate_cluster::{Ending, Message};

#[tokio::test]
async fn a_lease_is_granted_at_once_and_outlasts_the_database() {
    let node = Node::join("sqlite::memory:").await;
    let claim = node.claim("web", &["app"]);
    assert!(is_ready(claim.acquired()).await);
    let lease = claim.acquired().await;
    node.store.close().await.unwrap();
    assert!(lease.permit()() && node.cluster.holds("web") && node.cluster.is_alone());
    assert!(!is_ready(lease.ending()).await);

    node.cluster.leave().await;
    assert_eq!(lease.ending().await, Ending::Stopping);
    drop(lease);
    assert!(!is_ready(claim.acquired()).await);
}

#[tokio::test]
async fn a_reloaded_service_waits_for_its_old_self_and_inherits_its_mail() {
    let node = Node::join("sqlite::memory:").await;
    assert!(node.cluster.send("web", "early".into()));
    let old = node.claim("web", &["app"]).acquired().await;
    let (permit, new) = (old.permit(), node.claim("web", &["app", "other"]));
    assert!(!is_ready(new.acquired()).await);
    assert!(!is_ready(node.claim("renamed", &["app"]).acquired()).await);
    assert!(node.cluster.send("web", "unread".into()));

    let (lease, ()) = tokio::join!(soon("the lease", new.acquired()), async { drop(old) });
    assert!(!permit());
    for body in ["early", "unread"] {
        assert_eq!(soon("mail", lease.receive()).await, Message { service: "web".into(), body: body.into() });
    }
}

#[tokio::test]
async fn mail_that_nobody_reads_is_bounded() {
    let node = Node::join("sqlite::memory:").await;
    let accepted = (0..40).filter(|_| node.cluster.send("web", "x".repeat(1 << 20))).count();
    assert_eq!((accepted, node.cluster.dropped_messages()), (31, 9));
}
