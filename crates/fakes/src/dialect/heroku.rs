//! Heroku: ranged pages, one-off dynos among the rest, and preboot's refusal.

use super::{Dialect, Reply, count_in, page};
use crate::{APP, Request, Target, World};
use serde_json::{Value, json};

const ID: &str = "01234567-89ab-cdef-0123-456789abcdef";
const TIME: &str = "2026-01-01T12:00:00Z";

pub struct Heroku;

impl Dialect for Heroku {
    fn name(&self) -> &'static str {
        "heroku"
    }

    fn settings(&self, target: &str, token: &str) -> Value {
        json!({"app": APP, "process": target, "token": token})
    }

    fn refusal(&self, status: u16, message: &str) -> Reply {
        let id = match status {
            401 => "unauthorized",
            403 => "forbidden",
            404 => "not_found",
            429 => "rate_limit",
            _ => "invalid_params",
        };
        Reply::json(status, json!({"id": id, "message": message}))
    }

    fn answer(&self, world: &mut World, request: &Request) -> Reply {
        if request.header("accept") != "application/vnd.heroku+json; version=3" {
            return self.refusal(400, "Please specify a version along with Heroku's API MIME type.");
        }
        let targets = world.targets.iter();
        let (method, path) = request.route();
        let items = match (method, &path[..]) {
            ("GET", ["apps"]) => vec![json!({"id": ID, "name": APP})],
            ("GET", ["apps", APP, "formation"]) => targets.map(|(name, target)| formation(name, target)).collect(),
            ("GET", ["apps", APP, "dynos"]) => {
                targets.flat_map(|(name, target)| dynos(name, target)).chain([dyno("run", 4711, "up", 3)]).collect()
            }
            ("GET", ["apps", ID, "formation", "web", "monitors"]) => {
                let is_active = world.targets.get("web").is_some_and(|web| web.has_autoscaler);
                vec![json!({"action_type": "scale", "is_active": is_active})]
            }
            ("PATCH", ["apps", APP, "formation", name]) if world.targets.contains_key(*name) => {
                return self.scale(name, world.targets.get_mut(*name).unwrap(), &request.body);
            }
            ("GET" | "PATCH", ["apps", APP, "config-vars"]) => {
                let vars = request.body.as_object().into_iter().flatten();
                world.config_vars.extend(vars.map(|(name, value)| (name.clone(), value.as_str().unwrap().into())));
                return Reply::ok(json!(world.config_vars));
            }
            _ => return self.refusal(404, "Couldn't find that."),
        };
        let after = request.header("range").split_once(']').and_then(|(_, rest)| rest.split_once(".."));
        match page(items, after.map_or(0, |(start, _)| start.parse().unwrap()), world.page_size) {
            (items, Some(next)) => {
                Reply::json(206, json!(items)).header("next-range", format!("id ]{next}..; max=1000"))
            }
            (items, None) => Reply::ok(json!(items)),
        }
    }
}

impl Heroku {
    fn scale(&self, name: &str, target: &mut Target, body: &Value) -> Reply {
        let Some(count) = count_in(&body["quantity"]) else { return self.refusal(422, "Invalid quantity.") };
        if target.deploying {
            return self
                .refusal(422, "Cannot change formation for a preboot app until release phase and preboot complete");
        }
        if let Some(limit) = target.limit.or(target.is_single.then_some(1)).filter(|limit| count > *limit) {
            let message = format!("Cannot update to more than {limit} dynos per process type.");
            return Reply::json(422, json!({"id": "cannot_update_above_limit", "message": message, "limit": limit}));
        }
        target.count = count;
        Reply::ok(formation(name, target))
    }
}

fn formation(name: &str, target: &Target) -> Value {
    let size = if target.is_single { "Basic" } else { "Standard-1X" };
    json!({
        "id": ID, "type": name, "quantity": target.count, "size": size, "dyno_size": {"id": ID, "name": size},
        "command": target.command, "app": {"id": ID, "name": APP}, "created_at": TIME, "updated_at": TIME,
    })
}

/// Under preboot, the next release's dynos start beside the old ones.
fn dynos(name: &str, target: &Target) -> Vec<Value> {
    let serving = target.replicas().map(|(number, is_up)| dyno(name, number, if is_up { "up" } else { "starting" }, 7));
    let coming = target.replicas().filter(|_| target.deploying).map(|(number, _)| dyno(name, number, "starting", 8));
    serving.chain(coming).collect()
}

fn dyno(process: &str, number: u32, state: &str, version: u32) -> Value {
    json!({
        "id": ID, "name": format!("{process}.{number}"), "type": process, "state": state, "size": "Standard-1X",
        "release": {"id": ID, "version": version}, "app": {"id": ID, "name": APP}, "command": "bin/run",
        "attach_url": null, "created_at": TIME, "updated_at": TIME,
    })
}
