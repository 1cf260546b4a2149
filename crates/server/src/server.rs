//! A server from start to stop.

use crate::AppState;
use crate::auth::Credentials;
use std::net::SocketAddr;
use std::sync::Arc;
use tidegate_config::{Config, Origin, SHORTEST_TOKEN, process_environment};
use tidegate_control::Control;
use tidegate_store::Store;
use tidegate_wire::setting::Secret;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Options {
    pub config: Config,
    /// Where to read the configuration again on a reload.
    pub origin: Option<Origin>,
    pub admin_token: Option<Secret>,
    pub read_token: Option<Secret>,
    /// Someone is there to see an admin token, if one has to be generated.
    pub may_generate_token: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0} must have at least {SHORTEST_TOKEN} characters: make one with `openssl rand -hex 24`")]
    ShortToken(&'static str),
    #[error("TIDEGATE_READ_TOKEN must differ from TIDEGATE_ADMIN_TOKEN: make one with `openssl rand -hex 24`")]
    SameTokens,
    #[error("cannot listen on {address}: {error}; stop what is using it, or change `server.listen`")]
    Listen { address: String, error: std::io::Error },
    #[error(transparent)]
    Store(#[from] tidegate_store::Error),
}

/// A server whose loops are running and whose port is open.
pub struct Server {
    state: AppState,
    listener: TcpListener,
    connections: usize,
    /// The admin token, if it was generated at this start. Only its hash is stored.
    pub generated_token: Option<Secret>,
}

impl Server {
    /// Cancelling `stop` ends [`Server::run`].
    pub async fn start(options: Options, stop: CancellationToken) -> Result<Self, StartError> {
        for (name, token) in
            [("TIDEGATE_ADMIN_TOKEN", &options.admin_token), ("TIDEGATE_READ_TOKEN", &options.read_token)]
        {
            if token.as_ref().is_some_and(|token| token.expose().len() < SHORTEST_TOKEN) {
                return Err(StartError::ShortToken(name));
            }
        }
        if options.read_token.is_some() && options.read_token == options.admin_token {
            return Err(StartError::SameTokens);
        }
        let connections = crate::listener::make_room();
        let database = options.config.server.database.expose();
        let store = Store::open(database).await?;
        if let Some(warning) = tidegate_store::ephemeral_disk_warning(database) {
            tracing::warn!("{warning}");
        }
        let address = options.config.server.address(&process_environment);
        let listener = TcpListener::bind(&address).await.map_err(|error| StartError::Listen { address, error })?;
        let (credentials, generated_token) = Credentials::load(&options, &store).await?;
        let control = Control::start(options.config, store, stop.clone()).await?;
        Ok(Self {
            state: AppState {
                control,
                credentials: Arc::new(credentials),
                shares: Arc::default(),
                origin: options.origin.map(Arc::new),
                stop,
            },
            listener,
            connections,
            generated_token,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().expect("a bound socket has an address")
    }

    /// An address that opens the dashboard signed in as the admin, once.
    pub fn sign_in_link(&self) -> String {
        format!("http://{}{}", self.address(), self.state.credentials.sign_in_link())
    }

    pub fn control(&self) -> &Control {
        &self.state.control
    }

    /// Gives a function that reads the configuration again, as on SIGHUP, and logs how that went.
    pub fn reloader(&self) -> impl AsyncFn(&str) + Send + use<> {
        let state = self.state.clone();
        async move |actor| _ = crate::node::reload(state.clone(), actor.into()).await
    }

    /// Serves until stopped, then stores what the loops know and waits for local replicas to finish.
    pub async fn run(self) {
        let AppState { control, stop, .. } = self.state.clone();
        let services = control.config().services.len();
        tracing::info!(address = %self.address(), database = %control.store(), services, most_connections = self.connections, "tidegate is running");
        let serving = crate::listener::serve(self.listener, crate::router(self.state), self.connections, stop);
        tokio::join!(serving, control.stopped());
        match control.store().close().await {
            Ok(()) => tracing::info!("tidegate has stopped"),
            Err(error) => tracing::error!("tidegate has stopped, but could not store its latest history: {error}"),
        }
    }
}
