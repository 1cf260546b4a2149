//! The dashboard. Each page is an empty frame that its script fills from `/v1`, so outside text never meets a template.

mod assets;
mod overview;
mod sign_in;

use crate::AppState;
use crate::auth::Reader;
use crate::error::ApiError;
use askama::Template;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use utoipa_axum::router::OpenApiRouter;

const LARGEST_FORM: usize = 8192;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    viewer: Reader,
    title: &'a str,
    /// The entry of the menu that it comes under.
    section: &'a str,
    /// The module that fills it. A page without one is not found.
    script: Option<&'a str>,
    /// Its service or gate.
    subject: &'a str,
}

/// A [`Reader`]. A browser without a credential is sent to sign in, and any other caller is refused.
struct Viewer(Reader);

impl FromRequestParts<AppState> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Response> {
        let reader = Reader::from_request_parts(parts, state).await.map_err(ApiError::into_response);
        let wants_html =
            parts.headers.get(header::ACCEPT).is_some_and(|types| types.as_bytes().starts_with(b"text/html"));
        reader.map(Self).map_err(|refusal| match refusal.status() {
            StatusCode::UNAUTHORIZED if wants_html => {
                Redirect::to(&format!("/login?next={}", sign_in::own_page(parts.uri.path()))).into_response()
            }
            _ => refusal,
        })
    }
}

impl Viewer {
    fn page(self, title: &str, section: &str, script: Option<&str>, subject: &str) -> Response {
        let (status, title) =
            if script.is_some() { (StatusCode::OK, title) } else { (StatusCode::NOT_FOUND, "Not found") };
        (status, render(&Page { viewer: self.0, title, section, script, subject })).into_response()
    }
}

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .route("/", get(async |viewer: Viewer| viewer.page("Services", "services", Some("overview"), "")))
        .route("/services/{name}", get(service))
        .route("/services/{name}/settings", get(settings))
        .route("/gates", get(async |viewer: Viewer| viewer.page("Gates", "gates", Some("gates"), "")))
        .route("/gates/{name}", get(gate))
        .route("/audit", get(async |viewer: Viewer| viewer.page("Audit log", "audit", Some("audit"), "")))
        .route("/assets/{*path}", get(assets::serve))
        .route("/login", get(sign_in::show).post(sign_in::sign_in))
        .route("/logout", post(sign_in::sign_out))
        .route_layer(DefaultBodyLimit::max(LARGEST_FORM))
        .merge(overview::routes())
}

async fn service(viewer: Viewer, State(state): State<AppState>, Path(name): Path<String>) -> Response {
    viewer.page(&name, "services", state.control.settled(&name).map(|_| "service"), &name)
}

async fn settings(viewer: Viewer, State(state): State<AppState>, Path(name): Path<String>) -> Response {
    viewer.page(&format!("Settings of {name}"), "services", state.control.settled(&name).map(|_| "settings"), &name)
}

async fn gate(viewer: Viewer, State(state): State<AppState>, Path(name): Path<String>) -> Response {
    viewer.page(&name, "gates", state.control.config().gates.get(&name).map(|_| "gate"), &name)
}

fn render(page: &impl Template) -> Html<String> {
    Html(page.render().expect("these templates only insert text"))
}
