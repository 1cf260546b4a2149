//! Replays the last day under settings that are not saved yet.

use crate::AppState;
use crate::auth::Admin;
use crate::error::ApiError;
use crate::extract::{Body, Named};
use axum::Json;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::Value;
use std::collections::BTreeMap;
use tidegate_config::Service;
use tidegate_control::{Adjustment, now};
use tidegate_sim::history::{Plan, Preview};
use tidegate_store::Entry;
use tokio::sync::Semaphore;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

const DAY: f64 = 86_400.0;
/// A replay keeps a core busy for seconds, and the control loops come first.
static ONE_AT_A_TIME: Semaphore = Semaphore::const_new(1);

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(preview_settings))
        .route_layer(DefaultBodyLimit::max(crate::settings::LARGEST_BODY))
}

#[derive(Serialize)]
struct Priced {
    #[serde(flatten)]
    preview: Preview,
    price_per_hour: Option<f64>,
}

/// Estimate the last day's replica-hours and lateness under these overrides, beside today's settings
#[utoipa::path(post, path = "/v1/services/{name}/preview", params(("name" = String, Path)), request_body = Object, responses((status = OK, body = Object)))]
async fn preview_settings(
    _: Admin,
    State(state): State<AppState>,
    service: Named,
    Body(keys): Body<BTreeMap<String, Value>>,
) -> Result<Json<Priced>, ApiError> {
    let plan = |service: &Service| Plan { settings: service.policy_settings(), schedules: service.schedule.clone() };
    let proposed = plan(&state.control.try_out(&service.name, &Adjustment::Set(keys))?.service);
    let (current, price_per_hour) = (plan(&service.settled.service), service.settled.service.price_per_hour);

    let turn = ONE_AT_A_TIME.acquire().await;
    let since = now() - DAY;
    let (mut export, mut observations) = (state.control.store().export(&service.name, since), Vec::new());
    while let Some(entry) = export.next().await? {
        if let Entry::Observation(recorded) = entry {
            observations.extend(Some(recorded.observation).filter(|seen| seen.at >= since));
        }
    }
    let replay = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        tidegate_sim::history::preview(&observations, current, proposed)
    });
    let preview = replay.await.map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(Json(Priced { preview: preview.map_err(|error| ApiError::new(StatusCode::CONFLICT, error))?, price_per_hour }))
}
