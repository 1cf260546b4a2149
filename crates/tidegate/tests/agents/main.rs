//! Agents, stock and our own, reporting to the real server.

mod judoscale;
mod load;
mod recordings;
mod rust;

use serde_json::Value;
use tidegate_testkit::Tidegate;

const TOKEN: &str = "an-agent-token-for-tests-only";

fn serve(config: &str) -> Tidegate {
    Tidegate::serve(env!("CARGO_BIN_EXE_tidegate"), &config.replace("TOKEN", TOKEN))
}

fn agent_url(tidegate: &Tidegate) -> String {
    format!("{}/api/{TOKEN}", tidegate.url())
}

fn target(state: &Value) -> u64 {
    state["decision"]["target"].as_u64().unwrap()
}
