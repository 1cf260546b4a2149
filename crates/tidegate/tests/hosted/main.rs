//! The real binary on hosted platforms.

mod check;
mod credentials;
mod heroku;
mod secrets;

use tidegate_testkit::Tidegate;

const BINARY: &str = env!("CARGO_BIN_EXE_tidegate");
const AGENT_TOKEN: &str = "an-agent-token-for-tests-only";

/// A web service that agents feed, with further `settings`.
fn web(name: &str, settings: &str) -> String {
    let source = format!("source.agent = {{ token = \"{AGENT_TOKEN}-{name}\" }}");
    format!("[service.{name}]\nkind = \"web\"\nmax_wait = \"200ms\"\n{source}\n{settings}\n")
}

/// Whether a command succeeded, and all that it printed.
fn outcome(tidegate: &Tidegate, arguments: &[&str]) -> (bool, String) {
    let output = tidegate.command(arguments).output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}
