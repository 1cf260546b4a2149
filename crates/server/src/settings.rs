//! Overrides, pauses and pins.

use crate::AppState;
use crate::auth::{Admin, Reader};
use crate::error::ApiError;
use crate::extract::{Body, Named};
use axum::Json;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use tidegate_control::{AdjustError, Adjustment, Pin, Settled, now, overridable_values};
use tidegate_wire::setting::Duration;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

/// Room for a hundred schedules.
pub const LARGEST_BODY: usize = 64 << 10;

pub fn routes() -> OpenApiRouter<AppState> {
    (OpenApiRouter::new().routes(routes!(show_settings, change_settings)).routes(routes!(pin, unpin)))
        .routes(routes!(pause))
        .routes(routes!(resume))
        .route_layer(DefaultBodyLimit::max(LARGEST_BODY))
}

impl From<AdjustError> for ApiError {
    fn from(error: AdjustError) -> Self {
        let status = match error {
            AdjustError::NoSuchService(_) => StatusCode::NOT_FOUND,
            AdjustError::Refused(_) => StatusCode::UNPROCESSABLE_ENTITY,
            AdjustError::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

/// What an operator may change about a service.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ServiceSettings {
    /// `min`, `max`, `max_wait`, `rule`, `schedule` and `dry_run`, as they are in force.
    #[schema(value_type = Object)]
    pub values: Value,
    /// The same keys, as the file has them.
    #[schema(value_type = Object)]
    pub file: Value,
    /// The keys that are overridden.
    pub overridden: Vec<String>,
    /// Its own pause.
    pub paused: bool,
    /// The pause that covers every service.
    pub all_paused: bool,
    /// `count`, and `until` in Unix seconds.
    #[schema(value_type = Option<Object>)]
    pub pin: Option<Pin>,
}

impl From<&Settled> for ServiceSettings {
    fn from(settled: &Settled) -> Self {
        Self {
            values: overridable_values(&settled.service),
            file: overridable_values(&settled.file),
            overridden: settled.adjustments.overrides.keys().cloned().collect(),
            paused: settled.adjustments.paused,
            all_paused: settled.all_paused,
            pin: settled.pin(now()),
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PinRequest {
    pub count: u32,
    /// How long the pin holds, such as "30m".
    #[serde(rename = "for")]
    #[schema(value_type = String)]
    pub length: Duration,
}

type Answer = Result<Json<ServiceSettings>, ApiError>;

async fn adjust(state: AppState, admin: Admin, service: Named, adjustment: Adjustment) -> Answer {
    Ok(Json((&state.control.adjust(&service.name, &adjustment, &admin.actor).await?).into()))
}

/// A service's settings, beside the file's
#[utoipa::path(get, path = "/v1/services/{name}/settings", params(("name" = String, Path)), responses((status = OK, body = ServiceSettings)))]
async fn show_settings(_: Reader, service: Named) -> Json<ServiceSettings> {
    Json((&*service.settled).into())
}

/// Override keys of the file, such as `{"max": 12}`; `null` goes back to the file's value
#[utoipa::path(patch, path = "/v1/services/{name}/settings", params(("name" = String, Path)), request_body = Object, responses((status = OK, body = ServiceSettings)))]
async fn change_settings(
    admin: Admin,
    State(state): State<AppState>,
    service: Named,
    Body(keys): Body<BTreeMap<String, Value>>,
) -> Answer {
    adjust(state, admin, service, Adjustment::Set(keys)).await
}

/// Leave the count as it is, until resumed
#[utoipa::path(post, path = "/v1/services/{name}/pause", params(("name" = String, Path)), responses((status = OK, body = ServiceSettings)))]
async fn pause(admin: Admin, State(state): State<AppState>, service: Named) -> Answer {
    adjust(state, admin, service, Adjustment::Pause(true)).await
}

/// End a service's own pause
#[utoipa::path(post, path = "/v1/services/{name}/resume", params(("name" = String, Path)), responses((status = OK, body = ServiceSettings)))]
async fn resume(admin: Admin, State(state): State<AppState>, service: Named) -> Answer {
    adjust(state, admin, service, Adjustment::Pause(false)).await
}

/// Hold a count for a time
#[utoipa::path(put, path = "/v1/services/{name}/pin", params(("name" = String, Path)), request_body = PinRequest, responses((status = OK, body = ServiceSettings)))]
async fn pin(admin: Admin, State(state): State<AppState>, service: Named, Body(pin): Body<PinRequest>) -> Answer {
    if pin.length.0.is_zero() {
        return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "a pin needs a time above zero, such as \"30m\""));
    }
    adjust(state, admin, service, Adjustment::Pin(Some(Pin { count: pin.count, until: now() + pin.length.seconds() })))
        .await
}

/// End a pin early
#[utoipa::path(delete, path = "/v1/services/{name}/pin", params(("name" = String, Path)), responses((status = OK, body = ServiceSettings)))]
async fn unpin(admin: Admin, State(state): State<AppState>, service: Named) -> Answer {
    adjust(state, admin, service, Adjustment::Pin(None)).await
}
