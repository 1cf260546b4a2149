//! `tidegate connect`.

use super::init::{OutputFile, Terminal};
use reqwest::Url;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tidegate_config::process_environment;
use tidegate_platforms::kubernetes::Access;
use tidegate_setup::Connect;

/// Write a dry-run tidegate.toml from what runs on Heroku, Railway or Kubernetes
///
/// It shows each change and asks first. Tokens come from the environment, and are written as references.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  HEROKU_API_KEY=... tidegate connect heroku --app shop")]
pub struct Args {
    #[command(subcommand)]
    platform: Platform,
    /// Where the application will reach tidegate, for the agents' URL
    #[arg(long, global = true, value_name = "URL", value_parser = web_address)]
    url: Option<Url>,
    /// Scale this as a web service; with --web or --worker, nothing else is scaled
    #[arg(long, global = true, value_name = "NAME")]
    web: Vec<String>,
    /// Scale this as a worker
    #[arg(long, global = true, value_name = "NAME")]
    worker: Vec<String>,
    /// Make each change without asking
    #[arg(long, short, global = true)]
    yes: bool,
    /// Send the platform's calls here instead
    #[arg(long, global = true, value_name = "URL", value_parser = web_address)]
    api_url: Option<Url>,
    #[command(flatten)]
    output: OutputFile,
}

#[derive(clap::Subcommand)]
enum Platform {
    /// An app's process types, with the token in HEROKU_API_KEY
    ///
    /// With --url, it offers to set JUDOSCALE_URL and RAILS_AUTOSCALE_URL on the app, which restarts it.
    #[command(after_help = "Example:\n  tidegate connect heroku --app shop --url https://tidegate.example.com")]
    Heroku {
        /// The app [default: that of the git remote, or the account's only one]
        #[arg(long, short, env = "HEROKU_APP")]
        app: Option<String>,
    },
    /// An environment's services, with a project token in RAILWAY_TOKEN or an account's in RAILWAY_API_TOKEN
    #[command(after_help = "Example:\n  tidegate connect railway --web shop --worker mailer")]
    Railway {
        /// The environment's id [default: that of the project token]
        #[arg(long, value_name = "ID")]
        environment: Option<String>,
    },
    /// A namespace's Deployments and StatefulSets
    #[command(after_help = "Example:\n  tidegate connect kubernetes --context production --namespace shop")]
    Kubernetes {
        /// The kubeconfig's context; it is needed everywhere but in a pod
        #[arg(long, value_name = "NAME")]
        context: Option<String>,
        /// The kubeconfig [default: $KUBECONFIG, else ~/.kube/config]
        #[arg(long, value_name = "FILE")]
        kubeconfig: Option<PathBuf>,
        /// The namespace [default: that of the context or the pod]
        #[arg(long, short, value_name = "NAME")]
        namespace: Option<String>,
    },
}

fn web_address(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| url.query().is_none() && url.fragment().is_none() && !url.authority().contains('@');
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && is_plain(url));
    url.ok_or("write one like https://host, without credentials or a query")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { platform, url, web, worker, yes, api_url, output } = args;
    let connect = Connect {
        folder: Path::new("."),
        output: &output.into(),
        server: url.as_ref(),
        web: &web,
        workers: &worker,
        environment: &process_environment,
        console: &mut Terminal { agrees: yes },
    };
    crate::runtime().block_on(async {
        match platform {
            Platform::Heroku { app } => connect.heroku(app, api_url).await,
            Platform::Railway { environment } => connect.railway(environment, api_url).await,
            Platform::Kubernetes { context, kubeconfig, namespace } => {
                connect.kubernetes(Access { context, kubeconfig, namespace, api_url }).await
            }
        }
    })?;
    Ok(ExitCode::SUCCESS)
}
