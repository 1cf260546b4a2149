//! Logging, and running the application's functions so that they cannot end a thread of ours.

use crate::BoxError;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use tracing::Level;

type Sink = dyn Fn(Level, &str) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Logger(pub Option<Arc<Sink>>);

impl Logger {
    pub fn log(&self, level: Level, message: &str) {
        match (&self.0, level) {
            (Some(sink), _) => drop(catch_unwind(AssertUnwindSafe(|| sink(level, message)))),
            (None, Level::ERROR) => tracing::error!(target: "tidegate_gate", "{message}"),
            (None, Level::WARN) => tracing::warn!(target: "tidegate_gate", "{message}"),
            (None, _) => tracing::info!(target: "tidegate_gate", "{message}"),
        }
    }

    /// Logs an error or a panic of `function`, and gives its value if there was neither.
    pub fn attempt<T>(&self, what: &str, function: impl FnOnce() -> Result<T, BoxError>) -> Option<T> {
        let failure = match catch_unwind(AssertUnwindSafe(function)) {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => format!("{what} failed: {error}"),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                format!("{what} panicked: {}", text.unwrap_or("no message"))
            }
        };
        self.log(Level::ERROR, &failure);
        None
    }
}
