//! The job libraries that tidegate can read, and how to recognise each.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    Ruby,
    Python,
    Node,
}

/// Where a library keeps its jobs.
#[derive(Debug, PartialEq)]
pub struct Store {
    /// The variables that usually hold its URL, the likeliest first.
    pub variables: &'static [&'static str],
    /// How the URLs that tidegate can read begin.
    pub schemes: &'static [&'static str],
    /// Where the library looks when it is told nothing.
    pub default_url: Option<&'static str>,
}

#[derive(Debug, PartialEq)]
pub struct Library {
    /// Its key under `source`.
    pub source: &'static str,
    pub language: Language,
    pub packages: &'static [&'static str],
    /// Words of a command that starts its worker.
    pub programs: &'static [&'static str],
    /// What starts its worker in most applications.
    pub usual_command: Option<&'static str>,
    /// The options and variables by which a command names its queues.
    queue_options: &'static [&'static str],
    /// The queue that its worker takes from when told nothing, unless that is all of them or set in a file.
    default_queue: Option<&'static str>,
    /// The signal that lets a running job finish, unless that is TERM.
    pub stop_signal: Option<&'static str>,
    pub store: Store,
}

const REDIS: Store =
    Store { variables: &["REDIS_URL"], schemes: &["redis", "valkey"], default_url: Some("redis://127.0.0.1:6379") };
const POSTGRES: Store = Store { variables: &["DATABASE_URL"], schemes: &["postg"], default_url: None };
const SQL: Store = Store { schemes: &["postg", "mysql", "trilogy", "mariadb", "sqlite"], ..POSTGRES };

const SIDEKIQ: Library = Library {
    source: "sidekiq",
    language: Language::Ruby,
    packages: &["sidekiq", "sidekiq-pro", "sidekiq-ent"],
    programs: &["sidekiq", "sidekiqswarm"],
    usual_command: Some("bundle exec sidekiq"),
    queue_options: &["-q", "--queue"],
    default_queue: None,
    stop_signal: None,
    store: REDIS,
};

/// The most deliberate choice first: new Rails applications have Solid Queue whether they use it or not.
pub static LIBRARIES: [Library; 9] = [
    SIDEKIQ,
    Library {
        source: "resque",
        packages: &["resque"],
        programs: &["resque:work", "resque-pool"],
        usual_command: Some("env QUEUE=* bundle exec rake resque:work"),
        queue_options: &["QUEUE", "QUEUES"],
        stop_signal: Some("QUIT"),
        ..SIDEKIQ
    },
    Library {
        source: "delayed_job",
        packages: &["delayed_job_active_record"],
        programs: &["jobs:work", "delayed_job"],
        usual_command: Some("bundle exec rake jobs:work"),
        queue_options: &["QUEUE", "QUEUES", "--queue", "--queues"],
        store: SQL,
        ..SIDEKIQ
    },
    Library {
        source: "good_job",
        packages: &["good_job"],
        programs: &["good_job"],
        usual_command: Some("bundle exec good_job start"),
        queue_options: &["--queues", "GOOD_JOB_QUEUES"],
        store: POSTGRES,
        ..SIDEKIQ
    },
    Library {
        source: "que",
        packages: &["que"],
        programs: &["que"],
        usual_command: Some("bundle exec que"),
        queue_options: &["-q", "--queue-name"],
        default_queue: Some("default"),
        store: POSTGRES,
        ..SIDEKIQ
    },
    Library {
        source: "solid_queue",
        packages: &["solid_queue"],
        programs: &["bin/jobs", "solid_queue:start"],
        usual_command: Some("bin/jobs"),
        queue_options: &[],
        store: Store { variables: &["QUEUE_DATABASE_URL", "DATABASE_URL"], ..SQL },
        ..SIDEKIQ
    },
    Library {
        source: "celery",
        language: Language::Python,
        packages: &["celery"],
        programs: &["celery"],
        usual_command: None,
        queue_options: &["-Q", "--queues"],
        default_queue: None,
        stop_signal: None,
        store: Store { variables: &["CELERY_BROKER_URL", "BROKER_URL", "REDIS_URL"], default_url: None, ..REDIS },
    },
    Library {
        source: "rq",
        language: Language::Python,
        packages: &["rq", "django-rq", "django_rq"],
        programs: &["rq", "rqworker"],
        usual_command: Some("rq worker"),
        queue_options: &[],
        default_queue: Some("default"),
        stop_signal: None,
        store: Store { variables: &["RQ_REDIS_URL", "REDIS_URL"], ..REDIS },
    },
    Library {
        source: "bullmq",
        language: Language::Node,
        packages: &["bullmq"],
        programs: &["bullmq"],
        usual_command: None,
        queue_options: &[],
        default_queue: None,
        stop_signal: None,
        store: REDIS,
    },
];

pub fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split_whitespace().map(|word| word.trim_matches(['"', '\'', ';']))
}

/// Whether a word of `command` is one of `programs`, or a path to one.
pub fn runs(command: &str, programs: &[&str]) -> bool {
    words(command).any(|word| programs.iter().any(|program| std::path::Path::new(word).ends_with(program)))
}

impl Library {
    /// The queues that `command` takes from, or none when that is all of them or cannot be told.
    pub fn queues(&self, command: &str) -> Vec<String> {
        let lists = if self.source == "rq" { rq_arguments(command) } else { self.option_values(command) };
        // Sidekiq's weights and GoodJob's thread counts follow a name.
        let names = lists.iter().flat_map(|list| list.trim_matches(['"', '\'']).split([',', ';']));
        let names = names.filter(|name| name.parse::<u32>().is_err()).map(|name| match name.rsplit_once(':') {
            Some((name, threads)) if threads.parse::<u32>().is_ok() => name,
            _ => name,
        });
        let mut queues: Vec<String> = names.map(String::from).collect();
        if queues.is_empty() && runs(command, self.programs) {
            queues.extend(self.default_queue.map(String::from));
        }
        let is_plain = |name: &String| {
            name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c))
        };
        if queues.iter().all(is_plain) { queues } else { Vec::new() }
    }

    fn option_values<'a>(&self, command: &'a str) -> Vec<&'a str> {
        let (mut words, mut values) = (words(command), Vec::new());
        while let Some(word) = words.next() {
            let (option, attached) = word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
            if self.queue_options.contains(&option) {
                values.extend(attached.or_else(|| words.next()));
            }
        }
        values
    }
}

/// RQ's queues are the words after `worker` that belong to no option.
fn rq_arguments(command: &str) -> Vec<&str> {
    const SWITCHES: [&str; 8] = ["-s", "--with-scheduler", "-b", "--burst", "-v", "--verbose", "-q", "--quiet"];
    let mut words = words(command).skip_while(|word| !["worker", "worker-pool", "rqworker"].contains(word)).skip(1);
    let mut queues = Vec::new();
    while let Some(word) = words.next() {
        if ["-c", "--config"].contains(&word) {
            // A settings module may list them.
            queues.push("*");
        }
        if !word.starts_with('-') {
            queues.push(word);
        } else if !word.contains('=') && !SWITCHES.contains(&word) {
            words.next();
        }
    }
    queues
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_names_its_library_and_queues() {
        let cases = [
            ("bundle exec sidekiq -q critical,4 -q default --queue=low", "sidekiq", "critical default low"),
            ("bin/sidekiq -C config/sidekiq.yml", "sidekiq", ""),
            ("bundle exec sidekiq -q default -q $EXTRA", "sidekiq", ""),
            ("QUEUE=* bundle exec rake resque:work", "resque", ""),
            ("QUEUES='mail,images' bundle exec rake jobs:work", "delayed_job", "mail images"),
            ("bundle exec good_job start --queues=\"mice:2;elephants:1\"", "good_job", "mice elephants"),
            ("bundle exec good_job start --queues=-slow", "good_job", ""),
            ("bundle exec que", "que", "default"),
            ("./bin/jobs", "solid_queue", ""),
            ("sh -c 'celery -A shop worker -Q mail,reports'", "celery", "mail reports"),
            ("rq worker --url $REDIS_URL --with-scheduler high low", "rq", "high low"),
            ("rq worker -c settings", "rq", ""),
            ("python manage.py rqworker", "rq", "default"),
        ];
        for (command, source, queues) in cases {
            let library = LIBRARIES.iter().find(|library| runs(command, library.programs)).unwrap();
            assert_eq!((library.source, library.queues(command).join(" ").as_str()), (source, queues), "{command}");
        }
    }
}
