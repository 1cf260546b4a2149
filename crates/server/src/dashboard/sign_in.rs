//! Signing in and out.

use super::render;
use crate::AppState;
use crate::auth::session;
use crate::error::ApiError;
use crate::tokens::Role;
use crate::tokens::keyring::{Key, new_secret};
use askama::Template;
use axum::Form;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::CookieJar;
use serde::Deserialize;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    /// Lets the page carry its own style, since assets need a credential.
    nonce: &'a str,
    next: &'a str,
    problem: &'a str,
}

/// The page's query, and its form.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    token: String,
    /// From a one-time link.
    code: Option<String>,
    next: String,
}

pub async fn show(State(state): State<AppState>, headers: HeaderMap, Query(fields): Query<Fields>) -> Response {
    let next = own_page(&fields.next);
    let Some(code) = &fields.code else { return page(StatusCode::OK, next, "") };
    match state.credentials.redeem(code) {
        Some(key) => enter(&state, &headers, &key, next).await,
        None if state.session(&headers).await.is_ok_and(|key| key.is_some()) => Redirect::to(next).into_response(),
        None => page(StatusCode::UNAUTHORIZED, next, "That link works only once. Sign in with a token instead."),
    }
}

pub async fn sign_in(State(state): State<AppState>, headers: HeaderMap, Form(fields): Form<Fields>) -> Response {
    let (next, key) = (own_page(&fields.next), state.credentials.keyring.find(fields.token.trim()));
    match key.filter(|key| matches!(key.token.role, Role::Admin | Role::Read)) {
        Some(key) => enter(&state, &headers, &key, next).await,
        None if state.credentials.failed_sign_ins.check().is_ok() => {
            tracing::warn!("a sign-in with a wrong token was refused");
            page(StatusCode::UNAUTHORIZED, next, "That is not an admin or read token of this server.")
        }
        None => {
            let problem = "That token is wrong, and too many wrong ones have been tried. A right one works at once.";
            ([(header::RETRY_AFTER, "6")], page(StatusCode::TOO_MANY_REQUESTS, next, problem)).into_response()
        }
    }
}

pub async fn sign_out(State(state): State<AppState>, headers: HeaderMap) -> Result<impl IntoResponse, ApiError> {
    if let Some(cookie) = CookieJar::from_headers(&headers).get(session::COOKIE) {
        session::close(state.control.store(), &state.credentials.keyring, cookie.value()).await?;
    }
    Ok(([(header::SET_COOKIE, cookie(&headers, "", 0))], Redirect::to("/login")))
}

async fn enter(state: &AppState, headers: &HeaderMap, key: &Key, next: &str) -> Response {
    match session::open(state.control.store(), key).await {
        Ok(value) => {
            tracing::info!(token = key.token.name, "signed in to the dashboard");
            let cookie = cookie(headers, &value, session::LIFETIME.as_secs());
            ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
        }
        Err(error) => page(StatusCode::SERVICE_UNAVAILABLE, next, &format!("The session cannot be stored: {error}")),
    }
}

/// `Lax`, so that a link in an alert opens signed in. No GET changes anything.
fn cookie(request: &HeaderMap, value: &str, seconds: u64) -> String {
    let says_https = |name| request.get(name).is_some_and(|value| value.as_bytes().starts_with(b"https"));
    let secure = if says_https("origin") || says_https("x-forwarded-proto") { "; Secure" } else { "" };
    format!("{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", session::COOKIE)
}

fn page(status: StatusCode, next: &str, problem: &str) -> Response {
    let nonce = new_secret();
    let policy = format!(
        "default-src 'none'; style-src 'nonce-{nonce}'; img-src data:; base-uri 'none'; form-action 'self'; \
         frame-ancestors 'none'"
    );
    let page = render(&SignInPage { nonce: &nonce, next, problem });
    (status, [(header::CONTENT_SECURITY_POLICY, policy)], page).into_response()
}

/// The path if it could be one of our pages, and otherwise the overview: a link must not send anyone elsewhere.
pub fn own_page(path: &str) -> &str {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte));
    if is_plain && path.starts_with('/') && !path.contains("//") { path } else { "/" }
}

#[cfg(test)]
mod tests {
    #[test]
    fn signing_in_leads_only_to_our_own_pages() {
        assert_eq!(super::own_page("/services/eu.web_2/settings"), "/services/eu.web_2/settings");
        for other in
            ["", "https://a.example", "//a.example", "/.//a.example", "/\\a.example", "/\t/a.example", "a.example"]
        {
            assert_eq!(super::own_page(other), "/", "{other:?}");
        }
    }
}
