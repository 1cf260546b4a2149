//! The ways in which a call fails, and what each means.

use super::{Hints, Reply};
use crate::{Error, ErrorKind};
use serde_json::Value;
use std::time::{Duration, UNIX_EPOCH};

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("cannot be signed in to: {0}")]
    Credential(String),
    #[error("cannot be reached: {0}")]
    Network(String),
    #[error("sent a reply that was cut short, too slow or too large")]
    Unreadable,
    #[error("sent a reply that is not the JSON that was expected")]
    NotJson,
    #[error("answered {}{}{}", .0.status, if .0.message.is_empty() { "" } else { ": " }, .0.message)]
    Refused(Refusal),
}

#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    /// The platform's own words, without the credential.
    pub message: String,
    /// The reply's `status` field, which Fly uses as a code.
    pub code: String,
    /// The highest count allowed, where the reply gives it as a number.
    pub limit: Option<u32>,
    retry_after: Option<Duration>,
}

impl Refusal {
    pub(super) fn of(reply: &Reply) -> Self {
        let body: Value = reply.json().unwrap_or_default();
        let plain = String::from_utf8_lossy(&reply.body);
        let is_page = plain.trim_start().starts_with('<');
        let fields = [&body["message"], &body["error"], &body["errors"][0]["message"]];
        // Other JSON is not quoted whole, as its escapes could hide the credential from the scrubbing.
        let words = fields.into_iter().find_map(Value::as_str).or((body.is_null() && !is_page).then_some(&*plain));
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let waits = ["retry-after", "ratelimit-reset"].into_iter().filter_map(|name| reply.header(name));
        Self {
            status: reply.status,
            message: reply.quote(words.unwrap_or_default()),
            code: reply.quote(body["status"].as_str().unwrap_or_default()),
            limit: body["limit"].as_u64().and_then(|limit| limit.try_into().ok()),
            retry_after: waits.filter_map(|text| wait(text, now)).next(),
        }
    }

    fn kind(&self) -> ErrorKind {
        match self.status {
            401 | 403 => ErrorKind::Denied,
            404 | 410 => ErrorKind::NotFound,
            429 => ErrorKind::RateLimited { retry_after: self.retry_after },
            503 if self.retry_after.is_some() => ErrorKind::RateLimited { retry_after: self.retry_after },
            408 | 409 | 500.. => ErrorKind::Unavailable,
            _ => ErrorKind::Refused,
        }
    }
}

impl Fault {
    pub(super) fn explain(self, hints: &Hints) -> Error {
        let kind = match &self {
            Self::Credential(_) => ErrorKind::Denied,
            Self::Network(_) | Self::Unreadable | Self::NotJson => ErrorKind::Unavailable,
            Self::Refused(refusal) => refusal.kind(),
        };
        let hint = match (&self, kind) {
            (Self::Refused(_), ErrorKind::Denied) => Some(hints.denied),
            (Self::Refused(_), ErrorKind::NotFound) => Some(hints.missing),
            (Self::Refused(Refusal { status: 300..400, .. }), _) => Some("redirects are not followed: check `api_url`"),
            _ => None,
        };
        let message = format!("{} {self}", hints.platform);
        Error::new(kind, hint.map_or(message.clone(), |hint| format!("{} ({hint})", message.trim_end_matches('.'))))
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        if let Self::Refused(refusal) = self { Some(refusal) } else { None }
    }
}

/// A wait given as seconds, as a Unix time or as an HTTP date. `now` is the time since the epoch.
fn wait(text: &str, now: Duration) -> Option<Duration> {
    const EARLIEST_UNIX_TIME: f64 = 1e9;
    let date = || Some(jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?.as_second() as f64);
    let seconds = text.trim().parse().ok().or_else(date)?;
    let duration = Duration::try_from_secs_f64(seconds).ok()?;
    Some(if seconds < EARLIEST_UNIX_TIME { duration } else { duration.saturating_sub(now) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_seconds_a_unix_time_or_a_date() {
        let now = Duration::from_secs(1_799_020_800);
        let cases = [("45", Some(45)), ("1799020830", Some(30)), ("Mon, 04 Jan 2027 00:01:00 GMT", Some(60))];
        let odd = [("1799020000", Some(0)), ("-5", None), ("NaN", None), ("1e400", None), ("soon", None)];
        for (text, seconds) in cases.into_iter().chain(odd) {
            assert_eq!(wait(text, now), seconds.map(Duration::from_secs), "{text}");
        }
    }
}
