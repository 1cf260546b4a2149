//! Ways of reaching a database.

use crate::support::{Database, Reader, Server, fixture, source};
use serde_json::json;
use std::process::Command;
use tidegate_queues::Connections;
use tidegate_testkit::{Daemon, free_port, run, wait_until};

#[test]
fn readers_share_a_connection_and_keep_it_through_errors() {
    let (database, connections) = (Database::postgres(), Connections::default());
    database.sql(&fixture("que-2.4.1.sql"));
    let open = |name: &str| Reader(connections.open(&source(json!({name: {"url": database.url()}}))).unwrap());
    let [que, delayed_job] = ["que", "delayed_job"].map(open);
    let backends = || database.sql("SELECT pid, state FROM pg_stat_activity WHERE application_name = 'tidegate'");
    que.read();
    let first = backends();
    assert!(delayed_job.error().contains("check that `url` names the database"));
    assert_eq!(delayed_job.advise(), [""; 0]);
    que.read();
    assert_eq!((backends(), first.lines().count(), first.ends_with("|idle")), (first.clone(), 1, true));

    database.sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'tidegate'");
    que.read();
    database.sql("REVOKE SELECT ON que_lockers FROM reader");
    assert!(que.error().contains("grant this user SELECT"));
}

#[test]
fn nothing_leaks_through_pgbouncer_to_the_applications_connections() {
    let (database, folder, port) = (Database::postgres(), tempfile::tempdir().unwrap(), free_port());
    let Database::Postgres(postgres) = &database else { unreachable!() };
    database.sql(&fixture("delayed_job-4.1.9.sql"));
    database.sql(&fixture("que-2.4.1.sql"));
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
         unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n",
        postgres.port()
    );
    std::fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
    // It refuses to run as root.
    let as_user = (run(Command::new("id").arg("-u")).trim() == "0").then_some("--user=nobody");
    run(Command::new("chmod").args(["-R", "a+rX"]).arg(folder.path()));
    let _pgbouncer =
        Daemon::spawn(Command::new("/usr/sbin/pgbouncer").args(as_user).arg(folder.path().join("pgbouncer.ini")));
    wait_until("PgBouncer to listen", 60, || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());

    let (url, now) = (format!("postgres://postgres@127.0.0.1:{port}/postgres"), 1_799_089_003.0);
    let state = "SELECT (SELECT string_agg(setting, ' ' ORDER BY name) FROM pg_settings WHERE name <> 'application_name'), \
        (SELECT count(*) FROM pg_prepared_statements)";
    let application_state = || run(Command::new("psql").args([&url, "-XAtc", state]));
    let before = application_state();
    for name in ["que", "delayed_job", "que"] {
        let read = |url: &str| Reader::open(json!({name: {"url": url}})).read_at(now);
        assert_eq!(read(&url), read(&database.url()));
    }
    assert_eq!(application_state(), before);
}

#[test]
fn sslmode_require_encrypts_without_verifying_as_libpq_does() {
    let database = Database::postgres();
    let query = "SELECT count(*) FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl";
    let reader =
        |mode| Reader::open(json!({"sql": {"url": format!("{}?sslmode={mode}", database.url()), "query": query}}));
    reader("require").error();
    let folder = database.sql("SHOW data_directory");
    let request =
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=db -keyout server.key -out server.crt";
    run(Command::new("openssl").args(request.split(' ')).current_dir(&folder));
    run(Command::new("chown").args(["--reference=.", "server.key", "server.crt"]).current_dir(&folder));
    database.sql("ALTER SYSTEM SET ssl = on");
    database.sql("SELECT pg_reload_conf()");
    assert_eq!(reader("require").wait_for("TLS", |_| true).queues["default"].waiting, Some(1));
    assert!(reader("verify-full").error().contains("certificate"));
}

#[test]
fn a_missing_sqlite_file_is_an_error_and_is_not_created() {
    let database = Database::sqlite();
    let Database::Sqlite(folder) = &database else { unreachable!() };
    assert!(Reader::open(json!({"delayed_job": {"url": database.url() + "?mode=rwc"}})).error().contains("jobs.db"));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_server_that_is_no_database_fails_the_read() {
    let server = Server::start();
    server.reply(400, "x".repeat(1 << 20));
    for url in ["postgres://app@HOST/jobs", "postgres://app@HOST/jobs?sslmode=disable", "mysql://app@HOST/jobs"] {
        let url = url.replace("HOST", &format!("127.0.0.1:{}", server.port));
        let error = Reader::open(json!({"delayed_job": {"url": url}})).error();
        assert!(error.starts_with("cannot read localhost:"), "{error}");
    }
}
