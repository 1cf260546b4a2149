//! Heroku's Platform API, as one token sees it.

use crate::api::{Api, Call, Hints, MOST_PAGES, Token, address};
use crate::{Error, ErrorKind, Listed};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::BTreeMap;
use tidegate_wire::setting::Secret;
use url::Url;

const HINTS: Hints = Hints {
    platform: "Heroku",
    denied: "`token` needs the scopes read and write, and its user the operate permission on the app",
    missing: "check `app` and `process`",
};

pub struct Account {
    pub(super) api: Api,
    metrics: Api,
}

#[derive(Deserialize)]
pub(super) struct Formation {
    #[serde(rename = "type")]
    pub process: String,
    pub quantity: u32,
    size: Option<String>,
    dyno_size: Option<Named>,
    app: Option<Named>,
    command: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    id: Option<String>,
    name: Option<String>,
}

impl Formation {
    pub fn size(&self) -> Option<&str> {
        self.dyno_size.as_ref().and_then(|size| size.name.as_deref()).or(self.size.as_deref())
    }
}

pub(super) fn v3(call: Call<'_>) -> Call<'_> {
    call.header("accept", "application/vnd.heroku+json; version=3")
}

impl Account {
    pub fn new(token: Secret, api_url: Option<Url>) -> Self {
        let api = |default| Api::new(&HINTS, address(api_url.as_ref(), default), Token::bearer(token.clone()));
        Self { api: api("https://api.heroku.com"), metrics: api("https://api.metrics.heroku.com") }
    }

    /// The names of the apps.
    pub async fn apps(&self) -> Result<Vec<String>, Error> {
        Ok(self.list::<Named>(&["apps"]).await?.into_iter().filter_map(|app| app.name).collect())
    }

    pub async fn processes(&self, app: &str) -> Result<Vec<Listed>, Error> {
        let listed = |Formation { process, quantity, command, .. }| Listed {
            id: String::clone(&process),
            name: process,
            replicas: Some(quantity),
            command,
        };
        Ok(self.formations(app).await?.into_iter().map(listed).collect())
    }

    pub async fn config_vars(&self, app: &str) -> Result<BTreeMap<String, Secret>, Error> {
        let call = v3(self.api.get(&["apps", app, "config-vars"]));
        let vars: BTreeMap<String, Option<Secret>> = call.fetch().await.map_err(protected)?;
        Ok(vars.into_iter().map(|(name, value)| (name, value.unwrap_or_default())).collect())
    }

    /// Sets these variables and keeps the others. Heroku then restarts the app.
    pub async fn set_config_vars(&self, app: &str, vars: &BTreeMap<String, Secret>) -> Result<(), Error> {
        let body = vars.iter().map(|(name, value)| (name.clone(), value.expose())).collect();
        v3(self.api.patch(&["apps", app, "config-vars"], &body)).send().await.map(drop).map_err(|fault| {
            let Error { kind, message } = protected(self.api.explain(fault));
            Error::new(kind, vars.values().fold(message, |message, value| value.scrub(&message)))
        })
    }

    pub(super) async fn formations(&self, app: &str) -> Result<Vec<Formation>, Error> {
        self.list(&["apps", app, "formation"]).await
    }

    /// Asks an endpoint that Heroku's CLI uses, outside the published API.
    pub(super) async fn autoscales_web(&self, app: &str) -> Result<bool, Error> {
        let id = self.formations(app).await?.into_iter().find_map(|formation| formation.app?.id);
        let path = ["apps", id.as_deref().unwrap_or(app), "formation", "web", "monitors"];
        let monitors: Vec<Value> = match v3(self.metrics.get(&path)).fetch().await {
            Err(Error { kind: ErrorKind::NotFound, .. }) => Vec::new(),
            monitors => monitors?,
        };
        Ok(monitors.iter().any(|monitor| monitor["action_type"] == "scale" && monitor["is_active"] == true))
    }

    pub(super) async fn list<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Vec<T>, Error> {
        let (mut all, mut range) = (Vec::new(), "id ..; max=1000".to_owned());
        for _ in 0..MOST_PAGES {
            let reply = v3(self.api.get(path)).header("range", &range).send().await;
            let page = reply.and_then(|reply| Ok((reply.json::<Vec<T>>()?, reply)));
            let (items, reply) = page.map_err(|fault| self.api.explain(fault))?;
            all.extend(items);
            match reply.header("next-range") {
                Some(next) if next == range => break,
                Some(next) => range = next.into(),
                None => return Ok(all),
            }
        }
        Err(self.api.endless_listing())
    }
}

fn protected(mut error: Error) -> Error {
    if error.kind == ErrorKind::Denied {
        error.message += "; config vars also need the scope write-protected";
    }
    error
}
