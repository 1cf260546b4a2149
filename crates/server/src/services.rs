//! The services' states.

use crate::AppState;
use crate::auth::Reader;
use crate::error::ApiError;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use tidegate_control::ServiceStatus;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(list)).routes(routes!(show))
}

/// Every service's state, by name
#[utoipa::path(get, path = "/v1/services", responses((status = OK)))]
async fn list(_: Reader, State(state): State<AppState>) -> Json<Vec<ServiceStatus>> {
    Json(state.control.statuses().await)
}

/// One service's state
#[utoipa::path(get, path = "/v1/services/{name}", params(("name" = String, Path)), responses((status = OK)))]
async fn show(
    _: Reader,
    State(state): State<AppState>,
    Path(name): Path<String>,
) -> Result<Json<ServiceStatus>, ApiError> {
    let unknown = || ApiError::new(StatusCode::NOT_FOUND, format_args!("there is no service {name:?}"));
    state.control.status(&name).await.map(Json).ok_or_else(unknown)
}
