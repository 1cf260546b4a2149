//! The running gates, as two nodes on one real store.

use crate::{config, first_report, to};
use serde_json::json;
use std::time::Duration;
use tidegate_gatekeeper::{GateError, Gates, Role};
use tidegate_store::{Filter, Store};
use tidegate_wire::gate::{Activity, Order, Report};
use tokio_util::sync::CancellationToken;

async fn store() -> (Store, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Store::open(&format!("sqlite:{}/gates.db", folder.path().display())).await.unwrap(), folder)
}

fn start(store: &Store, lease: &str, shutdown: &CancellationToken) -> Gates {
    Gates::start(store.clone(), [("jobs".into(), config(json!({"lease": lease})))].into(), shutdown.clone())
}

/// A node whose gate has ended its listening under a short lease, and has blue active under a long one.
async fn with_blue_active(store: &Store, shutdown: &CancellationToken) -> Gates {
    let gates = start(store, "1s", shutdown);
    gates.switch("jobs", to("blue"), "admin").await.unwrap();
    gates.watch("jobs").wait_for(|view| view.role("blue") == Role::Active).await.unwrap();
    gates.reconfigure([("jobs".into(), config(json!({})))].into());
    gates
}

/// Reports until the gate gives `order`, and gives the next report.
async fn report_until(gates: &Gates, mut report: Report, activity: Activity, order: Order) -> Report {
    loop {
        let answer = gates.report("jobs", Report { activity, ..report.clone() }).await.unwrap();
        report.sequence += 1;
        (report.order, report.generation, report.roll_call) = (Some(answer.order), answer.generation, answer.roll_call);
        if answer.order == order {
            return report;
        }
    }
}

#[tokio::test]
async fn any_node_serves_any_call_of_a_switch_and_the_audit_log_has_it_once() {
    let ((store, _folder), shutdown) = (store().await, CancellationToken::new());
    let (one, two) = (with_blue_active(&store, &shutdown).await, start(&store, "15m", &shutdown));
    assert_eq!(two.active("jobs").await.unwrap().as_deref(), Some("blue"));

    let blue = report_until(&one, first_report("blue-1"), Activity::Standby, Order::Work).await;
    let drained = async {
        let blue = report_until(&two, blue, Activity::Working, Order::Stop).await;
        assert_eq!(one.active("jobs").await.unwrap(), None);
        one.report("jobs", Report { activity: Activity::Left, ..blue }).await.unwrap();
    };
    let green = report_until(&two, first_report("green-1"), Activity::Standby, Order::Work);
    let (started, (), green) = tokio::join!(one.switch("jobs", to("green"), "deployer"), drained, green);
    assert!(green.generation > started.unwrap().gate.generation);

    let log = store.audit_log(&Filter::default()).await.unwrap();
    let entries = log.iter().rev().map(|entry| (&*entry.record.actor, entry.record.after["step"].as_str()));
    let expected = [("admin", None), ("tidegate", Some("done")), ("deployer", None), ("tidegate", Some("watching"))];
    assert_eq!(entries.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_held_report_ends_with_the_server_and_the_state_outlasts_it() {
    let ((store, _folder), shutdown) = (store().await, CancellationToken::new());
    let gates = with_blue_active(&store, &shutdown).await;
    let green = report_until(&gates, first_report("green-1"), Activity::Standby, Order::Stop).await;
    let mut held = Box::pin(gates.report("jobs", green));
    assert!(tokio::time::timeout(Duration::from_millis(100), &mut held).await.is_err());
    shutdown.cancel();
    std::assert_matches!(held.await, Err(GateError::Unavailable(_)));

    let status = start(&store, "15m", &CancellationToken::new()).status("jobs").await.unwrap();
    assert_eq!((status.active.as_deref(), status.members.len()), (Some("blue"), 1));
}

#[tokio::test]
async fn a_state_that_cannot_be_read_is_refused_and_left_untouched() {
    let ((store, _folder), shutdown) = (store().await, CancellationToken::new());
    for (body, complaint) in [(json!({"format": 2}), "upgrade tidegate"), (json!({"format": 1}), "damaged")] {
        let version = store.put("gate", "jobs", &body).await.unwrap();
        let refusal = start(&store, "15m", &shutdown).switch("jobs", to("blue"), "admin").await.unwrap_err();
        assert!(refusal.to_string().contains(complaint), "{refusal}");
        assert_eq!(store.version("gate", "jobs").await.unwrap(), version);
    }
}

#[tokio::test]
async fn a_gate_that_a_reload_removes_is_unknown_until_it_returns() {
    let ((store, _folder), shutdown) = (store().await, CancellationToken::new());
    let gates = with_blue_active(&store, &shutdown).await;
    gates.reconfigure([].into());
    assert_eq!(gates.active("jobs").await, Err(GateError::NoSuchGate));
    gates.reconfigure([("jobs".into(), config(json!({})))].into());
    assert_eq!(gates.active("jobs").await.unwrap().as_deref(), Some("blue"));
}
