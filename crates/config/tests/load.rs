//! Files as people write them, and what they are told.

use tidegate_config::{Config, Origin};
use tidegate_platforms::PlatformConfig;
use tidegate_platforms::local::StopSignal;

const TOKEN: &str = "0123456789abcdefghijklmn";

const WHOLE: &str = r#"
[server]
listen = "127.0.0.1:7700"

[service.web]
kind = "web"
max_wait = "250ms"
min = 2
max = 20
source.agent = { token = "${AGENT_TOKEN}" }
platform.heroku = { app = "shop", process = "web", token = "${HEROKU_API_KEY}" }

[service.worker]
kind = "worker"
max_wait = "30s"
min = 0
max = 10
queues = ["default", "mail*"]
source.sidekiq = { url = "${REDIS_URL}" }
source.agent = { token = "${AGENT_TOKEN}" }
platform.local = { command = ["bundle", "exec", "sidekiq"] }

[gate.jobs]
clusters = ["blue", "green"]
token = "${GATE_TOKEN}"
"#;

fn environment(name: &str) -> Option<String> {
    match name {
        "REDIS_URL" => Some("redis://:hunter2hunter2@127.0.0.1".into()),
        "AGENT_TOKEN" | "GATE_TOKEN" | "HEROKU_API_KEY" => Some(format!("{TOKEN}{name}")),
        _ => None,
    }
}

fn parse(text: &str) -> Result<Config, String> {
    Config::parse("tidegate.toml", text, &environment).map_err(|error| error.to_string())
}

fn worker(name: &str, more: &str) -> String {
    format!("[service.{name}]\nkind = \"worker\"\nmax_wait = \"30s\"\nmax = 5\n{more}\n")
}

#[track_caller]
fn assert_refused(text: &str, line: usize, words: &[&str]) {
    let message = parse(text).expect_err(text);
    assert!(message.contains(&format!("--> tidegate.toml:{line}:")), "{message}");
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn a_whole_file_loads_with_its_defaults() {
    let config = parse(WHOLE).unwrap();
    let worker = config.service("worker").unwrap();
    assert_eq!((worker.fallback, worker.objective, worker.dry_run, worker.interruptible), (1, 0.99, false, false));
    assert_eq!(worker.source.agent.as_ref().unwrap().token.expose(), format!("{TOKEN}AGENT_TOKEN"));
    assert_eq!(worker.source.reader.as_ref().unwrap().name(), "sidekiq");
    assert_eq!(["mailers", "default", "low"].map(|queue| worker.queues.claims(queue)), [true, true, false]);
    assert_eq!(config.server.database.expose(), "sqlite:tidegate.db");
    assert!(!format!("{config:?}").contains(TOKEN));
    assert!(config.service("wroker").unwrap_err().to_string().ends_with("did you mean `worker`?"));
}

#[test]
fn a_file_as_editors_save_it_loads_the_same() {
    for saved in
        [format!("\u{feff}{WHOLE}"), WHOLE.replace('\n', "\r\n"), WHOLE.replace('\n', "\n\n"), WHOLE.trim().into()]
    {
        assert_eq!(parse(&saved), parse(WHOLE));
    }
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_text() {
    let both = |name: &str| Some(name.to_lowercase());
    assert_eq!(Origin::find(Some("a".into()), &both), Origin::File("a".into()));
    assert_eq!(Origin::find(None, &both), Origin::File("tidegate_config".into()));
    assert_eq!(Origin::find(None, &|name| name.ends_with("TEXT").then(|| "x".into())), Origin::Text("x".into()));
    assert_eq!(Origin::find(None, &|_| None), Origin::File("tidegate.toml".into()));
}

#[test]
fn the_server_is_private_unless_a_platform_gives_a_port() {
    let (unset, set) = (parse("").unwrap().server, parse(WHOLE).unwrap().server);
    assert_eq!(unset.address(&|_| None), "127.0.0.1:7700");
    assert_eq!(unset.address(&|_| Some("5000".into())), "0.0.0.0:5000");
    assert_eq!(set.address(&|_| Some("5000".into())), "127.0.0.1:7700");
}

#[test]
fn a_misspelt_key_is_pointed_at() {
    let expected = "\
tidegate.toml is not valid

error: unknown key `max_wiat`
 --> tidegate.toml:3:1
  |
3 | max_wiat = \"30s\"
  | ^^^^^^^^
  |
  = help: did you mean `max_wait`?";
    assert_eq!(parse(&worker("a", "").replace("max_wait", "max_wiat")), Err(expected.into()));
}

#[test]
fn each_mistake_in_a_service_names_its_line_and_its_cure() {
    let mistakes: [(&str, &[&str]); _] = [
        ("source.sidekick = { url = \"redis://x\" }", &["`sidekick`", "did you mean `sidekiq`?"]),
        ("source.sidekiq = { uri = \"redis://x\" }", &["did you mean `url`?"]),
        ("source = { sidekiq = { url = \"redis://x\" }, rq = { url = \"redis://x\" } }", &["one queue store"]),
        ("platform.herok = {}", &["did you mean `heroku`?"]),
        ("rule = \"Auto\"", &["did you mean `auto`?"]),
        ("rule.backlog = { per_replica = 0 }", &["per_replica"]),
        ("boot = 30", &["no unit", "\"30s\""]),
        ("boot = \"30\"", &["no unit"]),
        ("min = 6", &["`min` (6) is above `max` (5)"]),
        ("min = -1", &["a whole number, 0 or more"]),
        ("objective = 99", &["write 0.99 for 99%"]),
        ("queues = \"default\"", &["expected a list", "[\"one\", \"two\"]"]),
        ("min = \"2\"", &["without quotes"]),
        ("source.sidekiq = \"${REDIS_URL}\"", &["expected a table, not a string", "in braces"]),
        ("platform = \"heroku\"", &["needs settings", "platform.heroku = {"]),
        ("source.agent = { token = \"$A_LONG_NAME_FOR_THE_AGENT_TOKEN\" }", &["write ${NAME}"]),
        ("boot = “30s”", &["U+201C"]),
        ("boot =\u{a0}\"30s\"", &["U+00A0"]),
        (
            "rule.band = { low = \"1s\", high = \"5s\" }\nsource.resque.url = \"redis://x\"",
            &["use `auto` or `backlog`"],
        ),
        ("queues = []", &["no queue"]),
        (&format!("queues = [\"{}\"]", "q".repeat(257)), &["up to 1000 names of 256 bytes"]),
        (&format!("queues = {:?}", Vec::from_iter((0..1001).map(|n| format!("q{n}")))), &["up to 1000 names"]),
        ("protect = [\"live\"]", &["no other service `live`"]),
        ("uses = { db = 1 }", &["no budget `db`"]),
        ("gate = { name = \"jobs\", cluster = \"blue\" }", &["no gate `jobs`"]),
        ("source.agent = { token = \"short\" }", &["at least 24"]),
        ("source.agent = { token = \"${NOPE}\" }", &["NOPE is not set"]),
        ("platform.local = { command = [] }", &["command"]),
    ];
    for (line, words) in mistakes {
        assert_refused(&worker("a", line), 5, words);
    }
    assert_refused("[service.a]\nkind = \"web\"\nmax = 2", 1, &["missing key `max_wait`"]);
    assert_refused("[service.a]\nkind = \"web\"\nmax_wait = \"1s\"", 1, &["missing key `max`"]);
    assert_refused(&worker("a", "min = 0").replace("worker", "web"), 5, &["cannot go to zero"]);
    let reads_jobs = worker("a", "source.sidekiq.url = \"redis://x\"").replace("worker", "web");
    assert_refused(&reads_jobs, 5, &["set kind = \"worker\""]);
    assert_refused(&worker("a", "").replace("max = 5", "max = 100001"), 4, &["from 1 to 100000"]);
    assert_refused(&worker(&"a".repeat(101), ""), 1, &["cannot be used as a name"]);
    assert_refused(&worker("\"a/b\"", ""), 1, &["cannot be used as a name"]);
    assert_refused("[services.a]", 1, &["did you mean `service`?"]);
}

#[test]
fn no_message_shows_a_secret() {
    let lines = [
        format!("source.agent = {{ token = \"{TOKEN}\", dino = \"web\" }}"),
        format!("source.agent = {{ token = '{TOKEN}'"),
        format!("source.agent = {{ token = {TOKEN} }}"),
        format!("source.agent = {{ tokn = \"{TOKEN}\" }}"),
        format!("source.agent = \"{TOKEN}\""),
        format!("source.sidekiq = {{ uri = \"redis://:{TOKEN}@cache\" }}"),
        format!("source.sidekiq = {{ url = \"rdis://:{TOKEN}@cache\" }}"),
        format!("source.agent = {{ token = \"a\\\"{TOKEN}\", x = 1 }}"),
        "boot = \"${AGENT_TOKEN}\"".into(),
        "rule = \"${AGENT_TOKEN}\"".into(),
    ];
    for line in lines {
        let message = parse(&worker("a", &line)).unwrap_err();
        assert!(!message.contains(TOKEN), "{message}");
    }
}

#[test]
fn two_workers_claim_one_queue_only_by_naming_it_or_by_taking_turns() {
    let pair = |ours: &str, theirs: &str| {
        let source = "source.sidekiq = { url = \"${REDIS_URL}\" }";
        let gate = "[gate.g]\nclusters = [\"blue\", \"green\"]\ntoken = \"${GATE_TOKEN}\"";
        parse(
            &[worker("a", &format!("{source}\n{ours}")), worker("b", &format!("{source}\n{theirs}")), gate.into()]
                .concat(),
        )
    };
    let (blue, green) = ("gate = { name = \"g\", cluster = \"blue\" }", "gate = { name = \"g\", cluster = \"green\" }");
    let (mail, other) = ("queues = [\"mail\"]", "queues = [\"low*\"]");
    for (ours, theirs) in [(mail, mail), (mail, other), (blue, green)] {
        assert!(pair(ours, theirs).is_ok(), "{ours} and {theirs}");
    }
    for (ours, theirs) in [("", ""), ("", mail), (other, "queues = [\"*_slow\"]"), (blue, blue)] {
        assert!(pair(ours, theirs).unwrap_err().contains("claim the same queue"), "{ours} and {theirs}");
    }
}

#[test]
fn a_target_or_a_budget_cannot_be_claimed_twice_over() {
    let heroku = "platform.heroku = { app = \"shop\", process = \"worker\", token = \"${HEROKU_API_KEY}\" }";
    assert_refused(&(worker("a", heroku) + &worker("b", heroku)), 10, &["`a` already scales heroku:shop/worker"]);
    let uses = "uses = { db = 10 }";
    assert_refused(&format!("[budget.db]\nlimit = 15\n{}{}", worker("a", uses), worker("b", uses)), 2, &["need 20"]);
}

#[test]
fn a_file_that_is_too_large_or_too_deep_is_refused() {
    let endless = Origin::File("/dev/zero".into()).load(&environment).unwrap_err();
    assert!(endless.to_string().contains("larger than 16 MiB"));
    let deep = parse(&format!("a = {}", "[".repeat(100_000))).unwrap_err();
    assert!(deep.len() < 2000, "{} bytes", deep.len());
}

#[test]
fn the_schema_offers_every_source() {
    let schema = Config::json_schema();
    let sources = schema["$defs"]["Sources"]["properties"].as_object().unwrap();
    assert_eq!(sources.len(), tidegate_queues::SourceConfig::NAMES.len() + 1);
}

#[test]
fn mistakes_are_listed_in_the_order_of_the_file() {
    let message = parse(&(worker("z", "boot = \"${FIRST}\"") + &worker("a", "boot = \"${SECOND}\""))).unwrap_err();
    assert!(message.find("FIRST").unwrap() < message.find("SECOND").unwrap(), "{message}");
}

#[test]
fn local_resque_workers_are_stopped_with_the_signal_that_spares_their_job() {
    let signal = |source: &str, more: &str| {
        let text =
            worker("a", &format!("source.{source}.url = \"redis://x\"\nplatform.local.command = [\"work\"]\n{more}"));
        match &parse(&text).unwrap().services["a"].platform {
            Some(PlatformConfig::Local(local)) => local.stop_signal.unwrap_or_default(),
            other => panic!("{other:?}"),
        }
    };
    assert_eq!([signal("resque", ""), signal("sidekiq", "")], [StopSignal::Quit, StopSignal::Term]);
    assert_eq!(signal("resque", "platform.local.stop_signal = \"TERM\""), StopSignal::Term);
}
