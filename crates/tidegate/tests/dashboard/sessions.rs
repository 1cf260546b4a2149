//! Signing in and out, and what a cookie may do.

use crate::*;
use tidegate_testkit::Signal;

fn status(tidegate: &Tidegate, cookie: &str) -> u16 {
    send(tidegate, "GET /v1/services", &[("cookie", cookie)], "").status
}

#[test]
fn a_cookie_is_safe_and_outlasts_a_restart_but_not_signing_out() {
    let mut tidegate = serve("");
    let reply = sign_in(&tidegate, ADMIN_TOKEN);
    assert!(reply.header("set-cookie").ends_with("; HttpOnly; SameSite=Lax") && !reply.cookie().contains(ADMIN_TOKEN));
    for https in [("x-forwarded-proto", "https"), ("origin", &tidegate.url().replace("http", "https"))] {
        let reply = send(&tidegate, "POST /login", &[https], &format!("token={ADMIN_TOKEN}"));
        assert!(reply.header("set-cookie").ends_with("; Secure"), "{https:?}");
    }

    let (cookie, other) = (reply.cookie(), sign_in(&tidegate, ADMIN_TOKEN).cookie());
    tidegate.stop(Signal::TERM);
    tidegate.start();
    assert_eq!(status(&tidegate, &cookie), 200);
    assert!(send(&tidegate, "POST /logout", &[("cookie", &cookie)], "").header("set-cookie").contains("Max-Age=0"));
    assert_eq!((status(&tidegate, &cookie), status(&tidegate, &other)), (401, 200));
}

#[test]
fn a_session_ends_with_the_token_behind_it() {
    let mut tidegate = serve("");
    for command in ["rotate", "revoke"] {
        let cookie = sign_in(&tidegate, &create(&tidegate, command, "read", None)).cookie();
        assert_eq!(status(&tidegate, &cookie), 200);
        tidegate.run(&["token", command, command]);
        assert_eq!(status(&tidegate, &cookie), 401, "{command}");
    }
    let cookie = sign_in(&tidegate, READ_TOKEN).cookie();
    tidegate.stop(Signal::TERM);
    tidegate = tidegate.env("TIDEGATE_READ_TOKEN", "a-newer-read-token-for-tests");
    tidegate.start();
    assert_eq!(status(&tidegate, &cookie), 401);
}

#[test]
fn another_site_can_change_nothing() {
    let tidegate = serve(&config(""));
    let cookie = sign_in(&tidegate, ADMIN_TOKEN).cookie();
    let elsewhere = [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ];
    for header in elsewhere {
        for route in ["POST /v1/pause", "DELETE /v1/services/web/pin", "POST /logout", "POST /login"] {
            let reply = send(&tidegate, route, &[("cookie", &cookie), header], &format!("token={ADMIN_TOKEN}"));
            assert_eq!(reply.status, 403, "{route} with {header:?}");
        }
    }
    assert_eq!(tidegate.get("/v1/audit"), serde_json::json!([]));
    assert_eq!(send(&tidegate, "POST /v1/pause", &[("cookie", &cookie), ("origin", &tidegate.url())], "").status, 200);
}

#[test]
fn wrong_tokens_are_limited_and_never_keep_a_right_one_out() {
    let tidegate = serve(&config(""));
    for token in [AGENT_TOKEN, GATE_TOKEN, ""] {
        let reply = sign_in(&tidegate, token);
        assert_eq!((reply.status, reply.header("set-cookie")), (401, ""), "{token}");
    }
    let limited = (0..100).map(|_| sign_in(&tidegate, "wrong")).find(|reply| reply.status == 429).unwrap();
    assert_eq!(limited.header("retry-after"), "6");
    assert!((0..1000).any(|_| with_token(&tidegate, "GET /v1/services", "wrong", "").status == 429));

    assert_eq!(status(&tidegate, &sign_in(&tidegate, ADMIN_TOKEN).cookie()), 200);
    assert_eq!(with_token(&tidegate, "GET /v1/services", READ_TOKEN, "").status, 200);
}
