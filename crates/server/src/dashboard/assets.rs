//! The scripts and styles, which are part of the binary.

use crate::auth::Reader;
use crate::error::ApiError;
use crate::tokens::keyring::digest;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use std::sync::LazyLock;

macro_rules! assets {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../../assets/", $path)))),*] };
}

const ASSETS: &[(&str, &str)] = assets![
    "lib/api.js",
    "lib/dom.js",
    "lib/format.js",
    "pages/audit.js",
    "pages/gate.js",
    "pages/gates.js",
    "pages/overview.js",
    "pages/service.js",
    "pages/settings.js",
    "parts/audit-log.js",
    "parts/changes.js",
    "parts/charts.js",
    "parts/controls.js",
    "parts/details.js",
    "parts/fields.js",
    "parts/preview.js",
    "parts/rule.js",
    "parts/schedules.js",
    "parts/state.js",
    "parts/switches.js",
    "styles/base.css",
    "styles/forms.css",
    "styles/gate.css",
    "styles/layout.css",
    "styles/overview.css",
    "styles/parts.css",
    "styles/service.css",
    "vendor/uPlot.iife.min.js",
    "vendor/uPlot.min.css",
];

/// One for them all: they change together, with the binary.
static ETAG: LazyLock<String> =
    LazyLock::new(|| format!("\"{}\"", digest(&String::from_iter(ASSETS.iter().map(|(_, text)| *text)))));

pub async fn serve(_: Reader, Path(path): Path<String>, request: HeaderMap) -> Result<Response, ApiError> {
    let unknown = || ApiError::new(StatusCode::NOT_FOUND, "there is no such asset");
    let (_, text) = ASSETS.iter().find(|(known, _)| *known == path).ok_or_else(unknown)?;
    let caching = [(header::ETAG, ETAG.as_str()), (header::CACHE_CONTROL, "private, no-cache")];
    if request.get(header::IF_NONE_MATCH).is_some_and(|etag| *etag == *ETAG) {
        return Ok((StatusCode::NOT_MODIFIED, caching).into_response());
    }
    let kind = if path.ends_with(".css") { "text/css; charset=utf-8" } else { "text/javascript; charset=utf-8" };
    Ok((caching, [(header::CONTENT_TYPE, kind)], *text).into_response())
}
