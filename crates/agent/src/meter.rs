//! Measuring one request, whatever the server.

use crate::log::Log;
use crate::recorder::{Recorder, Shard, Wait};
use std::cell::Cell;
use std::time::Duration;
use tidegate_wire::histogram::LONGEST_WAIT_MS;
use tidegate_wire::request_start;

pub(crate) const REQUEST_START: &str = "x-request-start";

/// Measures requests in a server that has no middleware here. It comes from [`Agent::meter`](crate::Agent::meter).
///
/// ```
/// # let agent = tidegate_agent::Agent::from_env();
/// let meter = agent.meter();
///
/// // For each request, as early as possible:
/// let request = meter.begin(Some(b"t=1800000000.123"), None);
/// println!("waited {:?}", request.queue_time());
/// // Once the response is written:
/// drop(request);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Meter(pub(crate) Option<&'static Metering>);

/// What the requests of a running agent share.
#[derive(Debug)]
pub(crate) struct Metering {
    pub recorder: Recorder,
    pub max_request_size: Option<u64>,
    pub development: bool,
    pub log: Log,
}

impl Meter {
    /// Counts a request, given the values of its `X-Request-Start` and `Content-Length` headers.
    #[inline]
    pub fn begin(&self, request_start: Option<&[u8]>, content_length: Option<u64>) -> RequestGuard {
        let Some(metering) = self.0 else { return RequestGuard { running: None, queue_time: None } };
        let now = metering.recorder.now();
        let is_upload = content_length.zip(metering.max_request_size).is_some_and(|(length, most)| length > most);
        let wait = match request_start {
            _ if is_upload => Wait::Unmeasured,
            Some(header) => wait(header, metering.recorder.unix_micros(now)),
            None if metering.development => Wait::Micros(crate::random() % 1_000_000),
            None => Wait::Unmeasured,
        };
        let queue_time = if let Wait::Micros(micros) = wait { Some(Duration::from_micros(micros)) } else { None };
        if metering.log.debug {
            metering.log.debug(format_args!("Request with queue_time={queue_time:?}"));
        }
        RequestGuard { running: Some((&metering.recorder, metering.recorder.begin(now, wait))), queue_time }
    }

    /// [`Meter::begin`], with the length still in its header's form.
    #[inline]
    pub(crate) fn begin_raw(&self, request_start: Option<&[u8]>, content_length: Option<&[u8]>) -> RequestGuard {
        self.begin(request_start, content_length.and_then(|length| str::from_utf8(length).ok()?.parse().ok()))
    }
}

#[inline]
fn wait(header: &[u8], unix_now: u64) -> Wait {
    match request_start::parse(header) {
        // A start slightly in the future is only the proxy's clock running ahead.
        Some(start) if start.abs_diff(unix_now) <= LONGEST_WAIT_MS * 1000 => {
            Wait::Micros(unix_now.saturating_sub(start))
        }
        _ => Wait::Absurd,
    }
}

/// A request, which is in flight until this is dropped.
#[derive(Debug)]
#[must_use = "the request ends when this is dropped"]
pub struct RequestGuard {
    running: Option<(&'static Recorder, &'static Shard)>,
    queue_time: Option<Duration>,
}

impl RequestGuard {
    /// How long the request waited before it reached the application, on the same terms as [`queue_time`].
    #[inline]
    pub fn queue_time(&self) -> Option<Duration> {
        self.queue_time
    }
}

impl Drop for RequestGuard {
    #[inline]
    fn drop(&mut self) {
        if let Some((recorder, shard)) = self.running {
            shard.end(recorder.now());
        }
    }
}

thread_local! {
    /// That of the request that this thread is running. A request extension would cost an allocation.
    static QUEUE_TIME: Cell<Option<Duration>> = const { Cell::new(None) };
}

/// How long the current request waited before it reached the application.
///
/// Call it in a handler, or in middleware inside the agent's; a task that they spawn does not see it. It is `None` when
/// the agent is off, the header is missing or absurd, or the request is a large upload.
///
/// ```
/// async fn handler() -> String {
///     format!("You waited {:?}", tidegate_agent::queue_time())
/// }
/// ```
pub fn queue_time() -> Option<Duration> {
    QUEUE_TIME.get()
}

/// Runs a step of the application with [`queue_time`] set to that of `request`.
#[inline]
pub(crate) fn within<T>(request: Option<&RequestGuard>, step: impl FnOnce() -> T) -> T {
    struct Restore(Option<Duration>);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            QUEUE_TIME.set(self.0);
        }
    }
    let _restore = Restore(QUEUE_TIME.replace(request.and_then(RequestGuard::queue_time)));
    step()
}
