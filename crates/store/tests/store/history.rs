use crate::{Database, eventually, exported, line, outline};
use rand::{RngExt, SeedableRng};
use tidegate_store::{Entry, Recorded, Resume, Snapshot, Store};

crate::on_both!(
    an_export_starts_at_the_right_snapshot,
    order_survives_restarts_and_a_clock_set_back,
    a_long_history_comes_back_exactly_while_it_grows,
    another_process_sees_history_without_a_flush,
    a_name_that_cannot_be_stored_harms_no_other_service,
);

async fn an_export_starts_at_the_right_snapshot(database: Database) {
    let store = database.open().await;
    assert_eq!(store.resume("web").await.unwrap(), Resume::default());
    assert!(store.needs_snapshot("web"));
    for (at, state) in [(10, "a"), (20, "b")] {
        store.record_snapshot("web", at.into(), state);
        for at in [at, at + 1] {
            store.record_observation("web", &line(at.into()), at, None);
            store.record_observation("other", &line(at.into()), 0, None);
        }
    }
    assert!(!store.needs_snapshot("web"));

    let resume = store.resume("web").await.unwrap();
    assert_eq!(resume.snapshot, Some(Snapshot { at: 20.0, state: "b".into() }));
    assert_eq!(resume.observations, [20, 21].map(|at| Recorded { observation: line(at.into()), target: at }));
    for since in [0.0, 10.0, 19.9] {
        assert_eq!(outline(&store, "web", since).await, "start:a 10 11 restart:b 20 21");
    }
    assert_eq!(outline(&store, "web", 20.0).await, "start:b 20 21");
}

async fn order_survives_restarts_and_a_clock_set_back(database: Database) {
    let store = database.open().await;
    store.record_snapshot("web", 1000.0, "a");
    store.record_observation("web", &line(1000.0), 1, None);
    store.record_observation("web", &line(500.0), 2, None);
    store.close().await.unwrap();
    drop(store);

    let store = database.open().await;
    store.record_snapshot("web", 100.0, "b");
    store.record_observation("web", &line(100.0), 3, None);
    assert_eq!(store.resume("web").await.unwrap().snapshot.unwrap().state, "b");
    assert_eq!(outline(&store, "web", 0.0).await, "start:a 1 2 restart:b 3");
}

async fn a_long_history_comes_back_exactly_while_it_grows(database: Database) {
    let (store, mut random) = (database.open().await, rand_chacha::ChaCha8Rng::seed_from_u64(1));
    let mut expected = Vec::new();
    let mut record = |lines| {
        for _ in 0..lines {
            let mut observation = line(1.8e9 + expected.len() as f64 + random.random::<f64>());
            observation.failed = random.random_bool(0.05).then(|| "refused:\t\"é\"\n\0".into());
            store.record_observation("web", &observation, 4, None);
            expected.push(Entry::Observation(Recorded { observation, target: 4 }));
        }
    };
    // Exactly one page, whose last row grows before the second page is read.
    (0..255).for_each(|_| store.record_snapshot("web", 1.0, "{}"));
    record(2);
    store.flush().await.unwrap();
    let (mut export, mut entries) = (store.export("web", 0.0), Vec::new());
    std::assert_matches!(export.next().await.unwrap(), Some(Entry::Start(_)));
    record(5000);
    store.flush().await.unwrap();
    while let Some(entry) = export.next().await.unwrap() {
        entries.push(entry);
    }
    assert!(entries[254..] == expected);
}

async fn another_process_sees_history_without_a_flush(database: Database) {
    let store = database.open().await;
    let reader = Store::open_existing(&database.url).await.unwrap();
    for count in 1..=2 {
        store.record_observation("web", &line(count as f64), 1, None);
        eventually("the line", async || exported(&reader, "web", 0.0).await.len() == count).await;
    }
}

async fn a_name_that_cannot_be_stored_harms_no_other_service(database: Database) {
    let store = database.open().await;
    for service in ["a\0b", &"x".repeat(9000), "o'); DROP TABLE tidegate_history; --"] {
        store.record_observation(service, &line(1.0), 1, None);
        store.publish("status", service, &1);
    }
    store.record_observation("web", &line(f64::NAN), 1, None);
    store.flush().await.unwrap();
    assert_eq!((store.health().dropped_observations, store.health().dropped_documents), (3, 2));
    assert_eq!(outline(&store, "o'); DROP TABLE tidegate_history; --", 0.0).await, "1");
}

#[tokio::test]
async fn after_an_overflow_no_line_is_kept_until_the_next_snapshot() {
    let store = Store::open("sqlite::memory:").await.unwrap();
    store.record_snapshot("web", 1.0, "a");
    store.record_observation("web", &line(1.0), 1, None);
    // The writer shares this thread, so it cannot keep up.
    let large = tidegate_policy::Observation { failed: Some("x".repeat(1 << 20)), ..line(1.0) };
    for step in 0..40 {
        store.record_observation("noisy", &tidegate_policy::Observation { at: step.into(), ..large.clone() }, 0, None);
    }
    store.record_observation("web", &line(2.0), 2, None);
    assert!(store.health().queued_bytes < 34 << 20);
    assert!(!store.needs_snapshot("web"), "there is no room for one yet");

    store.flush().await.unwrap();
    assert_eq!(store.health().queued_bytes, 0);
    store.record_observation("web", &line(3.0), 3, None);
    assert!(store.needs_snapshot("web"));
    store.record_snapshot("web", 4.0, "b");
    store.record_observation("web", &line(4.0), 4, None);
    store.flush().await.unwrap();
    assert_eq!(outline(&store, "web", 0.0).await, "start:a 1 restart:b 4");
    assert_eq!(store.health().dropped_observations, 8 + 2);
    assert_eq!(store.totals("web", 0.0, 10.0).await.unwrap().work, 20.0, "charts lose nothing");
}
