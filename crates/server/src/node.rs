//! What concerns the whole server: its facts, the pause of everything, and reloading the configuration.

use crate::AppState;
use crate::auth::{Admin, Reader};
use crate::error::ApiError;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tidegate_config::{Config, process_environment};
use tidegate_store::AuditRecord;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn routes() -> OpenApiRouter<AppState> {
    (OpenApiRouter::new().routes(routes!(show_server)).routes(routes!(pause_all)).routes(routes!(resume_all)))
        .routes(routes!(reload_config))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ServerFacts {
    pub version: String,
    pub services: usize,
    pub gates: usize,
    /// The pause that covers every service.
    pub all_paused: bool,
    pub public_url: Option<String>,
    /// Why history cannot be written now.
    pub store_error: Option<String>,
}

async fn facts(AppState { control, .. }: &AppState) -> Json<ServerFacts> {
    let config = control.config();
    Json(ServerFacts {
        version: env!("CARGO_PKG_VERSION").into(),
        services: config.services.len(),
        gates: config.gates.len(),
        all_paused: control.is_all_paused().await,
        public_url: config.server.public_url.as_ref().map(ToString::to_string),
        store_error: control.store().health().error,
    })
}

/// The server's version, and whether everything is paused
#[utoipa::path(get, path = "/v1/server", responses((status = OK, body = ServerFacts)))]
async fn show_server(_: Reader, State(state): State<AppState>) -> Json<ServerFacts> {
    facts(&state).await
}

/// Leave every count as it is, until resumed
#[utoipa::path(post, path = "/v1/pause", responses((status = OK, body = ServerFacts)))]
async fn pause_all(admin: Admin, State(state): State<AppState>) -> Result<Json<ServerFacts>, ApiError> {
    state.control.pause_all(true, &admin.actor).await?;
    Ok(facts(&state).await)
}

/// End the pause of everything; services' own pauses stay
#[utoipa::path(post, path = "/v1/resume", responses((status = OK, body = ServerFacts)))]
async fn resume_all(admin: Admin, State(state): State<AppState>) -> Result<Json<ServerFacts>, ApiError> {
    state.control.pause_all(false, &admin.actor).await?;
    Ok(facts(&state).await)
}

/// Have this node read its configuration again; a bad file leaves the running one in force
#[utoipa::path(post, path = "/v1/reload", responses((status = OK, body = ServerFacts)))]
async fn reload_config(admin: Admin, State(state): State<AppState>) -> Result<Json<ServerFacts>, ApiError> {
    // A caller that hangs up must not leave the loops half restarted.
    let reloaded = tokio::spawn(reload(state.clone(), admin.actor)).await;
    let reloaded = reloaded.map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    reloaded.map_err(|why| ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, why))?;
    Ok(facts(&state).await)
}

/// Logs and audits the outcome, and gives the reason for a refusal.
pub async fn reload(state: AppState, actor: String) -> Result<(), String> {
    let before = state.control.config();
    let config = read_again(&state, &before).map_err(|why| format!("the running configuration stays in force: {why}"));
    let config = config.inspect_err(|why| tracing::error!("{why}"))?;
    let names =
        before.services.keys().chain(config.services.keys().filter(|name| !before.services.contains_key(*name)));
    let changed: Vec<_> =
        names.filter(|name| before.services.get(*name) != config.services.get(*name)).cloned().collect();
    state.control.reload(config).await;
    tracing::info!(services_changed = changed.len(), "reloaded the configuration");
    let (at, after) = (tidegate_control::now(), json!({"services_changed": changed}));
    let record = AuditRecord { at, actor, action: "reload".into(), subject: "*".into(), before: Value::Null, after };
    if let Err(error) = state.control.store().audit(record).await {
        tracing::warn!("the reload is missing from the audit log: {error}");
    }
    Ok(())
}

fn read_again(state: &AppState, running: &Config) -> Result<Config, String> {
    let origin = state.origin.as_ref().ok_or("this server has no configuration file")?;
    let config = origin.load(&process_environment).map_err(|error| error.to_string())?;
    if (&config.server.listen, &config.server.database) != (&running.server.listen, &running.server.database) {
        return Err("a change of `server.listen` or `server.database` needs a restart".into());
    }
    Ok(config)
}
