//! Kubernetes and Railway as quivr-autoscaler uses them: the same calls, limits and error texts.

use crate::api::{Api, Call, Conduct, Fault, Refusal};
use crate::kubernetes::Kind;
use crate::kubernetes::access::{HINTS, Mount, cluster_address};
use crate::kubernetes::config::is_name;
use crate::kubernetes::namespace::Namespace;
use crate::railway::{self, Layout, Problem, TokenKind};
use serde_json::{Value, json};
use std::path::Path;
use std::time::Duration;
use tidegate_wire::setting::Secret;
use url::Url;

/// Why a call failed, in quivr's words. It never holds a remote body, a URL or a credential.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Cause(String);

impl From<&str> for Cause {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<Fault> for Cause {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Credential(_) | Fault::Network(_) => "API request failed".into(),
            Fault::Refused(Refusal { status: 301..=303 | 307 | 308, .. }) => "API request failed".into(),
            Fault::Refused(Refusal { status, .. }) => Self::status(status),
            Fault::Unreadable => "API response unreadable or too large".into(),
            Fault::NotJson => "invalid API JSON response".into(),
        }
    }
}

impl Cause {
    fn status(status: u16) -> Self {
        Self(format!("API HTTP status {status}"))
    }
}

pub struct Backend(Target);

enum Target {
    Kubernetes { namespace: Namespace, deployment: String },
    Railway { account: railway::Account, ids: Value },
}

fn conduct(timeout: Duration) -> Conduct {
    Conduct { user_agent: "quivr-autoscaler", timeout, largest_reply: 1 << 20 }
}

impl Backend {
    /// A Deployment in the pod's own namespace.
    pub fn kubernetes(deployment: &str, service_account_dir: Option<&Path>, timeout: Duration) -> Result<Self, Cause> {
        if !is_name(deployment) {
            return Err("Kubernetes Deployment name is invalid".into());
        }
        let address = cluster_address().ok_or(
            "Kubernetes backend must run in a pod: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are unset",
        )?;
        let mount = Mount::new(service_account_dir);
        let name = mount.namespace().filter(|name| is_name(name));
        let name = name.ok_or("Kubernetes service account namespace unreadable or invalid")?;
        let account = mount.service_account().ok_or("Kubernetes service account CA unreadable or invalid")?;
        let api = Api::new(&HINTS, address, account).with_conduct(conduct(timeout));
        Ok(Self(Target::Kubernetes { namespace: Namespace { api, name }, deployment: deployment.into() }))
    }

    pub fn railway(
        token: Secret,
        service_id: &str,
        environment_id: &str,
        api_url: Option<Url>,
        timeout: Duration,
    ) -> Result<Self, Cause> {
        crate::validate::api_url(api_url.as_ref()).map_err(|_| "invalid Railway endpoint")?;
        let account = railway::Account::new(token, TokenKind::Project, api_url).with_conduct(conduct(timeout));
        Ok(Self(Target::Railway { account, ids: json!({"serviceId": service_id, "environmentId": environment_id}) }))
    }

    pub async fn replicas(&self) -> Result<u32, Cause> {
        match &self.0 {
            Target::Kubernetes { namespace, deployment } => {
                scale(namespace.read_scale(Kind::Deployment, deployment)).await
            }
            Target::Railway { account, ids } => Ok(deployed(account, ids).await?.count),
        }
    }

    pub async fn set_replicas(&self, count: u32) -> Result<(), Cause> {
        let is_positive = i32::try_from(count).is_ok_and(i32::is_positive);
        match &self.0 {
            Target::Kubernetes { namespace, deployment } => {
                require(is_positive, "Kubernetes target replicas must be positive 32-bit integers")?;
                let applied = scale(namespace.write_scale(Kind::Deployment, deployment, count)).await?;
                require(applied == count, "Kubernetes replica update not acknowledged")
            }
            Target::Railway { account, ids } => {
                require(is_positive, "Railway target replicas must be positive GraphQL integers")?;
                let mut update = ids.clone();
                update["input"] = deployed(account, ids).await?.with_count(count);
                let updated = graphql(account, railway::UPDATE, update).await?;
                require(updated["serviceInstanceUpdate"] == true, "Railway replica update not acknowledged")?;
                let deployed = graphql(account, railway::DEPLOY, ids.clone()).await?;
                require(deployed["serviceInstanceDeploy"] == true, "Railway replica deployment not acknowledged")
            }
        }
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), Cause> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

async fn scale(call: Call<'_>) -> Result<u32, Cause> {
    let reply = call.send().await.map_err(|fault| match fault {
        Fault::Credential(_) => "Kubernetes service account token unreadable".into(),
        fault => Cause::from(fault),
    })?;
    if reply.status != 200 {
        return Err(Cause::status(reply.status));
    }
    let scale: Value = reply.json()?;
    let replicas = &scale["spec"]["replicas"];
    let count = if replicas.is_null() { 0 } else { replicas.as_i64().ok_or(Fault::NotJson)? };
    let is_valid = scale["kind"] == "Scale" && (0..=i32::MAX.into()).contains(&count);
    require(is_valid, "Kubernetes scale response missing or invalid").map(|()| count as u32)
}

async fn graphql(account: &railway::Account, query: &str, variables: Value) -> Result<Value, Cause> {
    let answer = account.send(query, variables).await?;
    if answer.status != 200 {
        return Err(Cause::status(answer.status));
    }
    answer.into_data().map_err(|_| "Railway GraphQL request rejected".into())
}

async fn deployed(account: &railway::Account, ids: &Value) -> Result<Layout, Cause> {
    const READ: &str = "query($serviceId:String!,$environmentId:String!)\
        {serviceInstance(serviceId:$serviceId,environmentId:$environmentId){numReplicas latestDeployment{meta}}}";
    let data = graphql(account, READ, ids.clone()).await?;
    require(!data["serviceInstance"].is_null(), "Railway service instance missing")?;
    Layout::deployed(&data["serviceInstance"]).map_err(|problem| {
        Cause::from(match problem {
            Problem::SeveralRegions(_) => {
                "Railway autoscaling requires a single-region service; multiple regions configured"
            }
            Problem::BadRegionalCount => "Railway regional replica count missing or invalid",
            Problem::NoCount => "Railway replica count missing or invalid",
        })
    })
}
