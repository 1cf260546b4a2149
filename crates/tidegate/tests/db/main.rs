//! `tidegate db`, beside a running server.

mod formats;

use tidegate_testkit::{Postgres, Tidegate, http, now, wait_until};

const CONFIG: &str = r#"
[service.web]
kind = "web"
max_wait = "250ms"
max = 4
source.agent = { token = "an-agent-token-for-tests-only" }
"#;

fn refusal(tidegate: &Tidegate, arguments: &[&str]) -> String {
    let output = tidegate.command(arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_backup_of_a_running_server_restores_into_postgres() {
    let (tidegate, postgres) = (Tidegate::serve(env!("CARGO_BIN_EXE_tidegate"), CONFIG), Postgres::start());
    let export = || String::from_utf8(tidegate.command(&["export", "web"]).output().unwrap().stdout).unwrap();
    let reports = format!("{}/api/an-agent-token-for-tests-only/v2/reports?dyno=web.1&pid=1", tidegate.url());
    assert!(http().post(reports).send(format!("{:.0},3,,\n", now())).unwrap().status().is_success());
    wait_until("some history", 60, || export().lines().count() >= 2);
    let before = export();
    tidegate.run(&["db", "backup", "saved.db"]);
    assert!(refusal(&tidegate, &["db", "backup", "saved.db"]).contains("saved.db already holds data"));

    tidegate.run(&["db", "copy", "sqlite:saved.db", &postgres.url()]);
    assert!(refusal(&tidegate, &["db", "copy", "sqlite:saved.db", &postgres.url()]).contains("already holds data"));
    tidegate.write_config(&format!("database = \"{}\"\n{CONFIG}", postgres.url()));
    assert!(export().starts_with(&before));
}

#[test]
fn a_missing_source_creates_nothing() {
    let tidegate = Tidegate::new(env!("CARGO_BIN_EXE_tidegate"), CONFIG);
    assert!(refusal(&tidegate, &["db", "backup", "saved.db"]).contains("tidegate.db holds no tidegate data"));
    assert_eq!(std::fs::read_dir(tidegate.folder()).unwrap().count(), 1);
}
