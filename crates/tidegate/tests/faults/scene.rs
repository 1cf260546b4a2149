//! Workers on an imitation of Heroku that follow real queues, and the nodes that drive them.

use crate::{PATIENCE, TIDEGATE};
use serde_json::Value;
use std::time::Duration;
use tidegate_fakes::{Fake, TOKEN};
use tidegate_testkit::{ADMIN_TOKEN, Redis, Tidegate, http, now, wait_until};

pub const MAX: u32 = 9;
/// The count of each worker at first.
pub const START: u32 = 2;
pub const AGENT_TOKEN: &str = "an-agent-token-for-tests-only";

/// Each worker wants a replica for each job in the queue of its name, at once: missing data taken for zero would show.
pub struct Scene {
    pub heroku: Fake,
    pub redis: Redis,
    workers: Vec<String>,
}

impl Scene {
    pub fn new(workers: &[&str]) -> Self {
        let heroku = Fake::start("heroku", &Vec::from_iter(workers.iter().map(|name| (*name, START))));
        let scene = Self { heroku, redis: Redis::start(), workers: workers.iter().map(|&name| name.into()).collect() };
        workers.iter().for_each(|name| scene.demand(name, START));
        scene
    }

    /// One worker's settings. The platform's token tells which node wrote.
    pub fn worker(&self, name: &str, node: &str) -> String {
        format!(
            r#"
            [service.{name}]
            kind = "worker"
            max = {MAX}
            interruptible = true
            queues = ["{name}"]
            rule.backlog = {{ per_replica = 1, downscale_window = "0s" }}
            source.sidekiq.url = "{}"
            {}
            "#,
            self.redis.url(),
            self.heroku.toml(name, &format!("{TOKEN}/{node}"))
        )
    }

    pub fn config(&self, database: &str, node: &str) -> String {
        format!(
            "database = \"{database}\"\n{}",
            String::from_iter(self.workers.iter().map(|name| self.worker(name, node)))
        )
    }

    /// Starts a database's first node. Its targets are no longer new, so they may shrink.
    pub fn first_node(&self, config: &str) -> Tidegate {
        let mut node = Tidegate::new(TIDEGATE, config);
        self.age(&mut node);
        node.start();
        self.wait_for_decisions(&node);
        node
    }

    pub fn age(&self, node: &mut Tidegate) {
        node.age_targets(&Vec::from_iter(self.workers.iter().map(String::as_str)));
    }

    pub fn wait_for_decisions(&self, node: &Tidegate) {
        self.workers.iter().for_each(|name| _ = decides(node, name));
    }

    /// Replaces a queue's jobs in one step.
    pub fn demand(&self, queue: &str, jobs: u32) {
        let script = "redis.call('SADD', 'queues', ARGV[1]); redis.call('DEL', KEYS[1]); \
            for _ = 1, ARGV[2] do redis.call('LPUSH', KEYS[1], ARGV[3]) end";
        let (key, job) = (format!("queue:{queue}"), format!(r#"{{"enqueued_at":{}}}"#, now()));
        assert_eq!(self.redis.command(&["EVAL", script, "1", &key, queue, &jobs.to_string(), &job]), "");
    }

    #[track_caller]
    pub fn reaches(&self, name: &str, count: u32) {
        wait_until(&format!("{name} to reach {count}"), PATIENCE, || self.heroku.count(name) == count);
    }

    /// Moves the demand, waits for the count to follow, and gives the node that wrote it.
    #[track_caller]
    pub fn scale(&self, name: &str, count: u32) -> String {
        self.demand(name, count);
        self.reaches(name, count);
        self.writes(name).pop().unwrap().0
    }

    /// Each attempt to set a worker's count: the node, and the count.
    pub fn writes(&self, name: &str) -> Vec<(String, u32)> {
        let writes = self.heroku.writes().into_iter().filter(|write| write.path.ends_with(&format!("/{name}")));
        let node = |credential: &str| credential.rsplit('/').next().unwrap().to_owned();
        writes
            .map(|write| (node(write.header("authorization")), write.body["quantity"].as_u64().unwrap() as u32))
            .collect()
    }

    /// The counts that were written, without repeats.
    pub fn counts(&self, name: &str) -> Vec<u32> {
        let mut counts: Vec<_> = self.writes(name).into_iter().map(|(_, count)| count).collect();
        counts.dedup();
        counts
    }

    /// The nodes that have written, in turn.
    pub fn drivers(&self, name: &str) -> Vec<String> {
        let mut nodes: Vec<_> = self.writes(name).into_iter().map(|(node, _)| node).collect();
        nodes.dedup();
        nodes
    }
}

/// Waits for two more decisions on fresh data, wherever the service runs, and gives its state.
#[track_caller]
pub fn decides(node: &Tidegate, name: &str) -> Value {
    (0..2).fold(node.service(name), |before, _| {
        node.wait_for(name, "a decision", PATIENCE, |state| {
            state["data_at"].is_number() && state["data_at"] != before["data_at"]
        })
    })
}

#[track_caller]
pub fn logs(node: &Tidegate, words: &str) {
    wait_until(&format!("the log to say {words:?}"), PATIENCE, || node.server().log().contains(words));
}

/// The counts that a service's recorded changes led to, oldest first.
pub fn recorded(node: &Tidegate, name: &str) -> Vec<u32> {
    let changes = node.get(&format!("/v1/services/{name}/changes?limit=10000"));
    changes.as_array().unwrap().iter().rev().map(|change| change["to"].as_u64().unwrap() as u32).collect()
}

/// Overrides a service's `max`, and gives the status if an answer came.
pub fn set_max(url: &str, name: &str, max: u32) -> Option<u16> {
    let request = http().patch(format!("{url}/v1/services/{name}/settings")).content_type("application/json");
    let reply = request.header("Authorization", format!("Bearer {ADMIN_TOKEN}")).send(format!(r#"{{"max":{max}}}"#));
    reply.ok().map(|reply| reply.status().as_u16())
}

/// A web service that only advises, with a token of its own.
pub fn web(name: &str) -> String {
    let source = format!("source.agent.token = \"{AGENT_TOKEN}-{name}\"");
    format!("[service.{name}]\nkind = \"web\"\nmax_wait = \"200ms\"\nmax = {MAX}\n{source}\n")
}

/// Reports one request from the process `pid`, and gives the status.
pub fn report(node: &Tidegate, name: &str, pid: u32) -> u16 {
    let url = format!("{}/api/{AGENT_TOKEN}-{name}/v2/reports?dyno=web.1&pid={pid}", node.url());
    http().post(url).send("1800000000,5,,\n").unwrap().status().as_u16()
}

/// Gives what must not happen the time to.
pub fn let_pass(seconds: u64) {
    std::thread::sleep(Duration::from_secs(seconds));
}

/// Starts a server that must refuse to run, and gives its words.
#[track_caller]
pub fn refusal_to_start(node: &Tidegate) -> String {
    let mut server = tidegate_testkit::Daemon::spawn(&mut node.command(&["serve"]));
    assert_eq!(tidegate_testkit::eventually("a refusal to start", PATIENCE, || server.exit_status()).code(), Some(1));
    server.log()
}
