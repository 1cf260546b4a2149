use crate::{Database, HOUR, change, exported, line, outline, this_hour};
use tidegate_store::{AuditRecord, Edit, Error, Filter, Store};

crate::on_both!(a_backup_is_whole_and_never_replaces_a_file);

async fn fill(store: &Store) {
    for service in 0..300 {
        let service = format!("s{service}");
        store.record_snapshot(&service, this_hour(), "a");
        store.record_observation(&service, &line(this_hour() + 0.1), 1, Some(1.0));
        store.publish("guards", &service, &1);
    }
    store.record_change(change("s1", 1.0)).await.unwrap();
    store.apply(&[Edit::put("gate", "jobs", &1).audited(AuditRecord::default())]).await.unwrap();
    store.flush().await.unwrap();
}

async fn contents(store: &Store) -> String {
    let (all, to) = (Filter::default(), this_hour() + HOUR);
    let logs = (store.changes(&all).await.unwrap(), store.audit_log(&all).await.unwrap());
    let documents = (store.list("gate").await.unwrap(), store.list("guards").await.unwrap());
    let totals = store.totals("s99", to - 9.0 * HOUR, to).await.unwrap();
    format!("{logs:?} {documents:?} {totals:?} {:?}", exported(store, "s99", 0.0).await)
}

#[tokio::test]
async fn everything_survives_a_trip_through_postgres_and_carries_on() {
    let [first, second, third] = [Database::sqlite(), Database::postgres(), Database::sqlite()];
    let source = first.open().await;
    fill(&source).await;
    let copied = source.copy_to(&second.url).await.unwrap();
    assert_eq!((copied.history, copied.rollups, copied.log_records, copied.documents), (600, 1200, 2, 301));
    assert_eq!(Store::open_existing(&second.url).await.unwrap().copy_to(&third.url).await, Ok(copied));

    for database in [second, third] {
        std::assert_matches!(source.copy_to(&database.url).await, Err(Error::NotEmpty(_)));
        let store = database.open().await;
        assert!(contents(&store).await == contents(&source).await);
        store.record_snapshot("s1", 0.0, "b");
        store.record_change(change("s1", 2.0)).await.unwrap();
        store.flush().await.unwrap();
        assert_eq!(outline(&store, "s1", -1.0).await, "start:a 1 restart:b");
        assert_eq!(store.changes(&Filter::default()).await.unwrap().len(), 2);
        assert_eq!(store.put("gate", "jobs", &2).await, Ok(2));
    }
}

async fn a_backup_is_whole_and_never_replaces_a_file(database: Database) {
    let (store, backup) = (database.open().await, Database::sqlite());
    fill(&store).await;
    let reader = Store::open_existing(&database.url).await.unwrap();
    reader.backup(&backup.path()).await.unwrap();
    assert_eq!(backup.files(), ["tidegate.db"]);
    std::assert_matches!(reader.backup(&backup.path()).await, Err(Error::NotEmpty(_)));
    assert!(contents(&backup.open().await).await == contents(&store).await);
}
