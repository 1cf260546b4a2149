use crate::{Node, World, soon, until};
use std::time::Duration;
use tidegate_testkit::Postgres;

#[tokio::test]
async fn every_message_arrives_once_while_services_change_hands() {
    let (postgres, world) = (Postgres::start(), World::default());
    let (url, mut sent) = (postgres.url(), Vec::new());
    let (front, a) = (Node::join(&url).await, Node::running(&url, &world, 4).await);
    let mut send = async |from: &Node| {
        for service in 0..4 {
            sent.push(format!("{:06}\0é", sent.len()));
            assert!(from.cluster.send(&format!("s{service}"), sent[sent.len() - 1].clone()));
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    };
    let b = soon("the services to move twice", async {
        while a.held() < 4 {
            send(&front).await;
        }
        let b = Node::running(&url, &world, 4).await;
        while b.held() < 2 {
            send(&front).await;
            send(&a).await;
        }
        tokio::join!(a.cluster.leave(), async {
            while b.held() < 4 {
                send(&front).await;
            }
        });
        b
    })
    .await;

    until("the last message", || world.0.lock().unwrap().messages.len() >= sent.len()).await;
    let mut received = world.0.lock().unwrap().messages.clone();
    received.sort();
    assert!(received == sent);
    assert_eq!([front, a, b].map(|node| node.cluster.dropped_messages()), [0; 3]);
    assert_eq!(postgres.sql("SELECT count(*) FROM tidegate_mail"), "0");
}

#[tokio::test]
async fn unread_mail_follows_the_lease_and_an_outage_loses_none() {
    let mut postgres = Postgres::start();
    let (a, b) = (Node::join(&postgres.url()).await, Node::join(&postgres.url()).await);
    let lease = soon("the lease", a.claim("web", &[]).acquired()).await;
    let claim = b.claim("web", &[]);
    postgres.stop();
    assert!(a.cluster.send("web", "unread".into()));
    drop(lease);
    assert!(a.cluster.send("web", "x".repeat(2 << 20)));
    tokio::time::sleep(Duration::from_millis(500)).await;
    postgres.resume();

    let lease = soon("the hand-over", claim.acquired()).await;
    assert_eq!(soon("the first message", lease.receive()).await.body, "unread");
    assert_eq!(soon("the second message", lease.receive()).await.body.len(), 2 << 20);
}
