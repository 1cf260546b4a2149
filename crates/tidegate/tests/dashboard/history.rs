//! A past for a service, as the real policy would have left it.

use tidegate_config::Service;
use tidegate_policy::{Observation, Policy};
use tidegate_store::{ChangeRecord, Store};

const STEP: f64 = 10.0;
const SLOTS: f64 = 5.0;
/// The jobs that one replica finishes in a step.
const PACE: f64 = 20.0;

/// Records `seconds` of a swelling and falling load up to now. A tenth of it, in the middle, is missing.
pub async fn record(store: &Store, name: &str, service: &Service, seconds: f64) {
    let (mut policy, start) = (Policy::new(service.policy_settings()), tidegate_testkit::now() - seconds);
    let (mut waiting, mut replicas, mut ready) = (0.0_f64, 2, 2);
    for elapsed in (0..(seconds / STEP) as u32).map(|step| f64::from(step) * STEP) {
        if (0.45..0.55).contains(&(elapsed / seconds)) {
            continue;
        }
        let arrived = (70.0 + 45.0 * (elapsed / 900.0).sin() + 14.0 * (elapsed / 53.0).sin()).round();
        let (at, completed) = (start + elapsed, (waiting + arrived).min(PACE * f64::from(ready)));
        waiting += arrived - completed;
        let observation = Observation {
            at,
            replicas,
            ready: Some(ready),
            waiting: Some(waiting as u64),
            wait_ms: Some((waiting / arrived * STEP * 1e3).round()),
            busy: Some(completed / PACE * SLOTS),
            completed: Some(completed as u64),
            ..Observation::default()
        };
        if elapsed % 3600.0 == 0.0 {
            store.record_snapshot(name, at, &serde_json::to_string(&policy.state()).unwrap());
        }
        let decision = policy.decide(&observation);
        store.record_observation(
            name,
            &observation,
            decision.target,
            service.max_wait.map(|wait| wait.seconds() * 1e3),
        );
        if decision.target != replicas {
            let (reason, inputs) = (decision.to_string(), serde_json::json!({"observation": observation}));
            let change = ChangeRecord { service: name.into(), at, from: replicas, to: decision.target, reason, inputs };
            drop(store.record_change(change));
        }
        (ready, replicas) = (replicas.min(decision.target), decision.target);
    }
    store.flush().await.unwrap();
}
