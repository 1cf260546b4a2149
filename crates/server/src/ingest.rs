//! Agents' reports. The token is in the path, so the path is never logged.

use crate::AppState;
use crate::error::ApiError;
use crate::listener::BODY_WITHIN;
use crate::shares::{Held, Share};
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use http_body_util::{BodyExt, Limited};
use std::time::Duration;
use tidegate_ingest::{Endpoint, ParseError};
use tower_http::timeout::TimeoutError;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

const LARGEST_REPORT: usize = 8 << 20;
/// A larger report would keep a thread from the loops for longer than it takes to hand it to another.
const LARGEST_PARSED_IN_PLACE: usize = 64 << 10;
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

    let share = state.shares.admit(token)?;
    let (body, memory) = read(body, &share).await?;
    let (uri, is_large) = (head.uri.clone(), body.len() > LARGEST_PARSED_IN_PLACE);
    let parse = move || (tidegate_ingest::parse(endpoint, uri.query().unwrap_or_default(), &body), body, memory);
    let (report, body, _memory) = if is_large { share.in_turn(parse).await } else { parse() };
    let report = report.map_err(|error| match error {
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

/// The whole body, in memory that is reserved before it is taken.
async fn read(body: &mut Body, share: &Share) -> Result<(Vec<u8>, Held), ApiError> {
    let check = |size: u64| match usize::try_from(size) {
        Ok(size @ ..=LARGEST_REPORT) => Ok(size),
        _ => Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "a report may be at most 8 MiB")),
    };
    let announced = check(body.size_hint().lower())?;
    let (mut memory, mut bytes) = (share.reserve(announced)?, Vec::with_capacity(announced));
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(cut_short)?.into_data() else { continue };
        let size = check((bytes.len() + data.len()) as u64)?;
        if size > memory.bytes() {
            memory.add(share.reserve(size.next_power_of_two() - memory.bytes())?);
            bytes.reserve_exact(memory.bytes() - bytes.len());
        }
        bytes.extend_from_slice(&data);
    }
    Ok((bytes, memory))
}

fn cut_short(error: axum::Error) -> ApiError {
    if error.into_inner().is::<TimeoutError>() {
        let why = format_args!("a body must arrive within {} s", BODY_WITHIN.as_secs());
        return ApiError::new(StatusCode::REQUEST_TIMEOUT, why);
    }
    ApiError::new(StatusCode::BAD_REQUEST, "the body was cut short")
}
