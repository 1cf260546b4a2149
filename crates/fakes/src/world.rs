//! The model behind every fake.

use serde_json::Value;
use std::collections::{BTreeMap, VecDeque};

#[derive(Default)]
pub struct World {
    /// By process type, service id, Deployment or task group.
    pub targets: BTreeMap<String, Target>,
    pub requests: Vec<Request>,
    /// Each of these meets one write.
    pub next_writes: VecDeque<Mishap>,
    /// This meets every request.
    pub outage: Option<Mishap>,
    /// The most items in a page, on platforms that page.
    pub page_size: usize,
    /// Railway's `X-RateLimit-Limit`.
    pub hourly_limit: Option<u32>,
    /// Heroku's.
    pub config_vars: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default)]
pub struct Target {
    pub count: u32,
    /// How many of them are not ready.
    pub booting: u32,
    pub deploying: bool,
    /// The platform's own autoscaler is on.
    pub has_autoscaler: bool,
    /// It has a disk, a volume or a Basic dyno.
    pub is_single: bool,
    /// Heroku and Nomad refuse a higher count; on Fly, this many Machines exist (12 if `None`).
    pub limit: Option<u32>,
    pub grace_seconds: Option<u64>,
    pub command: String,
    /// Railway's regions, each with `count` replicas.
    pub regions: Vec<String>,
    /// The count in Railway's deployment manifest, which a patch leaves behind.
    pub stale_manifest: Option<u32>,
    /// A count that Railway has in its settings and has not deployed.
    pub undeployed: Option<u32>,
    /// How often Railway restarted every replica.
    pub restarts: u32,
    /// Fly's started Machines by number. A change of `count` starts the lowest or stops the highest.
    pub started: Vec<u32>,
    /// Fly Machines whose host has no room to start them.
    pub on_full_hosts: Vec<u32>,
}

impl Target {
    pub(crate) fn ready(&self) -> u32 {
        self.count.saturating_sub(self.booting)
    }

    /// Each replica's number, from 1, and whether it is ready.
    pub(crate) fn replicas(&self) -> impl Iterator<Item = (u32, bool)> + use<> {
        let ready = self.ready();
        (1..=self.count).map(move |number| (number, number <= ready))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// Refuses in the platform's own style, and echoes the request's credential.
    Status(u16),
    /// 429, with `Retry-After` in seconds.
    RateLimit(u32),
    /// Carries the request out, and closes the connection without a reply.
    LoseReply,
    /// Replies as if it had worked, and changes nothing.
    Ignore,
    Hang,
    /// A byte of body every 100 ms, for ever.
    Trickle,
    /// A body without end, as fast as it is read.
    Flood,
    /// 200, with the credential as a JSON string.
    Garbage,
    /// 200, with `{}`.
    Empty,
    /// 307, to another path of the same server.
    Redirect,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    /// `Null` if it is not JSON.
    pub body: Value,
    pub is_write: bool,
    /// The JSON of the answer.
    pub reply: Value,
}

impl Request {
    /// Empty if it was not sent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub(crate) fn route(&self) -> (&str, Vec<&str>) {
        (&self.method, self.path.split('/').skip(1).collect())
    }

    pub(crate) fn credential(&self) -> String {
        ["authorization", "project-access-token", "x-nomad-token"].map(|name| self.header(name)).concat()
    }
}
