use crate::server::{HANG, Server, TOKEN, answer};
use crate::*;
use tidegate_agent::Protocol;
use tidegate_testkit::{eventually, wait_until};
use tidegate_wire::histogram::Histogram;
use tidegate_wire::stock::{Metric, v2, v3};

const SELDOM: Duration = Duration::from_secs(300);

fn record(agent: &Agent, count: u64, wait_ms: u64) {
    (0..count).for_each(|_| drop(agent.meter().begin(Some(waited(wait_ms).as_bytes()), None)));
}

#[test]
fn it_says_that_it_starts_and_registers_at_once() {
    let server = Server::up();
    let (builder, lines) = quick_agent(&server.url());
    let _agent = builder.report_interval(SELDOM).framework("axum 0.8").start();
    let report = eventually("a report", 60, || server.reports().pop());
    assert_eq!((&*report.replica, report.pid), ("web.1", Some(std::process::id())));
    assert_eq!(report.software.agent.unwrap(), concat!("tidegate-agent ", env!("CARGO_PKG_VERSION")));
    assert!(report.software.runtime.unwrap().starts_with("rust 1."));
    assert_eq!(report.software.framework.unwrap(), "axum 0.8");
    let [line] = &lines.at(Level::Info)[..] else { panic!() };
    assert!(line.starts_with("Reporter starting, will report every 300 seconds to 127.0.0.1:"), "{line}");
    assert!(lines.at(Level::Debug).is_empty());
}

#[test]
fn a_late_request_is_reported_without_waiting_for_the_interval() {
    let server = Server::up();
    let agent = quick_agent(&server.url()).0.report_interval(SELDOM).start();
    agent.meter();
    wait_until("the registration", 60, || server.reports().iter().any(|report| report.web.is_some()));
    record(&agent, 10, 5);
    std::thread::sleep(Duration::from_millis(400));
    assert_eq!(server.requests(), 0);
    record(&agent, 1, 70_000);
    wait_until("the late request", 60, || server.requests() == 11);
}

#[test]
fn stopping_flushes_and_dropping_leaves_the_reporter_running() {
    let server = Server::up();
    let agent = quick_agent(&server.url()).0.report_interval(SELDOM).start();
    record(&agent, 3, 5);
    agent.shutdown();
    wait_until("the last report", 60, || server.requests() == 3 && server.reports().pop().unwrap().last);

    let server = Server::up();
    let meter = quick_agent(&server.url()).0.start().meter();
    drop(meter.begin(None, None));
    wait_until("a report after the drop", 60, || server.requests() == 1);
}

#[test]
fn no_failure_ends_the_reporter_or_loses_or_repeats_a_request() {
    let server = Server::down();
    let (builder, lines) = quick_agent(&server.url());
    let agent = builder.start();
    record(&agent, 100, 5);
    wait_until("a refused connection", 60, || !lines.at(Level::Warn).is_empty());
    server.listen();

    let (huge, cut_short) = (answer(200, &"[".repeat(5_000_000)), answer(200, "12345").replace("12345", "1"));
    let wrong_type = answer(200, r#"{"max_wait_ms":"soon"}"#);
    let answers = [
        "",
        "\0\u{1}no HTTP\r\n\r\n",
        HANG,
        &answer(500, ""),
        &answer(401, ""),
        &answer(308, ""),
        &huge,
        &cut_short,
        &wrong_type,
    ];
    for (round, bad) in (2..).zip(answers) {
        server.answer_with(bad);
        let before = server.posts().len();
        record(&agent, 100, 5);
        // The first of them may have been under way with the previous answer.
        wait_until("a bad answer", 60, || server.posts().len() > before + usize::from(bad != HANG));
        server.answer_with(&answer(200, "{}"));
        wait_until("every request", 60, || server.requests() == round * 100);
    }
    let reports = server.reports();
    assert!(reports.iter().zip(0..).all(|(report, seq)| report.seq == seq) && server.posts().len() > reports.len());
    assert!(lines.at(Level::Warn).iter().any(|line| line.contains("check the token")));
    assert!(lines.0.lock().unwrap().iter().all(|(_, line)| !line.contains(TOKEN)));
}

#[test]
fn https_needs_no_provider_from_the_application_and_checks_the_certificate() {
    let (folder, port) = (tempfile::TempDir::new().unwrap(), tidegate_testkit::free_port());
    let openssl = |arguments: &str| {
        let mut command = std::process::Command::new("openssl");
        command.args(arguments.split(' ')).current_dir(folder.path());
        command
    };
    tidegate_testkit::run(&mut openssl("req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key -out cert"));
    let _server = tidegate_testkit::Daemon::spawn(&mut openssl(&format!(
        "s_server -www -key key -cert cert -accept 127.0.0.1:{port}"
    )));
    let (builder, lines) = quick_agent(&format!("https://127.0.0.1:{port}/api/{TOKEN}"));
    let _agent = builder.start();
    wait_until("a refused certificate", 60, || lines.at(Level::Warn).iter().any(|line| line.contains("certificate")));
}

#[test]
fn a_refused_report_is_not_resent_and_a_panicking_logger_is_survived() {
    let server = Server::up();
    server.answer_with(&answer(400, ""));
    let _agent = quick_agent(&server.url()).0.logger(|_, _| panic!("a closed pipe")).start();
    server.next("a third report", |report| report.seq >= 2);
    let posts = server.posts().len();
    assert!(server.reports().len() >= posts);
}

#[test]
fn a_report_of_waits_of_every_length_is_small_and_accurate() {
    let server = Server::up();
    let agent = quick_agent(&server.url()).0.report_interval(SELDOM).start();
    let mut waits: Vec<u64> = (0..100_000)
        .map(|step| waited(500_000_f64.powf(f64::from(step) / 1e5) as u64))
        .map(|header| agent.meter().begin(Some(header.as_bytes()), None).queue_time().unwrap().as_millis() as u64)
        .collect();
    waits.sort();
    agent.shutdown();
    wait_until("every request", 60, || server.requests() == 100_000);
    assert!(server.posts().iter().all(|(_, body)| body.len() <= 2000));
    let histogram: Histogram =
        server.reports().iter().flat_map(|report| &report.web).flat_map(|web| web.waits()).collect();
    for percent in 1..=100 {
        let exact = waits[usize::from(percent) * 1000 - 1];
        assert!(histogram.percentile(percent).unwrap().abs_diff(exact) * 50 <= exact, "p{percent}");
    }
}

#[test]
fn it_speaks_v2() {
    let server = Server::up();
    let agent = quick_agent(&server.url()).0.protocol(Protocol::V2).replica("my web").start();
    record(&agent, 5, 100_000);
    let rows = || {
        let mut waits = Vec::new();
        for (path, body) in server.posts().into_iter().skip(1) {
            assert!(path.starts_with(&format!("/v2/reports?dyno=my%20web&pid={}&", std::process::id())), "{path}");
            assert!(body.lines().all(|line| line.ends_with(",,")), "{body}");
            v2::read(body.as_bytes(), |row| waits.push(row.unwrap().value / 100_000)).unwrap();
        }
        waits
    };
    wait_until("five rows", 60, || rows() == [1; 5]);
    let (path, body) = &server.posts()[0];
    assert!(path == "/registrations" && body.starts_with(r#"{"registration":{"dyno":"my web","pid":"#), "{body}");
}

#[test]
fn it_speaks_v3() {
    let server = Server::up();
    let agent = quick_agent(&server.url()).0.protocol(Protocol::V3).start();
    record(&agent, 5, 100_000);
    let _in_flight = agent.meter().begin(None, None);
    wait_until("five queue times, six application times and full use", 60, || {
        let mut rows = Vec::new();
        for (path, body) in server.posts() {
            let header =
                v3::read(body.as_bytes(), |row| rows.push(row.map(|row| (row.metric, row.value)).unwrap())).unwrap();
            assert_eq!((&*path, &*header.container), ("/v3/reports", "web.1"));
        }
        let count = |wanted| rows.iter().filter(|(metric, _)| *metric == wanted).count();
        (count(Metric::QueueTime), count(Metric::AppTime)) == (5, 6) && rows.contains(&(Metric::Utilization, 100))
    });
}

#[test]
fn development_mode_logs_instead_of_sending() {
    let server = Server::up();
    let (builder, lines) = quick_agent(&server.url());
    let agent = builder.development(true).quiet(true).start();
    assert!(agent.meter().begin(None, None).queue_time().unwrap() < Duration::from_secs(1));
    wait_until("a logged report", 60, || lines.at(Level::Debug).iter().any(|line| line.contains("dev.1")));
    assert!(lines.at(Level::Debug).iter().any(|line| line.starts_with("Request with queue_time=")));
    assert!(server.posts().is_empty() && lines.at(Level::Info).is_empty());
}

/// The environment cannot safely be changed in a running test, so this one runs itself again without it.
#[test]
fn without_a_url_it_says_once_why_it_is_off() {
    if std::env::var_os("WITHOUT_SETTINGS").is_some() {
        tracing_subscriber::fmt::init();
        let agent = Agent::from_env();
        record(&agent, 3, 5);
        return assert!(!agent.is_running());
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.args(["without_a_url", "--nocapture"]).env_clear().envs([("WITHOUT_SETTINGS", "1"), ("RUST_LOG", "info")]);
    let output = tidegate_testkit::run(&mut again);
    assert_eq!(output.matches("Reporter not started: TIDEGATE_AGENT_URL is not set").count(), 1, "{output}");
}
