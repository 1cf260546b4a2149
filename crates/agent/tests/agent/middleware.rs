use crate::server::Server;
use crate::*;
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, Response};
use axum::routing::get;
use futures_util::FutureExt;
use proptest::prelude::*;
use std::convert::Infallible;
use tidegate_agent::queue_time;
use tidegate_testkit::wait_until;
use tower::{Layer, ServiceExt, service_fn};

/// The whole seconds of queue time that a handler sees.
async fn seen_by_handler(agent: &Agent, headers: &[(&str, &str)]) -> String {
    let handler = || async {
        tokio::task::yield_now().await;
        format!("{:?}", queue_time().map(|time| time.as_secs() / 100 * 100))
    };
    let app = Router::new().route("/", get(handler)).layer(agent.layer());
    let request = headers.iter().fold(Request::builder(), |request, (name, value)| request.header(*name, *value));
    let body = app.oneshot(request.body(Body::empty()).unwrap()).await.unwrap().into_body();
    assert_eq!(queue_time(), None);
    String::from_utf8(to_bytes(body, 100).await.unwrap().into()).unwrap()
}

#[tokio::test]
async fn a_handler_sees_its_queue_time_unless_that_would_mislead() {
    let server = Server::up();
    let agent = quick_agent(&server.url()).0.start();
    let (start, ahead) = (waited(110_000), (tidegate_testkit::now() + 100.0).to_string());
    let cases: [(&[_], _); 7] = [
        (&[("X-Request-Start", &*start)], "Some(100)"),
        (&[("X-Request-Start", &start), ("Content-Length", "100000")], "Some(100)"),
        (&[("X-Request-Start", &ahead)], "Some(0)"),
        (&[("X-Request-Start", &start), ("Content-Length", "100001")], "None"),
        (&[], "None"),
        (&[("X-Request-Start", "t=1000000000")], "None"),
        (&[("X-Request-Start", "soon")], "None"),
    ];
    for (headers, expected) in cases {
        assert_eq!(seen_by_handler(&agent, headers).await, expected, "{headers:?}");
    }
    wait_until("every request", 60, || server.requests() == 7);
    let webs = server.reports().into_iter().flat_map(|report| report.web);
    assert_eq!(webs.fold((0, 0), |sum, web| (sum.0 + web.unmeasured, sum.1 + web.dropped)), (2, 2));
}

#[tokio::test]
async fn an_agent_that_is_off_passes_requests_through() {
    let (builder, lines) = quick_agent("scale.example/api/secret");
    let agent = builder.start();
    assert!(!agent.is_running());
    assert_eq!(seen_by_handler(&agent, &[("X-Request-Start", &waited(5))]).await, "None");
    drop(agent.jobs("mail").begin());
    assert_eq!(lines.at(Level::Warn), ["Reporter not started: its URL should look like https://HOST/api/TOKEN"]);
}

#[test]
fn streamed_cancelled_and_failed_requests_are_in_flight_until_they_end() {
    let server = Server::up();
    let agent = quick_agent(&server.url()).0.start();
    let in_flight = |count: u64| {
        let is_near = |busy_ms: u64, window_ms: u64| (busy_ms + window_ms / 2).checked_div(window_ms) == Some(count);
        server.next("the requests in flight", |report| {
            report.web.as_ref().is_some_and(|web| is_near(web.busy_ms, report.window_ms))
        });
    };
    let streaming = service_fn(async |_| Ok::<_, Infallible>(Response::new(Body::empty())));
    let response = agent.layer().layer(streaming).oneshot(Request::new(())).now_or_never();
    let hanging = service_fn(|_| std::future::pending::<Result<Response<Body>, Infallible>>());
    let mut pending = Box::pin(agent.layer().layer(hanging).oneshot(Request::new(())));
    assert!((&mut pending).now_or_never().is_none());
    let failing = service_fn(async |_| Err::<Response<Body>, _>("the application's own error"));
    let failed = agent.layer().layer(failing).oneshot(Request::new(())).now_or_never().unwrap();
    assert_eq!(failed.unwrap_err(), "the application's own error");

    in_flight(2);
    drop(pending);
    in_flight(1);
    drop(response);
    in_flight(0);
    assert_eq!(server.requests(), 3);
}

#[test]
fn any_header_is_counted_and_none_gives_an_absurd_time() {
    let server = Server::up();
    let agent = quick_agent(&server.url()).0.start();
    let config = ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() };
    proptest!(config, |(header in prop_oneof![any::<Vec<u8>>(), "(t=)?[0-9]{9,20}.?[0-9]*".prop_map(Vec::from)])| {
        prop_assert!(agent.meter().begin(Some(&header), None).queue_time() <= Some(Duration::from_secs(600)));
    });
    wait_until("every request", 60, || server.requests() == 2000);
}
