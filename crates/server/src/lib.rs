//! tidegate's HTTP server: ingest, API and dashboard.

mod auth;
mod error;
mod gates;
mod ingest;
mod probes;
mod server;
mod services;

pub use server::{Options, Server, StartError};

use std::sync::Arc;
use tidegate_control::Control;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;

/// What every handler can reach.
#[derive(Clone)]
pub(crate) struct AppState {
    pub control: Control,
    pub credentials: Arc<auth::Credentials>,
    /// Cancelled when the server begins to shut down.
    pub stop: CancellationToken,
}

fn router(state: AppState) -> axum::Router {
    let routes = [probes::routes(), ingest::routes(), services::routes(), gates::routes()];
    let (router, _spec) = routes.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::merge).split_for_parts();
    router.with_state(state)
}
