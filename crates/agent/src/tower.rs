//! Middleware for axum, hyper, tonic and any other tower service.

use crate::meter::{REQUEST_START, within};
use crate::{Meter, RequestGuard};
use http::header::{CONTENT_LENGTH, HeaderName, HeaderValue};
use http::{Request, Response};
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower_layer::Layer;
use tower_service::Service;

static REQUEST_START_NAME: HeaderName = HeaderName::from_static(REQUEST_START);

/// Measures each request. It comes from [`Agent::layer`](crate::Agent::layer).
///
/// Put it outermost: last on an axum `Router`, first on a `ServiceBuilder`. Time in middleware outside it would count
/// as queueing, and requests refused there would not count at all.
#[derive(Clone, Copy, Debug)]
pub struct AgentLayer(pub(crate) Meter);

impl<S> Layer<S> for AgentLayer {
    type Service = AgentService<S>;

    fn layer(&self, inner: S) -> AgentService<S> {
        AgentService { inner, meter: self.0 }
    }
}

/// A service inside an [`AgentLayer`]. Its responses and errors pass through unchanged.
#[derive(Clone, Debug)]
pub struct AgentService<S> {
    inner: S,
    meter: Meter,
}

impl<S, In, Out> Service<Request<In>> for AgentService<S>
where
    S: Service<Request<In>, Response = Response<Out>>,
{
    type Response = Response<ResponseBody<Out>>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    #[inline]
    fn call(&mut self, request: Request<In>) -> Self::Future {
        let header = |name| request.headers().get::<&HeaderName>(name).map(HeaderValue::as_bytes);
        let length = CONTENT_LENGTH;
        let guard = self.meter.0.map(|_| self.meter.begin_raw(header(&REQUEST_START_NAME), header(&length)));
        ResponseFuture { inner: within(guard.as_ref(), || self.inner.call(request)), guard }
    }
}

pin_project! {
    /// The future of an [`AgentService`]. Dropping it ends the request.
    #[derive(Debug)]
    pub struct ResponseFuture<F> {
        #[pin]
        inner: F,
        guard: Option<RequestGuard>,
    }
}

impl<F, B, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
{
    type Output = Result<Response<ResponseBody<B>>, E>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let response = ready!(within(this.guard.as_ref(), || this.inner.poll(context)));
        let guard = this.guard.take();
        Poll::Ready(response.map(|response| response.map(|inner| ResponseBody { inner, guard })))
    }
}

pin_project! {
    /// A response's body, which keeps its request in flight until the server has sent or dropped it.
    #[derive(Debug)]
    pub struct ResponseBody<B> {
        #[pin]
        inner: B,
        guard: Option<RequestGuard>,
    }
}

impl<B: Default> Default for ResponseBody<B> {
    fn default() -> Self {
        Self { inner: B::default(), guard: None }
    }
}

impl<B: Body> Body for ResponseBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        self.project().inner.poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
