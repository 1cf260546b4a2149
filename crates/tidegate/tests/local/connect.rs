//! `tidegate connect` and `tidegate init`, against fakes of Heroku and Railway and a real kube-apiserver.

use crate::BINARY;
use std::collections::BTreeMap;
use std::process::Command;
use tempfile::TempDir;
use tidegate_config::Config;
use tidegate_fakes::{Fake, Kube, Mishap, TOKEN};
use tidegate_testkit::Redis;

const SERVER: &str = "https://tidegate.example.com";
const HOSTED_URL: &str = "https://autoscaler.example.com/api/their-secret";

/// A user's folder and environment.
struct Shell {
    folder: TempDir,
    variables: BTreeMap<String, String>,
}

impl Shell {
    fn with(variables: &[(&str, &str)]) -> Self {
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Self { folder: TempDir::new().unwrap(), variables }
    }

    /// Runs tidegate with `typed` as its input, and gives all that it printed. Tokens that it prints are exported.
    #[track_caller]
    fn run(&mut self, arguments: &str, typed: &str, code: i32) -> String {
        let mut command = Command::new(BINARY);
        command.args(arguments.split(' ')).current_dir(&self.folder).env_clear().envs(&self.variables);
        let output = assert_cmd::Command::from_std(command).write_stdin(typed).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{printed}");
        assert!(![TOKEN, "hunter2", "their-secret"].iter().any(|secret| printed.contains(secret)), "{printed}");
        let exports = printed.lines().filter_map(|line| line.trim().strip_prefix("export ")?.split_once('='));
        let tokens = exports.filter(|(name, _)| name.starts_with("TIDEGATE_AGENT_TOKEN"));
        self.variables.extend(tokens.map(|(name, value)| (name.into(), value.into())));
        printed
    }

    fn file(&self) -> Option<String> {
        std::fs::read_to_string(self.folder.path().join("tidegate.toml")).ok()
    }

    /// Each service's name, target and `max`, from a file that must load and be a dry run.
    fn services(&self) -> Vec<String> {
        let text = self.file().unwrap();
        assert!(self.variables.values().all(|secret| !text.contains(secret)), "{text}");
        let config = Config::parse("tidegate.toml", &text, &|name| self.variables.get(name).cloned());
        let services = config.unwrap_or_else(|error| panic!("{error}")).services;
        assert!(services.values().all(|service| service.dry_run));
        let target = |name, service: &tidegate_config::Service| service.platform.as_ref().unwrap().target(name);
        services.iter().map(|(name, service)| format!("{name} {} {}", target(name, service), service.max)).collect()
    }
}

fn heroku() -> (Fake, Shell, String) {
    let heroku = Fake::start("heroku", &[("web", 3), ("worker", 1), ("clock", 1)]);
    heroku.edit("worker", |worker| worker.command = "bundle exec sidekiq -q default".into());
    heroku
        .world()
        .config_vars
        .insert("REDIS_URL".into(), "rediss://:hunter2@ec2-0.compute-1.amazonaws.com:6379".into());
    let command = format!("connect heroku --api-url {} --url {SERVER}", heroku.url());
    (heroku, Shell::with(&[("HEROKU_API_KEY", TOKEN)]), command)
}

#[test]
fn heroku_is_connected_in_one_command_and_again_without_a_change() {
    let (heroku, mut shell, command) = heroku();
    let printed = shell.run(&format!("{command} --yes"), "", 0);
    assert!(printed.find("restarts every dyno").unwrap() < printed.find("Set them on shop").unwrap());
    assert!(printed.contains(r#"export REDIS_URL="$(heroku config:get REDIS_URL --app shop)""#), "{printed}");
    let (variables, token) =
        (heroku.world().config_vars.clone(), shell.variables.remove("TIDEGATE_AGENT_TOKEN").unwrap());
    assert_eq!([&variables["JUDOSCALE_URL"], &variables["RAILS_AUTOSCALE_URL"]], [&format!("{SERVER}/api/{token}"); 2]);

    assert!(shell.run(&command, "", 0).contains("up to date"));
    assert_eq!((heroku.writes().len(), &shell.variables["TIDEGATE_AGENT_TOKEN"]), (1, &token));
    shell.variables.insert("REDIS_URL".into(), variables["REDIS_URL"].clone());
    assert_eq!(shell.services(), ["web heroku:shop/web 6", "worker heroku:shop/worker 4"]);
    assert!(shell.file().unwrap().contains(r#"source.sidekiq = { url = "${REDIS_URL}", skip_tls_verify = true }"#));
}

#[test]
fn nothing_changes_without_consent() {
    let (heroku, mut shell, command) = heroku();
    assert!(shell.run(&command, "", 1).contains("--yes"));
    shell.run(&command, "\n", 0);
    assert_eq!(shell.file(), None);
    assert!(shell.run(&command, "y\nn\n", 0).contains("shop was not changed"));
    assert!(shell.file().is_some());

    std::fs::write(shell.folder.path().join("tidegate.toml"), "# mine").unwrap();
    assert!(shell.run(&format!("{command} --yes"), "", 1).contains("--force"));
    assert_eq!((shell.file().unwrap().as_str(), heroku.writes().len()), ("# mine", 0));
    assert!(shell.run(&format!("{command} --force"), "y\nY\n", 0).contains("Replaced tidegate.toml"));
    assert_eq!(heroku.writes().len(), 1);
}

#[test]
fn another_autoscalers_url_is_kept_and_still_gets_its_reports() {
    let (heroku, mut shell, command) = heroku();
    heroku.world().config_vars.insert("JUDOSCALE_URL".into(), HOSTED_URL.into());
    assert!(shell.run(&format!("{command} --yes"), "", 0).contains("JUDOSCALE_URL: replaced"));
    shell.variables.insert("TIDEGATE_AGENT_TOKEN".into(), "another-token-of-enough-length".into());
    shell.run(&format!("{command} --yes"), "", 0);
    let variables = heroku.world().config_vars.clone();
    assert_eq!(variables["JUDOSCALE_URL"], format!("{SERVER}/api/another-token-of-enough-length"));
    assert_eq!(variables["PREVIOUS_JUDOSCALE_URL"], HOSTED_URL);
    assert!(shell.file().unwrap().contains(r#"forward_to = "${PREVIOUS_JUDOSCALE_URL}""#));
    shell.variables.extend(variables);
    assert_eq!(shell.services().len(), 2);
}

#[test]
fn a_mistake_is_named_and_writes_nothing() {
    let (heroku, mut shell, command) = heroku();
    assert!(
        shell.run(&format!("{command} --yes --worker wroker"), "", 1).contains(r#"only ["clock", "web", "worker"]"#)
    );
    shell.run(&format!("{command} --yes --app other"), "", 1);
    heroku.world().outage = Some(Mishap::Status(401));
    shell.run(&format!("{command} --yes"), "", 1);
    shell.variables.clear();
    assert!(shell.run(&command, "", 1).contains("set HEROKU_API_KEY"));
    assert!(shell.run("connect railway", "", 1).contains("set RAILWAY_TOKEN"));
    assert!(shell.run("connect kubernetes", "", 1).contains("--context"));
    assert_eq!(shell.file(), None);
}

#[test]
fn railway_is_connected_and_passes_check() {
    let services = [("svc-web", 1), ("svc-Admin API", 1), ("svc-mailer", 3), ("svc-Postgres", 1)];
    let (railway, redis) = (Fake::start("railway", &services), Redis::start());
    let mut shell = Shell::with(&[("RAILWAY_TOKEN", TOKEN), ("REDIS_URL", &redis.url())]);
    let command = format!("connect railway --yes --force --api-url {}", railway.url());
    assert!(shell.run(&command, "", 0).contains("export TIDEGATE_AGENT_TOKEN_2="));
    assert!(shell.run(&format!("{command} --worker mailer"), "", 0).contains("track_busy_jobs = true"));

    std::fs::write(shell.folder.path().join("Gemfile"), "gem 'sidekiq'").unwrap();
    shell.run(&format!("{command} --web web --worker mailer"), "", 0);
    assert_eq!(shell.services(), ["mailer railway:env-1/svc-mailer 6", "web railway:env-1/svc-web 4"]);
    assert!(shell.file().unwrap().contains("source.sidekiq"));
    shell.run("check", "", 0);
    assert!(railway.writes().is_empty());
}

#[test]
fn what_init_writes_passes_check() {
    let redis = Redis::start();
    let mut shell = Shell::with(&[("REDIS_URL", &redis.url())]);
    std::fs::write(shell.folder.path().join("Procfile"), "web: puma -p $PORT\nworker: QUEUE=* rake resque:work\n")
        .unwrap();
    shell.run("init", "", 0);
    assert!(shell.run("check", "", 0).contains("worker"));
}

#[test]
#[ignore = "slow: starts a Kubernetes control plane"]
fn kubernetes_is_connected_and_passes_check() {
    let (kube, mut shell) = (Kube::start(), Shell::with(&[]));
    for (kind, name, replicas) in [("Deployment", "web", 3), ("StatefulSet", "jobs", 0), ("StatefulSet", "redis", 1)] {
        kube.create(kind, name, replicas);
    }
    let command = |kubeconfig: std::path::PathBuf| {
        format!("connect kubernetes -y --context test --kubeconfig {}", kubeconfig.display())
    };
    kube.grant("nobody", serde_json::json!([]));
    assert!(shell.run(&command(kube.kubeconfig("nobody")), "", 1).contains("list"));
    shell.run(&command(kube.admin_kubeconfig()), "", 0);
    let services = shell.services();
    assert!(services.len() == 2 && services[0].ends_with("jobs 4") && services[1].ends_with("web 6"), "{services:?}");
    shell.run("check", "", 0);
}
