//! Middleware for actix-web.

use crate::meter::{REQUEST_START, within};
use crate::{Meter, RequestGuard};
use actix_web::body::{BodySize, MessageBody};
use actix_web::dev::{Service, ServiceRequest, ServiceResponse, Transform};
use actix_web::http::header::{CONTENT_LENGTH, HeaderName, HeaderValue};
use actix_web::web::Bytes;
use pin_project_lite::pin_project;
use std::future::{Ready, ready};
use std::pin::Pin;
use std::task::{self, Context, Poll};

static REQUEST_START_NAME: HeaderName = HeaderName::from_static(REQUEST_START);

/// Measures each request. It comes from [`Agent::actix`](crate::Agent::actix), and goes last so that it is outermost.
///
/// ```
/// use actix_web::{App, HttpServer, web};
///
/// let agent = tidegate_agent::Agent::from_env();
/// let middleware = agent.actix();
/// let server = HttpServer::new(move || App::new().route("/", web::get().to(|| async { "Hello" })).wrap(middleware));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Middleware(pub(crate) Meter);

impl<S, B> Transform<S, ServiceRequest> for Middleware
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>>,
{
    type Response = ServiceResponse<MeteredBody<B>>;
    type Error = S::Error;
    type Transform = MeteredService<S>;
    type InitError = ();
    type Future = Ready<Result<MeteredService<S>, ()>>;

    fn new_transform(&self, inner: S) -> Self::Future {
        ready(Ok(MeteredService { inner, meter: self.0 }))
    }
}

/// A service inside the [`Middleware`].
#[derive(Debug)]
pub struct MeteredService<S> {
    inner: S,
    meter: Meter,
}

impl<S, B> Service<ServiceRequest> for MeteredService<S>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>>,
{
    type Response = ServiceResponse<MeteredBody<B>>;
    type Error = S::Error;
    type Future = MeteredFuture<S::Future>;

    actix_web::dev::forward_ready!(inner);

    fn call(&self, request: ServiceRequest) -> Self::Future {
        let headers = request.headers();
        let [start, length] = [headers.get(&REQUEST_START_NAME), headers.get(CONTENT_LENGTH)];
        let guard = Some(self.meter.begin_raw(start.map(HeaderValue::as_bytes), length.map(HeaderValue::as_bytes)));
        MeteredFuture { inner: within(guard.as_ref(), || self.inner.call(request)), guard }
    }
}

pin_project! {
    /// The future of a [`MeteredService`]. Dropping it ends the request.
    #[derive(Debug)]
    pub struct MeteredFuture<F> {
        #[pin]
        inner: F,
        guard: Option<RequestGuard>,
    }
}

impl<F, B, E> Future for MeteredFuture<F>
where
    F: Future<Output = Result<ServiceResponse<B>, E>>,
{
    type Output = Result<ServiceResponse<MeteredBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let response = task::ready!(within(this.guard.as_ref(), || this.inner.poll(context)));
        let guard = this.guard.take();
        Poll::Ready(response.map(|response| response.map_body(|_, inner| MeteredBody { inner, guard })))
    }
}

pin_project! {
    /// A response's body, which keeps its request in flight until the server has sent or dropped it.
    #[derive(Debug)]
    pub struct MeteredBody<B> {
        #[pin]
        inner: B,
        guard: Option<RequestGuard>,
    }
}

impl<B: MessageBody> MessageBody for MeteredBody<B> {
    type Error = B::Error;

    fn size(&self) -> BodySize {
        self.inner.size()
    }

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Bytes, B::Error>>> {
        self.project().inner.poll_next(context)
    }

    fn try_into_bytes(self) -> Result<Bytes, Self> {
        let Self { inner, guard } = self;
        inner.try_into_bytes().map_err(|inner| Self { inner, guard })
    }
}
