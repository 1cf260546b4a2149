//! A draft as commented TOML.

use crate::draft::{Address, Draft, Service, Source};
use tidegate_config::{literal, reference};

const HEADER: &str = "# tidegate runs the fewest replicas that keep each service's `max_wait`.
# `tidegate check` tries these settings and changes nothing; `tidegate serve` runs them.
# Secrets stay in the environment, and are named here as variables.
";

/// `{ key = value, ... }` from values that are already TOML, without those that are absent.
pub fn inline_table<'a>(entries: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let entries = entries.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}", value?)));
    format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
}

pub fn list<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    format!("[{}]", texts.into_iter().map(literal).collect::<Vec<_>>().join(", "))
}

impl Draft {
    pub fn to_toml(&self) -> String {
        let services = self.services.iter().map(|service| self.lines(service).join("\n") + "\n");
        let left_out = self.left_out.iter().map(|(name, why)| format!("# {name:?} is left out: {why}.\n"));
        let left_out = Some(left_out.collect::<String>()).filter(|lines| !lines.is_empty());
        [HEADER.to_owned()].into_iter().chain(services).chain(left_out).collect::<Vec<_>>().join("\n")
    }

    fn lines(&self, service: &Service) -> Vec<String> {
        let (kind, max_wait, work) =
            if service.is_web { ("web", "250ms", "requests") } else { ("worker", "30s", "jobs") };
        let mut lines = vec![
            format!("[service.{}]", service.name),
            format!("kind = \"{kind}\""),
            format!("max_wait = \"{max_wait}\" # the promise: 99% of {work} wait no longer"),
            format!("min = {}", service.min),
            format!("max = {} # every replica costs money and database connections", service.max),
        ];
        if self.dry_run {
            lines.push("dry_run = true # it only advises: remove this once you agree with `tidegate explain`".into());
        }
        lines.extend(queues(service));
        lines.extend(self.source(service));
        let no_platform = "# Without a platform, this service only advises.";
        lines.push(service.process.platform.clone().unwrap_or(no_platform.into()));
        lines
    }

    fn source(&self, service: &Service) -> Vec<String> {
        match &service.source {
            Source::Reader { key, url, skip_tls_verify } => {
                let url = match url {
                    Address::Variable(name) => reference(name),
                    Address::Literal(url) => literal(url),
                };
                let table =
                    inline_table([("url", Some(url)), ("skip_tls_verify", skip_tls_verify.then(|| "true".into()))]);
                let why = skip_tls_verify.then(|| "# Heroku's Redis has a self-signed certificate.".to_owned());
                why.into_iter().chain([format!("source.{key} = {table}")]).collect()
            }
            Source::Agent { token_variable } => {
                let dyno =
                    (service.is_web && service.name != service.process.name).then(|| literal(&service.process.name));
                let forward_to = self.forward_to.map(reference);
                let table = inline_table([
                    ("token", Some(reference(token_variable))),
                    ("dyno", dyno),
                    ("forward_to", forward_to),
                ]);
                let comment = if service.is_web {
                    "# An agent in the application reports how long requests queue."
                } else {
                    "# This worker shrinks only if its agent reports busy jobs. A reader needs no agent, for example\n\
                     # source.sidekiq = { url = \"redis://...\" }"
                };
                vec![comment.into(), format!("source.agent = {table}")]
            }
        }
    }
}

fn queues(service: &Service) -> Option<String> {
    let queues = list(service.queues.iter().map(String::as_str));
    match service {
        Service { is_web: true, .. } => None,
        Service { queues_are_guessed: true, .. } => {
            Some(format!("queues = {queues} # a guess: list those that it takes from"))
        }
        _ if service.queues.is_empty() => {
            Some("# queues = [\"default\"] # if it does not take from every queue".into())
        }
        _ => Some(format!("queues = {queues}")),
    }
}
