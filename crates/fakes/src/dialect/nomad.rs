//! Nomad, for the mishaps that a real server cannot be made to have.

use super::{Dialect, Reply, count_in};
use crate::{APP, Request, Target, World};
use serde_json::{Map, Value, json};

pub struct Nomad;

impl Dialect for Nomad {
    fn name(&self) -> &'static str {
        "nomad"
    }

    fn settings(&self, target: &str, token: &str) -> Value {
        json!({"job": APP, "group": target, "token": token})
    }

    fn is_write(&self, request: &Request) -> bool {
        count_in(&request.body["Count"]).is_some()
    }

    fn refusal(&self, status: u16, message: &str) -> Reply {
        Reply::text(if status == 401 { 403 } else { status }, message)
    }

    fn answer(&self, world: &mut World, request: &Request) -> Reply {
        let (targets, is_deploying) = (world.targets.iter(), world.targets.values().any(|target| target.deploying));
        let (method, path) = request.route();
        Reply::ok(match (method, &path[..]) {
            ("GET", ["v1", "job", APP]) => {
                json!({"TaskGroups": Vec::from_iter(targets.map(|(name, target)| group(name, target)))})
            }
            ("GET", ["v1", "job", APP, "deployment"]) => json!(is_deploying.then(|| json!({"Status": "running"}))),
            ("GET", ["v1", "job", APP, "scale"]) => {
                let counts =
                    |target: &Target| json!({"Desired": target.count, "Running": target.ready(), "Healthy": 0});
                json!({"JobStopped": false, "TaskGroups": Map::from_iter(targets.map(|(name, target)| (name.clone(), counts(target))))})
            }
            ("POST", ["v1", "job", APP, "scale"]) => {
                let target = request.body["Target"]["Group"].as_str().and_then(|name| world.targets.get_mut(name));
                let Some((target, count)) = target.zip(count_in(&request.body["Count"])) else {
                    return self.refusal(400, "invalid group or count");
                };
                if let Some(limit) = target.limit.filter(|limit| count > *limit) {
                    return self.refusal(
                        400,
                        &format!("group count was greater than scaling policy maximum: {count} > {limit}"),
                    );
                }
                if is_deploying {
                    return self.refusal(400, "job scaling blocked due to active deployment");
                }
                target.count = count;
                json!({"EvalID": "e"})
            }
            _ => return self.refusal(404, "job not found"),
        })
    }
}

fn group(name: &str, target: &Target) -> Value {
    let policy = target.has_autoscaler.then(|| json!({"cooldown": "1m"}));
    json!({
        "Name": name,
        "Scaling": {"Min": 0, "Max": target.limit.unwrap_or(100), "Enabled": true, "Policy": policy},
        "Tasks": [{"KillTimeout": target.grace_seconds.unwrap_or(5) * 1_000_000_000}],
    })
}
