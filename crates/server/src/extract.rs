//! Bodies, queries and service names, refused in the API's own form.

use crate::AppState;
use crate::error::ApiError;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use std::sync::Arc;
use tidegate_control::Settled;

/// A JSON body.
pub struct Body<T>(pub T);

/// A query string.
pub struct Query<T>(pub T);

/// The service that the path names.
pub struct Named {
    pub name: String,
    pub settled: Arc<Settled>,
}

impl<T: DeserializeOwned> FromRequest<AppState> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &AppState) -> Result<Self, ApiError> {
        let refuse = |rejection: JsonRejection| ApiError::new(rejection.status(), rejection.body_text());
        axum::Json::from_request(request, state).await.map(|body| Self(body.0)).map_err(refuse)
    }
}

impl<T: DeserializeOwned> FromRequestParts<AppState> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &AppState) -> Result<Self, ApiError> {
        let refuse = |rejection: QueryRejection| ApiError::new(rejection.status(), rejection.body_text());
        axum::extract::Query::try_from_uri(&parts.uri).map(|query| Self(query.0)).map_err(refuse)
    }
}

impl FromRequestParts<AppState> for Named {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, ApiError> {
        let refuse = |rejection: PathRejection| ApiError::new(rejection.status(), rejection.body_text());
        let Path(name) = Path::<String>::from_request_parts(parts, state).await.map_err(refuse)?;
        state.control.config().service(&name).map_err(|error| ApiError::new(StatusCode::NOT_FOUND, error))?;
        let gone = || ApiError::new(StatusCode::NOT_FOUND, "a reload has just removed this service");
        Ok(Self { settled: state.control.settled(&name).ok_or_else(gone)?, name })
    }
}
