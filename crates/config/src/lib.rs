//! tidegate's configuration file and its diagnostics.

mod claims;
mod diagnostic;
mod expand;
mod file;
mod load;
mod queues;
mod service;
mod sources;
mod validate;

pub use claims::QueueStore;
pub use diagnostic::{Error, in_plain_words};
pub use expand::{literal, reference};
pub use file::{Config, Server};
pub use load::{Environment, Origin, process_environment};
pub use queues::Queues;
pub use service::Service;
pub use sources::{AgentSource, Sources};
pub use validate::{Problem, SHORTEST_TOKEN};
