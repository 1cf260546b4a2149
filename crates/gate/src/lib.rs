//! Lets only the active cluster's workers work in a blue/green release. It needs no async runtime, and no server.
//!
//! # With a function of your own
//!
//! ```
//! use std::time::Duration;
//! use tidegate_gate::Gate;
//!
//! let gate = Gate::builder()
//!     .cluster_name("blue")
//!     .determine_active_cluster(|| Ok("blue".to_owned())) // from your database, say
//!     .refresh_interval(Duration::from_secs(10))
//!     .activate(|| Ok(println!("subscribing")))
//!     .deactivate(|| Ok(println!("unsubscribing")))
//!     .build()?;
//!
//! assert_eq!(gate.when_active(|_| 2 + 2), Some(4));
//! # Ok::<(), tidegate_gate::Error>(())
//! ```
//!
//! Each process notices a switch in its own time, so two clusters can overlap for up to the refresh interval.
//!
//! # With a tidegate server
//!
//! The same calls now hold a lease. A switch waits for running work and for `deactivate`, and only then lets the
//! other cluster start.
//!
//! ```no_run
//! use std::time::Duration;
//! use tidegate_gate::{Gate, Server};
//! # fn take_one_job(generation: Option<u64>) {}
//! # fn is_stopping() -> bool { true }
//!
//! let gate = Gate::builder().cluster_name("blue").server(Server::from_env("jobs")?).build()?;
//! while !is_stopping() {
//!     gate.when_active_or(Duration::from_secs(1), (), |permit| take_one_job(permit.generation()));
//! }
//! gate.shutdown();
//! # Ok::<(), tidegate_gate::Error>(())
//! ```
//!
//! A library cannot stop running work. Work that outlasts the lease, because the server is out of reach or the process
//! was frozen, can overlap with the next cluster's. [`Permit::holds_lease`] tells long work when to give up, and a
//! store that refuses writes with a lower [`Permit::generation`] than it has seen shuts such work out altogether.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | none | Everything above, and `_async` forms that work on any runtime |
//! | `tokio` | Async look-ups and callbacks |
//! | `supervisor` | The core of `tidegate gate run`, on Linux and macOS |

#![warn(missing_docs)]

mod builder;
mod clock;
mod door;
mod driver;
mod error;
mod gate;
mod link;
mod log;
mod lookup;
pub mod member;
mod server;
#[cfg(feature = "supervisor")]
pub mod supervisor;
#[cfg(feature = "tokio")]
mod with_tokio;

pub use builder::Builder;
pub use door::Permit;
pub use error::{BoxError, Error};
pub use gate::Gate;
pub use server::Server;
pub use tracing::Level;

fn spawn(task: impl FnOnce() + Send + 'static) -> std::io::Result<std::thread::JoinHandle<()>> {
    std::thread::Builder::new().name("tidegate-gate".into()).spawn(task)
}
