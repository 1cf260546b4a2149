use super::*;
use serde_json::{Value, json};
use tempfile::TempDir;

fn programs(read: &str, set: &str, mut settings: Value) -> (Programs, TempDir) {
    let folder = TempDir::new().unwrap();
    settings["read"] = json!(["sh", "-c", read]);
    settings["set"] = json!(["sh", "-c", set, "set", "--to={count}"]);
    settings["dir"] = json!(folder.path());
    (open(&serde_json::from_value(settings).unwrap(), "worker").unwrap(), folder)
}

fn to(count: u32) -> Change {
    Change { count, ..Change::default() }
}

#[tokio::test]
async fn a_count_that_is_set_is_read_back() {
    let (platform, _folder) = programs("cat count", "echo $TIDEGATE_COUNT > count", json!({}));
    for count in [3, 1, 0] {
        platform.set(&to(count)).await.unwrap();
        assert_eq!(platform.read().await.unwrap(), Status { replicas: count, ..Status::default() });
    }
    assert_eq!(platform.probe().await, []);
}

#[tokio::test]
async fn text_from_outside_stays_text() {
    let set = r#"printf '%s|' "$1" "$TIDEGATE_SERVICE" "$TIDEGATE_REMOVE_FIRST" "$TIDEGATE_REASON" > given"#;
    let (platform, folder) = programs("true", set, json!({}));
    let remove_first = vec!["a b".into(), "$(touch x)".into()];
    platform.set(&Change { count: 2, remove_first, reason: "`id`; {count}\0".into() }).await.unwrap();
    let given = std::fs::read_to_string(folder.path().join("given")).unwrap();
    assert_eq!(given, "--to=2|worker|a b\n$(touch x)|`id`; {count} |");
}

#[test]
fn a_report_may_say_more_than_the_count() {
    let status = parse(r#"{"replicas":2,"ready":1,"deploying":true,"members":["a","b"],"other":1}"#).unwrap();
    assert_eq!((status.replicas, status.ready, status.deploying, status.can_choose), (2, Some(1), true, true));
    assert_eq!(status.members[1].id, "b");
    assert_eq!(parse("\u{feff} 4\r\n").unwrap().replicas, 4);
}

#[test]
fn anything_else_is_an_error_and_never_zero() {
    for printed in ["", "-1", "2.5", "3\n4", "null", "{}", "[3]", "4294967296", r#"{"replicas":1,"members":["a\nb"]}"#]
    {
        assert_eq!(parse(printed), None, "{printed}");
    }
}

#[tokio::test]
async fn a_failure_has_its_class_and_words_but_no_secret() {
    let settings = json!({"env": {"CREDENTIAL": "hunter2-hunter2"}});
    let (platform, _folder) = programs("echo $CREDENTIAL", "echo bad $CREDENTIAL >&2; exit {count}", settings);
    let classes = [(1, ErrorKind::Unavailable), (65, ErrorKind::Refused), (66, ErrorKind::NotFound)];
    for (code, kind) in classes.into_iter().chain([(75, ErrorKind::Deploying), (77, ErrorKind::Denied)]) {
        let message = format!("the `set` program ended with exit status: {code} and said \"bad [redacted]\"");
        assert_eq!(platform.set(&to(code)).await, Err(Error::new(kind, message)));
    }
    assert!(platform.read().await.unwrap_err().message.contains("printed \"[redacted]\": it must print a count"));
}

#[tokio::test]
async fn a_program_that_hangs_is_killed_with_its_children() {
    let (platform, folder) = programs("mkfifo pipe; sleep 600 > pipe & wait", "true", json!({"timeout": "3s"}));
    let pipe = folder.path().join("pipe");
    // Reading a pipe ends when its writer has died.
    let reader = std::thread::spawn(move || {
        tidegate_testkit::wait_until("the pipe", 60, || pipe.exists());
        std::fs::read(pipe).unwrap()
    });
    assert!(platform.read().await.unwrap_err().message.contains("`timeout` of 3s"));
    tidegate_testkit::wait_until("the child to end", 60, || reader.is_finished());
}

#[tokio::test]
async fn endless_output_is_refused() {
    let (platform, _folder) = programs("yes", "true", json!({}));
    assert!(platform.read().await.unwrap_err().message.contains("more than 1 MiB"));
}

#[tokio::test]
async fn a_replica_started_in_the_background_stays_and_is_not_waited_for() {
    let set = "touch hold; (while [ -e hold ]; do touch alive; sleep 0.05; done) &";
    let (platform, folder) = programs("true", set, json!({}));
    platform.set(&to(1)).await.unwrap();
    let alive = folder.path().join("alive");
    let _ = std::fs::remove_file(&alive);
    tidegate_testkit::wait_until("a sign of life", 60, || alive.exists());
    std::fs::remove_file(folder.path().join("hold")).unwrap();
}
