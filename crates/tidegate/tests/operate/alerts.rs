use crate::{reaches, serve, worker};
use axum::extract::{Request, State};
use serde_json::Value;
use std::sync::{Arc, Mutex};
use tidegate_testkit::{Daemon, Signal, Tidegate, eventually, http, wait_until};

/// Records the path and body of each request.
struct Receiver {
    url: String,
    requests: Arc<Mutex<Vec<(String, String)>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Receiver {
    fn start() -> Self {
        let (runtime, requests) = (tokio::runtime::Runtime::new().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let record = async |State(requests): State<Arc<Mutex<Vec<_>>>>, request: Request| {
            let path = request.uri().to_string();
            let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap();
            requests.lock().unwrap().push((path, String::from_utf8(body.into()).unwrap()));
        };
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(
            axum::serve(listener, axum::Router::new().fallback(record).with_state(requests.clone())).into_future(),
        );
        Self { url, requests, _runtime: runtime }
    }

    fn bodies(&self, path: &str) -> Vec<String> {
        self.requests.lock().unwrap().iter().filter(|(to, _)| to == path).map(|(_, body)| body.clone()).collect()
    }

    fn alerts(&self) -> Vec<String> {
        let events = self.bodies("/hook").into_iter().map(|body| serde_json::from_str::<Value>(&body).unwrap());
        events
            .map(|event| format!("{} {}", event["kind"].as_str().unwrap(), event["phase"].as_str().unwrap()))
            .collect()
    }
}

#[test]
fn a_problem_is_announced_once_and_its_end_once_across_a_restart() {
    let receiver = Receiver::start();
    let url = &receiver.url;
    let alerts = format!(
        r#"public_url = "https://scale.example"
        [alerts]
        webhook = {{ url = "{url}/hook", secret = "a-signing-key-for-tests-only" }}
        slack = {{ url = "{url}/slack" }}
        heartbeat_url = "{url}/beat"
        after = "2s"
        "#
    );
    let (mut tidegate, redis) = serve(&(alerts + &worker("a", "max = 1\nmax_wait = \"1s\"")));
    assert_eq!(tidegate.run(&["alert", "test"]).matches("delivered").count(), 2);
    redis.enqueue_sidekiq("a", 3);
    wait_until("an alert", 60, || receiver.alerts().len() == 2 && receiver.bodies("/slack").len() == 2);
    assert!(receiver.bodies("/slack")[1].contains("https://scale.example/services/a"));

    tidegate.stop(Signal::TERM);
    tidegate.start();
    tidegate.wait_for("a", "the problem", 30, |state| state["problems"][0]["kind"] == "late_at_max");
    redis.command(&["DEL", "queue:a"]);
    wait_until("its end", 60, || receiver.alerts().len() > 2);
    assert_eq!(receiver.alerts(), ["test started", "late_at_max started", "late_at_max ended"]);
    assert!(!receiver.bodies("/beat").is_empty());
}

#[test]
fn a_trial_passes_reports_on_and_only_advises() {
    let (receiver, token) = (Receiver::start(), "an-agent-token-for-tests-only");
    let agent = format!("source.agent = {{ token = \"{token}\", forward_to = \"{}/api/old\" }}", receiver.url);
    let (tidegate, redis) = serve(&worker("a", &format!("max = 9\n{agent}")));
    reaches(&tidegate, "a", 1);
    tidegate.run(&["set", "a", "dry_run=true"]);
    http()
        .post(format!("{}/api/{token}/v2/reports?dyno=web.1&pid=7", tidegate.url()))
        .send("1800000000,12,,\n")
        .unwrap();
    let forwarded = eventually("the report", 30, || receiver.bodies("/api/old/v2/reports?dyno=web.1&pid=7").pop());
    assert_eq!(forwarded, "1800000000,12,,\n");

    redis.enqueue_sidekiq("a", 5);
    assert_eq!(tidegate.wait_for("a", "advice", 30, |state| state["decision"]["target"] == 5)["replicas"], 1);
}

#[test]
fn nothing_on_loopback_is_called_through_a_proxy() {
    let (receiver, proxy, token) = (Receiver::start(), Receiver::start(), "a-gate-token-for-tests-only");
    let config = format!(
        "[alerts]\nheartbeat_url = \"{}/beat\"\n[gate.jobs]\nclusters = [\"blue\", \"green\"]\ntoken = \"{token}\"",
        receiver.url
    );
    let mut tidegate = Tidegate::new(crate::TIDEGATE, &config).env("HTTP_PROXY", &proxy.url);
    tidegate.start();
    wait_until("a heartbeat", 60, || !receiver.bodies("/beat").is_empty());
    let mut member = tidegate.command(&["gate", "run", "jobs", "--cluster", "blue", "--", "true"]);
    let _member = Daemon::spawn(member.env("TIDEGATE_TOKEN", token));
    wait_until("a member", 60, || crate::json(&tidegate, &["gate", "status", "jobs"])["members"][0].is_object());
    assert_eq!(*proxy.requests.lock().unwrap(), []);
}
