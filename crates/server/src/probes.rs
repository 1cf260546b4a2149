//! Liveness and readiness, without a credential.

use crate::AppState;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(healthz)).routes(routes!(readyz))
}

/// Whether every control loop on this node is stepping
#[utoipa::path(get, path = "/healthz", responses((status = OK), (status = SERVICE_UNAVAILABLE)))]
async fn healthz(State(state): State<AppState>) -> (StatusCode, &'static str) {
    answer(state.control.is_healthy(), "a control loop is stuck\n")
}

/// Whether this node takes reports and calls
#[utoipa::path(get, path = "/readyz", responses((status = OK), (status = SERVICE_UNAVAILABLE)))]
async fn readyz(State(state): State<AppState>) -> (StatusCode, &'static str) {
    answer(!state.stop.is_cancelled(), "shutting down\n")
}

fn answer(is_well: bool, otherwise: &'static str) -> (StatusCode, &'static str) {
    if is_well { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, otherwise) }
}
