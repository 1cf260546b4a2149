//! Log lines, to `tracing` or to the user's own logger.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// How much a line given to a [custom logger](crate::Builder::logger) matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Each request and report. Written only with [`debug`](crate::Builder::debug).
    Debug,
    /// Whether the reporter started, and that it recovered. Dropped by [`quiet`](crate::Builder::quiet).
    Info,
    /// A setting that is wrong, or a server or queue that cannot be reached.
    Warn,
}

type Sink = Arc<dyn Fn(Level, &str) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Log {
    pub sink: Option<Sink>,
    pub debug: bool,
    pub quiet: bool,
}

impl Log {
    pub fn debug(&self, line: fmt::Arguments) {
        if self.debug {
            self.write(Level::Debug, line);
        }
    }

    pub fn info(&self, line: fmt::Arguments) {
        if !self.quiet {
            self.write(Level::Info, line);
        }
    }

    pub fn warn(&self, line: fmt::Arguments) {
        self.write(Level::Warn, line);
    }

    fn write(&self, level: Level, line: fmt::Arguments) {
        // A logger that panics, as `println!` does on a closed pipe, must end neither a request nor the reporter.
        let _ = catch_unwind(AssertUnwindSafe(|| match (&self.sink, level) {
            (Some(sink), _) => sink(level, &line.to_string()),
            // Whoever turns on the agent's debug lines should see them without changing the application's level.
            (None, Level::Debug | Level::Info) => tracing::info!(target: "tidegate_agent", "{line}"),
            (None, Level::Warn) => tracing::warn!(target: "tidegate_agent", "{line}"),
        }));
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Log").field("debug", &self.debug).field("quiet", &self.quiet).finish_non_exhaustive()
    }
}
