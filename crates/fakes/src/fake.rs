//! A running imitation of one platform.

use crate::dialect::{self, Dialect};
use crate::{Request, Target, World, server};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::sync::oneshot;

/// The one credential that every fake takes.
pub const TOKEN: &str = "fm2_a-platform-token-for-tests-only";
/// The name of the app, cluster, job or namespace.
pub const APP: &str = "shop";
/// Railway's environment id.
pub const ENVIRONMENT: &str = "env-1";
/// The Railway region that new targets run in.
pub const REGION: &str = "europe-west4-drams3a";

/// Serves from a thread of its own until dropped, so tests need no runtime.
pub struct Fake {
    dialect: &'static dyn Dialect,
    world: Arc<Mutex<World>>,
    port: u16,
    _stop: oneshot::Sender<()>,
}

impl Fake {
    /// `platform` is the key in tidegate.toml, such as `heroku`. Each target is a name and its count.
    pub fn start(platform: &str, targets: &[(&str, u32)]) -> Self {
        let target =
            |count| Target { count, command: "bin/run".into(), regions: vec![REGION.into()], ..Target::default() };
        let targets = targets.iter().map(|&(name, count)| (name.into(), target(count))).collect();
        let world =
            Arc::new(Mutex::new(World { targets, page_size: 200, hourly_limit: Some(10_000), ..World::default() }));
        let dialect = dialect::named(platform);
        let (port, _stop) = server::start(dialect, world.clone());
        Self { dialect, world, port, _stop }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The settings that reach `target` with `token`, as in `{"heroku": {...}}`.
    pub fn settings(&self, target: &str, token: &str) -> Value {
        let mut settings = self.dialect.settings(target, token);
        settings["api_url"] = json!(self.url());
        json!({self.dialect.name(): settings})
    }

    /// The `platform.NAME = { ... }` line of a service in tidegate.toml.
    pub fn toml(&self, target: &str, token: &str) -> String {
        let name = self.dialect.name();
        format!("platform.{name} = {}", inline(&self.settings(target, token)[name]))
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn target(&self, name: &str) -> Target {
        self.world().targets[name].clone()
    }

    pub fn count(&self, name: &str) -> u32 {
        self.target(name).count
    }

    pub fn edit(&self, name: &str, edit: impl FnOnce(&mut Target)) {
        edit(self.world().targets.get_mut(name).expect("a target of this fake"));
    }

    pub fn requests(&self) -> Vec<Request> {
        self.world().requests.clone()
    }

    /// Every attempt to change something, successful or not.
    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.is_write).collect()
    }
}

fn inline(value: &Value) -> String {
    let Some(table) = value.as_object() else { return value.to_string() };
    let pairs: Vec<String> = table.iter().map(|(key, value)| format!("{key} = {}", inline(value))).collect();
    format!("{{ {} }}", pairs.join(", "))
}
