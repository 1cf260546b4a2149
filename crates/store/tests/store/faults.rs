//! The database goes away, and processes are killed.

use crate::{Database, change, eventually, line, outline};
use rand::{RngExt, SeedableRng};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;
use tidegate_store::{Error, Filter, Store};
use tidegate_testkit::Postgres;

crate::on_both!(a_failing_write_is_kept_and_stored_once);

async fn a_failing_write_is_kept_and_stored_once(database: Database) {
    let store = database.open().await;
    database.sql("ALTER TABLE tidegate_logs RENAME TO away").await;
    store.record_observation("web", &line(1.0), 1, None);
    assert!(store.record_change(change("web", 1.0)).await.is_err());
    store.record_observation("web", &line(2.0), 2, None);
    assert!(store.flush().await.is_err());
    assert!(store.health().error.unwrap().contains("tidegate_logs"));

    database.sql("ALTER TABLE away RENAME TO tidegate_logs").await;
    eventually("the retry", async || store.flush().await.is_ok()).await;
    assert_eq!((outline(&store, "web", 0.0).await, store.health().error), ("1 2".into(), None));
    assert_eq!(store.changes(&Filter::default()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn nothing_is_lost_while_postgres_restarts() {
    let mut postgres = Postgres::start();
    let store = Store::open(&postgres.url()).await.unwrap();
    store.record_snapshot("web", 1.0, "a");
    store.flush().await.unwrap();

    postgres.stop();
    store.record_observation("web", &line(1.0), 1, None);
    store.publish("status", "web", &1);
    let (recorded, read) = tokio::join!(store.record_change(change("web", 1.0)), store.get("gate", "jobs"));
    assert!(recorded.is_err() && matches!(read, Err(Error::Timeout(_))), "{recorded:?} {read:?}");
    postgres.resume();

    eventually("the queue to empty", async || store.health().queued_bytes == 0 && store.flush().await.is_ok()).await;
    assert_eq!(outline(&store, "web", 0.0).await, "start:a 1");
    assert_eq!(store.changes(&Filter::default()).await.unwrap().len(), 1);
    assert_eq!(store.list("status").await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_not_stored_twice() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};
    // A relay that hangs up in place of the answer to the second commit. The first is made by opening.
    let (postgres, listener) = (Postgres::start(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (port, url) = (postgres.port(), format!("postgres://postgres@{}/postgres", listener.local_addr().unwrap()));
    Store::open(&postgres.url()).await.unwrap();
    tokio::spawn(async move {
        let commits = std::sync::Arc::new(std::sync::atomic::AtomicU32::new(0));
        while let Ok((client, _)) = listener.accept().await {
            let (mut answers, mut to_server) = TcpStream::connect(("127.0.0.1", port)).await.unwrap().into_split();
            let ((mut requests, mut to_client), commits) = (client.into_split(), commits.clone());
            tokio::spawn(async move { tokio::io::copy(&mut requests, &mut to_server).await });
            tokio::spawn(async move {
                let mut buffer = [0; 8192];
                while let Ok(length @ 1..) = answers.read(&mut buffer).await {
                    let is_commit = buffer[..length].windows(6).any(|word| word == b"COMMIT");
                    if is_commit && commits.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 1 {
                        break;
                    }
                    let _ = to_client.write_all(&buffer[..length]).await;
                }
            });
        }
    });
    let store = Store::open(&url).await.unwrap();
    std::assert_matches!(store.record_change(change("web", 1.0)).await, Err(Error::Unconfirmed(_)));
    store.record_change(change("web", 2.0)).await.unwrap();
    assert_eq!(store.changes(&Filter::default()).await.unwrap().len(), 2);
}

/// The test runs itself as the victim, which says when it starts and each time that a change is durable.
#[tokio::test]
async fn kill_9_at_any_moment_loses_nothing_acknowledged() {
    const VICTIM: &str = "TIDEGATE_TEST_VICTIM_DATABASE";
    if let Ok(url) = std::env::var(VICTIM) {
        eprintln!("starting");
        let store = Store::open(&url).await.unwrap();
        for at in 0..10_000 {
            store.record_change(change("web", at.into())).await.unwrap();
            eprintln!("stored");
        }
        return;
    }
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for round in 0..24 {
        let (database, mut victim) = (Database::sqlite(), Command::new(std::env::current_exe().unwrap()));
        victim.args(["kill_9_at_any_moment", "--nocapture"]).env(VICTIM, &database.url);
        let mut victim = victim.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(victim.stderr.take().unwrap()).lines();
        // Three rounds in four aim at the migration.
        let awaited = if round % 4 == 0 { 3 } else { 0 };
        lines.nth(awaited).unwrap().unwrap();
        std::thread::sleep(Duration::from_micros(random.random_range(0..30_000)));
        victim.kill().unwrap();
        victim.wait().unwrap();

        let stored = database.open().await.changes(&Filter { limit: 10_000, ..Filter::default() }).await.unwrap();
        assert!(stored.len() >= awaited + lines.count(), "round {round}");
    }
}
