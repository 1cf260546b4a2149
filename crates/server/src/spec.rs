//! The OpenAPI document, made from the routes themselves.

use crate::AppState;
use crate::auth::Reader;
use axum::http::header;
use axum::response::IntoResponse;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Info, OpenApi};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(openapi))
}

/// This document
#[utoipa::path(get, path = "/openapi.json", responses((status = OK, body = Object)))]
async fn openapi(_: Reader) -> impl IntoResponse {
    let text = complete(crate::routes().into_openapi()).to_json().expect("a document of plain values");
    ([(header::CONTENT_TYPE, "application/json")], text)
}

fn complete(mut spec: OpenApi) -> OpenApi {
    spec.info = Info::new("tidegate", env!("CARGO_PKG_VERSION"));
    spec.info.description = Some("Times are Unix seconds. A refusal is {\"error\": \"...\"}.".into());
    spec.components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    spec.security = Some(vec![SecurityRequirement::new("token", Vec::<String>::new())]);
    // The router's mark for "the rest of the path" is not OpenAPI.
    spec.paths.paths = spec.paths.paths.into_iter().map(|(path, item)| (path.replace("{*", "{"), item)).collect();
    spec
}
