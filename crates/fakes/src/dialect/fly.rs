//! Fly: no count, only Machines, among them a standby and one on a lost host; leases during a deploy; full hosts.

use super::{Dialect, Reply};
use crate::{APP, Request, Target, World};
use serde_json::{Value, json};

const POOL: u32 = 12;

pub struct Fly;

impl Dialect for Fly {
    fn name(&self) -> &'static str {
        "fly"
    }

    fn settings(&self, target: &str, token: &str) -> Value {
        json!({"app": APP, "process": target, "token": token})
    }

    fn refusal(&self, status: u16, message: &str) -> Reply {
        Reply::json(status, json!({"error": message}))
    }

    fn answer(&self, world: &mut World, request: &Request) -> Reply {
        if !request.header("authorization").starts_with("FlyV1 fm2_") {
            return self.refusal(401, "a macaroon needs the FlyV1 scheme, once");
        }
        world.targets.values_mut().for_each(follow_count);
        let (method, path) = request.route();
        match (method, &path[..]) {
            ("GET", ["apps", APP, "machines"]) => {
                Reply::ok(world.targets.iter().flat_map(|(group, target)| machines(group, target)).collect())
            }
            ("POST", ["apps", APP, "machines", id, action @ ("start" | "stop")]) => {
                let (group, number) = id.rsplit_once('-').unwrap();
                let (target, number) = (world.targets.get_mut(group).unwrap(), number.parse().expect("a pool Machine"));
                if target.deploying {
                    return self.refusal(409, &format!("machine ID {id} lease currently held by a deploy"));
                }
                if *action == "start" && target.on_full_hosts.contains(&number) {
                    return Reply::json(
                        409,
                        json!({"error": "could not reserve resources", "status": "insufficient_capacity"}),
                    );
                }
                target.started.retain(|started| *started != number);
                target.started.extend((*action == "start").then_some(number));
                target.count = target.started.len() as u32;
                Reply::ok(json!({"ok": true}))
            }
            _ => Reply::text(404, "404 page not found"),
        }
    }
}

fn follow_count(target: &mut Target) {
    let stopped: Vec<u32> = (1..=target.count).filter(|number| !target.started.contains(number)).collect();
    target.started.extend(stopped);
    target.started.truncate(target.count as usize);
    target.started.sort();
}

fn machines(group: &str, target: &Target) -> Vec<Value> {
    let machine = |name: &str, state: &str, is_passing: bool| {
        let mut config = json!({
            "metadata": {"fly_process_group": group, "fly_release_version": "7"},
            "services": [{"autostop": target.has_autoscaler}],
        });
        if let Some(seconds) = target.grace_seconds {
            config["stop_config"] = json!({"timeout": format!("{}m{}s", seconds / 60, seconds % 60)});
        }
        let checks = json!([{"name": "alive", "status": if is_passing { "passing" } else { "critical" }}]);
        json!({"id": format!("{group}-{name}"), "state": state, "host_status": "ok", "config": config, "checks": checks})
    };
    let (mut standby, mut lost) = (machine("standby", "stopped", false), machine("lost", "started", true));
    (standby["config"]["standbys"], lost["host_status"]) = (json!([format!("{group}-1")]), json!("unreachable"));
    let pool = (1..=target.limit.unwrap_or(POOL)).map(|number| {
        let place = target.started.iter().position(|started| *started == number);
        let state = match place {
            Some(0) if target.deploying => "replacing",
            Some(_) => "started",
            None => "stopped",
        };
        machine(&number.to_string(), state, place.is_some_and(|place| place < target.ready() as usize))
    });
    [standby, lost].into_iter().chain(pool).collect()
}
