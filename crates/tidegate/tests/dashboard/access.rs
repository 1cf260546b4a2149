//! Every route against every kind of credential.

use crate::*;
use std::collections::BTreeSet;
use std::path::Path;

/// What a route asks for, and what a credential is good for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Job {
    Nothing,
    Read,
    Admin,
    Agent,
    Gate,
}

const ROUTES: &[(&str, Job)] = &[
    ("GET /healthz", Job::Nothing),
    ("GET /readyz", Job::Nothing),
    ("GET /login", Job::Nothing),
    ("POST /login", Job::Nothing),
    ("POST /logout", Job::Nothing),
    ("GET /", Job::Read),
    ("GET /assets/{path}", Job::Read),
    ("GET /audit", Job::Read),
    ("GET /gates", Job::Read),
    ("GET /gates/{name}", Job::Read),
    ("GET /services/{name}", Job::Read),
    ("GET /services/{name}/settings", Job::Read),
    ("GET /metrics", Job::Read),
    ("GET /openapi.json", Job::Read),
    ("GET /v1/audit", Job::Read),
    ("GET /v1/gates", Job::Read),
    ("GET /v1/gates/{name}", Job::Read),
    ("GET /v1/overview", Job::Read),
    ("GET /v1/overview/trends", Job::Read),
    ("GET /v1/server", Job::Read),
    ("GET /v1/services", Job::Read),
    ("GET /v1/services/{name}", Job::Read),
    ("GET /v1/services/{name}/changes", Job::Read),
    ("GET /v1/services/{name}/history", Job::Read),
    ("GET /v1/services/{name}/settings", Job::Read),
    ("POST /v1/gates/{name}/switch", Job::Admin),
    ("POST /v1/pause", Job::Admin),
    ("POST /v1/reload", Job::Admin),
    ("POST /v1/resume", Job::Admin),
    ("POST /v1/services/{name}/pause", Job::Admin),
    ("PUT /v1/services/{name}/pin", Job::Admin),
    ("DELETE /v1/services/{name}/pin", Job::Admin),
    ("POST /v1/services/{name}/preview", Job::Admin),
    ("POST /v1/services/{name}/resume", Job::Admin),
    ("PATCH /v1/services/{name}/settings", Job::Admin),
    ("GET /v1/tokens", Job::Admin),
    ("POST /v1/tokens", Job::Admin),
    ("DELETE /v1/tokens/{name}", Job::Admin),
    ("POST /v1/tokens/{name}/rotate", Job::Admin),
    ("POST /api/{token}/{suffix}", Job::Agent),
    ("GET /v1/gates/{name}/active", Job::Gate),
    ("POST /v1/gates/{name}/members", Job::Gate),
];

/// The routes in the OpenAPI document, and those that the server's source adds beside it.
fn served_routes(tidegate: &Tidegate) -> BTreeSet<String> {
    let (spec, mut routes) = (tidegate.get("/openapi.json"), BTreeSet::new());
    for (path, methods) in spec["paths"].as_object().unwrap() {
        routes.extend(methods.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase())));
    }
    for call in source(&tidegate_testkit::repository("crates/server/src")).split(".route(").skip(1) {
        let (path, handlers) = call.trim_start()[1..].split_once('"').expect("a literal path");
        let handlers = handlers.split(".route_layer(").next().unwrap().split("\n}").next().unwrap();
        let methods = ["get", "post", "put", "patch", "delete", "any"].into_iter();
        let methods = methods.filter(|method| handlers.contains(&format!("{method}(")));
        routes.extend(methods.map(|method| format!("{} {}", method.to_uppercase(), path.replace("{*", "{"))));
    }
    routes
}

/// The code under a path, without its unit tests.
fn source(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| source(&entry.unwrap().path())).collect(),
        Err(_) if path.ends_with("tests.rs") => String::new(),
        Err(_) => std::fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().into(),
    }
}

#[test]
fn every_route_has_a_row() {
    let (served, listed) = (served_routes(&serve("")), ROUTES.iter().map(|(route, _)| route.to_string()).collect());
    assert_eq!(Vec::from_iter(served.symmetric_difference(&listed)), Vec::<&String>::new());
}

#[test]
fn each_credential_does_only_its_own_job() {
    let tidegate = serve(&config(""));
    let generated =
        |role, scope: Option<&str>| create(&tidegate, &format!("{role}-{}", scope.unwrap_or("all")), role, scope);
    let revoked = create(&tidegate, "revoked", "admin", None);
    tidegate.run(&["token", "revoke", "revoked"]);
    let tokens = [
        ("a wrong token", "a-token-that-nobody-was-given".into(), Job::Nothing),
        ("a revoked token", revoked, Job::Nothing),
        ("the admin token", ADMIN_TOKEN.into(), Job::Admin),
        ("the read token", READ_TOKEN.into(), Job::Read),
        ("the agent token", AGENT_TOKEN.into(), Job::Agent),
        ("the gate token", GATE_TOKEN.into(), Job::Gate),
        ("another gate's token", format!("other-{GATE_TOKEN}"), Job::Nothing),
        ("a generated admin token", generated("admin", None), Job::Admin),
        ("a generated read token", generated("read", None), Job::Read),
        ("a generated agent token", generated("agent", Some("web")), Job::Agent),
        ("a generated gate token", generated("gate", Some("jobs")), Job::Gate),
        ("another gate's generated token", generated("gate", Some("other")), Job::Nothing),
    ];
    for (who, token, job) in &tokens {
        check(&tidegate, who, ("authorization", &format!("Bearer {token}")), token, *job);
    }
    for (token, job) in [(ADMIN_TOKEN, Job::Admin), (READ_TOKEN, Job::Read)] {
        let cookie = sign_in(&tidegate, token).cookie();
        check(&tidegate, &format!("a session of {token}"), ("cookie", &cookie), &cookie, job);
    }
    check(&tidegate, "a token as a cookie", ("cookie", &format!("tidegate_session={ADMIN_TOKEN}")), "-", Job::Nothing);
    check(&tidegate, "nobody", ("accept", "*/*"), "-", Job::Nothing);
}

fn check(tidegate: &Tidegate, who: &str, header: (&str, &str), secret: &str, job: Job) {
    // Signing out comes last, since it ends the session.
    for &(route, needs) in ROUTES.iter().rev() {
        let name = if route.contains("/gates/") { "jobs" } else { "web" };
        let filled = route.replace("{name}", name).replace("{path}", "styles/base.css").replace("{token}", secret);
        let body = match needs {
            Job::Nothing => format!("token={READ_TOKEN}"),
            Job::Agent => r#"{"instance": "a", "seq": 1, "window_ms": 1000}"#.into(),
            _ => "{}".into(),
        };
        let reply = send(tidegate, &filled.replace("{suffix}", "compact/reports"), &[header], &body);

        let what = format!("{route} with {who}: {} {}", reply.status, reply.body);
        if needs == Job::Nothing || needs == job || (needs, job) == (Job::Read, Job::Admin) {
            // An empty body or an unknown token's name may be refused, but only once the caller is let in.
            let allowed: &[u16] = if route.starts_with("GET") { &[200] } else { &[200, 303, 404, 409, 422] };
            assert!(allowed.contains(&reply.status), "{what}");
        } else {
            assert!([401, 403].contains(&reply.status), "{what}");
            let refusal: Value = serde_json::from_str(&reply.body).unwrap();
            assert_eq!(Vec::from_iter(refusal.as_object().unwrap().keys()), ["error"], "{what}");
        }
    }
}

#[test]
fn nothing_is_learned_without_a_credential() {
    let tidegate = serve(&config(""));
    let unknown = ["GET /nowhere", "GET /v1/services/nobody", "GET /services/nobody", "GET /assets/../Cargo.toml"];
    for (route, for_admin) in unknown.map(|route| (route, 404)).into_iter().chain([("DELETE /v1/services", 405)]) {
        assert_eq!(send(&tidegate, route, &[], "").status, 401, "{route}");
        assert_eq!(with_token(&tidegate, route, ADMIN_TOKEN, "").status, for_admin, "{route}");
    }
    for page in ["/services/web", "/services/nobody"] {
        let reply = send(&tidegate, &format!("GET {page}"), &[("accept", "text/html,*/*")], "");
        assert_eq!((reply.status, reply.header("location")), (303, &*format!("/login?next={page}")));
    }
}

#[test]
fn pages_have_a_strict_policy_and_echo_no_markup() {
    let tidegate = serve(&config(""));
    for page in ["/", "/login?next=%22%3E%3Cb%3E", "/services/%22%3E%3Cb%3E", "/gates/%3Cb%3E"] {
        let reply = with_token(&tidegate, &format!("GET {page}"), READ_TOKEN, "");
        let policy = reply.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none'") && policy.contains("frame-ancestors 'none'"), "{policy}");
        assert!(!policy.contains("unsafe") && !policy.contains('*'), "{policy}");
        assert_eq!((reply.header("cache-control"), reply.header("x-content-type-options")), ("no-store", "nosniff"));
        assert!(reply.body.starts_with("<!doctype html>") && !reply.body.contains("<b>"), "{}", reply.body);
    }
}

#[test]
fn every_asset_is_served_and_can_be_cached() {
    let (tidegate, folder) = (serve(""), tidegate_testkit::repository("crates/server/assets"));
    for file in
        ["lib", "pages", "parts", "styles", "vendor"].into_iter().flat_map(|part| folder.join(part).read_dir().unwrap())
    {
        let file = file.unwrap().path();
        if file.extension().is_some_and(|kind| kind == "js" || kind == "css") {
            let route = format!("GET /assets/{}", file.strip_prefix(&folder).unwrap().display());
            let reply = with_token(&tidegate, &route, READ_TOKEN, "");
            assert_eq!(reply.status, 200, "{route}");
            let again = [("authorization", &*format!("Bearer {READ_TOKEN}")), ("if-none-match", reply.header("etag"))];
            assert_eq!(send(&tidegate, &route, &again, "").status, 304, "{route}");
        }
    }
}
