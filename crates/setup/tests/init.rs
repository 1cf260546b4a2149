//! `init` on folders like those of real applications. Whatever it writes must load.

use proptest::prelude::*;
use tempfile::TempDir;
use tidegate_config::Config;
use tidegate_setup::{Console, Error, Output};

#[derive(Default)]
struct Transcript(String);

impl Console for Transcript {
    fn say(&mut self, line: &str) {
        self.0 += &format!("{line}\n");
    }

    fn confirm(&mut self, _question: &str) -> Result<bool, Error> {
        Ok(true)
    }
}

struct Written {
    text: String,
    config: Config,
    said: String,
}

impl Written {
    #[track_caller]
    fn has(&self, parts: &[&str]) {
        parts.iter().for_each(|part| assert!(self.text.contains(part), "no {part} in:\n{}", self.text));
    }

    fn services(&self) -> Vec<&str> {
        self.config.services.keys().map(String::as_str).collect()
    }
}

fn init(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Written {
    let (folder, mut said) = (TempDir::new().unwrap(), Transcript::default());
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let environment = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    let output = Output { path: folder.path().join("tidegate.toml"), force: false };
    tidegate_setup::init(folder.path(), &output, &environment, &mut said).unwrap();

    // The file may need only the variables that were there, and those that the user was told to set.
    let as_told = |name: &str| {
        let value = said.0.split_once(&format!("export {name}="))?.1.lines().next()?;
        let store = if name.contains("DATABASE") { "postgres://db/shop" } else { "redis://cache" };
        Some(if value.starts_with("...") { store } else { value }.to_owned())
    };
    let text = std::fs::read_to_string(&output.path).unwrap();
    let config = Config::parse("tidegate.toml", &text, &|name| environment(name).or_else(|| as_told(name)));
    Written { config: config.unwrap_or_else(|error| panic!("{error}\n{text}")), text, said: said.0 }
}

const RAILS: [(&str, &str); 2] = [
    ("Gemfile", "gem \"rails\"\n# gem 'resque'\ngem 'solid_queue'\ngem 'sidekiq', '~> 7'\n"),
    ("Procfile", "web: bundle exec puma -p $PORT\nworker: bundle exec sidekiq -c 5\nrelease: rails db:migrate\n"),
];

#[test]
fn a_rails_application_gets_local_workers_and_no_secret() {
    let written = init(&RAILS, &[("REDIS_URL", "redis://:hunter2@cache/3")]);
    assert_eq!(written.services(), ["web", "worker"]);
    written.has(&[
        r#"source.sidekiq = { url = "${REDIS_URL}" }"#,
        r#"platform.local = { command = ["bundle", "exec", "sidekiq", "-c", "5"] }"#,
        r#"source.agent = { token = "${TIDEGATE_AGENT_TOKEN}" }"#,
        "# \"release\" is left out",
    ]);
    assert!(written.config.services["web"].platform.is_none() && !written.config.services["worker"].dry_run);
    let token = written.config.services["web"].source.agent.as_ref().unwrap().token.expose();
    assert!(written.said.contains(&format!("JUDOSCALE_URL=http://127.0.0.1:7700/api/{token}")));
    assert!(!written.text.contains(token) && !written.said.contains("hunter2"));
}

#[test]
fn a_token_that_is_set_is_named_and_never_shown() {
    let written = init(&RAILS, &[("TIDEGATE_AGENT_TOKEN", "a-token-that-was-here-before")]);
    assert!(written.said.contains("/api/$TIDEGATE_AGENT_TOKEN") && !written.said.contains("was-here-before"));
}

#[test]
fn a_hosted_application_starts_as_a_dry_run() {
    let remote = "[remote \"heroku\"]\n\turl = https://git.heroku.com/shop.git\n";
    let hints = [
        (
            (".git/config", remote),
            r#"platform.heroku = { app = "shop", process = "worker", token = "${HEROKU_API_KEY}" }"#,
        ),
        (("railway.json", "{}"), "tidegate connect railway"),
        (("k8s/worker.yaml", ""), "tidegate connect kubernetes"),
        (("fly.toml", ""), "platform.fly"),
    ];
    for (file, expected) in hints {
        let written = init(&[RAILS[0], RAILS[1], file], &[]);
        written.has(&[expected, "${REDIS_URL}"]);
        assert!(
            written.config.services.values().all(|service| service.dry_run) && !written.text.contains("platform.local")
        );
    }
}

#[test]
fn package_files_alone_tell_the_library() {
    let cases = [
        ("Gemfile", "gem 'sidekiq'", r#"source.sidekiq = { url = "redis://127.0.0.1:6379" }"#),
        ("Gemfile", "gem 'resque'", r#"stop_signal = "QUIT""#),
        ("Gemfile", "gem 'delayed_job_active_record'", r#"source.delayed_job = { url = "${DATABASE_URL}" }"#),
        ("Gemfile", "gem 'good_job'", "source.good_job"),
        ("Gemfile", "gem 'que'", "source.que"),
        ("Gemfile", "gem 'solid_queue'", "source.solid_queue"),
        ("requirements.txt", "Celery[redis]==5.4", "source.celery"),
        ("pyproject.toml", "dependencies = [\"rq>=2\"]", "source.rq"),
        ("package.json", r#"{"dependencies":{"bullmq":"^5"}}"#, "source.bullmq"),
    ];
    for (name, text, expected) in cases {
        let written = init(&[(name, text)], &[]);
        assert_eq!(written.services(), ["worker"]);
        written.has(&[expected]);
    }
    assert_eq!(init(&[], &[]).services(), ["web"]);
}

#[test]
fn workers_on_one_store_get_queues_of_their_own() {
    let procfile = "worker: sidekiq\nmail: sidekiq -q mail,2 -q sms\nimages: sidekiq -C ${IMAGES_YML}\n";
    let written = init(&[("Procfile", procfile), (".env", "export REDIS_URL='redis://cache'")], &[]);
    let queues = |name: &str| written.config.services[name].queues.patterns().collect::<Vec<_>>().join(" ");
    assert_eq!(["worker", "mail", "images"].map(queues), ["default", "mail sms", "images"]);
    written.has(&[r#"["images"] # a guess"#, r#"["sh", "-c", "sidekiq -C $${IMAGES_YML}"]"#, "${REDIS_URL}"]);
}

#[test]
fn a_worker_without_a_readable_store_is_told_how_to_report_busy_jobs() {
    let written = init(&[("Procfile", "worker: celery -A shop worker")], &[("CELERY_BROKER_URL", "amqp://broker")]);
    assert!(written.config.services["worker"].source.reader.is_none());
    assert!(written.said.contains("TRACK_BUSY_JOBS"));
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let saved = RAILS.map(|(name, text)| (name, format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n\r\n"))));
    assert_eq!(init(&saved.each_ref().map(|(name, text)| (*name, text.as_str())), &[]).text, init(&RAILS, &[]).text);
}

#[test]
fn another_file_is_replaced_only_by_force() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("tidegate.toml");
    let run = |force| {
        tidegate_setup::init(
            folder.path(),
            &Output { path: path.clone(), force },
            &|_| None,
            &mut Transcript::default(),
        )
    };
    let mine = "# mine\n".repeat(1000);
    std::fs::write(&path, &mine).unwrap();
    assert!(run(false).unwrap_err().0.contains("--force"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), mine);
    run(true).unwrap();
    assert!(!std::fs::read_to_string(&path).unwrap().contains("# mine"));
    run(false).expect("the same file again is no conflict");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_procfile_gives_a_config_that_loads(
        procfile in r#"([_-]?(web|api|worker|x)[_-]?[12]?: (sidekiq|rq worker|celery|que|node)( -q| -Q| a| b,2| \*| "| \$\{A\}|\\|\PC){0,4}\n){0,6}"#,
        hosted in any::<bool>(),
    ) {
        let remote = if hosted { "url = https://git.heroku.com/shop.git" } else { "" };
        prop_assert!(!init(&[("Procfile", &procfile), (".git/config", remote)], &[]).services().is_empty());
    }
}
