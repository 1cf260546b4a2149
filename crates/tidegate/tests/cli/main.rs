//! The commands that need no server, and the manners of all of them.

use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::process::{Output, Stdio};
use tidegate_testkit::{Redis, Signal, Tidegate, free_port, http, wait_until};

const TIDEGATE: &str = env!("CARGO_BIN_EXE_tidegate");
const WORKER: &str = "[service.worker]\nkind = \"worker\"\nmax_wait = \"30s\"\nmin = 0\nmax = 10\n";
const LINES: &str = r#"{"at":1799020812,"replicas":0,"waiting":120,"wait_ms":8500}
{"at":1799020813.5,"replicas":2}
"#;

fn decide(input: &str) -> Output {
    let tidegate = Tidegate::new(TIDEGATE, WORKER);
    let file = tidegate.folder().join("input");
    std::fs::write(&file, input).unwrap();
    tidegate.command(&["decide", "worker"]).stdin(std::fs::File::open(file).unwrap()).output().unwrap()
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

#[test]
fn decide_answers_each_line_before_it_reads_the_next() {
    let tidegate = Tidegate::new(TIDEGATE, WORKER);
    let mut child =
        tidegate.command(&["decide", "worker"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut ask = |line| {
        writeln!(child.stdin.as_mut().unwrap(), "{line}").unwrap();
        answers.next().unwrap().unwrap()
    };
    let [woken, held] = [0, 1].map(|index| ask(LINES.lines().nth(index).unwrap()));
    assert!(woken.starts_with(r#"{"at":1799020812,"target":"#) && woken.contains("120 waiting"), "{woken}");
    assert!(held.starts_with(r#"{"at":1799020813.5,"target":2,"reason":""#), "{held}");
    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn decide_reads_a_file_as_editors_save_it() {
    let clean = decide(LINES);
    for saved in [
        format!("\u{feff}{LINES}"),
        LINES.replace('\n', "\r\n"),
        LINES.replace('\n', "\n \n"),
        LINES.trim().into(),
        LINES.to_uppercase(),
        LINES.replace(":120,", ":120.0,"),
    ] {
        assert_eq!(decide(&saved), clean, "{saved:?}");
    }
}

#[test]
fn decide_stops_at_a_bad_line_and_names_it() {
    let long = "x".repeat(2 << 20);
    let faults = [
        (r#"{"at":1799020814}"#, "missing key `replicas`"),
        (r#"{"at":1799020814,"replicas":1,"waiting":"n/a"}"#, "waiting: invalid type"),
        (r#"{"at":1799020814000,"replicas":1}"#, "not milliseconds"),
        (r#"{"at":1799020814,"replicas":1,"wait_ms":-1}"#, "`wait_ms`"),
        ("at,replicas", "one JSON object"),
        (&long, "longer than 1 MiB"),
    ];
    for (line, words) in faults {
        let Output { status, stdout, stderr } = decide(&format!("{LINES}{line}\n"));
        assert_eq!((status.code(), text(&stdout).lines().count()), (Some(1), 2));
        assert!(text(&stderr).contains("line 3") && text(&stderr).contains(words), "{}", text(&stderr));
    }
}

#[test]
fn decide_warns_once_of_a_misspelt_field_and_of_lines_out_of_order() {
    let input: String =
        [3, 2, 1].map(|at| format!("{{\"at\":{at},\"replicas\":1,\"wating\":9,\"target\":1}}\n")).concat();
    let Output { status, stdout, stderr } = decide(&input);
    assert_eq!((status.code(), text(&stdout).lines().count()), (Some(0), 3));
    let warnings: Vec<_> = text(&stderr).lines().collect();
    std::assert_matches!(warnings[..], [a, b] if a.contains("`wating`") && b.contains("oldest first"), "{warnings:?}");
}

#[test]
fn the_config_may_be_named_before_the_command_and_must_be_utf_8() {
    let tidegate = Tidegate::new(TIDEGATE, "");
    std::fs::write(tidegate.folder().join("other.toml"), WORKER).unwrap();
    for flag in [&["--config", "other.toml"][..], &["--config=other.toml"]] {
        assert_eq!(tidegate.run(&[flag, &["check", "--offline"]].concat()), "other.toml is valid, with 1 service\n");
    }
    std::fs::write(tidegate.folder().join("tidegate.toml"), b"\xff\xfe#\0").unwrap();
    assert!(text(&tidegate.command(&["check"]).output().unwrap().stderr).contains("it is not UTF-8"));
}

#[test]
fn check_says_what_it_found_and_changes_nothing() {
    let redis = Redis::start();
    redis.enqueue_sidekiq("default", 3);
    let rest = format!(
        "source.sidekiq = {{ url = \"{}\" }}\nplatform.local = {{ command = [\"touch\", \"ran\"] }}",
        redis.url()
    );
    let tidegate = Tidegate::new(TIDEGATE, &format!("{WORKER}{rest}"));
    let said = tidegate.run(&["check"]);
    assert!(said.contains("3 waiting") && said.contains("25 s grace period"), "{said}");
    assert_eq!(std::fs::read_dir(tidegate.folder()).unwrap().count(), 1);
}

#[test]
fn check_fails_on_a_store_or_a_program_that_is_not_there() {
    let source = format!("source.sidekiq = {{ url = \"redis://:hunter2@127.0.0.1:{}\" }}", free_port());
    let tidegate =
        Tidegate::new(TIDEGATE, &format!("{WORKER}{source}\nplatform.local = {{ command = [\"no-such-program\"] }}"));
    let Output { status, stdout, .. } = tidegate.command(&["check"]).output().unwrap();
    let said = text(&stdout);
    assert_eq!((status.code(), said.matches("  error  ").count()), (Some(1), 2), "{said}");
    assert!(said.contains("no-such-program") && !said.contains("hunter2"), "{said}");
}

#[test]
fn check_says_when_a_redis_may_not_speak_tls() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let source = format!("source.sidekiq.url = \"rediss://{}\"", silent.local_addr().unwrap());
    let said = Tidegate::new(TIDEGATE, &format!("{WORKER}{source}")).command(&["check"]).output().unwrap().stdout;
    assert!(text(&said).contains("start `url` with redis://"), "{}", text(&said));
}

#[test]
fn without_an_admin_token_the_api_is_locked_and_the_log_says_what_to_set() {
    let mut tidegate = Tidegate::new(TIDEGATE, WORKER);
    tidegate.start_as(tidegate.command(&["serve", "--log-format", "json"]).env_remove("TIDEGATE_ADMIN_TOKEN"));
    assert_eq!(http().get(tidegate.url() + "/v1/services").call().unwrap().status(), 401);
    assert!(tidegate.stop(Signal::TERM).success());
    let lines: Vec<Value> = tidegate.server().log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"].as_str().unwrap().contains("set TIDEGATE_ADMIN_TOKEN")));
}

#[test]
fn status_lists_the_services_and_says_how_to_reach_a_server() {
    let mut tidegate = Tidegate::new(TIDEGATE, WORKER);
    assert!(text(&tidegate.command(&["status"]).output().unwrap().stderr).contains("set TIDEGATE_URL"));
    tidegate.start();
    assert!(tidegate.run(&["status"]).lines().nth(1).unwrap().starts_with("worker "));
    let refused = tidegate.command(&["status"]).env("TIDEGATE_TOKEN", "wrong").output().unwrap();
    assert!(text(&refused.stderr).contains("check TIDEGATE_TOKEN"));
    for (url, words) in [("127.0.0.1:1".into(), "start with http://"), (tidegate.url() + "/api/x", "the agents' URL")] {
        let said = tidegate.command(&["status"]).env("TIDEGATE_URL", url).output().unwrap().stderr;
        assert!(text(&said).contains(words), "{}", text(&said));
    }
}

#[test]
fn status_says_what_is_wrong() {
    let redis = Redis::start();
    let tidegate = Tidegate::serve(TIDEGATE, &format!("{WORKER}source.sidekiq.url = \"{}\"", redis.url()));
    wait_until("a warning", 60, || tidegate.run(&["status"]).contains("\nwarning: worker: Redis has none of"));
}

#[test]
fn every_command_has_help_with_an_example() {
    fn visit(tidegate: &Tidegate, command: &[&str]) -> usize {
        let help = tidegate.run(&[command, &["--help"]].concat());
        assert!(help.contains("Example"), "tidegate {command:?}");
        let listed = help.split("Commands:\n").nth(1).unwrap_or_default().lines().take_while(|line| !line.is_empty());
        let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        1 + names
            .filter(|name| *name != "help")
            .map(|name| visit(tidegate, &[command, &[name]].concat()))
            .sum::<usize>()
    }
    assert!(visit(&Tidegate::new(TIDEGATE, ""), &[]) > 25);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let tidegate = Tidegate::new(TIDEGATE, WORKER);
    for command in [&["schema"][..], &["completions", "zsh"], &["check"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let Output { status, stderr, .. } = tidegate.command(command).stdout(writer).output().unwrap();
        assert_eq!((status.code(), text(&stderr)), (Some(0), ""), "{command:?}");
    }
}
