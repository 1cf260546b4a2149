//! The paths that agents post to, and what they expect back.

use std::time::Duration;
use tidegate_wire::{compact, stock};

/// What follows `/api/TOKEN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Registrations,
    Exceptions,
    V2Reports,
    V3Reports,
    CompactReports,
}

impl Endpoint {
    /// Agents append their suffix to the URL as it was typed, so any number of slashes may lead.
    pub fn from_suffix(suffix: &str) -> Option<Self> {
        let known = [
            (stock::v3::SUFFIX, Self::V3Reports),
            (compact::SUFFIX, Self::CompactReports),
            (stock::v2::SUFFIX, Self::V2Reports),
            (stock::REGISTRATIONS, Self::Registrations),
            (stock::EXCEPTIONS, Self::Exceptions),
        ];
        let suffix = suffix.trim_matches('/');
        known.into_iter().find(|(path, _)| path[1..] == *suffix).map(|(_, endpoint)| endpoint)
    }

    /// The JSON body of the 200, given the `max_wait` of the web service that took the report, if one did.
    pub fn reply(self, max_wait: Option<Duration>) -> String {
        match self {
            Self::CompactReports => {
                let reply = compact::Reply { max_wait_ms: max_wait.map(|wait| wait.as_millis() as u64) };
                serde_json::to_string(&reply).expect("a struct of numbers")
            }
            // An empty body would end the reporter thread of rails_autoscale_agent.
            _ => "{}".into(),
        }
    }
}
