//! What can go wrong in setting up a gate.

/// The error of a look-up or a callback. `?` converts any error into it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A gate that cannot be built or joined.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `cluster_name` is missing or empty.
    #[error("the gate has no cluster_name: set it to this cluster's name")]
    NoClusterName,
    /// Neither or both of `determine_active_cluster` and `server` were given.
    #[error("a gate needs exactly one of determine_active_cluster and server")]
    NotOneSource,
    /// Nothing would ever call `activate` or `deactivate`.
    #[error("activate and deactivate need a refresh_interval above zero")]
    NoRefreshInterval,
    /// `build` would block the runtime that an async look-up or callback needs.
    #[error("a gate with an async look-up or callback must be built with build_async")]
    NeedsBuildAsync,
    /// A name cannot be sent to a server.
    #[error(transparent)]
    BadName(#[from] tidegate_wire::gate::BadName),
    /// The server's address is not a URL.
    #[error("the server's URL must look like https://tidegate.example.com or http://127.0.0.1:7700")]
    BadUrl,
    /// The token is empty, or cannot be sent in a header.
    #[error("the gate's token is empty or has characters that a header cannot hold")]
    BadToken,
    /// `SSL_CERT_FILE` cannot be read.
    #[error("cannot read the file that SSL_CERT_FILE names: {0}")]
    Certificates(std::io::Error),
    /// An environment variable is not set.
    #[error("{0} is not set")]
    Unset(&'static str),
    /// The server does not know the token, the gate or the cluster.
    #[error("the server refused this member: {0}")]
    Refused(String),
    /// A thread or a signal handler could not be set up.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
