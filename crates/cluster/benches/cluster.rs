//! How long mail, a hand-over and a fail-over take on PostgreSQL.

use std::time::{Duration, Instant};
use tidegate_cluster::{Claim, Cluster};
use tidegate_store::Store;
use tidegate_testkit::Postgres;
use tidegate_testkit::bench::{percentile, report};
use tokio_util::sync::CancellationToken;

async fn node(url: &str) -> (Store, Cluster, Claim) {
    let store = Store::open(url).await.unwrap();
    let cluster = Cluster::join(store.clone(), CancellationToken::new()).await.unwrap();
    let claim = cluster.claim("web", vec!["app".into()], vec!["web".into()]);
    (store, cluster, claim)
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let postgres = Postgres::start();
    let (store, first, claim) = node(&postgres.url()).await;
    let lease = claim.acquired().await;
    let (_, second, second_claim) = node(&postgres.url()).await;
    let start = Instant::now();
    store.now().await.unwrap();
    let query = format!("one query: {:.1?}", start.elapsed());

    let send = async {
        for _ in 0..500 {
            for _ in 0..10 {
                second.send("web", format!("{:<500}", start.elapsed().as_micros()));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let receive = async {
        let mut delays = Vec::new();
        while delays.len() < 5000 {
            let sent = lease.receive().await.body.trim().parse().unwrap();
            delays.push(start.elapsed() - Duration::from_micros(sent));
        }
        percentile(delays, 0.99)
    };
    report(
        "mail between nodes at 1,000 a second, p99",
        &format!("{:.0?}", tokio::join!(send, receive).1),
        &query,
        "1 s",
    );

    let start = Instant::now();
    drop(lease);
    first.leave().await;
    let _lease = second_claim.acquired().await;
    report("hand-over after a clean stop", &format!("{:.0?}", start.elapsed()), &query, "1 s");

    let (_, _third, third_claim) = node(&postgres.url()).await;
    let start = Instant::now();
    drop(second);
    third_claim.acquired().await;
    report("fail-over from a dead node", &format!("{:.1?}", start.elapsed()), &query, "15 s");
}
