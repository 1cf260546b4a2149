//! `tidegate token`.

use crate::client::Server;
use crate::options::Format;
use crate::output::table;
use crate::say;
use reqwest::Method;
use serde_json::{Value, json};
use std::io::Write;
use std::process::ExitCode;

/// List, create, rotate and revoke the server's tokens
///
/// Only a token's hash is stored, so it is shown just once. If the admin token is lost, set TIDEGATE_ADMIN_TOKEN to a
/// new one and restart the server.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegate token create grafana --role read")]
#[command(mut_args(|argument| argument.global(true)))]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the tokens, without their secrets
    #[command(after_help = "Example:\n  tidegate token list")]
    List,
    /// Generate a token, and print it
    #[command(after_help = "Example:\n  tidegate token create shop-agents --role agent --for web")]
    Create {
        /// What lists and the audit log call it
        name: String,
        /// The one job that it does
        #[arg(long, value_parser = ["admin", "read", "agent", "gate"])]
        role: String,
        /// An agent token's service, or a gate token's gate
        #[arg(long = "for", value_name = "NAME", required_if_eq_any = [("role", "agent"), ("role", "gate")])]
        scope: Option<String>,
    },
    /// Give a token a new secret, and print it; the old one stops working
    #[command(after_help = "Example:\n  tidegate token rotate grafana")]
    Rotate {
        /// The token's name
        name: String,
    },
    /// End a token, and every browser session that it opened
    #[command(after_help = "Example:\n  tidegate token revoke grafana")]
    Revoke {
        /// The token's name
        name: String,
    },
}

pub fn run(Args { command, server, format }: Args) -> anyhow::Result<ExitCode> {
    let answer: Value = crate::runtime().block_on(async {
        match &command {
            Command::List => server.get(&["tokens"]).await,
            Command::Create { name, role, scope } => {
                server.call(Method::POST, &["tokens"], &json!({"name": name, "role": role, "scope": scope})).await
            }
            Command::Rotate { name } => server.call(Method::POST, &["tokens", name, "rotate"], &json!({})).await,
            Command::Revoke { name } => server.call(Method::DELETE, &["tokens", name], &json!({})).await,
        }
    })?;
    format.print(&answer, || match command {
        Command::List => {
            say!("{}", table(["NAME", "ROLE", "FOR", "GENERATED"], answer.as_array().into_iter().flatten().map(row)));
        }
        Command::Create { name, .. } | Command::Rotate { name } => {
            // Standard output has the secret alone, for `$(...)`.
            let _ = writeln!(std::io::stderr(), "The token {name:?}, which is shown only this once:");
            say!("{}", answer["token"].as_str().unwrap_or_default());
        }
        Command::Revoke { name } => say!("The token {name:?} is revoked."),
    })
}

fn row(token: &Value) -> [String; 4] {
    let [name, role, scope] = ["name", "role", "scope"].map(|key| token[key].as_str().unwrap_or("-").to_owned());
    let generated = token["generated_at"].as_f64().and_then(|at| jiff::Timestamp::from_second(at as i64).ok());
    [name, role, scope, generated.map_or_else(|| "no, from the environment".into(), |at| at.to_string())]
}
