//! Every format that was ever released opens whole. `examples/fixture.rs` wrote these databases.

use crate::Database;
use serde_json::{Value, json};
use sqlx::Connection;
use tidegate_policy::{Kind, Policy, Settings, State};
use tidegate_store::{FORMAT, Filter};

crate::on_both!(every_format_opens_whole);

async fn every_format_opens_whole(database: Database) {
    let is_postgres = database.url.starts_with("postgres");
    for format in 1..=FORMAT {
        let fixture = tidegate_testkit::repository(&format!("crates/store/tests/fixtures/format-{format}"));
        let database = if is_postgres { Database::postgres() } else { Database::sqlite() };
        if is_postgres {
            let dump = std::fs::read_to_string(fixture.with_extension("sql")).unwrap();
            let mut connection = sqlx::PgConnection::connect(&database.url).await.unwrap();
            sqlx::raw_sql(sqlx::AssertSqlSafe(dump)).execute(&mut connection).await.unwrap();
        } else {
            std::fs::copy(fixture.with_extension("sqlite"), database.path()).unwrap();
        }
        check(&database).await;
    }
}

async fn check(database: &Database) {
    let store = database.open().await;
    let resume = store.resume("worker").await.unwrap();
    let snapshot = resume.snapshot.unwrap();
    let state: State = serde_json::from_str(&snapshot.state).unwrap();
    assert_kept("state", &serde_json::from_str(&snapshot.state).unwrap(), &serde_json::to_value(&state).unwrap());
    let learned = Policy::restore(Settings::new(Kind::Worker, 30.0, 10), state).learned();
    assert!(learned.boot.is_some() && learned.job_length.is_some(), "{learned:?}");

    let work: u64 = resume.observations.iter().map(|recorded| recorded.observation.completed.unwrap()).sum();
    let totals = store.totals("worker", 0.0, snapshot.at + 100.0).await.unwrap();
    assert_eq!((resume.observations.len(), totals.seconds.round(), totals.work), (10, 90.0, work as f64));
    assert_eq!(store.changes(&Filter::default()).await.unwrap()[0].record.inputs, json!({"waiting": 120}));
    assert_eq!(store.audit_log(&Filter::default()).await.unwrap()[0].record.actor, "admin");
    assert_eq!(store.get("example", "worker").await.unwrap().unwrap().parse(), Ok(json!({"max": 8})));
}

/// Fields may have been added since, but none that was stored may be dropped or changed by reading it.
fn assert_kept(path: &str, stored: &Value, read: &Value) {
    match stored {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, value)| assert_kept(&format!("{path}.{name}"), value, &read[name]));
        }
        Value::Array(items) => (0..).zip(items).for_each(|(index, item)| assert_kept(path, item, &read[index])),
        _ => assert_eq!(stored, read, "{path}"),
    }
}
