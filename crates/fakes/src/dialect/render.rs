//! Render: 202 without a body, and a count that its own autoscaler silently ignores.

use super::{Dialect, Reply, count_in};
use crate::{Request, World};
use serde_json::{Value, json};

pub struct Render;

impl Dialect for Render {
    fn name(&self) -> &'static str {
        "render"
    }

    fn settings(&self, target: &str, token: &str) -> Value {
        json!({"service": target, "token": token})
    }

    fn refusal(&self, status: u16, message: &str) -> Reply {
        Reply::json(status, json!({"id": "error", "message": message}))
    }

    fn answer(&self, world: &mut World, request: &Request) -> Reply {
        let (method, path) = request.route();
        let Some(target) = path.get(1).and_then(|id| world.targets.get_mut(*id)) else {
            return self.refusal(404, "not found: service");
        };
        Reply::ok(match (method, &path[..]) {
            ("GET", ["services", _]) => json!({
                "type": "background_worker", "suspended": "not_suspended",
                "serviceDetails": {
                    "numInstances": if target.has_autoscaler { 1 } else { target.count },
                    "autoscaling": {"enabled": target.has_autoscaler, "min": 1, "max": 9},
                    "disk": target.is_single.then(|| json!({"id": "disk-1"})),
                    "maxShutdownDelaySeconds": target.grace_seconds,
                },
            }),
            ("GET", ["services", id, "instances"]) => {
                (1..=target.ready()).map(|number| json!({"id": format!("{id}-{number}")})).collect()
            }
            ("GET", ["services", _, "deploys"]) => {
                json!([{"deploy": {"status": if target.deploying { "build_in_progress" } else { "live" }}, "cursor": "c"}])
            }
            ("POST", ["services", _, "scale"]) => {
                let Some(count) = count_in(&request.body["numInstances"]).filter(|count| (1..=100).contains(count))
                else {
                    return self.refusal(400, "invalid numInstances");
                };
                if !target.has_autoscaler {
                    target.count = count;
                }
                return Reply::text(202, "");
            }
            _ => return self.refusal(404, "not found"),
        })
    }
}
