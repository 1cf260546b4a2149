//! The dashboard in real Chromium, and the credentials around it, through the real binary.

mod access;
mod browser;
mod history;
mod sessions;
mod tokens;

use serde_json::Value;
use tidegate_testkit::{ADMIN_TOKEN, Tidegate};

const BINARY: &str = env!("CARGO_BIN_EXE_tidegate");
const READ_TOKEN: &str = "a-read-token-for-tests-only";
const AGENT_TOKEN: &str = "an-agent-token-for-tests-only";
const GATE_TOKEN: &str = "a-gate-token-for-tests-only";
/// Seconds to wait for anything, which is generous because the machine may be busy.
const PATIENCE: u64 = 90;

/// Two services and two gates. Those named `other` have tokens of their own.
fn config(server: &str) -> String {
    let service = |name, token: &str| {
        format!("[service.{name}]\nkind = 'web'\nmax_wait = '250ms'\nmax = 8\nsource.agent.token = '{token}'\n")
    };
    let gate =
        |name, token: &str| format!("[gate.{name}]\nclusters = ['blue', 'green']\nlease = '6s'\ntoken = '{token}'\n");
    let (services, gates) = (
        service("web", AGENT_TOKEN) + &service("other", &format!("other-{AGENT_TOKEN}")),
        gate("jobs", GATE_TOKEN) + &gate("other", &format!("other-{GATE_TOKEN}")),
    );
    format!("{server}\n{services}{gates}")
}

fn serve(config: &str) -> Tidegate {
    let mut tidegate = Tidegate::new(BINARY, config).env("TIDEGATE_READ_TOKEN", READ_TOKEN);
    tidegate.start();
    tidegate
}

struct Reply {
    status: u16,
    headers: axum::http::HeaderMap,
    body: String,
}

impl Reply {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// As a browser would send it back.
    #[track_caller]
    fn cookie(&self) -> String {
        self.header("set-cookie").split_once(';').expect("a cookie").0.into()
    }
}

/// `route` is a method and a path, such as `GET /`. A body is JSON if it starts with a brace, and otherwise a form.
fn send(tidegate: &Tidegate, route: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let (method, path) = route.split_once(' ').unwrap();
    let kind = if body.starts_with('{') { "application/json" } else { "application/x-www-form-urlencoded" };
    let request = axum::http::Request::builder().method(method).uri(tidegate.url() + path).header("content-type", kind);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let reply = match method {
        "POST" | "PUT" | "PATCH" => tidegate_testkit::http().run(request.body(body).unwrap()),
        _ => tidegate_testkit::http().run(request.body(()).unwrap()),
    };
    let (head, mut body) = reply.unwrap_or_else(|error| panic!("{route}: {error}")).into_parts();
    Reply { status: head.status.as_u16(), headers: head.headers, body: body.read_to_string().unwrap() }
}

fn with_token(tidegate: &Tidegate, route: &str, token: &str, body: &str) -> Reply {
    send(tidegate, route, &[("authorization", &format!("Bearer {token}"))], body)
}

fn sign_in(tidegate: &Tidegate, token: &str) -> Reply {
    send(tidegate, "POST /login", &[], &format!("token={token}"))
}

/// Generates a token, and gives its secret.
#[track_caller]
fn create(tidegate: &Tidegate, name: &str, role: &str, scope: Option<&str>) -> String {
    let body = serde_json::json!({"name": name, "role": role, "scope": scope}).to_string();
    let reply = with_token(tidegate, "POST /v1/tokens", ADMIN_TOKEN, &body);
    assert_eq!(reply.status, 200, "{}", reply.body);
    serde_json::from_str::<Value>(&reply.body).unwrap()["token"].as_str().unwrap().into()
}
