use crate::{DAY, Database, HOUR, change, line, outline, this_hour};
use tidegate_store::{AuditRecord, Edit, Filter};

crate::on_both!(
    observations_are_never_cut_loose_from_their_snapshot,
    a_service_that_is_gone_leaves_nothing_in_the_end,
    rows_from_a_wrong_clock_do_not_hold_back_retention,
);

async fn observations_are_never_cut_loose_from_their_snapshot(database: Database) {
    let (store, now) = (database.open().await, this_hour());
    for (hours_ago, state) in [(50, "a"), (30, "b"), (10, "c")] {
        store.record_snapshot("web", now - f64::from(hours_ago) * HOUR, state);
        for hours_ago in [hours_ago, hours_ago - 9] {
            store.record_observation("web", &line(now - f64::from(hours_ago) * HOUR), hours_ago, None);
        }
    }
    store.flush().await.unwrap();
    store.sweep(now).await.unwrap();
    assert_eq!(outline(&store, "web", 0.0).await, "start:b 30 21 restart:c 10 1");
    assert_eq!(store.totals("web", now - 90.0 * DAY, now).await.unwrap().work, 30.0);
    store.sweep(now + 80.0 * DAY).await.unwrap();
    assert_eq!(outline(&store, "web", 0.0).await, "start:c 10 1", "a long stop keeps what was learned");
}

async fn a_service_that_is_gone_leaves_nothing_in_the_end(database: Database) {
    let (store, now) = (database.open().await, this_hour());
    for (service, at) in [("gone", now), ("alive", now + 90.0 * DAY)] {
        store.record_snapshot(service, at, "a");
        store.record_observation(service, &line(at), 1, None);
        store.record_change(change(service, at)).await.unwrap();
        store.publish("guards", service, &1);
    }
    let audit = AuditRecord { at: now, ..AuditRecord::default() };
    let session = Edit::put("session", "s", &1).expires_at(now + DAY).audited(audit);
    store.apply(&[Edit::put("override", "gone", &1), session]).await.unwrap();
    store.flush().await.unwrap();
    let mut sessions = store.mirror("session");
    sessions.refresh().await.unwrap();
    let keys = async |kind| Vec::from_iter(store.list(kind).await.unwrap().into_iter().map(|document| document.key));

    store.sweep(now + 92.0 * DAY).await.unwrap();
    assert_eq!([outline(&store, "gone", 0.0).await, outline(&store, "alive", 0.0).await], ["", "start:a 1"]);
    assert_eq!(
        database.sql("SELECT count(*) FROM tidegate_rollups").await,
        Some(2),
        "two coarse rows of the living one"
    );
    assert_eq!(store.changes(&Filter::default()).await.unwrap().len(), 1);
    assert_eq!([keys("guards").await, keys("override").await], [["alive"], ["gone"]]);
    assert_eq!(sessions.refresh().await.unwrap(), ["s"]);
    assert_eq!(store.audit_log(&Filter::default()).await.unwrap().len(), 1);

    store.sweep(now + 401.0 * DAY).await.unwrap();
    for table in ["history", "rollups", "logs"] {
        assert_eq!(database.sql(&format!("SELECT count(*) FROM tidegate_{table}")).await, Some(0), "{table}");
    }
}

async fn rows_from_a_wrong_clock_do_not_hold_back_retention(database: Database) {
    let (store, now) = (database.open().await, this_hour());
    for (days, state) in [(365.0, "future"), (-2.0, "old"), (-0.5, "recent"), (-365.0, "past"), (0.0, "now")] {
        store.record_snapshot("web", now + days * DAY, state);
    }
    store.flush().await.unwrap();
    store.sweep(now).await.unwrap();
    assert_eq!(outline(&store, "web", 0.0).await, "start:recent restart:past restart:now");
}
