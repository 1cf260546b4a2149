//! The HTTP side of a fake, where the mishaps happen.

use crate::dialect::{Dialect, Reply};
use crate::{Mishap, Request, TOKEN, World};
use futures_util::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper_util::rt::TokioIo;
use serde_json::json;
use std::convert::Infallible;
use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::oneshot;

type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// Gives the port, and a handle that stops the server when dropped.
pub fn start(dialect: &'static dyn Dialect, world: Arc<Mutex<World>>) -> (u16, oneshot::Sender<()>) {
    let port = tidegate_testkit::free_port();
    let listener = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
    listener.set_nonblocking(true).unwrap();
    let (stop, mut stopped) = oneshot::channel();
    let serve = async move {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        loop {
            let socket = tokio::select! {
                accepted = listener.accept() => accepted.unwrap().0,
                _ = &mut stopped => return,
            };
            let world = world.clone();
            let service = hyper::service::service_fn(move |request| respond(dialect, world.clone(), request));
            tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        }
    };
    std::thread::spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve));
    (port, stop)
}

async fn respond(
    dialect: &dyn Dialect,
    world: Arc<Mutex<World>>,
    request: hyper::Request<Incoming>,
) -> Result<Response, Box<dyn Error + Send + Sync>> {
    let (head, body) = request.into_parts();
    let mut request = Request {
        method: head.method.to_string(),
        path: head.uri.path().into(),
        query: url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
        headers: head.headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into())).collect(),
        body: serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default(),
        is_write: false,
        reply: json!(null),
    };
    request.is_write = dialect.is_write(&request);
    let (mishap, reply) = handle(dialect, &mut world.lock().unwrap(), &request);
    let body = match mishap {
        Some(Mishap::LoseReply) => return Err("the reply is lost".into()),
        Some(Mishap::Hang) => std::future::pending().await,
        Some(Mishap::Trickle) => endless(1, Duration::from_millis(100)),
        Some(Mishap::Flood) => endless(1 << 20, Duration::ZERO),
        _ => Full::from(reply.body).boxed_unsync(),
    };
    let response = hyper::Response::builder().status(reply.status);
    Ok(reply.headers.into_iter().fold(response, |response, (name, value)| response.header(name, value)).body(body)?)
}

fn handle(dialect: &dyn Dialect, world: &mut World, request: &Request) -> (Option<Mishap>, Reply) {
    let mishap = world.outage.or_else(|| request.is_write.then(|| world.next_writes.pop_front())?);
    let echo = format!("cannot serve the holder of {}", request.credential());
    let reply = match mishap {
        Some(Mishap::Status(status)) => dialect.refusal(status, &echo),
        Some(Mishap::RateLimit(seconds)) => dialect.refusal(429, &echo).header("retry-after", seconds),
        Some(Mishap::Garbage) => Reply::ok(json!(echo)),
        Some(Mishap::Redirect) => Reply::text(307, "").header("location", "/elsewhere"),
        Some(Mishap::Empty | Mishap::Hang | Mishap::Trickle | Mishap::Flood) => Reply::ok(json!({})),
        _ if dialect.needs_credential() && !request.credential().contains(TOKEN) => dialect.refusal(401, &echo),
        Some(Mishap::Ignore) => {
            dialect.answer(&mut World { targets: world.targets.clone(), ..World::default() }, request)
        }
        Some(Mishap::LoseReply) | None => dialect.answer(world, request),
    };
    world.requests.push(Request { reply: serde_json::from_str(&reply.body).unwrap_or_default(), ..request.clone() });
    (mishap, reply)
}

fn endless(chunk: usize, pause: Duration) -> UnsyncBoxBody<Bytes, Infallible> {
    let chunks = stream::unfold(Bytes::from(vec![b' '; chunk]), move |chunk| async move {
        tokio::time::sleep(pause).await;
        Some((Ok(Frame::data(chunk.clone())), chunk))
    });
    StreamBody::new(chunks).boxed_unsync()
}
