//! Fly Machines, and which of them to start or stop.

use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;

#[derive(Clone, Deserialize)]
pub struct Machine {
    pub id: String,
    state: String,
    host_status: Option<String>,
    #[serde(default)]
    config: Value,
    /// In place of `config` while the host is unreachable.
    #[serde(default)]
    incomplete_config: Value,
    checks: Option<Vec<Value>>,
}

impl Machine {
    pub fn group(&self) -> Option<&str> {
        let metadata = &(if self.config.is_null() { &self.incomplete_config } else { &self.config })["metadata"];
        metadata["fly_process_group"].as_str().or(metadata["process_group"].as_str())
    }

    /// A standby is Fly's to start, and a Machine that destroys itself on stopping could never come back.
    pub fn is_scalable(&self) -> bool {
        let is_gone = matches!(&*self.state, "destroying" | "destroyed" | "replaced" | "migrated");
        let is_reachable = self.host_status.as_deref().is_none_or(|status| status == "ok");
        !is_gone && is_reachable && self.config["standbys"][0].is_null() && self.config["auto_destroy"] != true
    }

    pub fn is_on(&self) -> bool {
        matches!(&*self.state, "started" | "starting" | "restarting") || self.is_updating()
    }

    pub fn is_updating(&self) -> bool {
        matches!(&*self.state, "updating" | "replacing")
    }

    pub fn is_stopping(&self) -> bool {
        matches!(&*self.state, "stopping" | "suspending")
    }

    pub fn can_start(&self) -> bool {
        matches!(&*self.state, "stopped" | "suspended" | "created" | "failed")
    }

    pub fn is_ready(&self) -> bool {
        self.state == "started" && self.checks.iter().flatten().all(|check| check["status"] == "passing")
    }

    pub fn release(&self) -> Option<&str> {
        self.config["metadata"]["fly_release_version"].as_str()
    }

    /// Fly's proxy starts or stops this Machine by itself.
    pub fn follows_traffic(&self) -> bool {
        let mut services = self.config["services"].as_array().into_iter().flatten();
        let is_set = |value: &Value| *value == true || *value == "stop" || *value == "suspend";
        services.any(|service| is_set(&service["autostop"]) || is_set(&service["autostart"]))
    }

    /// Fly writes a duration as text, and takes nanoseconds too.
    pub fn grace(&self) -> Option<Duration> {
        match &self.config["stop_config"]["timeout"] {
            Value::String(text) => text.parse::<tidegate_wire::setting::Duration>().ok().map(|duration| duration.0),
            other => other.as_u64().map(Duration::from_nanos),
        }
    }
}

/// The running Machines in the order to stop them: those named, those not ready, then the last listed.
pub fn stopping_order<'a>(pool: &'a [Machine], remove_first: &[String]) -> Vec<&'a Machine> {
    let mut running: Vec<&Machine> = pool.iter().rev().filter(|machine| machine.is_on()).collect();
    let rank = |machine: &Machine| remove_first.iter().position(|id| *id == machine.id).unwrap_or(usize::MAX);
    running.sort_by_cached_key(|machine| (rank(machine), machine.is_ready()));
    running
}
