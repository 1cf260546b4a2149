//! Turns agents' reports into tidegate's signals. Nothing here does I/O or reads a clock: times are Unix seconds.
//!
//! Any node [`parse`]s a body into a small [`Report`]. The node that decides offers it to the [`Inbox`] of the web
//! service that [`WebRoutes`] finds, and to that of every worker service on the token.

mod agents;
mod endpoint;
mod inbox;
mod jobs;
mod parse;
mod recent;
mod report;
mod route;
mod rows;
mod text;
mod web;

pub use agents::{Agent, Exception};
pub use endpoint::Endpoint;
pub use inbox::{Accepted, Inbox, Totals};
pub use jobs::JobReporter;
pub use parse::parse;
pub use report::{Report, Sender};
pub use route::{WebRoutes, WebService};
pub use tidegate_wire::compact::Software;
pub use tidegate_wire::stock::Error as ParseError;
pub use web::WebSignals;

/// The most queues in a report, and in a service.
pub const MOST_QUEUES: usize = 1000;

/// The most reporting processes that a service tells apart.
pub const MOST_PROCESSES: usize = 5000;

/// The most bytes in the name of a queue or replica.
pub const LONGEST_NAME: usize = 255;
