//! The services' states.

use crate::AppState;
use crate::auth::Reader;
use crate::error::ApiError;
use crate::extract::Named;
use axum::Json;
use axum::extract::State;
use tidegate_control::{AdjustError, ServiceStatus};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(list_services)).routes(routes!(show_service))
}

/// Every service's state, by name
#[utoipa::path(get, path = "/v1/services", responses((status = OK, body = Vec<Object>)))]
async fn list_services(_: Reader, State(state): State<AppState>) -> Json<Vec<ServiceStatus>> {
    Json(state.control.statuses().await)
}

/// One service's count, latest observation and decision, queues, problems and agents
#[utoipa::path(get, path = "/v1/services/{name}", params(("name" = String, Path)), responses((status = OK, body = Object)))]
async fn show_service(
    _: Reader,
    State(state): State<AppState>,
    Named { name, .. }: Named,
) -> Result<Json<ServiceStatus>, ApiError> {
    Ok(Json(state.control.status(&name).await.ok_or(AdjustError::NoSuchService(name))?))
}
