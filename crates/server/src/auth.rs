//! Who is calling. A handler names the credential that it needs by taking [`Admin`], [`Reader`] or [`GateMember`].

mod credentials;
mod guard;
pub mod session;

pub use credentials::Credentials;
pub use guard::guard;

use crate::AppState;
use crate::error::ApiError;
use crate::tokens::Role;
use crate::tokens::keyring::{Key, digest};
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum_extra::extract::CookieJar;
use std::sync::Arc;
use tidegate_control::{Audience, now};
use tidegate_wire::setting::Secret;

/// The holder of an admin token.
pub struct Admin {
    /// Who that is, for the audit log.
    pub actor: String,
}

/// The holder of an admin or read token.
pub struct Reader {
    /// The token's name.
    pub name: String,
    pub is_admin: bool,
}

/// The holder of a token of the gate that the path names.
pub struct GateMember {
    pub gate: String,
}

impl AppState {
    /// The services that an agent token feeds. A generated token stands for its service's configured one.
    pub fn audience(&self, secret: &str) -> Option<Arc<Audience>> {
        self.control.audience(secret).or_else(|| {
            let key = self.credentials.keyring.find(secret).filter(|key| key.token.role == Role::Agent)?;
            let config = self.control.config();
            let agent = config.services.get(key.token.scope.as_ref()?)?.source.agent.as_ref()?;
            self.control.audience(agent.token.expose())
        })
    }

    /// The token behind the request's cookie.
    pub async fn session(&self, headers: &HeaderMap) -> tidegate_store::Result<Option<Arc<Key>>> {
        let cookies = CookieJar::from_headers(headers);
        let Some(cookie) = cookies.get(session::COOKIE) else { return Ok(None) };
        session::find(self.control.store(), &self.credentials.keyring, cookie.value(), now()).await
    }

    /// The caller, by header or else by cookie, if its token has one of the roles.
    async fn admit(&self, headers: &HeaderMap, roles: &[Role], needed: &str) -> Result<Arc<Key>, ApiError> {
        let forbidden = || ApiError::new(StatusCode::FORBIDDEN, format_args!("this needs {needed} token"));
        let key = match bearer(headers).map(|secret| (secret, self.credentials.keyring.find(secret))) {
            None => self.session(headers).await?.ok_or_else(|| unauthorized(needed))?,
            Some((_, Some(key))) => key,
            Some((secret, None)) if self.is_in_the_file(secret) => return Err(forbidden()),
            Some(_) if self.credentials.failed_calls.check().is_ok() => return Err(unauthorized(needed)),
            Some(_) => {
                let why = "this token is wrong, and too many wrong ones have been tried; a right one works at once";
                return Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, why));
            }
        };
        self.shares.admit(&key.hash)?;
        if roles.contains(&key.token.role) { Ok(key) } else { Err(forbidden()) }
    }

    fn is_in_the_file(&self, secret: &str) -> bool {
        self.control.audience(secret).is_some()
            || self.control.config().gates.values().any(|gate| is(&gate.token, secret))
    }
}

fn is(token: &Secret, secret: &str) -> bool {
    digest(token.expose()) == digest(secret)
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn unauthorized(needed: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, format_args!("this needs {needed} token, as `Authorization: Bearer`"))
}

impl FromRequestParts<AppState> for Admin {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, ApiError> {
        Ok(Self { actor: state.admit(&parts.headers, &[Role::Admin], "an admin").await?.token.name.clone() })
    }
}

impl FromRequestParts<AppState> for Reader {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, ApiError> {
        let key = state.admit(&parts.headers, &[Role::Admin, Role::Read], "an admin or read").await?;
        Ok(Self { name: key.token.name.clone(), is_admin: key.token.role == Role::Admin })
    }
}

impl FromRequestParts<AppState> for GateMember {
    type Rejection = ApiError;

    /// An unknown gate is refused like a wrong token, so that gates' names stay private.
    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, ApiError> {
        let refused = || unauthorized("that gate's");
        let Path(gate) = Path::<String>::from_request_parts(parts, state).await.map_err(|_| refused())?;
        let (config, secret) = (state.control.config(), bearer(&parts.headers).ok_or_else(refused)?);
        let is_generated_for_it =
            |key: Arc<Key>| key.token.role == Role::Gate && key.token.scope.as_ref() == Some(&gate);
        let is_member = is(&config.gates.get(&gate).ok_or_else(refused)?.token, secret)
            || state.credentials.keyring.find(secret).is_some_and(is_generated_for_it);
        let member = is_member.then_some(Self { gate }).ok_or_else(refused)?;
        state.shares.admit(&digest(secret))?;
        Ok(member)
    }
}
