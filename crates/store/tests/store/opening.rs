use crate::{Database, change, line};
use std::os::unix::fs::PermissionsExt;
use tidegate_store::{Error, Store};

crate::on_both!(a_newer_format_is_refused_untouched, a_reader_creates_nothing_and_writes_nothing);

async fn a_newer_format_is_refused_untouched(database: Database) {
    database.open().await.close().await.unwrap();
    database.sql("UPDATE tidegate_migrations SET version = 99").await;
    let bytes = std::fs::read(database.path()).ok();
    for error in [Store::open(&database.url).await.unwrap_err(), Store::open_existing(&database.url).await.unwrap_err()]
    {
        std::assert_matches!(error, Error::NewerFormat { found: 99, .. }, "{error}");
    }
    assert!(std::fs::read(database.path()).ok() == bytes);
    assert_eq!(database.sql("SELECT value FROM tidegate_counters").await, Some(1));
}

async fn a_reader_creates_nothing_and_writes_nothing(database: Database) {
    std::assert_matches!(Store::open_existing(&database.url).await, Err(Error::Missing(_)));
    assert_eq!(database.files(), [""; 0]);
    database.open().await.close().await.unwrap();
    let files = database.files();

    let reader = Store::open_existing(&database.url).await.unwrap();
    assert_eq!(reader.list("gate").await, Ok(vec![]));
    assert_eq!(reader.put("gate", "jobs", &1).await, Err(Error::ReadOnly));
    assert_eq!(reader.record_change(change("web", 1.0)).await, Err(Error::ReadOnly));
    reader.close().await.unwrap();
    assert_eq!(database.files(), files);
}

#[tokio::test]
async fn one_server_holds_a_file_by_any_of_its_names_and_keeps_it_private() {
    let database = Database::sqlite();
    let store = database.open().await;
    for name in database.files() {
        let mode = database.folder.path().join(&name).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
    let link = database.folder.path().join("another name #1.db");
    std::os::unix::fs::symlink(database.path(), &link).unwrap();
    let url = format!("sqlite://{}", link.display());
    assert_eq!(Store::open(&url).await.unwrap_err(), Error::Locked(link));
    drop(store);
    Store::open(&url).await.unwrap();
}

#[tokio::test]
async fn a_damaged_file_is_reported_and_never_overwritten() {
    let database = Database::sqlite();
    let store = database.open().await;
    (0..2000).for_each(|at| store.record_observation("web", &line(at.into()), 1, None));
    store.close().await.unwrap();
    drop(store);
    let whole = std::fs::read(database.path()).unwrap();
    let scribbled = |at: usize| [&whole[..at], &[0xa5; 4096], &whole[at + 4096..]].concat();
    let cases =
        [b"x".to_vec(), scribbled(0), scribbled(100), scribbled(whole.len() - 8192), whole[..whole.len() / 2].into()];
    for (case, bytes) in cases.into_iter().enumerate() {
        std::fs::write(database.path(), &bytes).unwrap();
        let error = Store::open(&database.url).await.unwrap_err();
        std::assert_matches!(error, Error::Corrupt { .. }, "case {case}: {error}");
        assert!(std::fs::read(database.path()).unwrap() == bytes, "case {case}");
    }
}

#[tokio::test]
async fn another_programs_database_is_left_alone() {
    let database = Database::sqlite();
    std::fs::write(database.path(), "").unwrap();
    database.sql("CREATE TABLE users (id INTEGER)").await;
    let bytes = std::fs::read(database.path()).unwrap();
    std::assert_matches!(Store::open(&database.url).await, Err(Error::Foreign(_)));
    assert!(std::fs::read(database.path()).unwrap() == bytes);
}

#[tokio::test]
async fn nodes_may_start_together_in_an_applications_postgres_database() {
    let database = Database::postgres();
    database.sql("CREATE TABLE _sqlx_migrations (version BIGINT)").await;
    let (a, b, c) = tokio::join!(database.open(), database.open(), database.open());
    assert_eq!(a.generation() + b.generation() + c.generation(), 1 + 2 + 3);
}

#[tokio::test]
async fn an_error_names_the_server_and_not_the_password() {
    let port = tidegate_testkit::free_port();
    let error = Store::open(&format!("postgres://app:hunter2@127.0.0.1:{port}/shop")).await.unwrap_err();
    assert!(error.to_string().starts_with(&format!("PostgreSQL at 127.0.0.1:{port}/shop: ")), "{error}");
    assert!(!format!("{error} {error:?}").contains("hunter2"));
}
