//! What the types cannot say about one table: ranges, and settings that need or exclude each other.

use crate::diagnostic::suggest;
use crate::{Config, Queues, Server, Service};
use std::fmt::{self, Display};
use tidegate_platforms::Facts;
use tidegate_policy::{Kind, Rule};
use tidegate_wire::setting::Secret;

/// The fewest characters in any of tidegate's own tokens.
pub const SHORTEST_TOKEN: usize = 24;
const LONGEST_NAME: usize = 100;
const MOST_REPLICAS: u32 = 100_000;
const MOST_QUEUE_PATTERNS: usize = 1000;
const LONGEST_QUEUE_PATTERN: usize = 256;

/// A setting that cannot work.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The keys that lead to it.
    pub path: Vec<String>,
    pub message: String,
    pub help: Option<String>,
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, ": {help}"))
    }
}

/// Collects the problems of one table. Keys are dotted paths from it.
pub struct Findings<'a> {
    pub table: &'a [&'a str],
    pub problems: &'a mut Vec<Problem>,
}

impl Findings<'_> {
    pub fn add(&mut self, key: &str, message: impl Display, help: &str) {
        let path = self.table.iter().copied().chain(key.split('.')).map(str::to_owned).collect();
        self.problems.push(Problem {
            path,
            message: message.to_string(),
            help: (!help.is_empty()).then(|| help.into()),
        });
    }

    fn require(&mut self, valid: bool, key: &str, message: impl Display, help: &str) {
        if !valid {
            self.add(key, message, help);
        }
    }

    fn adopt(&mut self, key: &str, result: Result<(), impl Display>) {
        if let Err(fault) = result {
            self.add(key, fault, "");
        }
    }

    /// Names stand in URLs, logs and metrics.
    fn name(&mut self, name: &str) {
        let valid = (1..=LONGEST_NAME).contains(&name.len())
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let help = "use up to 100 letters, digits, `-`, `_` and `.`, starting with a letter or digit";
        self.require(valid, "", format_args!("{name:?} cannot be used as a name"), help);
    }

    fn token(&mut self, key: &str, token: &Secret) {
        let (token, help) = (token.expose(), "make one with `openssl rand -hex 24`");
        let too_short = format_args!("this token has {} characters, and needs at least {SHORTEST_TOKEN}", token.len());
        self.require(token.len() >= SHORTEST_TOKEN, key, too_short, help);
        let fits_a_url = token.chars().all(|c| c.is_ascii_graphic() && !"/?#%".contains(c));
        self.require(fits_a_url, key, "a token is ASCII without spaces, `/`, `?`, `#` or `%`", help);
    }
}

impl Config {
    pub(crate) fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        self.server.check(&mut Findings { table: &["server"], problems: &mut problems });
        if let Err(fault) = self.alerts.validate() {
            Findings { table: &["alerts"], problems: &mut problems }.add(fault.key, &fault, "");
        }
        for (name, gate) in &self.gates {
            let mut found = Findings { table: &["gate", name], problems: &mut problems };
            found.name(name);
            found.token("token", &gate.token);
            // A short token has just been reported.
            if let Some(fault) = gate.validate().err().filter(|fault| fault.key() != "token") {
                found.add(fault.key(), &fault, "");
            }
        }
        for name in self.budgets.keys() {
            Findings { table: &["budget", name], problems: &mut problems }.name(name);
        }
        for (name, service) in &self.services {
            problems.extend(service.problems(name));
            self.check_references(name, service, &mut Findings { table: &["service", name], problems: &mut problems });
        }
        self.check_claims(&mut problems);
        problems
    }

    fn check_references(&self, name: &str, service: &Service, found: &mut Findings) {
        let mut refer = |key, what, name: &str, known: &mut dyn Iterator<Item = &String>| {
            found.add(key, format_args!("there is no {what} `{name}`"), &suggest(name, known.map(String::as_str)));
        };
        for other in service.protect.iter().filter(|other| *other == name || !self.services.contains_key(*other)) {
            refer("protect", "other service", other, &mut self.services.keys().filter(|known| *known != name));
        }
        for budget in service.uses.keys().filter(|budget| !self.budgets.contains_key(*budget)) {
            refer("uses", "budget", budget, &mut self.budgets.keys());
        }
        match service.gate.as_ref().map(|member| (member, self.gates.get(&member.name))) {
            Some((member, None)) => refer("gate.name", "gate", &member.name, &mut self.gates.keys()),
            Some((member, Some(gate))) if !gate.clusters.contains(&member.cluster) => {
                refer("gate.cluster", "cluster", &member.cluster, &mut gate.clusters.iter());
            }
            _ => {}
        }
    }
}

impl Server {
    fn check(&self, found: &mut Findings) {
        let has_port = |address: &str| {
            address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
        };
        let help = "write HOST:PORT, such as \"127.0.0.1:7700\"";
        found.require(self.listen.as_deref().is_none_or(has_port), "listen", "this is not an address", help);
        let known =
            ["sqlite:", "postgres://", "postgresql://"].iter().any(|scheme| self.database.expose().starts_with(scheme));
        found.require(known, "database", "this is not a database", "write \"sqlite:PATH\" or a postgres:// URL");
        let is_web = self.public_url.as_ref().is_none_or(|url| ["http", "https"].contains(&url.scheme()));
        found.require(is_web, "public_url", "`public_url` must start with http:// or https://", "");
    }
}

impl Service {
    /// What is wrong with this service by itself, as it stands in the file or with overrides.
    pub fn problems(&self, name: &str) -> Vec<Problem> {
        let mut problems = Vec::new();
        let found = &mut Findings { table: &["service", name], problems: &mut problems };
        found.name(name);
        self.check_promise(found);
        self.check_limits(name, found);
        self.check_signals(found);
        problems
    }

    fn check_promise(&self, found: &mut Findings) {
        let help = "say how long work may wait, such as max_wait = \"30s\"";
        found.require(self.max_wait.is_some() || self.rule != Rule::Auto, "", "missing key `max_wait`", help);
        let waits = self.max_wait.is_none_or(|wait| wait.seconds() >= 0.001);
        found.require(waits, "max_wait", "`max_wait` must be at least 1ms", help);
        let is_share = (0.5..1.0).contains(&self.objective);
        found.require(is_share, "objective", "`objective` is a share, from 0.5 to below 1", "write 0.99 for 99%");
        if let Err(invalid) = self.rule.validate() {
            found.add(&format!("rule.{}.{}", self.rule.name(), invalid.key), invalid, "");
        }
        let has_backlog = self.kind == Kind::Worker || !matches!(self.rule, Rule::Backlog(_));
        found.require(has_backlog, "rule", "a web service has no backlog to count", "use `auto` or `band`");
    }

    fn check_limits(&self, name: &str, found: &mut Findings) {
        let Self { min, max, .. } = *self;
        found.require(
            (1..=MOST_REPLICAS).contains(&max),
            "max",
            format_args!("`max` must be from 1 to {MOST_REPLICAS}"),
            "",
        );
        found.require(min <= max || max == 0, "min", format_args!("`min` ({min}) is above `max` ({max})"), "");
        let wakes = min > 0 || self.kind == Kind::Worker;
        found.require(wakes, "min", "a web service cannot go to zero, since no request could wake it", "set min = 1");
        found.require(self.slots != Some(0), "slots", "`slots` must be at least 1", "");
        let is_price = self.price_per_hour.is_none_or(|price| price.is_finite() && price >= 0.0);
        found.require(is_price, "price_per_hour", "`price_per_hour` must be 0 or more", "");
        found.adopt("schedule", tidegate_guards::schedule::validate(&self.schedule, max));
        let Some(platform) = &self.platform else { return };
        found.adopt(&format!("platform.{}", platform.name()), platform.validate());
        let Facts { target, floor, ceiling, .. } = platform.facts(name);
        found.require(min >= floor, "min", format_args!("{target} cannot go below {floor}"), "raise `min`");
        if let Some(ceiling) = ceiling {
            found.require(max <= ceiling, "max", format_args!("{target} cannot go above {ceiling}"), "lower `max`");
        }
    }

    fn check_signals(&self, found: &mut Findings) {
        if let Some(agent) = &self.source.agent {
            found.token("source.agent.token", &agent.token);
            let is_url =
                |url: &Secret| url::Url::parse(url.expose()).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
            let message = "`forward_to` must be an http:// or https:// URL";
            found.require(agent.forward_to.as_ref().is_none_or(is_url), "source.agent.forward_to", message, "");
        }
        if let Some(reader) = &self.source.reader {
            let key = format!("source.{}", reader.name());
            found.adopt(&key, reader.validate());
            let fits = self.kind == Kind::Worker || ["http", "prometheus", "sql"].contains(&reader.name());
            let help = "set kind = \"worker\", or use `source.agent` for requests";
            found.require(fits, &key, "a job queue says nothing about a web service", help);
            let lacks_ages = ["resque", "sqs"].contains(&reader.name()) && self.source.agent.is_none();
            let message = format_args!("`band` goes by the age of jobs, which {} does not record", reader.name());
            found.require(
                !(lacks_ages && matches!(self.rule, Rule::Band(_))),
                "rule",
                message,
                "use `auto` or `backlog`",
            );
        }
        let for_workers = self.kind == Kind::Worker || self.queues == Queues::default();
        found.require(for_workers, "queues", "only a worker has queues", "remove this, or set kind = \"worker\"");
        let count = self.queues.patterns().count();
        found.require(count > 0, "queues", "this worker takes from no queue", "leave `queues` out for every queue");
        let fits =
            count <= MOST_QUEUE_PATTERNS && self.queues.patterns().all(|name| name.len() <= LONGEST_QUEUE_PATTERN);
        let limit = format_args!("`queues` takes up to {MOST_QUEUE_PATTERNS} names of {LONGEST_QUEUE_PATTERN} bytes");
        found.require(fits, "queues", limit, "use a wildcard");
    }
}
