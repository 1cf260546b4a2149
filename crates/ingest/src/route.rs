//! Which of the web services that share a token gets a report.

/// A web service on the token.
#[derive(Clone, Copy, Debug)]
pub struct WebService<'a> {
    pub name: &'a str,
    /// What its replicas' names start with, such as `web` for `web.1`.
    pub dyno_prefix: Option<&'a str>,
}

/// The index of the service that owns `replica`.
///
/// The longest matching prefix wins, and a service without a prefix goes by its name. If it is the only one without,
/// it also takes every replica that nobody else claims.
pub fn route_web<'a>(replica: &str, services: impl IntoIterator<Item = WebService<'a>> + Clone) -> Option<usize> {
    let indexed = || services.clone().into_iter().enumerate();
    let prefixes = indexed().map(|(at, service)| (at, service.dyno_prefix.unwrap_or(service.name)));
    let claimed = prefixes.filter(|(_, prefix)| has_prefix(replica, prefix)).max_by_key(|(_, prefix)| prefix.len());
    let mut open = indexed().filter(|(_, service)| service.dyno_prefix.is_none());
    claimed.map(|(at, _)| at).or_else(|| open.next().filter(|_| open.next().is_none()).map(|(at, _)| at))
}

/// `web` claims `web.1` and `web-5d9c`, but not `webhooks.1`.
pub(crate) fn has_prefix(replica: &str, prefix: &str) -> bool {
    const SEPARATORS: [char; 2] = ['.', '-'];
    let rest = replica.strip_prefix(prefix.trim_end_matches(SEPARATORS));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(SEPARATORS))
}
