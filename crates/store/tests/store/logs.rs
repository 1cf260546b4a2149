use crate::{Database, change, eventually};
use tidegate_store::{Filter, Store};

crate::on_both!(changes_are_durable_and_read_newest_first, a_change_is_stored_even_if_nobody_waits_for_it);

async fn changes_are_durable_and_read_newest_first(database: Database) {
    let store = database.open().await;
    for (service, at) in [("web", 10.0), ("worker", 20.0), ("web", 5.0), ("web", 30.0)] {
        store.record_change(change(service, at)).await.unwrap();
    }
    let reader = Store::open_existing(&database.url).await.unwrap();
    let all = reader.changes(&Filter::default()).await.unwrap();
    assert_eq!(all[0].record, change("web", 30.0));

    let times = async |filter| Vec::from_iter(reader.changes(&filter).await.unwrap().iter().map(|it| it.record.at));
    let web = Filter { subject: Some("web".into()), ..Filter::default() };
    assert_eq!(times(Filter::default()).await, [30.0, 5.0, 20.0, 10.0]);
    assert_eq!(times(Filter { from: Some(10.0), to: Some(20.0), ..Filter::default() }).await, [20.0, 10.0]);
    assert_eq!(times(Filter { limit: 2, ..web.clone() }).await, [30.0, 5.0]);
    assert_eq!(times(Filter { before: Some(all[1].id), ..web }).await, [10.0]);
    assert_eq!(reader.audit_log(&Filter::default()).await.unwrap(), []);
}

async fn a_change_is_stored_even_if_nobody_waits_for_it(database: Database) {
    let store = database.open().await;
    (0..300).for_each(|at| drop(store.record_change(change("web", at.into()))));
    let all = Filter { limit: 1000, ..Filter::default() };
    eventually("the changes", async || store.changes(&all).await.unwrap().len() == 300).await;
}
