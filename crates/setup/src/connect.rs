//! `tidegate connect`: a dry-run configuration from what a platform lists.

pub(crate) mod heroku;

use crate::Error;
use crate::dialogue::{Console, NextSteps, Output, store_placeholders};
use crate::draft::{Draft, Evidence, Host};
use crate::process::{Process, Role};
use crate::project::Project;
use crate::render::inline_table;
use std::path::Path;
use tidegate_config::{Environment, literal, reference};
use tidegate_platforms::railway::{self, TokenKind};
use tidegate_platforms::{Listed, kubernetes};
use tidegate_wire::setting::Secret;
use url::Url;

pub(crate) const UNKNOWN_SERVER: &str = "https://TIDEGATE-HOST";

/// What connecting takes on any platform.
pub struct Connect<'a> {
    /// The application's folder, whose package files tell the job library where a command does not.
    pub folder: &'a Path,
    pub output: &'a Output,
    /// Where the application will reach tidegate.
    pub server: Option<&'a Url>,
    /// If either is given, exactly these are scaled.
    pub web: &'a [String],
    pub workers: &'a [String],
    pub environment: Environment<'a>,
    pub console: &'a mut dyn Console,
}

impl Connect<'_> {
    /// A project token names its environment; an account's token needs `environment_id`.
    pub async fn railway(mut self, environment_id: Option<String>, api_url: Option<Url>) -> Result<(), Error> {
        let kinds = [("RAILWAY_TOKEN", TokenKind::Project), ("RAILWAY_API_TOKEN", TokenKind::Account)];
        let found = kinds.into_iter().find_map(|(variable, kind)| Some((self.secret(variable)?, variable, kind)));
        let missing = "set RAILWAY_TOKEN to a project token, which Railway makes under the project's Settings, Tokens";
        let (token, variable, kind) = found.ok_or(Error(missing.into()))?;
        let is_account = matches!(kind, TokenKind::Account);
        let account = railway::Account::new(token, kind, api_url.clone());
        let environment_id = match environment_id {
            Some(id) => id,
            None if is_account => {
                return Err(Error("an account's token names no environment: give --environment ID".into()));
            }
            None => account.environment().await?,
        };
        let processes = account.services(&environment_id).await?.into_iter().map(|listed| {
            let table = inline_table([
                ("service", Some(literal(&listed.id))),
                ("environment", Some(literal(&environment_id))),
                ("token", Some(reference(variable))),
                ("token_kind", is_account.then(|| literal("account"))),
                ("api_url", url_literal(api_url.as_ref())),
            ]);
            process(listed, format!("platform.railway = {table}"))
        });
        self.save(processes.collect())
    }

    pub async fn kubernetes(mut self, access: kubernetes::Access) -> Result<(), Error> {
        if access.context.is_none()
            && access.api_url.is_none()
            && (self.environment)("KUBERNETES_SERVICE_HOST").is_none()
        {
            return Err(Error(
                "name the cluster, for example with --context \"$(kubectl config current-context)\"".into(),
            ));
        }
        let processes = kubernetes::list(&access).await?.into_iter().map(|workload| {
            let key = match workload.kind {
                kubernetes::Kind::Deployment => "deployment",
                kubernetes::Kind::StatefulSet => "statefulset",
            };
            let table = inline_table([
                (key, Some(literal(&workload.listed.name))),
                ("namespace", Some(literal(&workload.namespace))),
                ("context", access.context.as_deref().map(literal)),
                ("kubeconfig", access.kubeconfig.as_ref().map(|path| literal(&path.to_string_lossy()))),
                ("api_url", url_literal(access.api_url.as_ref())),
            ]);
            process(workload.listed, format!("platform.kubernetes = {table}"))
        });
        self.save(processes.collect())
    }

    fn save(&mut self, processes: Vec<Process>) -> Result<(), Error> {
        let draft = self.draft(processes, Host::Other, self.environment)?;
        if self.output.save(&draft.to_toml(), self.console)? {
            self.tell_next_steps(&draft, store_placeholders(&draft), None);
        }
        Ok(())
    }

    /// Lists the processes to the user, and drafts a service for each that is to be scaled.
    fn draft(&mut self, processes: Vec<Process>, host: Host, variables: Environment) -> Result<Draft, Error> {
        let names: Vec<&str> = processes.iter().map(|process| process.name.as_str()).collect();
        if names.is_empty() {
            return Err(Error("the platform lists nothing to scale there: deploy the application first".into()));
        }
        if let Some(unknown) = self.web.iter().chain(self.workers).find(|name| !names.contains(&name.as_str())) {
            return Err(Error(format!("the platform lists no {unknown:?}, only {names:?}")));
        }
        let width = names.iter().map(|name| name.chars().count().min(60)).max().unwrap_or_default();
        let roles: Vec<Role> = processes.iter().map(|process| self.role(process)).collect();
        self.console.say("Found:");
        for (process, role) in processes.iter().zip(&roles) {
            let replicas = process.replicas.map_or("?".into(), |count| count.to_string());
            let role = match role {
                Role::Web => "web".into(),
                Role::Worker => "worker".into(),
                Role::Other(why) => format!("left out: {why}"),
            };
            self.console.say(&format!("    {:width$}  {replicas:>3} running  {role}", process.name));
        }
        self.console.say("");
        let library = Project::read(self.folder)?.library();
        let draft = Draft::new(processes.into_iter().zip(roles), &Evidence { host, library, variables });
        if draft.services.is_empty() {
            return Err(Error(
                "none of these is clearly a web service or a worker: name them with --web and --worker".into(),
            ));
        }
        Ok(draft)
    }

    fn role(&self, process: &Process) -> Role {
        match &process.name {
            name if self.web.contains(name) => Role::Web,
            name if self.workers.contains(name) => Role::Worker,
            _ if self.web.is_empty() && self.workers.is_empty() => process.role(),
            _ => Role::Other("neither --web nor --worker names it"),
        }
    }

    fn tell_next_steps(&mut self, draft: &Draft, variables: Vec<(String, String)>, first_token: Option<String>) {
        let server = self.server.map_or(UNKNOWN_SERVER, Url::as_str);
        NextSteps { draft, output: self.output, environment: self.environment, server, variables, first_token }
            .tell(self.console);
    }

    fn secret(&self, variable: &str) -> Option<Secret> {
        (self.environment)(variable).map(Secret::from).filter(|secret| !secret.expose().is_empty())
    }
}

fn process(listed: Listed, platform: String) -> Process {
    Process { name: listed.name, command: listed.command, replicas: listed.replicas, platform: Some(platform) }
}

fn url_literal(url: Option<&Url>) -> Option<String> {
    url.map(|url| literal(url.as_str()))
}
