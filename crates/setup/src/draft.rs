//! From what was found to the services of a first configuration. Nothing here does I/O.

use crate::library::Library;
use crate::process::{Process, Role};
use tidegate_config::Environment;

pub const AGENT_TOKEN: &str = "TIDEGATE_AGENT_TOKEN";

/// Where the replicas run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Host {
    /// On this machine, so a store that no variable names is the library's default.
    Local,
    /// Process types share their variables, and so one agent token.
    Heroku,
    Other,
}

/// What is known beside the processes themselves.
pub struct Evidence<'a> {
    pub host: Host,
    /// The job library in the application's package files.
    pub library: Option<&'static Library>,
    /// The application's variables.
    pub variables: Environment<'a>,
}

#[derive(Debug, Default)]
pub struct Draft {
    pub services: Vec<Service>,
    /// The names of the other processes, and why each is not scaled.
    pub left_out: Vec<(String, &'static str)>,
    pub dry_run: bool,
    /// The variable that holds the URL that the agents used before.
    pub forward_to: Option<&'static str>,
}

#[derive(Debug)]
pub struct Service {
    /// The process's name, made fit for the configuration.
    pub name: String,
    pub process: Process,
    pub is_web: bool,
    pub min: u32,
    pub max: u32,
    /// Empty for every queue.
    pub queues: Vec<String>,
    pub queues_are_guessed: bool,
    pub library: Option<&'static Library>,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Agent { token_variable: String },
    Reader { key: &'static str, url: Address, skip_tls_verify: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Variable(String),
    Literal(&'static str),
}

impl Draft {
    pub fn new(processes: impl IntoIterator<Item = (Process, Role)>, evidence: &Evidence) -> Self {
        let mut draft = Self { dry_run: evidence.host != Host::Local, ..Self::default() };
        for (process, role) in processes {
            match role {
                Role::Other(why) => draft.left_out.push((process.name, why)),
                _ => draft.add(process, role == Role::Web, evidence),
            }
        }
        draft.separate_queues();
        draft
    }

    /// The variables that hold agent tokens, each with the first service that uses it.
    pub fn agent_tokens(&self) -> Vec<(&str, &Service)> {
        let mut tokens: Vec<(&str, &Service)> = Vec::new();
        for service in &self.services {
            if let Source::Agent { token_variable } = &service.source
                && tokens.iter().all(|(known, _)| known != token_variable)
            {
                tokens.push((token_variable, service));
            }
        }
        tokens
    }

    /// The variables that hold the URLs of queue stores.
    pub fn store_variables(&self) -> std::collections::BTreeSet<&str> {
        let variables = self.services.iter().filter_map(|service| match &service.source {
            Source::Reader { url: Address::Variable(name), .. } => Some(name.as_str()),
            _ => None,
        });
        variables.collect()
    }

    fn add(&mut self, process: Process, is_web: bool, evidence: &Evidence) {
        let library = process.library().or_else(|| process.namesake()).or(evidence.library).filter(|_| !is_web);
        let reader = library.and_then(|library| reader(library, evidence));
        // Elsewhere than on Heroku, a replica's name does not say which web service it belongs to.
        let earlier_webs = self.services.iter().filter(|service| service.is_web).count();
        let own_token = is_web && earlier_webs > 0 && evidence.host != Host::Heroku;
        let token_variable = if own_token { format!("{AGENT_TOKEN}_{}", earlier_webs + 1) } else { AGENT_TOKEN.into() };
        let replicas = process.replicas.unwrap_or(1);
        self.services.push(Service {
            name: self.free_name(&process.name),
            is_web,
            min: if is_web { replicas.clamp(1, 2) } else { 1 },
            // Room to double, within what the platforms' ordinary plans allow.
            max: replicas.saturating_mul(2).clamp(4, replicas.max(40)),
            queues: library.map(|library| library.queues(process.command())).unwrap_or_default(),
            queues_are_guessed: false,
            library,
            source: reader.unwrap_or(Source::Agent { token_variable }),
            process,
        });
    }

    fn free_name(&self, wanted: &str) -> String {
        let parts = wanted.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|part| !part.is_empty());
        let name: String =
            parts.collect::<Vec<_>>().join("-").trim_start_matches(['_', '-']).chars().take(80).collect();
        let name = if name.is_empty() { "service".to_owned() } else { name };
        let mut candidates = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}")));
        candidates.find(|name| self.services.iter().all(|service| service.name != *name)).unwrap_or_default()
    }

    /// Workers on one store cannot all claim every queue.
    fn separate_queues(&mut self) {
        let workers = self.services.iter().filter(|service| !service.is_web);
        let sources: Vec<Source> = workers.map(|worker| worker.source.clone()).collect();
        let mut have_default: Vec<Source> = Vec::new();
        for worker in self.services.iter_mut().filter(|service| !service.is_web && service.queues.is_empty()) {
            if sources.iter().filter(|source| **source == worker.source).count() > 1 {
                let default =
                    if worker.library.is_some_and(|library| library.source == "celery") { "celery" } else { "default" };
                let guess = if have_default.contains(&worker.source) { &worker.name } else { default };
                (worker.queues, worker.queues_are_guessed) = (vec![guess.to_owned()], true);
                have_default.push(worker.source.clone());
            }
        }
    }
}

/// `None` where the library's store is of a kind that its reader does not read.
fn reader(library: &'static Library, evidence: &Evidence) -> Option<Source> {
    let store = &library.store;
    let provider =
        (evidence.variables)("REDIS_PROVIDER").filter(|name| library.source == "sidekiq" && is_variable(name));
    let mut names = provider.into_iter().chain(store.variables.iter().map(|name| (*name).to_owned()));
    let set = names.find_map(|name| Some(((evidence.variables)(&name).filter(|url| !url.is_empty())?, name)));
    let (url, skip_tls_verify) = match (set, store.default_url) {
        (Some((url, _)), _) if !store.schemes.iter().any(|scheme| url.starts_with(scheme)) => return None,
        (Some((url, name)), _) => (Address::Variable(name), evidence.host == Host::Heroku && is_herokus_redis(&url)),
        (None, Some(default)) if evidence.host == Host::Local => (Address::Literal(default), false),
        (None, _) => (Address::Variable((*store.variables.last()?).to_owned()), false),
    };
    Some(Source::Reader { key: library.source, url, skip_tls_verify })
}

fn is_variable(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Heroku's own Redis has a self-signed certificate, and lives at a bare EC2 address.
fn is_herokus_redis(url: &str) -> bool {
    let is_ec2 = |host: &str| host.starts_with("ec2-") && host.ends_with(".amazonaws.com");
    url::Url::parse(url).is_ok_and(|url| url.scheme() == "rediss" && url.host_str().is_some_and(is_ec2))
}
