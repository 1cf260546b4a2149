//! Serves connections, so that no number of slow or idle clients uses up the node's files or memory.

use crate::error::ApiError;
use axum::Router;
use axum::http::{Request, StatusCode};
use axum::response::IntoResponse;
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use tower_http::timeout::DeadlineBody;

const MOST_CONNECTIONS: u64 = 20_000;
/// The most that a connection buffers, and so the longest head of a request.
pub const CONNECTION_BUFFER: usize = 32 << 10;
/// Connections past the limit that are being told so. Any more are closed without a word.
const MOST_REFUSALS: usize = 32;

const FIRST_HEAD_WITHIN: Duration = Duration::from_secs(10);
const FIRST_HEAD_WHEN_FULL: Duration = Duration::from_secs(1);
/// Longer than load balancers keep an idle connection, so that they never send on one that is being closed.
const NEXT_HEAD_WITHIN: Duration = Duration::from_secs(120);
pub const BODY_WITHIN: Duration = Duration::from_secs(30);
const UNREAD_REPLY_FOR: Duration = Duration::from_secs(30);
const REFUSAL_WITHIN: Duration = Duration::from_secs(1);
/// How long requests in flight have to finish at shutdown.
const LAST_REQUESTS_WITHIN: Duration = Duration::from_secs(3);
const WARN_EVERY: Duration = Duration::from_secs(60);

/// Raises the limit on open files if need be, and gives the connections that it has room for.
pub fn make_room() -> usize {
    // Half of the files stay free for the database, queue stores, platforms and local replicas.
    let (wanted, Rlimit { current, maximum }) = (2 * MOST_CONNECTIONS, getrlimit(Resource::Nofile));
    let (have, allowed) = (current.unwrap_or(wanted), maximum.unwrap_or(wanted).min(wanted));
    let is_raised = have < allowed && setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), maximum }).is_ok();
    (if is_raised { allowed } else { have.min(wanted) } / 2) as usize
}

pub async fn serve(mut listener: TcpListener, router: Router, most: usize, stop: CancellationToken) {
    let [places, refusals] = [most, MOST_REFUSALS].map(|count| Arc::new(Semaphore::new(count)));
    let (shutdown, mut newcomers, mut next_warning) = (GracefulShutdown::new(), Newcomers::default(), Instant::now());
    let full = format!("this node has its {most} connections: add a node, or raise its limit on open files");
    while let Some((socket, _)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        let place = match places.clone().try_acquire_owned() {
            Err(_) if newcomers.drop_a_silent_one().await => places.clone().try_acquire_owned(),
            place => place,
        };
        if let Ok(place) = place {
            // Idle connections get only half of the places, however many agents would like to keep one.
            let may_idle = places.available_permits() >= most / 2;
            let (router, watcher, has_asked) = (router.clone(), shutdown.watcher(), Arc::<AtomicBool>::default());
            newcomers.add(
                has_asked.clone(),
                tokio::spawn(async move {
                    let _place = place;
                    let service = service_fn(|request: Request<Incoming>| {
                        has_asked.store(true, Relaxed);
                        router.clone().oneshot(request.map(|body| DeadlineBody::new(BODY_WITHIN, body)))
                    });
                    let connection = protocol().keep_alive(may_idle).serve_connection(guarded(socket), service);
                    let mut connection = pin!(watcher.watch(connection));
                    if timeout(FIRST_HEAD_WITHIN, &mut connection).await.is_err() && has_asked.load(Relaxed) {
                        let _ = connection.await;
                    }
                }),
            );
        } else if let Ok(place) = refusals.clone().try_acquire_owned() {
            if Instant::now() >= next_warning {
                next_warning = Instant::now() + WARN_EVERY;
                tracing::warn!("{full}");
            }
            let refusal = refuse(socket, full.clone());
            tokio::spawn(async move { (timeout(REFUSAL_WITHIN, refusal).await, place).0 });
        }
    }
    drop(listener);
    let _ = timeout(LAST_REQUESTS_WITHIN, shutdown.shutdown()).await;
}

/// Connections that may not have sent a request yet, oldest first.
#[derive(Default)]
struct Newcomers(VecDeque<Newcomer>);

struct Newcomer {
    since: Instant,
    has_asked: Arc<AtomicBool>,
    task: JoinHandle<()>,
}

impl Newcomers {
    fn add(&mut self, has_asked: Arc<AtomicBool>, task: JoinHandle<()>) {
        self.skip_to_silent();
        self.0.push_back(Newcomer { since: Instant::now(), has_asked, task });
        // An entry keeps its task's memory, and one silent connection holds up all that are behind it.
        if self.0.len() == self.0.capacity() {
            self.0.retain(Newcomer::is_silent);
            self.0.reserve(self.0.len());
        }
    }

    fn skip_to_silent(&mut self) {
        while self.0.pop_front_if(|oldest| !oldest.is_silent()).is_some() {}
    }

    /// Frees a place, if one is held by a client that has had time to ask for something.
    async fn drop_a_silent_one(&mut self) -> bool {
        self.skip_to_silent();
        let Some(oldest) = self.0.pop_front_if(|oldest| oldest.since.elapsed() >= FIRST_HEAD_WHEN_FULL) else {
            return false;
        };
        oldest.task.abort();
        let _ = oldest.task.await;
        true
    }
}

impl Newcomer {
    fn is_silent(&self) -> bool {
        !self.has_asked.load(Relaxed) && !self.task.is_finished()
    }
}

async fn refuse(socket: TcpStream, why: String) {
    let refusal = || Ok::<_, Infallible>(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, &why).into_response());
    let service = service_fn(|_| std::future::ready(refusal()));
    let _ = protocol().keep_alive(false).serve_connection(guarded(socket), service).await;
}

fn protocol() -> http1::Builder {
    let mut protocol = http1::Builder::new();
    protocol.timer(TokioTimer::new()).header_read_timeout(NEXT_HEAD_WITHIN);
    protocol.max_buf_size(CONNECTION_BUFFER).max_header_size(CONNECTION_BUFFER);
    protocol
}

fn guarded(socket: TcpStream) -> impl hyper::rt::Read + hyper::rt::Write + Unpin {
    // It fails only on a socket that is already closed, which the first read finds too.
    let _ = socket.set_nodelay(true);
    let mut socket = TimeoutStream::new(socket);
    socket.set_write_timeout(Some(UNREAD_REPLY_FOR));
    TokioIo::new(Box::pin(socket))
}
