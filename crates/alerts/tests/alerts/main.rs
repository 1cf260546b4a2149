//! Real requests to a receiver on loopback.

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tidegate_alerts::{
    Alerts, AlertsConfig, Forwarder, Problem, ProblemKind, Subject, Tally, Tracker, heartbeat, send_test,
};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

const SECRET: &str = "a-signing-key-for-tests-only";
const PATIENCE: Duration = Duration::from_secs(60);

struct Request {
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
}

impl Request {
    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

struct Receiver {
    url: String,
    requests: mpsc::UnboundedReceiver<Request>,
}

impl Receiver {
    /// Answers with these statuses, and then with 200.
    async fn start(statuses: &[u16]) -> Self {
        let ((sender, requests), statuses) =
            (mpsc::unbounded_channel(), Arc::new(Mutex::new(VecDeque::from(statuses.to_vec()))));
        let app = axum::Router::new().fallback(async move |method, uri, headers, body| {
            let _ = sender.send(Request { method, uri, headers, body });
            let status = statuses.lock().unwrap().pop_front().unwrap_or(200);
            (StatusCode::from_u16(status).unwrap(), [("location", "/elsewhere")])
        });
        let (listener, url) = listen().await;
        tokio::spawn(axum::serve(listener, app).into_future());
        Self { url, requests }
    }

    async fn next(&mut self) -> Request {
        tokio::time::timeout(PATIENCE, self.requests.recv()).await.unwrap().unwrap()
    }
}

/// Until something accepts from the listener, requests to it hang.
async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/api/hunter2", listener.local_addr().unwrap());
    (listener, url)
}

fn config(table: Value) -> AlertsConfig {
    let config: AlertsConfig = serde_json::from_value(table).unwrap();
    config.validate().unwrap();
    config
}

/// A problem that starts at 100 and ends at 200.
fn episode(alerts: &Alerts, service: &str, message: &str) {
    let (mut tracker, subject) = (Tracker::default(), Subject::Service(service.into()));
    assert!(alerts.track(&mut tracker, &subject, 100.0, &[Problem::new(ProblemKind::StaleData, message)]));
    assert!(alerts.track(&mut tracker, &subject, 200.0, &[]));
}

#[tokio::test]
async fn a_webhook_is_signed_retried_and_kept_in_order() {
    let mut receiver = Receiver::start(&[503]).await;
    let config = config(json!({"after": "0s", "webhook": {"url": receiver.url, "secret": SECRET}}));
    let alerts = Alerts::start(&config, Some(&"https://ops:pw@example.com/scale/".parse().unwrap()));
    episode(&alerts, "web/1", "Redis is down");
    let [refused, started, ended] = [receiver.next().await, receiver.next().await, receiver.next().await];
    let expected = json!({
        "id": ended.json()["id"].as_str().unwrap(),
        "phase": "started",
        "kind": "stale_data",
        "subject": {"type": "service", "name": "web/1"},
        "summary": "tidegate service web/1: data is stale",
        "detail": "Redis is down",
        "since": 100.0,
        "at": 100.0,
        "url": "https://example.com/scale/services/web%2F1",
    });
    assert_eq!([refused.json(), started.json()], [expected.clone(), expected]);
    assert_eq!([&ended.json()["phase"], &ended.json()["at"]], [&json!("ended"), &json!(200.0)]);
    assert!(alerts.drain(PATIENCE).await);
    assert_eq!(alerts.tally(), Tally { sent: 2, failed: 0, dropped: 0 });

    // As the manual tells a receiver to check it.
    let check = "import hmac, sys; key, timestamp, body = map(str.encode, sys.argv[1:]); \
        print('sha256=' + hmac.new(key, timestamp + b'.' + body, 'sha256').hexdigest())";
    let (timestamp, body) =
        (started.headers["x-tidegate-timestamp"].to_str().unwrap(), str::from_utf8(&started.body).unwrap());
    let signature =
        tidegate_testkit::run(std::process::Command::new("python3").args(["-c", check, SECRET, timestamp, body]));
    assert_eq!(started.headers["x-tidegate-signature"], signature.trim());
}

#[tokio::test]
async fn slack_gets_inert_text_even_while_the_webhook_hangs() {
    let (mut slack, (_hanging, url)) = (Receiver::start(&[]).await, listen().await);
    let config = config(json!({"after": "0s", "slack": {"url": slack.url}, "webhook": {"url": url, "secret": SECRET}}));
    let alerts = Alerts::start(&config, None);
    episode(&alerts, "web", "<!channel> & <https://example.com|click>\nResolved: \u{202e}all");
    episode(&alerts, "web", &"é".repeat(100_000));

    let started = slack.next().await.json();
    let text =
        "tidegate service web: data is stale\n&lt;!channel&gt; &amp; &lt;https://example.com|click&gt; Resolved:  all";
    assert_eq!((&started["text"], &started["mrkdwn"]), (&json!(text), &json!(false)));
    assert_eq!(slack.next().await.json()["text"], "Resolved: tidegate service web: data is stale");
    assert!(slack.next().await.body.len() < 4000);
}

#[tokio::test]
async fn a_refusal_is_not_retried_and_a_mended_url_gets_what_is_queued() {
    let (mut wrong, mut right) = (Receiver::start(&[404, 500]).await, Receiver::start(&[]).await);
    let to = |receiver: &Receiver| config(json!({"after": "0s", "slack": {"url": receiver.url}}));
    let alerts = Alerts::start(&to(&wrong), None);
    episode(&alerts, "web", "down");
    let [_, ended] = [wrong.next().await, wrong.next().await];
    alerts.reconfigure(&to(&right), None);
    assert_eq!(right.next().await.body, ended.body);
    assert!(alerts.drain(PATIENCE).await);
    assert_eq!(alerts.tally(), Tally { sent: 1, failed: 1, dropped: 0 });
}

#[tokio::test]
async fn the_queue_is_bounded() {
    let (_hanging, url) = listen().await;
    let alerts = Alerts::start(&config(json!({"after": "0s", "slack": {"url": url}})), None);
    (0..10_005).for_each(|_| episode(&alerts, "web", "down"));
    assert_eq!(alerts.tally().dropped, 10);
}

#[tokio::test]
async fn a_test_alert_says_what_failed_without_the_url() {
    let (mut moved, closed) = (Receiver::start(&[307]).await, tidegate_testkit::free_port());
    let slack = format!("http://127.0.0.1:{closed}/hunter2");
    let config = config(json!({"webhook": {"url": moved.url, "secret": SECRET}, "slack": {"url": slack}}));
    let outcomes = send_test(&config, None).await.into_iter();
    let errors = Vec::from_iter(outcomes.map(|(name, outcome)| format!("{name}: {}", outcome.unwrap_err())));
    assert_eq!(errors[0], "webhook: the answer was 307 Temporary Redirect: use the URL that it redirects to");
    assert!(errors[1].starts_with("slack: the request failed: Connection refused"), "{}", errors[1]);
    assert_eq!(moved.next().await.json()["kind"], "test");
    assert!(moved.requests.is_empty());
    assert_eq!(send_test(&AlertsConfig::default(), None).await, []);
}

#[tokio::test]
async fn the_heartbeat_is_silent_until_the_loops_are_healthy() {
    let mut receiver = Receiver::start(&[]).await;
    let config = config(json!({"heartbeat_url": receiver.url, "heartbeat_every": "1s"}));
    let (is_healthy, checks) = (AtomicBool::new(false), AtomicU32::new(0));
    let health = || {
        checks.fetch_add(1, SeqCst);
        is_healthy.load(SeqCst)
    };
    let watch = async {
        while checks.load(SeqCst) < 2 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        assert!(receiver.requests.is_empty());
        is_healthy.store(true, SeqCst);
        assert_eq!([receiver.next().await.method, receiver.next().await.method], [Method::GET; 2]);
    };
    tokio::select! { () = heartbeat(config, health) => panic!("the heartbeat ended"), () = watch => {} }
}

#[tokio::test]
async fn a_report_is_forwarded_as_it_came() {
    let mut receiver = Receiver::start(&[]).await;
    let forwarder = Forwarder::new(&format!("{}/", receiver.url).into()).unwrap();
    for body in [&b"1799088720,3,,\n\xff"[..], b""] {
        forwarder.forward("//v2/reports", Some("dyno=web%2E1&pid=42"), Some("text/csv"), body);
        let request = receiver.next().await;
        assert_eq!(
            (request.method, request.uri.to_string()),
            (Method::POST, "/api/hunter2/v2/reports?dyno=web%2E1&pid=42".into())
        );
        assert_eq!(request.headers["content-type"], "text/csv");
        assert_eq!(request.headers["content-length"], body.len().to_string());
        assert_eq!(request.body, body);
    }
    forwarder.forward("/../../%2e%2e/admin", None, None, b"");
    assert_eq!(receiver.next().await.uri, "/api/hunter2/%252e%252e/admin");
}

#[tokio::test]
async fn forwarding_to_a_service_that_hangs_drops_reports_and_never_waits() {
    let (_hanging, url) = listen().await;
    let (forwarder, body) = (Forwarder::new(&url.into()).unwrap(), vec![b'x'; 1 << 20]);
    (0..100).for_each(|_| forwarder.forward("/v3/reports", None, None, &body));
    assert_eq!(forwarder.tally().dropped, 85);
}
