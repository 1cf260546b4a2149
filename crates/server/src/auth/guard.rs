//! What holds for every route: no change from another site, strict headers, and nothing to learn without a credential.

use super::Reader;
use crate::AppState;
use crate::error::ApiError;
use axum::Router;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::map_response;
use axum::response::Response;
use tower_http::csrf::CsrfLayer;

const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; \
         form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    // Under `no-referrer` a form's `Origin` would be null, and plain HTTP has no other proof of where it came from.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Covers the routes that `router` has by now.
pub fn guard(router: Router<AppState>) -> Router<AppState> {
    let no_path = async |_: Reader| ApiError::new(StatusCode::NOT_FOUND, "there is no such path: see /openapi.json");
    let no_method = async |_: Reader| {
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method: see /openapi.json")
    };
    let router = router.fallback(no_path).method_not_allowed_fallback(no_method);
    router.layer(CsrfLayer::new()).layer(map_response(add_headers))
}

async fn add_headers(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert_with(|| HeaderValue::from_static(value));
    }
    response
}
