//! What an operator stored under each format is still in force. Each file is a `tidegate db backup` of a server that
//! ran `CONFIG`, after the commands that its audit log lists.

use crate::CONFIG;
use serde_json::json;
use tidegate_testkit::{Tidegate, http, repository};

const GATE: &str = "[gate.jobs]\nclusters = ['blue', 'green']\ntoken = 'a-gate-token-for-tests-only'";
/// Only its hash is in the files.
const GENERATED_READ_TOKEN: &str = "7d75728a0b41e411030aa83b30b0031869b3995e";

#[test]
fn overrides_pauses_tokens_and_gates_of_every_format_are_in_force() {
    for format in 1..=tidegate_store::FORMAT {
        let mut tidegate = Tidegate::new(env!("CARGO_BIN_EXE_tidegate"), &format!("{CONFIG}{GATE}"));
        let saved = repository(&format!("crates/tidegate/tests/db/format-{format}.sqlite"));
        std::fs::copy(saved, tidegate.folder().join("tidegate.db")).unwrap();
        tidegate.start();

        let web = tidegate.wait_for("web", "its loop", 60, |state| state["state"] == "paused");
        assert_eq!((&web["limits"]["max"], &web["overridden"]), (&json!(3), &json!(["max", "schedule"])));
        assert_eq!(web["exceptions"].as_array().unwrap().len(), 1);
        assert_eq!(tidegate.get("/v1/gates/jobs")["active"], "green");
        let as_reader = http().get(tidegate.url() + "/v1/services");
        let reply = as_reader.header("Authorization", format!("Bearer {GENERATED_READ_TOKEN}")).call().unwrap();
        assert_eq!(reply.status(), 200);
        assert!(!tidegate.server().log().contains("ERROR"), "{}", tidegate.server().log());
    }
}
