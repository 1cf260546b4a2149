//! Something scarce that several services share, such as a database's connections.

#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt;

/// An amount that the replicas of all services together may not exceed.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// How much there is, in the unit of each service's `uses`.
    pub limit: u32,
}

/// Budgets by name.
pub type Budgets = BTreeMap<String, Budget>;
/// How much of each budget one replica takes.
pub type Uses = BTreeMap<String, u32>;

/// One service's claim on the budgets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member<'a> {
    pub uses: &'a Uses,
    /// Higher is served first.
    pub priority: i32,
    /// Every member gets this many before any gets more.
    pub min: u32,
    /// The count that it would set if there were no budget.
    pub wanted: u32,
    /// The count on the platform, booting replicas included, or that of a pending write if it is higher.
    pub set: u32,
    /// Replicas that were removed and are still running.
    pub draining: u32,
}

/// What one member may do now.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    /// The highest count that it may set, which is `wanted` unless a budget binds.
    pub ceiling: u32,
    pub binds: Option<Binding>,
}

/// The budget that keeps a member below the count it wants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub budget: String,
    pub limit: u32,
    /// What one of the member's replicas takes.
    pub each: u32,
    /// Its share is larger, but replicas that have yet to stop still hold it.
    pub awaiting_release: bool,
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { budget, limit, each, .. } = self;
        write!(f, "the budget `{budget}` of {limit} has no room for another replica, which takes {each}")?;
        f.write_str(if self.awaiting_release { ", until others have stopped" } else { "" })
    }
}

/// Why the services' claims cannot be met.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BudgetError {
    #[error(
        "service `{service}` uses the budget `{budget}`, which is not declared: add [budget.{budget}] with a `limit`"
    )]
    Undeclared { service: String, budget: String },
    #[error("one replica of `{service}` uses {each} of the budget `{budget}`, whose limit is {limit}: raise the limit")]
    TooLarge { service: String, budget: String, each: u32, limit: u32 },
    #[error(
        "the services need {needed} of the budget `{budget}` at their `min`: lower one, or raise the limit of {limit}"
    )]
    MinimumsExceed { budget: String, needed: u64, limit: u32 },
}

/// Checks the claims of services, each given as its name, its `uses` and its `min`.
pub fn validate<'a>(
    budgets: &Budgets,
    services: impl IntoIterator<Item = (&'a str, &'a Uses, u32)>,
) -> Result<(), BudgetError> {
    let mut needs = BTreeMap::<&str, u64>::new();
    for (service, uses, min) in services {
        for (budget, &each) in uses {
            let Some(&Budget { limit }) = budgets.get(budget) else {
                return Err(BudgetError::Undeclared { service: service.into(), budget: budget.clone() });
            };
            if each > limit {
                return Err(BudgetError::TooLarge { service: service.into(), budget: budget.clone(), each, limit });
            }
            let needed = needs.entry(budget).or_default();
            *needed += u64::from(each) * u64::from(min);
            if *needed > u64::from(limit) {
                return Err(BudgetError::MinimumsExceed { budget: budget.clone(), needed: *needed, limit });
            }
        }
    }
    Ok(())
}

/// Gives each member its ceiling, in the order of `members`.
///
/// Shares are dealt first as if nothing were running, which tells those above theirs to shrink. The others then grow
/// only into what is free now, so the sum holds whichever members act on their grants, and in whatever order.
pub fn allocate(budgets: &Budgets, members: &[Member]) -> Vec<Grant> {
    let wanted: Vec<_> = members.iter().map(|member| member.wanted).collect();
    let mut shares = vec![0; members.len()];
    let outranked = Pool::new(budgets).deal(members, &mut shares, &wanted);

    let mut free = Pool::new(budgets);
    members.iter().for_each(|member| free.take(member, member.set.saturating_add(member.draining)));
    let mut ceilings: Vec<_> = members.iter().zip(&shares).map(|(member, &share)| member.set.min(share)).collect();
    let awaited = free.deal(members, &mut ceilings, &shares);

    let grant = |(index, member): (usize, &Member)| {
        let binds = awaited[index].or(outranked[index]).map(|budget| Binding {
            budget: budget.into(),
            limit: budgets[budget].limit,
            each: member.uses[budget],
            awaiting_release: awaited[index].is_some(),
        });
        Grant { ceiling: ceilings[index], binds }
    };
    members.iter().enumerate().map(grant).collect()
}

/// What is left of each budget.
struct Pool<'a>(BTreeMap<&'a str, u32>);

impl<'a> Pool<'a> {
    fn new(budgets: &'a Budgets) -> Self {
        Self(budgets.iter().map(|(name, budget)| (name.as_str(), budget.limit)).collect())
    }

    fn take(&mut self, member: &Member, replicas: u32) {
        for (budget, each) in member.uses {
            if let Some(left) = self.0.get_mut(budget.as_str()) {
                *left = left.saturating_sub(each.saturating_mul(replicas));
            }
        }
    }

    /// How many more of a member's replicas fit, and the budget that says so.
    fn room(&self, member: &Member) -> Option<(u32, &'a str)> {
        let room = |(budget, &each): (&String, &u32)| {
            let (name, left) = self.0.get_key_value(budget.as_str())?;
            Some((left.checked_div(each)?, *name))
        };
        member.uses.iter().filter_map(room).min()
    }

    /// Raises `counts` towards `goals`: minimums first, then by priority, and among equals the smallest fleet first.
    /// Gives the budget that stopped each member short of its goal.
    fn deal(&mut self, members: &[Member], counts: &mut [u32], goals: &[u32]) -> Vec<Option<&'a str>> {
        let turn = |index: usize, count: u32| {
            let Member { min, priority, .. } = members[index];
            (count < goals[index]).then_some((count < min, priority, Reverse(count), Reverse(index)))
        };
        let mut turns: BinaryHeap<_> = (0..members.len()).filter_map(|index| turn(index, counts[index])).collect();
        let mut stopped = vec![None; members.len()];
        while let Some((.., Reverse(index))) = turns.pop() {
            match self.room(&members[index]) {
                None => counts[index] = goals[index],
                Some((0, budget)) => stopped[index] = Some(budget),
                Some(_) => {
                    self.take(&members[index], 1);
                    counts[index] += 1;
                    turns.extend(turn(index, counts[index]));
                }
            }
        }
        stopped
    }
}
