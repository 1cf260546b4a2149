//! Read-only readers of job queues for tidegate.

mod reader;

pub use reader::{Error, QueueReader, Request, Stopping};
