//! Agents' reports. The token is in the path, so the path is never logged.

use crate::AppState;
use crate::error::ApiError;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use std::time::Duration;
use tidegate_ingest::{Endpoint, ParseError};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

const LARGEST_REPORT: usize = 8 << 20;
/// How much of a refused body is read, and for how long, before the connection is dropped.
const MOST_DISCARDED: usize = 64 << 20;
const DISCARD_FOR: Duration = Duration::from_secs(2);

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(report))
}

/// Take an agent's report, registration or exception
#[utoipa::path(post, path = "/api/{token}/{*suffix}", responses((status = OK)))]
async fn report(State(state): State<AppState>, request: Request) -> Result<impl IntoResponse, ApiError> {
    let (head, mut body) = request.into_parts();
    let answer = take(&state, &head, &mut body).await;
    // Agents write their whole body before they read. Cut short, they would see a network error and send it again.
    if answer.is_err() && !head.headers.contains_key(header::EXPECT) {
        let mut rest = Limited::new(body, MOST_DISCARDED);
        let _ = tokio::time::timeout(DISCARD_FOR, async { while let Some(Ok(_)) = rest.frame().await {} }).await;
    }
    answer.map(|reply| ([(header::CONTENT_TYPE, "application/json")], reply))
}

async fn take(state: &AppState, head: &Parts, body: &mut Body) -> Result<String, ApiError> {
    let (token, suffix) = head.uri.path().trim_start_matches("/api/").split_once('/').unwrap_or_default();
    let unknown = || ApiError::new(StatusCode::UNAUTHORIZED, "no service has this agent token");
    let audience = state.audience(token).ok_or_else(unknown)?;
    let unknown =
        || ApiError::new(StatusCode::NOT_FOUND, "no agent posts to this path: its URL should end with the token");
    let endpoint = Endpoint::from_suffix(suffix).ok_or_else(unknown)?;

    let too_large = || ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "a report may be at most 8 MiB");
    if body.size_hint().lower() > LARGEST_REPORT as u64 {
        return Err(too_large());
    }
    let body = match Limited::new(body, LARGEST_REPORT).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
        Err(_) => return Err(ApiError::new(StatusCode::BAD_REQUEST, "the body was cut short")),
    };
    let report =
        tidegate_ingest::parse(endpoint, head.uri.query().unwrap_or_default(), &body).map_err(|error| match error {
            ParseError::Malformed(_) => ApiError::new(StatusCode::BAD_REQUEST, error),
            ParseError::TooLarge { .. } => ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, error),
        })?;

    let receipt = state.control.deliver(&audience, &report);
    if let Some(forwarder) = audience.forwarder.as_ref().filter(|_| endpoint != Endpoint::CompactReports) {
        let content_type = head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        forwarder.forward(&format!("/{}", suffix.trim_start_matches('/')), head.uri.query(), content_type, &body);
    }
    if !receipt.delivered {
        return Err(ApiError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the node that runs this service cannot be reached",
        ));
    }
    Ok(endpoint.reply(receipt.max_wait))
}
