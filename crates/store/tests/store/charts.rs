use crate::{DAY, Database, HOUR, this_hour};
use tidegate_policy::Observation;
use tidegate_store::{Point, Store};

crate::on_both!(a_chart_has_exact_figures_and_gaps, every_range_gives_the_same_totals_across_a_restart);

/// A line every 5 s after `from`, each with 10 finished jobs.
fn record(store: &Store, service: &str, from: f64, seconds: u32, line: Observation) {
    for second in (5..=seconds).step_by(5) {
        let observation = Observation { at: from + f64::from(second), completed: Some(10), ..line.clone() };
        store.record_observation(service, &observation, 6, Some(1000.0));
    }
}

async fn a_chart_has_exact_figures_and_gaps(database: Database) {
    let (store, start) = (database.open().await, (tidegate_testkit::now() / 60.0).floor() * 60.0 - 900.0);
    let calm =
        Observation { replicas: 4, ready: Some(3), waiting: Some(20), wait_ms: Some(500.0), ..Default::default() };
    record(&store, "worker", start - 5.0, 65, calm.clone());
    record(&store, "worker", start + 60.0, 30, Observation { wait_ms: Some(2500.0), replicas: 8, ..calm.clone() });
    record(&store, "worker", start + 90.0, 30, calm.clone());
    record(&store, "worker", start + 120.0, 60, Observation { failed: Some("down".into()), ..calm.clone() });
    record(&store, "worker", start + 600.0, 60, Observation { late: Some(1), throughput: Some(7.0), ..calm });
    store.flush().await.unwrap();

    let series = store.series("worker", start, start + 900.0, 15).await.unwrap();
    assert_eq!((series.step, series.points.len()), (60, 15));
    let [first, late, failed, gap, ..] = &series.points[..] else { unreachable!() };
    let expected = Point {
        at: start,
        replicas: Some(4.0),
        ready: Some(3.0),
        target: Some(6.0),
        wait_ms: Some(500.0),
        worst_wait_ms: Some(500.0),
        max_wait_ms: Some(1000.0),
        backlog: Some(20.0),
        throughput: Some(2.0),
        work: Some(120.0),
        late: Some(0.0),
    };
    assert_eq!(first, &expected);
    assert_eq!([late.replicas, late.wait_ms, late.worst_wait_ms, late.late], [6.0, 1500.0, 2500.0, 60.0].map(Some));
    assert_eq!([failed.replicas, failed.wait_ms, failed.backlog], [Some(4.0), None, None]);
    assert_eq!(gap, &Point { at: start + 180.0, ..Point::default() });
    assert_eq!([series.points[10].throughput, series.points[10].late], [Some(7.0), Some(12.0)]);

    let totals = &series.totals;
    let seconds = [totals.seconds, totals.replica_seconds, totals.target_seconds, totals.late_seconds];
    assert_eq!(seconds.map(f64::round), [235.0, 1060.0, 1410.0, 30.0]);
    assert_eq!((totals.peak_replicas, totals.late_share()), (8, Some(72.0 / 480.0)));
    assert_eq!(store.trends(start, start + 900.0, 15).await.unwrap(), [("worker".to_owned(), series)].into());
}

async fn every_range_gives_the_same_totals_across_a_restart(database: Database) {
    let now = tidegate_testkit::now();
    for from in [now - 800.0, now - 400.0] {
        let store = database.open().await;
        record(&store, "web", from, 305, Observation { replicas: 2, ..Default::default() });
        record(&store, "old", this_hour() - 80.0 * DAY, 5, Observation { replicas: 9, ..Default::default() });
        store.close().await.unwrap();
    }
    let store = database.open().await;
    for range in [900.0, 6.0 * HOUR, DAY, 7.0 * DAY, 90.0 * DAY] {
        let totals = store.totals("web", now - range, now).await.unwrap();
        assert_eq!((totals.work, totals.replica_seconds.round()), (1220.0, 1200.0), "{range} s");
        assert_eq!(store.trends(now - range, now, 30).await.unwrap().len(), if range > 80.0 * DAY { 2 } else { 1 });
    }
}
