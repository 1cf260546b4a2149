//! `tidegate init`: a configuration from an application's folder and environment.

use crate::dialogue::{Console, NextSteps, Output, store_placeholders};
use crate::draft::{Draft, Evidence, Host};
use crate::process::{Process, Role};
use crate::project::Project;
use crate::render::{inline_table, list};
use crate::{Error, connect};
use std::path::Path;
use tidegate_config::{Environment, literal};

/// Files that give a hosted platform away, with what to do for it.
const HOSTED: [(&[&str], &str); 5] = [
    (&["heroku.yml", "app.json"], "`tidegate connect heroku --app NAME` writes one for Heroku"),
    (&["railway.json", "railway.toml"], "`tidegate connect railway` writes one for Railway"),
    (&["k8s", "kubernetes", "Chart.yaml"], "`tidegate connect kubernetes` writes one for Kubernetes"),
    (&["fly.toml"], "add `platform.fly`, with its `app`, `process` and `token`"),
    (&["render.yaml"], "add `platform.render`, with its `service` and `token`"),
];

/// Writes a configuration for the application in `folder`.
pub fn init(folder: &Path, output: &Output, environment: Environment, console: &mut dyn Console) -> Result<(), Error> {
    let project = Project::read(folder)?;
    let heroku_app = project.heroku_app()?;
    let hosted = HOSTED.iter().find(|(files, _)| files.iter().any(|file| project.has(file))).map(|(_, advice)| advice);

    let mut processes = processes(&project)?;
    if processes.iter().all(|(_, role)| matches!(role, Role::Other(_))) {
        console.say("Found no web framework or job library here, so this is a start for one web service.");
        processes.push((Process { name: "web".into(), ..Process::default() }, Role::Web));
    }
    for (process, role) in &mut processes {
        process.platform = match (&heroku_app, hosted) {
            (Some(app), _) => Some(connect::heroku::platform(app, &process.name, None)),
            (None, Some(advice)) => Some(format!("# It needs a platform to scale: {advice}.")),
            // Web replicas would need a port each, and a proxy that knows them.
            (None, None) => local_platform(process).filter(|_| *role == Role::Worker),
        };
    }

    let dotenv = project.file(".env")?.unwrap_or_default();
    let variables = |name: &str| environment(name).or_else(|| in_dotenv(&dotenv, name));
    let host = if heroku_app.is_some() { Host::Heroku } else { hosted.map_or(Host::Local, |_| Host::Other) };
    let draft = Draft::new(processes, &Evidence { host, library: project.library(), variables: &variables });
    if output.save(&draft.to_toml(), console)? {
        let mut variables = store_placeholders(&draft);
        variables.extend(heroku_app.map(|_| connect::heroku::token_placeholder()));
        let server = if host == Host::Local { "http://127.0.0.1:7700" } else { connect::UNKNOWN_SERVER };
        NextSteps { draft: &draft, output, environment, server, variables, first_token: None }.tell(console);
    }
    Ok(())
}

/// The Procfile's, or else those that the packages suggest.
fn processes(project: &Project) -> Result<Vec<(Process, Role)>, Error> {
    let mut processes = project.procfile()?;
    if processes.is_empty() {
        let process = |name: &str, command: Option<&str>| Process {
            name: name.into(),
            command: command.map(Into::into),
            ..Process::default()
        };
        processes.extend(project.has_web_framework().then(|| process("web", None)));
        processes.extend(project.library().map(|library| process("worker", library.usual_command)));
    }
    Ok(processes.into_iter().map(|process| (process.clone(), process.role())).collect())
}

fn local_platform(process: &Process) -> Option<String> {
    let command = process.command.as_deref()?;
    let sets_a_variable = command.split_whitespace().next()?.contains('=');
    let is_plain = !sets_a_variable && command.chars().all(|c| c.is_alphanumeric() || " -_./:,=@+".contains(c));
    let arguments = if is_plain { list(command.split_whitespace()) } else { list(["sh", "-c", command]) };
    let stop_signal = process.library().and_then(|library| library.stop_signal).map(literal);
    Some(format!("platform.local = {}", inline_table([("command", Some(arguments)), ("stop_signal", stop_signal)])))
}

fn in_dotenv(text: &str, name: &str) -> Option<String> {
    let mut entries = text.lines().rev().filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
    entries.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().trim_matches(['"', '\'']).to_owned())
}
