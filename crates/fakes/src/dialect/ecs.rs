//! ECS: a missing service that is no error, throttling as HTTP 400, and ten services to a call.

use super::{Dialect, Reply, count_in};
use crate::{APP, Request, Target, World};
use serde_json::{Value, json};

pub struct Ecs;

impl Dialect for Ecs {
    fn name(&self) -> &'static str {
        "ecs"
    }

    fn settings(&self, target: &str, token: &str) -> Value {
        let keys = json!({"access_key_id": token, "secret_access_key": "a-secret-key-for-tests-only"});
        json!({"cluster": APP, "service": target, "region": "eu-west-1", "keys": keys})
    }

    fn is_write(&self, request: &Request) -> bool {
        request.header("x-amz-target").ends_with(".UpdateService")
    }

    fn refusal(&self, status: u16, message: &str) -> Reply {
        let (status, code) = match status {
            401 => (400, "UnrecognizedClientException"),
            403 => (400, "AccessDeniedException"),
            404 => (400, "ServiceNotFoundException"),
            429 => (400, "ThrottlingException"),
            500.. => (status, "ServerException"),
            _ => (400, "InvalidParameterException"),
        };
        Reply::json(status, json!({"__type": format!("com.amazonaws.ecs#{code}"), "message": message}))
    }

    fn answer(&self, world: &mut World, request: &Request) -> Reply {
        let input = &request.body;
        let named = |value: &Value| world.targets.get_key_value(value.as_str()?.rsplit('/').next()?);
        Reply::ok(match request.header("x-amz-target").rsplit('.').next().unwrap() {
            "DescribeServices" if input["services"][10].is_null() => {
                let names = input["services"].as_array().unwrap().iter();
                let missing = names.clone().filter(|name| named(name).is_none());
                json!({
                    "services": Vec::from_iter(names.filter_map(named).map(|(name, target)| service(name, target))),
                    "failures": Vec::from_iter(missing.map(|name| json!({"arn": name, "reason": "MISSING"}))),
                })
            }
            "DescribeTaskDefinition" => {
                let main =
                    json!({"essential": true, "stopTimeout": named(&input["taskDefinition"]).unwrap().1.grace_seconds});
                json!({"taskDefinition": {"containerDefinitions": [main, {"essential": false, "stopTimeout": 2}]}})
            }
            "DescribeScalableTargets" => {
                let found = named(&input["ResourceIds"][0]).filter(|(_, target)| target.has_autoscaler);
                json!({"ScalableTargets": Vec::from_iter(found.map(|_| json!({"ResourceId": input["ResourceIds"][0]})))})
            }
            "UpdateService" => {
                let name = input["service"].as_str().unwrap();
                let Some(target) = world.targets.get_mut(name) else { return self.refusal(404, "Service not found.") };
                target.count = count_in(&input["desiredCount"]).unwrap();
                json!({"service": service(name, target)})
            }
            _ => return self.refusal(400, "Invalid request."),
        })
    }
}

fn service(name: &str, target: &Target) -> Value {
    let done = json!([{"status": "PRIMARY", "rolloutState": "COMPLETED"}]);
    let rolling = json!([{"status": "PRIMARY", "rolloutState": "IN_PROGRESS"}, {"status": "ACTIVE"}]);
    let deployments = if target.deploying { rolling } else { done };
    json!({
        "serviceName": name, "status": "ACTIVE", "taskDefinition": format!("task-definition/{name}"),
        "desiredCount": target.count, "runningCount": target.ready(), "pendingCount": target.count - target.ready(),
        "deployments": deployments,
    })
}
