//! One interface to a PostgreSQL, a MariaDB and a SQLite of a test's own.

use std::process::Command;
use tempfile::TempDir;
use tidegate_testkit::{Daemon, Postgres, Signal, free_port, run, wait_until};

pub enum Database {
    Postgres(Postgres),
    Mariadb { server: Option<Daemon>, port: u16, folder: TempDir },
    Sqlite(TempDir),
}

impl Database {
    pub fn postgres() -> Self {
        let postgres = Postgres::start();
        // A session's zone must not matter.
        postgres.sql("CREATE ROLE reader LOGIN; ALTER ROLE reader SET timezone = 'America/New_York'");
        postgres.sql("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader");
        Self::Postgres(postgres)
    }

    pub fn mariadb() -> Self {
        let folder = TempDir::new().unwrap();
        run(mariadb_program("mariadb-install-db", &folder).args(["--auth-root-authentication-method=normal"]));
        let mut database = Self::Mariadb { server: None, port: free_port(), folder };
        database.resume();
        database.sql("DELETE FROM mysql.global_priv WHERE user = ''; FLUSH PRIVILEGES");
        database.sql("CREATE USER reader IDENTIFIED BY 'hunter2'; GRANT SELECT ON test.* TO reader");
        database
    }

    pub fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Postgres(_) => "PostgreSQL",
            Self::Mariadb { .. } => "MariaDB",
            Self::Sqlite(_) => "SQLite",
        }
    }

    /// As an account that may write, in Active Record's spelling.
    pub fn owner_url(&self) -> String {
        match self {
            Self::Postgres(postgres) => postgres.url(),
            Self::Mariadb { port, .. } => format!("mysql2://root@127.0.0.1:{port}/test"),
            Self::Sqlite(folder) => format!("sqlite3:{}/jobs.db", folder.path().display()),
        }
    }

    /// As an account that may only SELECT.
    pub fn url(&self) -> String {
        self.owner_url().replace("postgres@", "reader@").replace("root@", "reader:hunter2@")
    }

    pub fn sql(&self, sql: &str) -> String {
        let output = match self {
            Self::Postgres(postgres) => postgres.sql(&sql.replace("datetime(6)", "timestamp(6)")),
            Self::Mariadb { port, .. } => run(mariadb_client(*port).arg(format!("--execute={sql}"))),
            Self::Sqlite(folder) => {
                run(Command::new("sqlite3").arg(folder.path().join("jobs.db")).arg(format!(" {sql}")))
            }
        };
        output.trim().into()
    }

    pub fn stop(&mut self) {
        match self {
            Self::Postgres(postgres) => postgres.stop(),
            Self::Mariadb { server, .. } => drop(server.take().unwrap().stop(Signal::TERM)),
            Self::Sqlite(folder) => std::fs::rename(folder.path().join("jobs.db"), folder.path().join("away")).unwrap(),
        }
    }

    pub fn resume(&mut self) {
        match self {
            Self::Postgres(postgres) => postgres.resume(),
            Self::Mariadb { server, port, folder } => {
                let settings = [
                    "--bind-address=127.0.0.1",
                    &format!("--port={port}"),
                    "--socket=socket",
                    "--default-time-zone=-05:00",
                ];
                *server = Some(Daemon::spawn(mariadb_program("/usr/sbin/mariadbd", folder).args(settings)));
                wait_until("MariaDB to answer", 120, || {
                    mariadb_client(*port).arg("--execute=DO 1").output().unwrap().status.success()
                });
            }
            Self::Sqlite(folder) => std::fs::rename(folder.path().join("away"), folder.path().join("jobs.db")).unwrap(),
        }
    }
}

fn mariadb_program(name: &str, folder: &TempDir) -> Command {
    let (mut command, user) = (Command::new(name), run(Command::new("id").arg("-un")));
    command.args([
        "--no-defaults",
        &format!("--user={}", user.trim()),
        &format!("--datadir={}", folder.path().display()),
        // A server that starts deletes the temporary tables that it finds there.
        &format!("--tmpdir={}", folder.path().display()),
    ]);
    command.args([
        "--innodb-log-file-size=64M",
        "--innodb-flush-log-at-trx-commit=0",
        "--character-set-server=utf8mb4",
    ]);
    command
}

fn mariadb_client(port: u16) -> Command {
    let mut command = Command::new("mariadb");
    command.args(["--no-defaults", "--host=127.0.0.1", &format!("--port={port}"), "--user=root", "-BN"]);
    command.args(["--default-character-set=utf8mb4", "test"]);
    command
}

/// A literal for a time in Unix seconds.
pub fn at(seconds: f64) -> String {
    format!("'{}'", jiff::Timestamp::from_second(seconds as i64).unwrap().strftime("%F %T"))
}

/// A PostgreSQL connection that stays open, as a worker's does, until it is dropped.
pub struct Connection(sqlx::PgConnection);

impl Connection {
    pub fn open(database: &Database) -> Self {
        Self(
            super::reader::RUNTIME
                .block_on(<sqlx::PgConnection as sqlx::Connection>::connect(&database.owner_url()))
                .unwrap(),
        )
    }

    pub fn sql(&mut self, sql: &str) {
        super::reader::RUNTIME.block_on(sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut self.0)).unwrap();
    }
}
