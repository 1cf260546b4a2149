//! Asking which cluster is active.

use crate::BoxError;
use crate::log::Logger;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

pub(crate) type Determine = Box<dyn Fn() -> Result<String, BoxError> + Send + Sync>;

pub(crate) struct Lookup {
    determine: Determine,
    logger: Logger,
    /// Zero asks on every use.
    pub interval: Duration,
    cached: Mutex<Option<String>>,
}

impl Lookup {
    pub fn new(determine: Determine, interval: Duration, logger: Logger) -> Self {
        Self { determine, logger, interval, cached: Mutex::default() }
    }

    /// The active cluster, if there is one and it is known.
    pub fn active_cluster(&self) -> Option<String> {
        let answer = if self.interval.is_zero() {
            self.ask()
        } else {
            self.cached.lock().unwrap_or_else(PoisonError::into_inner).clone()
        };
        answer.filter(|name| !name.is_empty())
    }

    /// A failure keeps the last answer.
    pub fn refresh(&self) {
        if let Some(name) = self.ask() {
            *self.cached.lock().unwrap_or_else(PoisonError::into_inner) = Some(name);
        }
    }

    fn ask(&self) -> Option<String> {
        self.logger.attempt("determine_active_cluster", &self.determine).map(|name| name.trim().to_owned())
    }
}
