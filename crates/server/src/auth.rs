//! Who is calling. A handler names the credential that it needs by taking [`Admin`], [`Reader`] or [`GateMember`].

use crate::AppState;
use crate::error::ApiError;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use sha2::{Digest, Sha256};
use tidegate_store::Store;
use tidegate_wire::setting::Secret;

const GENERATED: (&str, &str) = ("admin_token", "generated");

/// Tokens are compared by their hashes, so the time that takes says nothing about them.
fn digest(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

pub struct Credentials {
    admin: Option<String>,
    read: Option<String>,
}

impl Credentials {
    /// Also gives the admin token, if it had to be generated now.
    pub async fn load(options: &crate::Options, store: &Store) -> tidegate_store::Result<(Self, Option<Secret>)> {
        let hashed = |token: &Option<Secret>| token.as_ref().map(|token| digest(token.expose()));
        let stored = store.get(GENERATED.0, GENERATED.1).await?.map(|document| document.parse()).transpose()?;
        let (mut admin, mut generated) = (hashed(&options.admin_token).or(stored), None);
        if admin.is_none() && options.may_generate_token {
            generated = Some(hex::encode(rand::random::<[u8; 24]>()).into());
            admin = hashed(&generated);
            store.put(GENERATED.0, GENERATED.1, &admin).await?;
        }
        if admin.is_none() {
            tracing::warn!("the API is locked: set TIDEGATE_ADMIN_TOKEN to at least 24 characters, and start again");
        }
        Ok((Self { admin, read: hashed(&options.read_token) }, generated))
    }
}

fn bearer(parts: &Parts) -> Option<String> {
    let (scheme, token) = parts.headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| digest(token.trim()))
}

fn unauthorized(needed: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, format_args!("this needs {needed} token, as `Authorization: Bearer`"))
}

/// The admin.
pub struct Admin {
    /// Who that is, for the audit log.
    pub actor: String,
}

/// The admin, or the holder of a read token.
pub struct Reader;

/// The holder of the token of the gate that the path names.
pub struct GateMember {
    pub gate: String,
}

impl FromRequestParts<AppState> for Admin {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, ApiError> {
        let is_admin = bearer(parts).is_some_and(|token| state.credentials.admin == Some(token));
        is_admin.then(|| Self { actor: "admin".into() }).ok_or_else(|| unauthorized("the admin"))
    }
}

impl FromRequestParts<AppState> for Reader {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, ApiError> {
        let Credentials { admin, read } = &*state.credentials;
        let may_read = bearer(parts).is_some_and(|token| admin.iter().chain(read).any(|known| *known == token));
        may_read.then_some(Self).ok_or_else(|| unauthorized("an admin or read"))
    }
}

impl FromRequestParts<AppState> for GateMember {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, ApiError> {
        let Path(gate) =
            Path::<String>::from_request_parts(parts, state).await.map_err(|_| unauthorized("a gate's"))?;
        let known = state.control.config().gates.get(&gate).map(|gate| digest(gate.token.expose()));
        known
            .filter(|known| bearer(parts).as_ref() == Some(known))
            .map(|_| Self { gate })
            .ok_or_else(|| unauthorized("that gate's"))
    }
}
