//! Railway: refusals as HTTP 200, three counts that disagree, zero that comes back as one, and regions that get added.

use super::{Dialect, Reply, count_in, page};
use crate::{ENVIRONMENT, Request, Target, World};
use serde_json::{Map, Value, json};

const PREFERRED_REGION: &str = "us-west2";

pub struct Railway;

/// The field at fault, and the message.
type Refusal = (String, &'static str);

impl Dialect for Railway {
    fn name(&self) -> &'static str {
        "railway"
    }

    fn settings(&self, target: &str, token: &str) -> Value {
        json!({"service": target, "environment": ENVIRONMENT, "token": token})
    }

    fn is_write(&self, request: &Request) -> bool {
        request.body["query"].as_str().is_some_and(|query| query.starts_with("mutation"))
    }

    fn refusal(&self, status: u16, message: &str) -> Reply {
        match status {
            401 | 403 => errors(200, "environment", &format!("Not Authorized: {message}")),
            429 | 500.. => errors(status, "environment", message),
            _ => errors(200, "environment", message),
        }
    }

    fn answer(&self, world: &mut World, request: &Request) -> Reply {
        let (query, variables) = (request.body["query"].as_str().unwrap_or_default(), &request.body["variables"]);
        let environment = variables["e"].as_str().or(variables["environmentId"].as_str());
        let data = match environment {
            Some(ENVIRONMENT) if request.is_write => mutate(world, query, variables),
            Some(ENVIRONMENT) => read(world, query, variables),
            None if query.contains("projectToken") => {
                Ok(json!({"projectToken": {"projectId": "project-1", "environmentId": ENVIRONMENT}}))
            }
            _ => Err(("environment".into(), "Not Authorized")),
        };
        let reply =
            data.map_or_else(|(field, message)| errors(200, &field, message), |data| Reply::ok(json!({"data": data})));
        world.hourly_limit.into_iter().fold(reply, |reply, limit| reply.header("x-ratelimit-limit", limit))
    }
}

fn errors(status: u16, field: &str, message: &str) -> Reply {
    let error = json!({"message": message, "path": [field], "extensions": {"code": "INTERNAL_SERVER_ERROR"}});
    Reply::json(status, json!({"errors": [error], "data": null}))
}

fn read(world: &World, query: &str, variables: &Value) -> Result<Value, Refusal> {
    let mut data = json!({});
    if query.contains("config(") {
        let services: Map<_, _> = world.targets.iter().map(|(id, target)| (id.clone(), settings(target))).collect();
        data["environment"]["config"] = json!({"services": services});
    }
    if query.contains("serviceInstances(") {
        let edges = world.targets.iter().map(|(id, target)| json!({"node": instance(id, target)})).collect();
        let (edges, next) =
            page(edges, variables["after"].as_str().map_or(0, |at| at.parse().unwrap()), world.page_size);
        let info = json!({"hasNextPage": next.is_some(), "endCursor": next.map(|next| next.to_string())});
        data["environment"]["serviceInstances"] = json!({"edges": edges, "pageInfo": info});
    }
    for (at, _) in query.match_indices("serviceInstance(") {
        let alias = query[..at].strip_suffix(':').and_then(|before| before.rsplit([' ', '{', '}']).next());
        let variable = query[at..].split_once("serviceId:$").unwrap().1.split([',', ')']).next().unwrap();
        let (field, id) = (alias.unwrap_or("serviceInstance"), variables[variable].as_str().unwrap());
        data[field] = instance(id, world.targets.get(id).ok_or((field.into(), "ServiceInstance not found"))?);
    }
    Ok(data)
}

fn mutate(world: &mut World, query: &str, variables: &Value) -> Result<Value, Refusal> {
    let field = query.split_once('{').unwrap().1.split('(').next().unwrap();
    let patched = variables["p"]["services"].as_object().and_then(|services| services.keys().next());
    let id = patched.map(String::as_str).or(variables["serviceId"].as_str()).unwrap();
    let target = world.targets.get_mut(id).ok_or((field.into(), "ServiceInstance not found"))?;
    let result = match field {
        "environmentPatchCommit" => {
            target.stale_manifest.get_or_insert(target.count);
            target.count = place(target, &variables["p"]["services"][id]["deploy"]);
            json!("commitChanges/1")
        }
        "serviceInstanceUpdate" => {
            target.undeployed = Some(place(target, &variables["input"]));
            json!(true)
        }
        "serviceInstanceDeploy" => {
            target.count = target.undeployed.take().unwrap_or(target.count);
            (target.stale_manifest, target.restarts) = (None, target.restarts + 1);
            json!(true)
        }
        _ => return Err((field.into(), "Problem processing request")),
    };
    Ok(json!({field: result}))
}

/// Applies the regions in `deploy`, and gives the count that results.
fn place(target: &mut Target, deploy: &Value) -> u32 {
    let Some(regions) = deploy["multiRegionConfig"].as_object() else {
        return count_in(&deploy["numReplicas"]).filter(|_| target.regions.is_empty()).unwrap_or(target.count);
    };
    let mut count = target.count;
    for (region, settings) in regions {
        target.regions.retain(|known| known != region);
        if let Some(wanted) = count_in(&settings["numReplicas"]).filter(|wanted| *wanted > 0) {
            target.regions.push(region.clone());
            count = wanted;
        }
    }
    if target.regions.is_empty() {
        target.regions.push(PREFERRED_REGION.into());
        return 1;
    }
    count
}

fn deploy(target: &Target, count: u32) -> Value {
    let regions: Map<_, _> = target.regions.iter().map(|name| (name.clone(), json!({"numReplicas": count}))).collect();
    if regions.is_empty() { json!({"numReplicas": count}) } else { json!({"multiRegionConfig": regions}) }
}

fn settings(target: &Target) -> Value {
    json!({
        "deploy": deploy(target, target.undeployed.unwrap_or(target.count)),
        "variables": {"DATABASE_URL": {"value": "a-variable-that-must-not-be-logged"}},
        "volumeMounts": target.is_single.then(|| json!({"volume-1": {"mountPath": "/data"}})),
    })
}

fn instance(id: &str, target: &Target) -> Value {
    let replica = |number, status| json!({"id": format!("{id}-{number}"), "status": status});
    let live = target.replicas().map(|(number, is_up)| replica(number, if is_up { "RUNNING" } else { "INITIALIZING" }));
    let meta = json!({"serviceManifest": {"deploy": deploy(target, target.stale_manifest.unwrap_or(target.count))}});
    json!({
        "serviceId": id, "serviceName": id.trim_start_matches("svc-"), "startCommand": target.command,
        "numReplicas": 1, "drainingSeconds": target.grace_seconds,
        "latestDeployment": {"id": "d", "status": if target.deploying { "BUILDING" } else { "SUCCESS" }, "meta": meta},
        "activeDeployments": [{"id": "d", "status": "SUCCESS", "instances": Vec::from_iter(live.chain([replica(0, "REMOVED")]))}],
    })
}
