//! The small applications in `tests/apps`, which use the real job libraries.

use std::process::Command;
use tidegate_testkit::{Daemon, repository, run, tool};

pub struct App {
    file: &'static str,
    url: String,
}

impl App {
    pub fn new(file: &'static str, url: impl Into<String>) -> Self {
        Self { file, url: url.into() }
    }

    /// The program and its arguments.
    pub fn words(&self, action: &str) -> Vec<String> {
        let mut words = match self.file.rsplit('.').next() {
            Some("py") => vec![tool("python/bin/python").display().to_string(), "-B".into()],
            Some("cjs") => {
                vec!["env".into(), format!("NODE_PATH={}", tool("node/node_modules").display()), "node".into()]
            }
            _ => vec!["ruby".into()],
        };
        words.extend([repository("crates/queues/tests/apps").join(self.file).display().to_string(), self.url.clone()]);
        words.extend(action.split(' ').map(String::from));
        words
    }

    pub fn run(&self, action: &str) {
        run(&mut self.command(action));
    }

    pub fn spawn(&self, action: &str) -> Daemon {
        Daemon::spawn(&mut self.command(action))
    }

    fn command(&self, action: &str) -> Command {
        let words = self.words(action);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }
}
