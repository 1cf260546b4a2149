//! Async look-ups and callbacks, on the application's Tokio runtime.

use crate::{BoxError, Builder};
use tokio::runtime::Handle;

/// With the `tokio` feature. Call these inside a runtime, or they panic, and finish with [`Builder::build_async`].
/// In async code, use such a gate through its `_async` methods.
///
/// ```
/// # use {std::time::Duration, tidegate_gate::{BoxError, Gate}};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), BoxError> {
/// let gate = Gate::builder()
///     .cluster_name("blue")
///     .determine_active_cluster_async(|| async { Ok("blue".to_owned()) })
///     .refresh_interval(Duration::from_secs(10))
///     .activate_async(|| async { Ok(tokio::time::sleep(Duration::from_millis(1)).await) })
///     .build_async()
///     .await?;
/// assert_eq!(gate.when_active_async(async |_| "done").await, Some("done"));
/// gate.shutdown_async().await;
/// # Ok(()) }
/// ```
impl Builder {
    /// [`Builder::determine_active_cluster`] for an async function.
    pub fn determine_active_cluster_async<F>(mut self, function: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, BoxError>>,
    {
        let runtime = self.runtime();
        self.determine_active_cluster(move || runtime.block_on(async { function().await }))
    }

    /// [`Builder::activate`] for an async function.
    pub fn activate_async<F>(mut self, mut callback: impl FnMut() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<(), BoxError>>,
    {
        let runtime = self.runtime();
        self.activate(move || runtime.block_on(async { callback().await }))
    }

    /// [`Builder::deactivate`] for an async function.
    pub fn deactivate_async<F>(mut self, mut callback: impl FnMut() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<(), BoxError>>,
    {
        let runtime = self.runtime();
        self.deactivate(move || runtime.block_on(async { callback().await }))
    }

    fn runtime(&mut self) -> Handle {
        self.needs_runtime = true;
        Handle::current()
    }
}
