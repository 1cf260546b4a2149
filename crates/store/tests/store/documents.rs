use crate::Database;
use tidegate_store::{AuditRecord, Edit, Error, Filter, Store};

crate::on_both!(
    versions_only_rise_and_guard_writes,
    racing_writers_lose_no_update,
    edits_and_their_audit_records_land_together_or_not_at_all,
    a_mirror_learns_of_writes_and_deletions,
    the_newest_published_document_wins,
);

async fn number(store: &Store, kind: &str, key: &str) -> Option<u32> {
    store.get(kind, key).await.unwrap().map(|document| document.parse().unwrap())
}

async fn versions_only_rise_and_guard_writes(database: Database) {
    let store = database.open().await;
    let first = store.put_if("gate", "jobs", 0, &1).await.unwrap().unwrap();
    assert_eq!(store.put_if("gate", "jobs", 0, &2).await, Ok(None));
    assert_eq!(store.version("gate", "jobs").await, Ok(first));
    store.delete("gate", "jobs").await.unwrap();
    assert_eq!((store.version("gate", "jobs").await, number(&store, "gate", "jobs").await), (Ok(0), None));
    assert!(store.put("gate", "jobs", &3).await.unwrap() > first);
    assert_eq!(store.put_if("gate", "jobs", first, &4).await, Ok(None));

    store.put("gate", "Zulu", "text with \0 and '").await.unwrap();
    store.put("token", "other", &5).await.unwrap();
    let listed = store.list("gate").await.unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|document| &document.key)), ["Zulu", "jobs"]);
    assert_eq!(listed[0].parse(), Ok("text with \0 and '".to_owned()));
    assert!((listed[0].updated_at - store.now().await.unwrap()).abs() < 600.0);
    assert_eq!(store.get("gate", "a\0b").await, Ok(None));
    std::assert_matches!(store.put("gate", "a\0b", &1).await, Err(Error::Invalid(_)));
}

async fn racing_writers_lose_no_update(database: Database) {
    let store = database.open().await;
    let mut writers = tokio::task::JoinSet::new();
    for store in vec![store.clone(); 8] {
        writers.spawn(async move {
            loop {
                let stored = store.get("count", "n").await.unwrap();
                let (version, count) = stored.map_or((0, 0), |it| (it.version, it.parse::<u32>().unwrap()));
                if store.put_if("count", "n", version, &(count + 1)).await.unwrap().is_some() {
                    break;
                }
            }
        });
    }
    writers.join_all().await;
    assert_eq!(number(&store, "count", "n").await, Some(8));
}

async fn edits_and_their_audit_records_land_together_or_not_at_all(database: Database) {
    let store = database.open().await;
    let record = |action: &str| AuditRecord { action: action.into(), subject: "web".into(), ..AuditRecord::default() };
    let edits = |version| {
        let first = Edit::put("override", "web", &1).audited(record("pause")).audited(record("pin"));
        [first, Edit::put("gate", "jobs", &2).if_version(version)]
    };
    assert_eq!(store.apply(&edits(7)).await, Ok(None));
    assert_eq!(number(&store, "override", "web").await, None);
    assert!(store.apply(&edits(0)).await.unwrap().is_some());
    assert_eq!((number(&store, "override", "web").await, number(&store, "gate", "jobs").await), (Some(1), Some(2)));

    store.audit(record("reload")).await.unwrap();
    let log = store.audit_log(&Filter::default()).await.unwrap();
    assert_eq!(Vec::from_iter(log.into_iter().map(|logged| logged.record)), ["reload", "pin", "pause"].map(record));
}

async fn a_mirror_learns_of_writes_and_deletions(database: Database) {
    let store = database.open().await;
    let mut mirror = store.mirror("override");
    store.apply(&["a", "b", "c"].map(|key| Edit::put("override", key, &1))).await.unwrap();
    assert_eq!(mirror.refresh().await.unwrap(), ["a", "b", "c"]);
    store.put("token", "a", &1).await.unwrap();
    assert_eq!(mirror.refresh().await.unwrap(), [""; 0]);
    store.put("override", "b", &2).await.unwrap();
    assert_eq!(mirror.refresh().await.unwrap(), ["b"]);
    store.apply(&[Edit::delete("override", "a"), Edit::put("override", "d", &1)]).await.unwrap();
    assert_eq!(mirror.refresh().await.unwrap(), ["a", "d"]);
    assert_eq!(Vec::from_iter(mirror.documents().values().cloned()), store.list("override").await.unwrap());
}

async fn the_newest_published_document_wins(database: Database) {
    let store = database.open().await;
    for round in 0..3 {
        (0..1500).for_each(|service| store.publish("status", &format!("s{service}"), &round));
    }
    assert_eq!(number(&store, "status", "s7").await, Some(2), "its author reads it back at once");
    store.flush().await.unwrap();
    let stored = store.list("status").await.unwrap();
    assert_eq!(stored.iter().filter(|document| document.body == "2").count(), 1500);
    assert_eq!(store.health().queued_bytes, 0);
}
