//! A real Nomad server with ACLs. It has no client, so nothing is ever placed.

use serde_json::{Value, json};
use std::process::Command;
use tempfile::TempDir;
use tidegate_testkit::{Daemon, eventually, free_port, http, tool};

pub struct Nomad {
    _server: Daemon,
    url: String,
    admin_token: String,
    _folder: TempDir,
}

impl Nomad {
    /// Not with `-dev`, whose client would call cloud metadata addresses.
    pub fn start() -> Self {
        let (folder, [api, rpc, serf, unused]) = (TempDir::new().unwrap(), [(); 4].map(|()| free_port()));
        let config = json!({
            "data_dir": folder.path().join("data"), "bind_addr": "127.0.0.1", "disable_update_check": true,
            "ports": {"http": api, "rpc": rpc, "serf": serf},
            "advertise": {"http": "127.0.0.1", "rpc": "127.0.0.1", "serf": "127.0.0.1"},
            "server": {"enabled": true, "bootstrap_expect": 1}, "client": {"enabled": false}, "acl": {"enabled": true},
            "consul": {
                "address": format!("127.0.0.1:{unused}"),
                "auto_advertise": false, "server_auto_join": false, "client_auto_join": false,
            },
        });
        let file = folder.path().join("nomad.json");
        std::fs::write(&file, config.to_string()).unwrap();
        let mut command = Command::new(tool("conda/bin/nomad"));
        let server = Daemon::spawn(command.args(["agent", "-config"]).arg(file).env("CHECKPOINT_DISABLE", "1"));
        let mut nomad = Self {
            _server: server,
            url: format!("http://127.0.0.1:{api}"),
            admin_token: String::new(),
            _folder: folder,
        };
        let admin = eventually("Nomad to elect itself", 120, || nomad.try_post("acl/bootstrap", &json!({})).ok());
        nomad.admin_token = admin["SecretID"].as_str().unwrap().into();
        nomad
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Posts to a path under `/v1/` as the admin.
    pub fn post(&self, path: &str, body: &Value) -> Value {
        self.try_post(path, body).unwrap_or_else(|error| panic!("POST {path}: {error}"))
    }

    /// A new token that has only this policy, given in HCL.
    pub fn token(&self, name: &str, rules: &str) -> String {
        self.post(&format!("acl/policy/{name}"), &json!({"Name": name, "Rules": rules}));
        self.post("acl/token", &json!({"Type": "client", "Policies": [name]}))["SecretID"].as_str().unwrap().into()
    }

    fn try_post(&self, path: &str, body: &Value) -> Result<Value, String> {
        let request = http().post(format!("{}/v1/{path}", self.url)).header("X-Nomad-Token", &self.admin_token);
        let mut reply = request.send(body.to_string()).map_err(|error| error.to_string())?;
        let text = reply.body_mut().read_to_string().unwrap();
        if reply.status() == 200 { Ok(serde_json::from_str(&text).unwrap_or_default()) } else { Err(text) }
    }
}
