//! `/metrics`, as OpenMetrics text. Every node answers for every service.

use crate::AppState;
use crate::auth::Reader;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};
use prometheus_client::registry::Registry;
use std::fmt;
use tidegate_control::{ServiceStatus, now};
use tidegate_wire::reading::QueueReading;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

/// A name, its type, its help, and how to read it; an unknown figure has no sample.
type Metric<T> = (&'static str, MetricType, &'static str, fn(&T) -> Option<f64>);

#[rustfmt::skip]
const OF_SERVICES: [Metric<ServiceStatus>; 17] = [
    ("replicas", Gauge, "The count set on the platform", |s| Some(s.replicas.into())),
    ("ready_replicas", Gauge, "Replicas that are running", |s| s.ready.map(f64::from)),
    ("target_replicas", Gauge, "The count that the policy wants, before the guards", |s| Some(s.decision.target.into())),
    ("min_replicas", Gauge, "The min in force", |s| Some(s.limits.min.into())),
    ("max_replicas", Gauge, "The max in force", |s| Some(s.limits.max.into())),
    ("waiting", Gauge, "Jobs that a worker could take now", |s| s.observation.waiting.map(|n| n as f64)),
    ("busy", Gauge, "Jobs or requests in flight", |s| s.observation.busy),
    ("wait_seconds", Gauge, "The oldest job's age, or the p95 queue time", |s| s.observation.wait_ms.map(seconds)),
    ("max_wait_seconds", Gauge, "The promise in force", |s| s.limits.max_wait_ms.map(seconds)),
    ("data_age_seconds", Gauge, "The age of its sources' newest data", |s| s.data_at.map(|at| (now() - at).max(0.0))),
    ("problems", Gauge, "Problems that it has now", |s| Some(s.problems.len() as f64)),
    ("decisions", Counter, "Observations that the policy answered", |s| Some(s.counters.decisions as f64)),
    ("changes", Counter, "Changes of count", |s| Some(s.counters.changes as f64)),
    ("source_errors", Counter, "Decisions made without data", |s| Some(s.counters.source_errors as f64)),
    ("platform_errors", Counter, "Times that its platform began to fail", |s| Some(s.counters.platform_errors as f64)),
    ("requests", Counter, "Web requests that agents reported", |s| Some(s.totals.requests as f64)),
    ("skipped_rows", Counter, "Rows of reports that made no sense", |s| Some(s.totals.skipped_rows as f64)),
];

const OF_QUEUES: [Metric<QueueReading>; 3] = [
    ("queue_waiting", Gauge, "Jobs that a worker could take now", |queue| queue.waiting.map(|n| n as f64)),
    ("queue_busy", Gauge, "Jobs that are running", |queue| queue.busy.map(|n| n as f64)),
    ("queue_wait_seconds", Gauge, "The oldest job's age", |queue| queue.wait_ms.map(|ms| seconds(ms as f64))),
];

const OF_NODE: [Metric<Snapshot>; 4] = [
    ("store_errors", Counter, "Failed writes of history", |node| Some(node.store.failed_writes as f64)),
    ("dropped_observations", Counter, "Lines of history lost", |node| Some(node.store.dropped_observations as f64)),
    ("alerts_sent", Counter, "Alerts delivered", |node| Some(node.alerts.sent as f64)),
    ("alert_errors", Counter, "Alerts given up on", |node| Some((node.alerts.failed + node.alerts.dropped) as f64)),
];

fn seconds(ms: f64) -> f64 {
    ms / 1000.0
}

#[derive(Debug)]
struct Snapshot {
    services: Vec<ServiceStatus>,
    store: tidegate_store::Health,
    alerts: tidegate_alerts::Tally,
}

type Labels<'a> = Vec<(&'static str, &'a str)>;

fn encode<'a, T: 'a>(
    encoder: &mut DescriptorEncoder,
    metrics: &[Metric<T>],
    subjects: impl Iterator<Item = (Labels<'a>, &'a T)> + Clone,
) -> fmt::Result {
    for &(name, kind, help, read) in metrics {
        let mut family = encoder.encode_descriptor(name, help, None, kind)?;
        for (labels, value) in subjects.clone().filter_map(|(labels, subject)| Some((labels, read(subject)?))) {
            let mut sample = family.encode_family(&labels)?;
            match kind {
                Counter => sample.encode_counter::<Labels, _, u64>(&(value as u64), None)?,
                _ => sample.encode_gauge(&value)?,
            }
        }
    }
    Ok(())
}

impl Collector for Snapshot {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let services = self.services.iter();
        encode(
            &mut encoder,
            &OF_SERVICES,
            services.clone().map(|service| (vec![("service", &*service.name)], service)),
        )?;
        let queues = services.flat_map(|service| {
            service.queues.iter().map(|(name, queue)| (vec![("service", &*service.name), ("queue", name)], queue))
        });
        encode(&mut encoder, &OF_QUEUES, queues)?;
        encode(&mut encoder, &OF_NODE, std::iter::once((Vec::new(), self)))
    }
}

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(metrics))
}

/// Counts, waits, decisions, errors and the age of each service's data, as OpenMetrics
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String)))]
async fn metrics(_: Reader, State(AppState { control, .. }): State<AppState>) -> impl IntoResponse {
    let snapshot = Snapshot {
        services: control.statuses().await,
        store: control.store().health(),
        alerts: control.alerts().tally(),
    };
    let (mut registry, mut text) = (Registry::with_prefix("tidegate"), String::new());
    registry.register_collector(Box::new(snapshot));
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("writing to memory");
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}
