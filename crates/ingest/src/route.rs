//! Which of the web services that share a token gets a report.

use std::collections::HashMap;

const SEPARATORS: [char; 2] = ['.', '-'];

/// A web service on the token.
#[derive(Clone, Copy, Debug)]
pub struct WebService<'a> {
    pub name: &'a str,
    /// What its replicas' names start with, such as `web` for `web.1`.
    pub dyno_prefix: Option<&'a str>,
}

/// A token's web services by prefix, so that a report costs the same however many there are.
#[derive(Debug, Default)]
pub struct WebRoutes {
    by_prefix: HashMap<String, usize>,
    /// The services that have no prefix of their own.
    open: Vec<usize>,
    count: usize,
}

impl WebRoutes {
    /// Services are numbered from zero as they are added.
    pub fn add(&mut self, WebService { name, dyno_prefix }: WebService) {
        self.by_prefix.insert(dyno_prefix.unwrap_or(name).trim_end_matches(SEPARATORS).into(), self.count);
        self.open.extend(dyno_prefix.is_none().then_some(self.count));
        self.count += 1;
    }

    /// The number of the service that owns `replica`.
    ///
    /// The longest matching prefix wins, and a service without a prefix goes by its name. If it is the only one
    /// without, it also takes every replica that nobody else claims.
    pub fn find(&self, replica: &str) -> Option<usize> {
        let shorter = replica.rmatch_indices(SEPARATORS).map(|(end, _)| &replica[..end]);
        let claimed = std::iter::once(replica).chain(shorter).find_map(|prefix| self.by_prefix.get(prefix));
        claimed.or(self.open.first().filter(|_| self.open.len() == 1)).copied()
    }
}

/// `web` claims `web.1` and `web-5d9c`, but not `webhooks.1`.
pub(crate) fn has_prefix(replica: &str, prefix: &str) -> bool {
    let rest = replica.strip_prefix(prefix.trim_end_matches(SEPARATORS));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(SEPARATORS))
}
