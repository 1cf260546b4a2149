//! What an application's process types, services or workloads are for, judged by name and command.

use crate::library::{LIBRARIES, Library, runs};

/// Something that could be scaled.
#[derive(Clone, Debug, Default)]
pub struct Process {
    pub name: String,
    pub command: Option<String>,
    pub replicas: Option<u32>,
    /// The `platform.…` line that scales it, where that is known.
    pub platform: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Web,
    Worker,
    /// Not to be scaled, and why.
    Other(&'static str),
}

impl Process {
    pub fn command(&self) -> &str {
        self.command.as_deref().unwrap_or_default()
    }

    /// The job library that its command starts.
    pub fn library(&self) -> Option<&'static Library> {
        LIBRARIES.iter().find(|library| runs(self.command(), library.programs))
    }

    /// The job library that its name suggests.
    pub fn namesake(&self) -> Option<&'static Library> {
        LIBRARIES.iter().find(|library| self.is_named(&[library.source]))
    }

    pub fn role(&self) -> Role {
        const ALONE: [&str; 8] = ["release", "clock", "scheduler", "cron", "beat", "flower", "console", "migrate"];
        const ALONE_PROGRAMS: [&str; 6] = ["beat", "--beat", "-B", "flower", "clockwork", "resque:scheduler"];
        const STORES: [&str; 9] =
            ["postgres", "postgresql", "mysql", "mariadb", "mongodb", "redis", "valkey", "rabbitmq", "db"];
        const WORKERS: [&str; 6] = ["worker", "workers", "job", "jobs", "consumer", "queue"];
        const WEB: [&str; 8] = ["web", "www", "api", "app", "server", "frontend", "backend", "site"];
        const WEB_PROGRAMS: [&str; 8] =
            ["puma", "unicorn", "server", "gunicorn", "uvicorn", "daphne", "hypercorn", "next"];

        if self.is_named(&["tidegate", "autoscaler"]) {
            Role::Other("it is an autoscaler")
        } else if self.name == "web" {
            Role::Web
        } else if self.is_named(&ALONE) || runs(self.command(), &ALONE_PROGRAMS) {
            Role::Other("it seems to be a scheduler or a one-off task, of which there must be only one")
        } else if self.library().is_some() || self.is_named(&WORKERS[..2]) {
            Role::Worker
        } else if self.is_named(&STORES) {
            Role::Other("it seems to be a data store")
        } else if self.is_named(&WORKERS) || self.namesake().is_some() {
            Role::Worker
        } else if self.is_named(&WEB) || runs(self.command(), &WEB_PROGRAMS) {
            Role::Web
        } else {
            Role::Other("neither its name nor its command says whether it is a web service or a worker")
        }
    }

    fn is_named(&self, words: &[&str]) -> bool {
        let name = self.name.to_lowercase();
        name.split(|c: char| !c.is_alphabetic()).chain([&*name]).any(|word| words.contains(&word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_services_and_workers_are_scaled() {
        let cases = [
            ("web", "", Some(Role::Web)),
            ("shop-api", "", Some(Role::Web)),
            ("shop", "gunicorn shop.wsgi", Some(Role::Web)),
            ("api-worker2", "", Some(Role::Worker)),
            ("mail", "bundle exec sidekiq -q mail", Some(Role::Worker)),
            ("good_job", "", Some(Role::Worker)),
            ("worker", "rq worker --with-scheduler", Some(Role::Worker)),
            ("worker", "celery -A shop worker -B", None),
            ("celery", "celery -A shop beat", None),
            ("release", "rails db:migrate", None),
            ("Redis-queue", "redis-server", None),
            ("quivr-autoscaler", "", None),
            ("css", "yarn build:css --watch", None),
        ];
        for (name, command, expected) in cases {
            let role = Process { name: name.into(), command: Some(command.into()), ..Process::default() }.role();
            assert_eq!(Some(role).filter(|role| !matches!(role, Role::Other(_))), expected, "{name}: {command}");
        }
    }
}
