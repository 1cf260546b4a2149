//! The gates' routes.

use crate::AppState;
use crate::auth::{Admin, GateMember, Reader};
use crate::error::ApiError;
use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use tidegate_gatekeeper::{GateError, GateStatus, SwitchRequest, SwitchStarted};
use tidegate_wire::gate::{Answer, Report};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

/// Ten times the longest report.
const LARGEST_BODY: usize = 4096;

pub fn routes() -> OpenApiRouter<AppState> {
    (OpenApiRouter::new().routes(routes!(list_gates)).routes(routes!(show_gate)).routes(routes!(switch_gate)))
        .routes(routes!(active_cluster))
        .routes(routes!(report_to_gate))
        .route_layer(DefaultBodyLimit::max(LARGEST_BODY))
}

impl From<GateError> for ApiError {
    fn from(error: GateError) -> Self {
        use GateError::*;
        let status = match error {
            NoSuchGate => StatusCode::NOT_FOUND,
            NoSuchCluster { .. } | BadName(_) | ChangedCluster | BadGeneration => StatusCode::UNPROCESSABLE_ENTITY,
            Switching(_) => StatusCode::CONFLICT,
            Full => StatusCode::TOO_MANY_REQUESTS,
            Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

fn accept<T>(body: Result<Json<T>, JsonRejection>) -> Result<T, ApiError> {
    body.map(|Json(body)| body).map_err(|rejection| ApiError::new(rejection.status(), rejection.body_text()))
}

/// Every gate's state, by name
#[utoipa::path(get, path = "/v1/gates", responses((status = OK, body = Vec<GateStatus>)))]
async fn list_gates(_: Reader, State(state): State<AppState>) -> Result<Json<Vec<GateStatus>>, ApiError> {
    let gates = state.control.gates();
    Ok(Json(futures_util::future::try_join_all(gates.names().iter().map(|name| gates.status(name))).await?))
}

/// One gate's active cluster, members and switches
#[utoipa::path(get, path = "/v1/gates/{name}", params(("name" = String, Path)), responses((status = OK, body = GateStatus)))]
async fn show_gate(
    _: Reader,
    State(state): State<AppState>,
    Path(name): Path<String>,
) -> Result<Json<GateStatus>, ApiError> {
    Ok(Json(state.control.gates().status(&name).await?))
}

/// Start a switch, or join the one that is heading for the same cluster
#[utoipa::path(
    post,
    path = "/v1/gates/{name}/switch",
    params(("name" = String, Path)),
    request_body = SwitchRequest,
    responses(
        (status = OK, body = SwitchStarted),
        (status = CONFLICT, body = ApiError, description = "A switch to another cluster has not handed over yet"),
    )
)]
async fn switch_gate(
    admin: Admin,
    State(state): State<AppState>,
    Path(name): Path<String>,
    request: Result<Json<SwitchRequest>, JsonRejection>,
) -> Result<Json<SwitchStarted>, ApiError> {
    Ok(Json(state.control.gates().switch(&name, accept(request)?, &admin.actor).await?))
}

/// The active cluster's name, which is empty during a handover
#[utoipa::path(get, path = "/v1/gates/{name}/active", params(("name" = String, Path)), responses((status = OK, body = String)))]
async fn active_cluster(member: GateMember, State(state): State<AppState>) -> Result<impl IntoResponse, ApiError> {
    let active = state.control.gates().active(&member.gate).await?;
    Ok(([(header::CACHE_CONTROL, "no-store")], active.unwrap_or_default()))
}

/// A member's long poll, as `tidegate gate run` and the `tidegate-gate` crate make it
#[utoipa::path(
    post,
    path = "/v1/gates/{name}/members",
    params(("name" = String, Path)),
    request_body = Object,
    responses((status = OK, body = Object))
)]
async fn report_to_gate(
    member: GateMember,
    State(state): State<AppState>,
    report: Result<Json<Report>, JsonRejection>,
) -> Result<Json<Answer>, ApiError> {
    Ok(Json(state.control.gates().report(&member.gate, accept(report)?).await?))
}
