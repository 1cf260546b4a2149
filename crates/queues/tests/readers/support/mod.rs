pub mod apps;
pub mod backlog;
pub mod databases;
pub mod reader;
pub mod server;

pub use apps::App;
pub use backlog::Backlog;
pub use databases::{Connection, Database, at};
pub use reader::{RUNTIME, Reader, live, source};
pub use server::Server;

use tidegate_testkit::{Redis, repository};

pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(repository("crates/queues/tests/fixtures").join(name)).unwrap()
}

/// A Redis with an account that may only read, and that account's URL.
pub fn redis() -> (Redis, String) {
    let redis = Redis::start_with(&["--user", "reader", "on", ">hunter2", "~*", "+@read"]);
    let url = redis.url().replace("//", "//reader:hunter2@");
    (redis, url)
}

/// Runs a Lua script, which fills a store far faster than a command for each job.
pub fn lua(redis: &Redis, script: &str) {
    assert_eq!(redis.command(&["EVAL", script, "0"]), "");
}

/// The statement in a piece of advice.
pub fn statement(advice: &str) -> &str {
    &advice[advice.find("CREATE INDEX").unwrap()..]
}
