//! `tidegate db`.

use crate::options::ConfigFile;
use crate::say;
use std::path::PathBuf;
use std::process::ExitCode;
use tidegate_store::{Copied, Store};
use tidegate_wire::setting::Secret;

/// Copy or back up tidegate's own database
#[derive(clap::Args)]
#[command(after_help = "Example: tidegate db backup tidegate-backup.db")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Copy everything from one database into a new or empty one
    ///
    /// The source is only read. Stop the server first, or what it writes after the copy begins stays behind.
    #[command(after_help = "Example: tidegate db copy sqlite:tidegate.db postgres://tidegate@db.internal/tidegate")]
    Copy {
        /// The source, as sqlite:PATH or a postgres:// URL
        from: String,
        /// The destination, likewise
        to: String,
    },
    /// Save the database as a new SQLite file, even while the server runs
    #[command(after_help = "Example: tidegate db backup tidegate-backup.db")]
    Backup {
        /// The file to create
        file: PathBuf,
        /// The database to save [default: `server.database` in the configuration]
        #[arg(long, value_name = "URL")]
        database: Option<String>,
        #[command(flatten)]
        config: ConfigFile,
    },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (source, destination) = match args.command {
        Command::Copy { from, to } => (Secret::from(from), Destination::Database(to.into())),
        Command::Backup { file, database: Some(url), .. } => (url.into(), Destination::File(file)),
        Command::Backup { file, database: None, config } => (config.load()?.server.database, Destination::File(file)),
    };
    let Copied { history, rollups, log_records, documents } = crate::runtime().block_on(async {
        let store = Store::open_existing(source.expose()).await?;
        let copied = match &destination {
            Destination::Database(url) => store.copy_to(url.expose()).await,
            Destination::File(path) => store.backup(path).await,
        };
        store.close().await.and(copied)
    })?;
    say!(
        "Copied {history} rows of history, {rollups} of roll-ups, {log_records} log records and {documents} documents."
    );
    Ok(ExitCode::SUCCESS)
}

enum Destination {
    Database(Secret),
    File(PathBuf),
}
