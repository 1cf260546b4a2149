//! Each token's share of the node: calls a second, memory for bodies, and one turn at the parser of large reports.

use crate::error::ApiError;
use crate::listener::CONNECTION_BUFFER;
use axum::http::StatusCode;
use governor::clock::{Clock, DefaultClock};
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Ten replicas of each of 10,000 services, reporting every ten seconds.
const CALLS_PER_SECOND: NonZeroU32 = NonZeroU32::new(10_000).unwrap();
const CALLS_AT_ONCE: NonZeroU32 = NonZeroU32::new(20_000).unwrap();
const TOKEN_MIB: usize = 64;
const NODE_MIB: usize = 256;

pub struct Shares<C: Clock = DefaultClock> {
    clock: C,
    by_token: Mutex<HashMap<String, Arc<Share<C>>>>,
    node: Arc<Node>,
}

struct Node {
    bytes: Arc<Semaphore>,
    parsers: Arc<Semaphore>,
}

pub struct Share<C: Clock = DefaultClock> {
    calls: RateLimiter<NotKeyed, InMemoryState, C, NoOpMiddleware<C::Instant>>,
    bytes: Arc<Semaphore>,
    parser: Arc<Semaphore>,
    node: Arc<Node>,
}

/// Part of a token's share and as much of the node's, until it is dropped.
pub struct Held([OwnedSemaphorePermit; 2]);

impl<C: Clock + Clone + Default> Default for Shares<C> {
    fn default() -> Self {
        // The other cores stay free for the loops.
        let parsers = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        let node = Node { bytes: Semaphore::new(NODE_MIB << 20).into(), parsers: Semaphore::new(parsers).into() };
        Self { clock: C::default(), by_token: Mutex::default(), node: node.into() }
    }
}

impl<C: Clock + Clone> Shares<C> {
    /// Counts a call. The token must be a right one, since each is remembered.
    pub fn admit(&self, token: &str) -> Result<Arc<Share<C>>, ApiError> {
        let known = self.by_token.lock().get(token).cloned();
        let share = known.unwrap_or_else(|| self.by_token.lock().entry(token.into()).or_insert(self.share()).clone());
        let why = format_args!("a token may make {CALLS_PER_SECOND} calls a second: slow down, or use several");
        share.calls.check().map_err(|_| ApiError::new(StatusCode::TOO_MANY_REQUESTS, why))?;
        Ok(share)
    }

    fn share(&self) -> Arc<Share<C>> {
        let quota = Quota::per_second(CALLS_PER_SECOND).allow_burst(CALLS_AT_ONCE);
        Arc::new(Share {
            calls: RateLimiter::direct_with_clock(quota, self.clock.clone()),
            bytes: Semaphore::new(TOKEN_MIB << 20).into(),
            parser: Semaphore::new(1).into(),
            node: self.node.clone(),
        })
    }
}

impl<C: Clock> Share<C> {
    /// Reserves memory for a body. Even a small one costs its connection's buffer.
    pub fn reserve(&self, bytes: usize) -> Result<Held, ApiError> {
        let bytes = u32::try_from(bytes.max(CONNECTION_BUFFER)).unwrap_or(u32::MAX);
        let take = |from: &Arc<Semaphore>, status, whose, mib| {
            let why = format_args!("{whose} already has {mib} MiB of reports on their way: try again in a moment");
            from.clone().try_acquire_many_owned(bytes).map_err(|_| ApiError::new(status, why))
        };
        Ok(Held([
            take(&self.bytes, StatusCode::TOO_MANY_REQUESTS, "this token", TOKEN_MIB)?,
            take(&self.node.bytes, StatusCode::SERVICE_UNAVAILABLE, "this node", NODE_MIB)?,
        ]))
    }

    /// Runs long work away from the loops' threads. Tokens take turns, however much one of them has waiting.
    pub async fn in_turn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let wait = async |line: &Arc<Semaphore>| line.clone().acquire_owned().await.expect("never closed");
        let turn = Held([wait(&self.parser).await, wait(&self.node.parsers).await]);
        // The turn goes with the work, which runs on if its caller hangs up.
        let done = tokio::task::spawn_blocking(move || (work(), turn).0).await;
        done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

impl Held {
    pub fn bytes(&self) -> usize {
        self.0[0].num_permits()
    }

    pub fn add(&mut self, more: Self) {
        self.0.iter_mut().zip(more.0).for_each(|(held, more)| held.merge(more));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use axum::response::IntoResponse;
    use futures_util::future::join_all;
    use governor::clock::FakeRelativeClock;
    use std::time::Duration;

    fn status<T>(result: Result<T, ApiError>) -> u16 {
        result.map_or_else(|refusal| refusal.into_response().status().as_u16(), |_| 200)
    }

    #[test]
    fn a_token_past_its_rate_is_refused_until_it_slows_and_no_other_is() {
        let shares = Shares::<FakeRelativeClock>::default();
        let admitted = || (0..30_000).filter(|_| shares.admit("noisy").is_ok()).count();
        assert_eq!(admitted(), 20_000);
        assert_eq!(["noisy", "quiet"].map(|token| status(shares.admit(token))), [429, 200]);
        shares.clock.advance(Duration::from_secs(1));
        assert_eq!(admitted(), 10_000);
    }

    #[test]
    fn memory_is_bounded_for_each_token_and_for_the_node_and_comes_back() {
        let shares = Shares::<FakeRelativeClock>::default();
        let reserve = |token, bytes| shares.admit(token)?.reserve(bytes);
        let tiny: Vec<_> = std::iter::from_fn(|| reserve("a", 1).ok()).collect();
        assert_eq!((tiny.len(), status(reserve("a", 1)), status(reserve("b", 1))), (2048, 429, 200));
        let _others = ["b", "c", "d"].map(|token| reserve(token, TOKEN_MIB << 20).unwrap());
        assert_eq!(status(reserve("e", 1)), 503);
        drop(tiny);
        assert_eq!(status(reserve("e", TOKEN_MIB << 20)), 200);
    }

    #[tokio::test]
    async fn a_token_waits_behind_only_one_report_of_each_other_token() {
        let node = Node { bytes: Semaphore::new(0).into(), parsers: Semaphore::new(1).into() };
        let shares = Shares::<FakeRelativeClock> { node: node.into(), ..Shares::default() };
        let busy = shares.node.parsers.clone().try_acquire_owned();
        let order = Arc::new(Mutex::new(String::new()));
        let parse = async |token: &'static str| {
            let order = order.clone();
            shares.admit(token).unwrap().in_turn(move || order.lock().push_str(token)).await;
        };
        tokio::join!(join_all(["a", "a", "a", "b"].map(parse)), async { drop(busy) });
        assert_eq!(*order.lock(), "abaa");
    }
}
