//! Railway's GraphQL API, as one token sees it.

use crate::api::{Api, Conduct, Fault, Hints, MOST_PAGES, Token, address};
use crate::{Error, ErrorKind, Listed};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tidegate_wire::setting::Secret;
use url::Url;

const HINTS: Hints = Hints {
    platform: "Railway",
    denied: "`token` must be a project token of this environment, or set token_kind = \"account\"; a wrong `service` \
             or `environment` id is refused in the same words",
    missing: "`service` and `environment` must be ids, not names",
};

/// The kinds of Railway token, which travel in different headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenKind {
    /// Limited to one environment.
    #[default]
    Project,
    /// An account, workspace or OAuth token.
    Account,
}

pub struct Account {
    pub(super) api: Api,
}

/// A GraphQL reply. Railway refuses with HTTP 200 and `errors`.
pub(crate) struct Answer {
    pub status: u16,
    pub data: Value,
    /// Each with the top-level field that it concerns.
    pub errors: Vec<(Option<String>, Error)>,
}

impl Answer {
    pub fn into_data(self) -> Result<Value, Error> {
        self.errors.into_iter().next().map_or(Ok(self.data), |(_, error)| Err(error))
    }
}

impl Account {
    pub fn new(token: Secret, kind: TokenKind, api_url: Option<Url>) -> Self {
        let token = match kind {
            TokenKind::Project => Token { header: "project-access-token", scheme: "", secret: token },
            TokenKind::Account => Token::bearer(token),
        };
        Self { api: Api::new(&HINTS, address(api_url.as_ref(), "https://backboard.railway.com/graphql/v2"), token) }
    }

    pub(crate) fn with_conduct(self, conduct: Conduct) -> Self {
        Self { api: self.api.with_conduct(conduct) }
    }

    /// The id of a project token's environment.
    pub async fn environment(&self) -> Result<String, Error> {
        let data = self.ask("query{projectToken{projectId environmentId}}", json!({})).await?.into_data()?;
        data["projectToken"]["environmentId"].as_str().map(String::from).ok_or_else(|| self.api.explain(Fault::NotJson))
    }

    pub async fn services(&self, environment: &str) -> Result<Vec<Listed>, Error> {
        const QUERY: &str = "query($e:String!,$after:String){environment(id:$e){config(decryptVariables:false) \
            serviceInstances(first:100,after:$after){pageInfo{hasNextPage endCursor} \
            edges{node{serviceId serviceName startCommand numReplicas latestDeployment{meta}}}}}}";
        let (mut services, mut after) = (Vec::new(), Value::Null);
        for _ in 0..MOST_PAGES {
            let data = self.ask(QUERY, json!({"e": environment, "after": after})).await?.into_data()?;
            let (config, page) = (&data["environment"]["config"], &data["environment"]["serviceInstances"]);
            let edges = page["edges"].as_array().ok_or_else(|| self.api.explain(Fault::NotJson))?;
            services.extend(edges.iter().filter_map(|edge| {
                let text = |field: &str| edge["node"][field].as_str().map(String::from);
                let id = text("serviceId")?;
                let layout = super::Layout::wanted(&config["services"][&id], &edge["node"]);
                let replicas = layout.ok().map(|layout| layout.count);
                Some(Listed { id, name: text("serviceName")?, replicas, command: text("startCommand") })
            }));
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(services);
            }
            after = page["pageInfo"]["endCursor"].clone();
        }
        Err(self.api.endless_listing())
    }

    pub(super) async fn ask(&self, query: &str, variables: Value) -> Result<Answer, Error> {
        self.send(query, variables).await.map_err(|fault| self.api.explain(fault))
    }

    pub(crate) async fn send(&self, query: &str, variables: Value) -> Result<Answer, Fault> {
        #[derive(Deserialize)]
        struct Body {
            #[serde(default)]
            data: Value,
            errors: Option<Vec<Value>>,
        }
        let reply = self.api.post(&[], &json!({"query": query, "variables": variables})).send().await?;
        let Body { data, errors } = reply.json()?;
        let errors = errors.into_iter().flatten().map(|error| {
            let words = reply.quote(error["message"].as_str().unwrap_or_default());
            (error["path"][0].as_str().map(String::from), refusal(&words))
        });
        Ok(Answer { status: reply.status, data, errors: errors.collect() })
    }
}

/// Every refusal has the same code, so only its words tell them apart.
fn refusal(words: &str) -> Error {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.to_lowercase().contains(phrase));
    let message = format!("Railway refused: {words}");
    if says(&["not authorized", "token not found", "two factor"]) {
        Error::new(ErrorKind::Denied, format!("{message} ({})", HINTS.denied))
    } else if says(&["not found"]) {
        Error::new(ErrorKind::NotFound, format!("{message} ({})", HINTS.missing))
    } else if says(&["rate limit", "too many requests"]) {
        Error::new(ErrorKind::RateLimited { retry_after: None }, message)
    } else if says(&["problem processing request", "internal server error", "timeout", "timed out"]) {
        Error::new(ErrorKind::Unavailable, message)
    } else {
        Error::new(ErrorKind::Refused, message)
    }
}
