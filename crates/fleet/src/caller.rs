//! Calls a platform: none outlasts its time-out, no panic escapes, and no text leaves with a secret in it.

use futures_util::FutureExt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use tidegate_platforms::{Change, Error, ErrorKind, Finding, Platform, Status, Statuses};

const LONGEST_TEXT: usize = 1000;

pub struct Caller {
    pub platform: Arc<dyn Platform>,
    pub scrub: Box<dyn Fn(&str) -> String + Send + Sync>,
}

impl Caller {
    pub async fn read(&self, members: &[String]) -> Result<Statuses, Error> {
        let statuses = self.guard(self.platform.read_batch(members)).await?;
        let clean = |result: Result<_, _>| result.map(|status| self.status(status)).map_err(|error| self.error(error));
        Ok(statuses.into_iter().map(|(member, result)| (member, clean(result))).collect())
    }

    pub async fn set(&self, change: &Change) -> Result<(), Error> {
        self.guard(self.platform.set(change)).await
    }

    pub async fn probe(&self) -> Vec<Finding> {
        let findings = self.guard(self.platform.probe().map(Ok)).await;
        let findings = findings.unwrap_or_else(|error| vec![Finding::advisory(format!("could not probe: {error}"))]);
        findings.into_iter().map(|finding| Finding { message: self.text(&finding.message), ..finding }).collect()
    }

    async fn guard<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let timeout = self.platform.manner().timeout;
        let failure = match tokio::time::timeout(timeout, AssertUnwindSafe(call).catch_unwind()).await {
            Ok(Ok(result)) => return result.map_err(|error| self.error(error)),
            Ok(Err(_)) => "a call to the platform panicked, which is a fault in tidegate".into(),
            Err(_) => format!("the platform did not finish within {} s", timeout.as_secs()),
        };
        Err(Error::new(ErrorKind::Unavailable, failure))
    }

    fn status(&self, mut status: Status) -> Status {
        let ids = status.members.iter_mut().map(|member| &mut member.id);
        status.warnings.iter_mut().chain(ids).for_each(|text| *text = self.text(text));
        status
    }

    fn error(&self, error: Error) -> Error {
        Error::new(error.kind, self.text(&error.message))
    }

    /// One line, since it goes to logs and terminals.
    fn text(&self, text: &str) -> String {
        (self.scrub)(text).chars().take(LONGEST_TEXT).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }
}
