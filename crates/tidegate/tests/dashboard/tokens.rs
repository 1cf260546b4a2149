//! Generated tokens, from the first start on.

use crate::*;
use serde_json::json;
use std::process::Command;
use tidegate_testkit::{Postgres, Signal, eventually, wait_until};

fn reads(tidegate: &Tidegate, token: &str) -> bool {
    with_token(tidegate, "GET /v1/services", token, "").status == 200
}

#[test]
fn a_token_is_created_rotated_and_revoked_with_an_audit_and_no_trace_of_its_secret() {
    let mut tidegate = serve("");
    let first = tidegate.run(&["token", "create", "grafana", "--role", "read"]).trim().to_owned();
    assert!(reads(&tidegate, &first));
    let rotated: Value = serde_json::from_str(&tidegate.run(&["token", "rotate", "grafana", "--json"])).unwrap();
    let second = rotated["token"].as_str().unwrap();
    let cookie = sign_in(&tidegate, second).cookie();
    assert!(!reads(&tidegate, &first) && reads(&tidegate, second));

    let listed = tidegate.run(&["token", "list"]) + &tidegate.run(&["token", "list", "--json"]);
    assert!(listed.contains("grafana  read") && listed.contains("from the environment"), "{listed}");
    let log = tidegate.server().log();
    tidegate.stop(Signal::TERM);
    let database = String::from_utf8_lossy(&std::fs::read(tidegate.folder().join("tidegate.db")).unwrap()).into_owned();
    assert!(database.contains("grafana"));
    for secret in [&first, second, ADMIN_TOKEN, cookie.rsplit('.').nth(1).unwrap()] {
        assert!(![&listed, &log, &database].iter().any(|text| text.contains(secret)), "{secret}");
    }

    tidegate.start();
    assert!(reads(&tidegate, second));
    tidegate.run(&["token", "revoke", "grafana"]);
    assert!(!reads(&tidegate, second));
    let audit = tidegate.get("/v1/audit");
    let audit =
        audit.as_array().unwrap().iter().map(|record| json!([record["actor"], record["action"], record["subject"]]));
    assert_eq!(
        Vec::from_iter(audit),
        ["revoke", "rotate", "create"].map(|action| json!(["admin", action, "token grafana"]))
    );
}

#[test]
fn a_generated_agent_token_feeds_its_own_service() {
    let tidegate = serve(&config(""));
    let token = tidegate.run(&["token", "create", "shop", "--role", "agent", "--for", "web"]);
    let report = r#"{"instance": "a", "seq": 1, "window_ms": 1000, "web": {"first": 2, "waits": [7]}}"#;
    assert_eq!(send(&tidegate, &format!("POST /api/{}/compact/reports", token.trim()), &[], report).status, 200);
    tidegate.wait_for("web", "its requests", PATIENCE, |state| state["totals"]["requests"] == 7);
    assert_eq!(tidegate.service("other")["totals"]["requests"], 0);
}

#[test]
fn what_cannot_be_done_says_why() {
    let tidegate = serve(&config(""));
    create(&tidegate, "taken", "read", None);
    for (arguments, why) in [
        ("create taken --role admin", "already"),
        ("create a/b --role read", "letters, digits"),
        ("create admin --role read", "is for an admin token"),
        ("create new --role read --for web", "cover every service"),
        ("create new --role agent", "--for"),
        ("create new --role agent --for jobs", "no service \"jobs\""),
        ("create new --role gate --for web", "no gate \"web\""),
        ("rotate admin", "change TIDEGATE_ADMIN_TOKEN"),
        ("revoke read", "change TIDEGATE_READ_TOKEN"),
        ("revoke nobody", "no token"),
    ] {
        let output = tidegate.command(&["token"]).args(arguments.split(' ')).output().unwrap();
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(why), "{output:?}");
    }
    for (read_token, why) in [("short", "at least 24"), (ADMIN_TOKEN, "must differ")] {
        let output = tidegate.command(&["serve"]).env("TIDEGATE_READ_TOKEN", read_token).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(why), "{output:?}");
    }
}

#[test]
fn a_lost_admin_token_is_replaced_from_the_environment_and_stays_revoked() {
    let mut tidegate = Tidegate::new(BINARY, "");
    let mut on_a_terminal = Command::new(tidegate_testkit::tool("python/bin/python"));
    on_a_terminal.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", BINARY, "serve"]);
    tidegate.start_as(on_a_terminal.current_dir(tidegate.folder()).env_remove("TIDEGATE_ADMIN_TOKEN"));
    let shown = || Some(tidegate.server().log().split_once("TIDEGATE_TOKEN=")?.1.split_once('\r')?.0.to_owned());
    let lost = eventually("the generated token", PATIENCE, shown);
    assert!(with_token(&tidegate, "DELETE /v1/tokens/admin", &lost, "").body.contains("the only admin token"));
    tidegate_testkit::run(Command::new("pkill").args(["-TERM", "-P", &tidegate.server().pid().to_string()]));
    wait_until("the server to stop", PATIENCE, || tidegate.server().log().contains("has stopped"));

    tidegate.start();
    assert!(reads(&tidegate, ADMIN_TOKEN) && !reads(&tidegate, &lost));
    tidegate.stop(Signal::TERM);
    tidegate.start_as(tidegate.command(&["serve"]).env_remove("TIDEGATE_ADMIN_TOKEN"));
    assert!(tidegate.server().log().contains("the API is locked"));
    assert!(![&lost, ADMIN_TOKEN, ""].iter().any(|token| reads(&tidegate, token)));
}

#[test]
fn tokens_and_sessions_hold_on_every_node() {
    let postgres = Postgres::start();
    let [one, two] = [(); 2].map(|()| serve(&config(&format!("database = '{}'", postgres.url()))));
    let token = create(&one, "ops", "admin", None);
    let cookie = sign_in(&one, &token).cookie();
    let has_session = |node| send(node, "GET /v1/server", &[("cookie", &cookie)], "").status == 200;
    wait_until("the other node to know the token", PATIENCE, || reads(&two, &token));
    assert!(has_session(&two));

    two.run(&["token", "revoke", "ops"]);
    assert!(!reads(&two, &token) && !has_session(&two));
    wait_until("the first node to refuse it", PATIENCE, || !reads(&one, &token));
    assert!(!has_session(&one));
}
