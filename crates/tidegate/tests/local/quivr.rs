//! `tidegate quivr`, against a fake Railway and a real kube-apiserver.

use crate::BINARY;
use axum::http::{HeaderMap, StatusCode};
use serde_json::json;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use tidegate_fakes::{ENVIRONMENT, Fake, Kube, Mishap, REGION, TOKEN};
use tidegate_testkit::{Daemon, Signal, Tidegate, run, wait_until};

const KEY: &str = "a-queue-key-for-tests";

/// A stand-in for quivr's queue endpoint, which answers 503 while `bulk` is `None`.
struct Endpoint {
    bulk: Arc<Mutex<Option<u64>>>,
    url: String,
    _runtime: tokio::runtime::Runtime,
}

impl Endpoint {
    fn start(waiting: u64) -> Self {
        let bulk = Arc::new(Mutex::new(Some(waiting)));
        let shared = Arc::clone(&bulk);
        let answer = async move |headers: HeaderMap| {
            let queue = |waiting| json!({"waiting": waiting, "in_progress": 1, "oldest_waiting_age_seconds": 8.5});
            match *shared.lock().unwrap() {
                _ if headers["authorization"] != format!("Bearer {KEY}") => Err(StatusCode::UNAUTHORIZED),
                Some(bulk) => Ok(axum::Json(json!({"queues": {"bulk": queue(bulk), "live": queue(0)}}))),
                None => Err(StatusCode::SERVICE_UNAVAILABLE),
            }
        };
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v0/admin/queues", listener.local_addr().unwrap());
        let routes = axum::Router::new().route("/v0/admin/queues", axum::routing::get(answer));
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { bulk, url, _runtime: runtime }
    }

    fn set(&self, waiting: Option<u64>) {
        *self.bulk.lock().unwrap() = waiting;
    }

    /// `tidegate quivr`, stepping every second with no window and no cooldown.
    fn scaler(&self, backend: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.arg("quivr").env_clear().env("QUIVR_QUEUE_URL", &self.url).env("QUIVR_QUEUE_KEY", format!("{KEY}\n"));
        let settings =
            [("BACKEND", backend), ("INTERVAL", "1s"), ("DOWNSCALE_WINDOW", "0"), ("MIN_SCALE_INTERVAL", "0")];
        command.envs(settings.map(|(name, value)| (format!("QUIVR_AUTOSCALER_{name}"), value)));
        command
    }

    fn scaler_of(&self, railway: &Fake) -> Command {
        let mut command = self.scaler("railway");
        command.env("RAILWAY_TOKEN", TOKEN).env("RAILWAY_ENVIRONMENT_ID", ENVIRONMENT);
        command.env("QUIVR_AUTOSCALER_RAILWAY_SERVICE_ID", "worker").env("TIDEGATE_RAILWAY_API_URL", railway.url());
        command
    }
}

/// Log lines from their second key on, once the first is known to be a time.
fn after_time(log: &str) -> Vec<&str> {
    let lines = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    let parts =
        lines.map(|line| line.strip_prefix(r#"{"time":""#).and_then(|line| line.split_once("\",")).expect(line));
    parts.map(|(time, rest)| time.parse::<jiff::Timestamp>().map(|_| rest).unwrap()).collect()
}

#[track_caller]
fn expect_decision(scaler: &Daemon, outcome: &str, [waiting, current, target, applied]: [i64; 4], error: Option<&str>) {
    let (level, error) = error.map_or(("INFO", String::new()), |error| ("WARN", format!(r#","error":"{error}""#)));
    let line = format!(
        r#""level":"{level}","msg":"autoscaling decision","outcome":"{outcome}","waiting":{waiting},"current":{current},"target":{target},"applied":{applied}{error}}}"#
    );
    wait_until(&line, 60, || after_time(&scaler.log()).contains(&line.as_str()));
}

#[test]
fn railway_is_scaled_with_quivrs_calls_and_log_lines() {
    let (railway, queue) = (Fake::start("railway", &[("worker", 1)]), Endpoint::start(160_001));
    let mut scaler = Daemon::spawn(&mut queue.scaler_of(&railway));
    expect_decision(&scaler, "scaled", [160_001, 1, 8, 8], None);
    expect_decision(&scaler, "hold", [160_001, 8, 8, 8], None);
    let started = r#""level":"INFO","msg":"autoscaler started","backend":"railway","queue":"bulk","min":1,"max":8,"documents_per_replica":20000,"downscale_window":"0s","interval":"1s","min_scale_interval":"0s"}"#;
    assert_eq!(after_time(&scaler.log())[0], started);
    let calls = ["{serviceInstance(", "{serviceInstance(", "serviceInstanceUpdate(", "serviceInstanceDeploy("];
    for (request, call) in railway.requests().iter().zip(calls) {
        assert!(request.body["query"].as_str().unwrap().contains(call), "{request:?}");
        assert_eq!((request.header("user-agent"), request.header("project-access-token")), ("quivr-autoscaler", TOKEN));
    }

    queue.set(None);
    expect_decision(&scaler, "backlog_error", [-1, 8, 8, 8], Some("read backlog: API HTTP status 503"));
    railway.world().next_writes.push_back(Mishap::Status(403));
    queue.set(Some(0));
    expect_decision(&scaler, "update_error", [0, 8, 1, 8], Some("set replicas: Railway GraphQL request rejected"));
    expect_decision(&scaler, "scaled", [0, 8, 1, 1], None);
    let worker = railway.target("worker");
    assert_eq!((worker.count, worker.restarts, worker.regions), (1, 2, vec![REGION.to_owned()]));

    let outages = [
        (Mishap::RateLimit(3600), "API HTTP status 429"),
        (Mishap::Redirect, "API request failed"),
        (Mishap::Flood, "API response unreadable or too large"),
        (Mishap::Garbage, "invalid API JSON response"),
    ];
    for (mishap, cause) in outages {
        railway.world().outage = Some(mishap);
        expect_decision(&scaler, "replicas_error", [-1; 4], Some(&format!("read replicas: {cause}")));
    }
    assert!(scaler.stop(Signal::TERM).success());
    assert!(!scaler.log().contains(TOKEN) && !scaler.log().contains(KEY));
}

#[test]
fn a_signal_cancels_the_request_in_flight_and_logs_nothing() {
    let (railway, queue) = (Fake::start("railway", &[("worker", 1)]), Endpoint::start(0));
    railway.world().outage = Some(Mishap::Hang);
    let mut scaler = Daemon::spawn(queue.scaler_of(&railway).env("QUIVR_AUTOSCALER_REQUEST_TIMEOUT", "1h"));
    wait_until("a request", 60, || !railway.requests().is_empty());
    assert!(scaler.stop(Signal::INT).success());
    assert_eq!(after_time(&scaler.log()).len(), 1);
}

#[test]
fn under_quivrs_name_it_starts_and_ends_as_quivr_does() {
    let folder = tempfile::TempDir::new().unwrap();
    let link = folder.path().join("quivr-autoscaler");
    std::os::unix::fs::symlink(BINARY, &link).unwrap();
    let stopped = |error| format!(r#""level":"ERROR","msg":"autoscaler stopped","error":"{error}"}}"#);
    let cases = [
        ("false", 0, r#""level":"INFO","msg":"autoscaler disabled"}"#.to_owned()),
        ("False", 1, stopped("QUIVR_AUTOSCALER_ENABLED must be true or false")),
        ("", 1, stopped("QUIVR_AUTOSCALER_BACKEND must be kubernetes or railway")),
    ];
    for (enabled, code, line) in cases {
        let output = Command::new(&link).env_clear().env("QUIVR_AUTOSCALER_ENABLED", enabled).output().unwrap();
        assert_eq!(after_time(str::from_utf8(&output.stdout).unwrap()), [line]);
        assert_eq!((output.status.code(), output.stderr.len()), (Some(code), 0));
    }
}

#[test]
fn the_printed_config_makes_the_server_scale_the_same_service() {
    let (railway, queue) = (Fake::start("railway", &[("worker", 1)]), Endpoint::start(160_001));
    let config = run(queue.scaler_of(&railway).arg("--print-config"));
    assert!(railway.requests().is_empty() && config.contains("ramp_at = 1000") && config.contains(&railway.url()));
    let mut tidegate = Tidegate::new(BINARY, &config).env("RAILWAY_TOKEN", TOKEN).env("QUIVR_QUEUE_KEY", KEY);
    tidegate.start();
    wait_until("the count to rise", 60, || railway.count("worker") == 8);
}

#[test]
#[ignore = "slow: starts a Kubernetes control plane"]
fn kubernetes_is_scaled_with_quivrs_role_and_a_rotating_token() {
    let (kube, queue) = (Kube::start(), Endpoint::start(160_001));
    kube.create("Deployment", "worker", 0);
    kube.grant(
        "scaler",
        json!([{"apiGroups": ["apps"], "resources": ["deployments/scale"], "verbs": ["get", "patch"]}]),
    );
    let in_pod = |mount: &Path| {
        let mut command = queue.scaler("kubernetes");
        command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", kube.port().to_string());
        command.env("QUIVR_AUTOSCALER_KUBERNETES_DEPLOYMENT", "worker").env("TIDEGATE_SERVICE_ACCOUNT_DIR", mount);
        command
    };
    let mount = kube.mount("scaler");
    assert_eq!(in_pod(&mount.join("missing")).output().unwrap().status.code(), Some(1));

    let mut scaler = Daemon::spawn(&mut in_pod(&mount));
    expect_decision(&scaler, "scaled", [160_001, 0, 8, 8], None);
    assert_eq!(kube.replicas("deployment/worker"), 8);
    std::fs::write(mount.join("token"), "expired").unwrap();
    expect_decision(&scaler, "replicas_error", [-1; 4], Some("read replicas: API HTTP status 401"));
    queue.set(Some(999));
    kube.mount("scaler");
    expect_decision(&scaler, "scaled", [999, 8, 1, 1], None);
    assert_eq!(kube.replicas("deployment/worker"), 1);
    assert!(scaler.stop(Signal::TERM).success());
}
