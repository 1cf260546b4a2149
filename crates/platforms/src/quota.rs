//! What a platform says about the cost of its calls. The fleet does the accounting.

use std::time::Duration;
use tidegate_wire::setting::Secret;

/// A documented limit, which the user's other tools draw on too.
#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    /// Targets with the same account share the limit. It may hold the credential.
    pub account: Secret,
    pub calls: u32,
    pub window: Duration,
    /// The calls that one read makes.
    pub read_cost: u32,
    /// The calls that one write makes.
    pub write_cost: u32,
}

/// A quota as a reply reported it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Allowance {
    /// The true [`Quota::calls`], where that depends on the user's plan.
    pub calls: Option<u32>,
    pub remaining: Option<u32>,
}

/// Targets of one [`Quota::account`] with the same `key` can be read together.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub key: String,
    /// This target's name within the batch.
    pub member: String,
}
