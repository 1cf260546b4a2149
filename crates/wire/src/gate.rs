//! Messages between a gate and its members.
//!
//! A member posts a [`Report`] to `/v1/gates/NAME/members`. The server holds the request until it has news or a
//! renewal is due, and replies with an [`Answer`]. The member then reports again at once.

use serde::{Deserialize, Serialize};

/// The most bytes in the name of a gate, a cluster or a member.
pub const LONGEST_NAME: usize = 100;

/// The longest that a server holds a report before it answers, in milliseconds.
pub const LONGEST_POLL_MS: u64 = 25_000;

/// What a member tells its gate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Unique to one run of one process.
    pub member: String,
    pub cluster: String,
    /// Rises with every report, so that late and repeated messages are harmless.
    pub sequence: u64,
    pub activity: Activity,
    /// The highest generation that the member has been told, or zero.
    pub generation: u64,
    /// The last answer's `roll_call`, or zero.
    pub roll_call: u64,
    /// The order that the member is following. Without one, the gate answers at once.
    pub order: Option<Order>,
}

/// What a member is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// It holds neither work nor a lease.
    Standby,
    /// It takes work, under an unexpired lease.
    Working,
    /// It takes no new work, but still holds some.
    Draining,
    /// It holds no work, and will not report again.
    Left,
    /// It has left because its command failed.
    Failed,
}

impl Activity {
    /// Whether work may be running.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Working | Self::Draining)
    }

    /// Whether this is the member's last report.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Left | Self::Failed)
    }
}

/// What a gate tells a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// The report that this answers. A member that has sent a later one must ignore it.
    pub sequence: u64,
    pub order: Order,
    pub generation: u64,
    /// How long the lease lasts, from the sending of the report. Zero renews nothing.
    pub lease_ms: u64,
    /// Whether the member should work on past its lease while it cannot renew.
    pub outlast_outages: bool,
    /// Changes when the gate needs proof that its members are alive now.
    pub roll_call: u64,
}

/// What a member must do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Work,
    /// Take no new work, finish what is held, and stand by.
    Stop,
    /// Change nothing: the gate is finding out which cluster is active.
    CarryOn,
}

/// A name that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the name of a {0} must start with a letter or digit, and have at most {LONGEST_NAME} letters, digits, dots, \
     dashes and underscores"
)]
pub struct BadName(pub &'static str);

/// Accepts only names that are safe in a URL, a log and a terminal. `what` is "gate", "cluster" or "member".
pub fn check_name(what: &'static str, name: &str) -> Result<(), BadName> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
    if starts_well && name.len() <= LONGEST_NAME && name.bytes().all(is_plain) { Ok(()) } else { Err(BadName(what)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_names_pass() {
        for good in ["blue", "eu-west-1.b_2", "7"] {
            assert_eq!(check_name("gate", good), Ok(()));
        }
        for bad in ["", "..", "a/b", "a b", "blue\n", "\u{1b}[31m", "grün", &"x".repeat(LONGEST_NAME + 1)] {
            assert_eq!(check_name("gate", bad), Err(BadName("gate")), "{bad:?}");
        }
    }

    /// Members and servers of different releases meet in every upgrade.
    #[test]
    fn messages_keep_their_spelling_and_allow_new_fields() {
        let report = r#"{"member":"a","cluster":"blue","sequence":2,"activity":"standby","generation":7,"roll_call":3,
                         "new":1}"#;
        assert_eq!(serde_json::from_str::<Report>(report).unwrap().activity, Activity::Standby);
        let answer = r#"{"sequence":2,"order":"carry_on","generation":7,"lease_ms":0,"outlast_outages":false,
                         "roll_call":3,"new":1}"#;
        assert_eq!(serde_json::from_str::<Answer>(answer).unwrap().order, Order::CarryOn);
    }
}
