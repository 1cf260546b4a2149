//! tidegate's HTTP server: ingest, API and dashboard.

mod auth;
mod dashboard;
mod error;
mod extract;
mod gates;
mod history;
mod ingest;
mod listener;
mod metrics;
mod node;
mod preview;
mod probes;
mod server;
mod services;
mod settings;
mod shares;
mod spec;
mod spreadsheet;
mod tokens;

pub use node::ServerFacts;
pub use server::{Options, Server, StartError};
pub use settings::{PinRequest, ServiceSettings};

use std::sync::Arc;
use tidegate_control::Control;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;

/// What every handler can reach.
#[derive(Clone)]
pub(crate) struct AppState {
    pub control: Control,
    pub credentials: Arc<auth::Credentials>,
    pub shares: Arc<shares::Shares>,
    /// Where the configuration is read again from.
    pub origin: Option<Arc<tidegate_config::Origin>>,
    /// Cancelled when the server begins to shut down.
    pub stop: CancellationToken,
}

/// Every route. The OpenAPI document is made from them.
fn routes() -> OpenApiRouter<AppState> {
    let public = [probes::routes(), ingest::routes()];
    let services = [services::routes(), settings::routes(), preview::routes(), history::routes(), gates::routes()];
    let server = [node::routes(), tokens::routes(), metrics::routes(), spec::routes(), dashboard::routes()];
    public.into_iter().chain(services).chain(server).fold(OpenApiRouter::new(), OpenApiRouter::merge)
}

fn router(state: AppState) -> axum::Router {
    auth::guard(routes().into()).with_state(state)
}
