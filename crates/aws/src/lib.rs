//! Signed calls to AWS JSON APIs for tidegate.

mod client;
mod credentials;
mod signature;
mod transport;

pub use client::{Api, Client, validate_region};
pub use credentials::Keys;

/// A failed call. No variant holds a key.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// No usable credentials were found.
    #[error("{0}")]
    Credentials(String),
    /// A network fault, a time-out or an unreadable reply.
    #[error("{0}")]
    Unavailable(String),
    /// AWS refused the call. `code` has no namespace, as in `ThrottlingException`.
    #[error("AWS answered {status} {code}: {message}")]
    Service { status: u16, code: String, message: String },
}

impl Error {
    /// AWS throttles with status 400 as well as 429.
    pub fn is_throttled(&self) -> bool {
        matches!(self, Self::Service { status, code, .. } if *status == 429 || code.contains("Throttl"))
    }

    /// The credentials are missing, wrong, expired or lack a permission.
    pub fn is_denied(&self) -> bool {
        const CODES: [&str; 5] = ["AccessDenied", "UnrecognizedClient", "ExpiredToken", "Signature", "ClientTokenId"];
        match self {
            Self::Credentials(_) => true,
            Self::Unavailable(_) => false,
            Self::Service { status, code, .. } => {
                !self.is_throttled() && (matches!(status, 401 | 403) || CODES.iter().any(|part| code.contains(part)))
            }
        }
    }
}

/// An error with its causes, which is where the libraries put what went wrong.
fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
