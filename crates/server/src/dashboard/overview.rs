//! The little that a list of services needs, which stays small with ten thousand of them.

use crate::AppState;
use crate::auth::Reader;
use crate::error::ApiError;
use crate::extract::Query;
use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tidegate_control::{ServiceStatus, now};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

const MOST_LISTED: usize = 200;
const TREND_SECONDS: f64 = 3600.0;
const TREND_POINTS: usize = 60;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// Lists only the services whose name holds this, in either case.
    search: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Overview {
    /// The pause that covers every service is on.
    all_paused: bool,
    /// Why history cannot be written now.
    store_error: Option<String>,
    /// These three count every service, listed or not.
    total: usize,
    troubled: usize,
    replicas: u64,
    /// How many services match the search.
    matching: usize,
    /// The first 200 of them, problems first.
    services: Vec<Brief>,
}

#[derive(Serialize, ToSchema)]
struct Brief {
    name: String,
    #[schema(value_type = String)]
    kind: tidegate_policy::Kind,
    #[schema(value_type = String)]
    state: tidegate_control::State,
    dry_run: bool,
    replicas: u32,
    ready: Option<u32>,
    /// The count that it is heading for, or advises.
    count: u32,
    wait_ms: Option<f64>,
    max_wait_ms: Option<f64>,
    /// When the newest figures were made.
    data_at: Option<f64>,
    sources: Vec<String>,
    why: String,
    problems: Vec<String>,
}

/// An hour in steps of a minute, with `null` for a gap.
#[derive(Serialize, ToSchema)]
struct Trend {
    wait_ms: Vec<Option<f64>>,
    replicas: Vec<Option<f64>>,
}

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(overview)).routes(routes!(overview_trends))
}

/// The services in brief, problems first
#[utoipa::path(get, path = "/v1/overview", params(Search), responses((status = OK, body = Overview)))]
async fn overview(_: Reader, State(state): State<AppState>, Query(search): Query<Search>) -> Json<Overview> {
    Json(summarise(&state, search).await)
}

/// The last hour of each service that the overview lists, by name
#[utoipa::path(get, path = "/v1/overview/trends", params(Search), responses((status = OK, body = BTreeMap<String, Trend>)))]
async fn overview_trends(
    _: Reader,
    State(state): State<AppState>,
    Query(search): Query<Search>,
) -> Result<Json<BTreeMap<String, Trend>>, ApiError> {
    let (listed, at) = (summarise(&state, search).await.services, now());
    let mut all = state.control.store().trends(at - TREND_SECONDS, at, TREND_POINTS).await?;
    let trends = listed.into_iter().filter_map(|service| all.remove_entry(&service.name)).map(|(name, series)| {
        let (wait_ms, replicas) = series.points.iter().map(|point| (point.wait_ms, point.replicas)).unzip();
        (name, Trend { wait_ms, replicas })
    });
    Ok(Json(trends.collect()))
}

async fn summarise(state: &AppState, Search { search }: Search) -> Overview {
    let (search, statuses) = (search.unwrap_or_default().trim().to_lowercase(), state.control.statuses().await);
    let mut matching: Vec<_> = statuses.iter().filter(|status| status.name.to_lowercase().contains(&search)).collect();
    matching.sort_by_key(|status| (!is_troubled(status), status.state));
    Overview {
        all_paused: state.control.is_all_paused().await,
        store_error: state.control.store().health().error,
        total: statuses.len(),
        troubled: statuses.iter().filter(|status| is_troubled(status)).count(),
        replicas: statuses.iter().map(|status| u64::from(status.replicas)).sum(),
        matching: matching.len(),
        services: matching.into_iter().take(MOST_LISTED).map(brief).collect(),
    }
}

fn is_troubled(status: &ServiceStatus) -> bool {
    status.state <= tidegate_control::State::Late || !status.problems.is_empty()
}

fn brief(status: &ServiceStatus) -> Brief {
    Brief {
        name: status.name.clone(),
        kind: status.kind,
        state: status.state,
        dry_run: status.dry_run,
        replicas: status.replicas,
        ready: status.ready,
        count: status.count,
        wait_ms: status.observation.wait_ms,
        max_wait_ms: status.limits.max_wait_ms,
        data_at: status.data_at,
        sources: status.sources.clone(),
        why: status.why(),
        problems: status.problems.iter().map(|problem| problem.message.clone()).collect(),
    }
}
