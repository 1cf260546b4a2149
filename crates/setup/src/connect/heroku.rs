//! Connecting a Heroku app, whose agents' URL tidegate can also set, as an add-on would.

use super::{Connect, process, url_literal};
use crate::Error;
use crate::dialogue::{agent_url, new_token};
use crate::draft::{AGENT_TOKEN, Host};
use crate::project::Project;
use crate::render::inline_table;
use std::collections::BTreeMap;
use tidegate_config::{literal, reference};
use tidegate_platforms::heroku::Account;
use tidegate_wire::setting::Secret;
use url::Url;

const API_KEY: &str = "HEROKU_API_KEY";
/// The agents' variables, each with the one that keeps its earlier value.
const AGENT_URLS: [(&str, &str); 2] =
    [("JUDOSCALE_URL", "PREVIOUS_JUDOSCALE_URL"), ("RAILS_AUTOSCALE_URL", "PREVIOUS_RAILS_AUTOSCALE_URL")];

type Variables = BTreeMap<String, Secret>;

pub fn platform(app: &str, process: &str, api_url: Option<&Url>) -> String {
    let (app, process, token) = (Some(literal(app)), Some(literal(process)), Some(reference(API_KEY)));
    let table = inline_table([("app", app), ("process", process), ("token", token), ("api_url", url_literal(api_url))]);
    format!("platform.heroku = {table}")
}

pub fn token_placeholder() -> (String, String) {
    (API_KEY.into(), "...  # from `heroku authorizations:create`".into())
}

impl Connect<'_> {
    /// `app` may be left out where the folder's git remote or the account has only one.
    pub async fn heroku(mut self, app: Option<String>, api_url: Option<Url>) -> Result<(), Error> {
        let missing = format!("set {API_KEY} to a token, such as one from `heroku authorizations:create`");
        let account = Account::new(self.secret(API_KEY).ok_or(Error(missing))?, api_url.clone());
        let app = match app.or(Project::read(self.folder)?.heroku_app()?) {
            Some(app) => app,
            None => only_app(account.apps().await?)?,
        };
        let processes = account.processes(&app).await?.into_iter().map(|listed| {
            let platform = platform(&app, &listed.name, api_url.as_ref());
            process(listed, platform)
        });
        let variables = account.config_vars(&app).await?;
        let on_app = |name: &str| variables.get(name).map(|value| value.expose().to_owned());
        let mut draft = self.draft(processes.collect(), Host::Heroku, &on_app)?;

        let server = self.server.filter(|_| !draft.agent_tokens().is_empty());
        let in_use = server.and_then(|server| token_in_use(&variables, server));
        let token =
            self.secret(AGENT_TOKEN).map(|token| token.expose().to_owned()).or(in_use).unwrap_or_else(new_token);
        let changes = server.map(|server| changes(&variables, server, &token)).unwrap_or_default();
        // The autoscaler in charge goes on getting its reports while tidegate runs dry.
        let previous = AGENT_URLS.iter().find(|(_, kept)| changes.contains_key(*kept) || variables.contains_key(*kept));
        draft.forward_to = previous.map(|(_, kept)| *kept);
        if !self.output.save(&draft.to_toml(), self.console)? {
            return Ok(());
        }

        let get = |name: &str| format!("heroku config:get {name} --app {app}");
        let stores = draft.store_variables().into_iter().map(|name| (name, get(name)));
        // This finds the earlier URL both before and after the app is changed.
        let earlier = previous.map(|&(name, kept)| (kept, format!("{} | grep . || {}", get(kept), get(name))));
        let needed = stores.chain(earlier).map(|(name, command)| (name.into(), format!("\"$({command})\""))).collect();
        self.tell_next_steps(&draft, needed, Some(token));
        if !changes.is_empty() {
            self.offer(&account, &app, &changes, &variables).await?;
        } else if self.server.is_none() && !draft.agent_tokens().is_empty() {
            self.console.say("");
            self.console
                .say("With --url and tidegate's public address, this command offers to set that URL on the app.");
        }
        Ok(())
    }

    async fn offer(
        &mut self,
        account: &Account,
        app: &str,
        changes: &Variables,
        before: &Variables,
    ) -> Result<(), Error> {
        self.console.say("");
        self.console.say(&format!("Changing config vars restarts every dyno of {app}. These would change:"));
        for (name, kept) in AGENT_URLS.into_iter().filter(|(name, _)| changes.contains_key(*name)) {
            self.console.say(&match (before.contains_key(name), changes.contains_key(kept)) {
                (_, true) => format!("    {name}: replaced by tidegate's URL; its present value is kept in {kept}"),
                (true, false) => format!("    {name}: replaced by tidegate's URL"),
                (false, false) => format!("    {name}: set to tidegate's URL"),
            });
        }
        self.console
            .say("Start tidegate first: reports are lost until it runs, and rails_autoscale_agent then gives up.");
        if self.console.confirm(&format!("Set them, and restart {app}?"))? {
            account.set_config_vars(app, changes).await?;
            self.console.say(&format!("Set them on {app}."));
        } else {
            self.console.say(&format!("{app} was not changed."));
        }
        Ok(())
    }
}

fn only_app(apps: Vec<String>) -> Result<String, Error> {
    <[String; 1]>::try_from(apps)
        .map(|[app]| app)
        .map_err(|apps| Error(format!("choose an app with --app: the token sees {apps:?}")))
}

/// The token in an agent's URL that already leads to `server`.
fn token_in_use(variables: &Variables, server: &Url) -> Option<String> {
    let tokens = AGENT_URLS.iter().filter_map(|(name, _)| token_of(variables.get(*name)?, server));
    let mut usable = tokens.filter(|token| token.len() >= tidegate_config::SHORTEST_TOKEN);
    usable.find(|token| token.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))).map(String::from)
}

fn token_of<'a>(url: &'a Secret, server: &Url) -> Option<&'a str> {
    url.expose().strip_prefix(&agent_url(server.as_str(), ""))
}

/// The config vars to write. Another service's URL is a secret that cannot be looked up again, so it is kept.
fn changes(variables: &Variables, server: &Url, token: &str) -> Variables {
    let ours = Secret::from(agent_url(server.as_str(), token));
    let mut changes = Variables::new();
    for (name, kept) in AGENT_URLS.into_iter().filter(|(name, _)| variables.get(*name) != Some(&ours)) {
        changes.insert(name.into(), ours.clone());
        let theirs = variables.get(name).filter(|url| token_of(url, server).is_none() && !variables.contains_key(kept));
        changes.extend(theirs.map(|url| (kept.to_owned(), url.clone())));
    }
    changes
}
