//! Generated tokens: their routes, and what the API says of them.

pub mod keyring;

use crate::AppState;
use crate::auth::Admin;
use crate::error::ApiError;
use crate::extract::Body;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use keyring::KeyError;
use serde::{Deserialize, Serialize};
use tidegate_config::Config;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

/// The one job that a token does. These names are also stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Admin,
    Read,
    Agent,
    Gate,
}

/// A token without its secret.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Token {
    /// Also what the audit log calls its holder.
    pub name: String,
    pub role: Role,
    /// An agent token's service, or a gate token's gate.
    pub scope: Option<String>,
    /// When its secret was made, in Unix seconds. One from the environment has none.
    pub generated_at: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub struct TokenWithSecret {
    #[serde(flatten)]
    pub about: Token,
    /// The secret, which is shown only this once.
    pub token: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    name: String,
    role: Role,
    /// An agent token's service, or a gate token's gate.
    scope: Option<String>,
}

impl NewToken {
    fn check(&self, config: &Config) -> Result<(), String> {
        tidegate_wire::gate::check_name("token", &self.name).map_err(|fault| fault.to_string())?;
        let has_agent = |name| config.services.get(name).is_some_and(|service| service.source.agent.is_some());
        match (self.name.as_str(), self.role, &self.scope) {
            ("admin", role, _) if role != Role::Admin => Err("the name \"admin\" is for an admin token".into()),
            ("read", role, _) if role != Role::Read => Err("the name \"read\" is for a read token".into()),
            (_, Role::Admin | Role::Read, Some(_)) => Err("admin and read tokens cover every service and gate".into()),
            (_, Role::Agent, None) => Err("an agent token needs the name of its service as `scope`".into()),
            (_, Role::Gate, None) => Err("a gate token needs the name of its gate as `scope`".into()),
            (_, Role::Agent, Some(name)) if !has_agent(name) => Err(format!("no service {name:?} has `source.agent`")),
            (_, Role::Gate, Some(name)) if !config.gates.contains_key(name) => {
                Err(format!("there is no gate {name:?}"))
            }
            _ => Ok(()),
        }
    }
}

impl From<KeyError> for ApiError {
    fn from(error: KeyError) -> Self {
        let status = match error {
            KeyError::Unknown(_) => StatusCode::NOT_FOUND,
            KeyError::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, error)
    }
}

pub fn routes() -> OpenApiRouter<AppState> {
    (OpenApiRouter::new().routes(routes!(list_tokens, create_token)))
        .routes(routes!(rotate_token))
        .routes(routes!(revoke_token))
}

/// The generated tokens and those from the environment, without their secrets
#[utoipa::path(get, path = "/v1/tokens", responses((status = OK, body = Vec<Token>)))]
async fn list_tokens(_: Admin, State(state): State<AppState>) -> Json<Vec<Token>> {
    Json(state.credentials.keyring.list())
}

/// Generate a token, of which only the hash is stored
#[utoipa::path(post, path = "/v1/tokens", request_body = NewToken, responses((status = OK, body = TokenWithSecret)))]
async fn create_token(
    admin: Admin,
    State(state): State<AppState>,
    Body(new): Body<NewToken>,
) -> Result<Json<TokenWithSecret>, ApiError> {
    new.check(&state.control.config()).map_err(|fault| ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, fault))?;
    let token = Token { name: new.name, role: new.role, scope: new.scope, generated_at: None };
    Ok(Json(state.credentials.keyring.create(token, &admin.actor).await?))
}

/// Replace a generated token's secret, which ends its sessions
#[utoipa::path(
    post,
    path = "/v1/tokens/{name}/rotate",
    params(("name" = String, Path)),
    responses((status = OK, body = TokenWithSecret))
)]
async fn rotate_token(
    admin: Admin,
    State(state): State<AppState>,
    Path(name): Path<String>,
) -> Result<Json<TokenWithSecret>, ApiError> {
    Ok(Json(state.credentials.keyring.rotate(&name, &admin.actor).await?))
}

/// Revoke a generated token, which ends its sessions
#[utoipa::path(delete, path = "/v1/tokens/{name}", params(("name" = String, Path)), responses((status = OK, body = Token)))]
async fn revoke_token(
    admin: Admin,
    State(state): State<AppState>,
    Path(name): Path<String>,
) -> Result<Json<Token>, ApiError> {
    Ok(Json(state.credentials.keyring.revoke(&name, &admin.actor).await?))
}
