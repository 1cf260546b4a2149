//! Tells a tidegate server how long requests and jobs wait, so that it can scale the application.
//!
//! ```
//! use axum::{Router, routing::get};
//!
//! let agent = tidegate_agent::Agent::from_env();
//! let app: Router = Router::new()
//!     .route("/", get(|| async { "Hello" }))
//!     .layer(agent.layer()); // Last, so that it is outermost.
//! // Serve `app`, and then:
//! agent.shutdown();
//! ```
//!
//! Set `TIDEGATE_AGENT_URL` to `https://HOST/api/TOKEN`, and have the proxy in front set `X-Request-Start`. Without a
//! URL the agent does nothing. [`Builder`] lists every setting.
//!
//! Recording a request takes no lock and allocates nothing. A thread of the agent's own does the reporting, and no
//! failure there reaches a request.
//!
//! | To measure | Use |
//! |---|---|
//! | axum, hyper, tonic or any tower service | [`Agent::layer`] |
//! | actix-web | `Agent::actix`, with the `actix-web` feature |
//! | Any other server | [`Agent::meter`] |
//! | Jobs that this process runs | [`Agent::jobs`] |
//! | A queue of your own | [`WorkerAdapter`] |
//! | Sidekiq or Resque | The `sidekiq` or `resque` feature, and `REDIS_URL` |
//! | Que or Delayed Job on PostgreSQL | The `que` or `delayed-job` feature, and `DATABASE_URL` |
//! | Delayed Job on MySQL or SQLite | The `delayed-job-mysql` or `delayed-job-sqlite` feature, and `DATABASE_URL` |

#![warn(missing_docs, missing_debug_implementations)]

#[cfg(feature = "actix-web")]
pub mod actix;
mod adapters;
mod agent;
mod builder;
mod environment;
mod jobs;
mod log;
mod meter;
mod recorder;
mod reporter;
pub mod tower;

pub use adapters::{AdapterError, Queue, WorkerAdapter};
pub use agent::Agent;
pub use builder::{Builder, Protocol};
pub use jobs::{JobGuard, Jobs};
pub use log::Level;
pub use meter::{Meter, RequestGuard, queue_time};
pub use tower::AgentLayer;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The agent's state is only counters, which stay usable after a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unix_time() -> std::time::Duration {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}
