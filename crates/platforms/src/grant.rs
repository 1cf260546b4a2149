//! Permissions that a credential may go without.

use crate::{Error, ErrorKind};
use std::sync::Mutex;
use std::time::Duration;
use tokio::time::Instant;

/// Remembers a denial for a while, so that polling does not fill the user's audit log with them.
#[derive(Default)]
pub struct Grant {
    denial: Mutex<Option<(Error, Instant)>>,
}

impl Grant {
    pub const RECHECK: Duration = Duration::from_secs(300);

    pub async fn attempt<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        if let Some((error, at)) = &*self.denial.lock().unwrap()
            && at.elapsed() < Self::RECHECK
        {
            return Err(error.clone());
        }
        call.await.inspect_err(|error| {
            if error.kind == ErrorKind::Denied {
                *self.denial.lock().unwrap() = Some((error.clone(), Instant::now()));
            }
        })
    }
}
