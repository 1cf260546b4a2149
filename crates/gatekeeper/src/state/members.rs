//! Members and their leases.

use super::{Context, State};
use crate::config::ms;
use crate::{GateConfig, GateError, MOST_MEMBERS, WhenUnreachable};
use serde::{Deserialize, Serialize};
use tidegate_wire::gate::{Activity, Answer, Order, Report, check_name};

/// JSON numbers are exact up to 2^53, and later generations need room above a reported one.
const HIGHEST_GENERATION: u64 = 1 << 52;

/// A member, as of its latest report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub cluster: String,
    pub sequence: u64,
    pub activity: Activity,
    pub generation: u64,
    pub roll_call: u64,
    /// The time since that report.
    pub silent_ms: u64,
    /// How long after that report the member may be working. Zero if it holds no lease.
    pub lease_ms: u64,
}

impl Member {
    pub fn lease_left_ms(&self) -> u64 {
        self.lease_ms.saturating_sub(self.silent_ms)
    }

    pub fn holds_lease(&self) -> bool {
        self.lease_left_ms() > 0
    }

    /// Whether it has missed a report.
    pub fn is_silent(&self, config: &GateConfig) -> bool {
        self.silent_ms > 2 * config.poll_ms(self.activity)
    }

    /// One that has left is remembered for a while too, so that a late report of its own does not take a lease.
    pub(super) fn is_forgotten(&self, config: &GateConfig) -> bool {
        !self.holds_lease() && self.silent_ms > 3 * config.standby_poll_ms()
    }
}

impl GateConfig {
    /// The longest that a report is held while there is no news.
    pub fn poll_ms(&self, activity: Activity) -> u64 {
        if activity.is_busy() { self.renewal_ms() } else { self.standby_poll_ms() }
    }
}

impl State {
    /// Takes in a report. One that is repeated, or older than another from its member, changes nothing.
    pub fn hear(&mut self, report: &Report, context: Context) -> Result<(), GateError> {
        let known = self.members.get(&report.member);
        if known.is_some_and(|member| member.sequence >= report.sequence) {
            return Ok(());
        }
        // What was granted under a longer `lease` setting still stands.
        let lease_ms = known.map_or(0, Member::lease_left_ms).max(ms(context.config.lease));
        self.admit(report, context.config)?;
        self.learn_generation(report.generation, context);
        let member = Member {
            cluster: report.cluster.clone(),
            sequence: report.sequence,
            activity: report.activity,
            generation: report.generation,
            roll_call: report.roll_call,
            silent_ms: 0,
            lease_ms: if report.activity.is_busy() { lease_ms } else { 0 },
        };
        self.members.insert(report.member.clone(), member);
        self.has_had_members = true;
        if report.activity == Activity::Failed {
            self.count_failure(report, context);
        }
        Ok(())
    }

    fn admit(&mut self, report: &Report, config: &GateConfig) -> Result<(), GateError> {
        if report.generation > HIGHEST_GENERATION {
            return Err(GateError::BadGeneration);
        }
        // A member may outlast its cluster's place in the config, and must still be able to drain and leave.
        if let Some(member) = self.members.get(&report.member) {
            return if member.cluster == report.cluster { Ok(()) } else { Err(GateError::ChangedCluster) };
        }
        check_name("member", &report.member)?;
        config.check_cluster(&report.cluster)?;
        if self.members.len() >= MOST_MEMBERS {
            self.members.retain(|_, member| !member.activity.is_final());
        }
        if self.members.len() >= MOST_MEMBERS { Err(GateError::Full) } else { Ok(()) }
    }

    /// Gives a lease for a report that has been heard, if its cluster is active. Only a member that is still waiting
    /// for its answer is offered one, since the next switch would have to wait out a lease that nobody took.
    pub fn offer_lease(&mut self, report: &Report, config: &GateConfig) {
        if let Some(member) = self.members.get_mut(&report.member)
            && member.sequence == report.sequence
            && member.activity == Activity::Standby
            && member.lease_ms == 0
            && self.active.as_ref() == Some(&member.cluster)
        {
            member.lease_ms = ms(config.lease);
        }
    }

    /// The answer to a report that has been heard. It may be sent only once this state is stored.
    pub fn answer(&self, report: &Report, config: &GateConfig) -> Answer {
        let is_as_heard = |member: &&Member| member.sequence == report.sequence && member.cluster == report.cluster;
        let lease_ms = self.members.get(&report.member).filter(is_as_heard).map_or(0, |member| member.lease_ms);
        let is_unproved = report.roll_call != self.roll_call;
        let order = if self.listened_ms.is_some() || (self.is_undecided() && is_unproved) {
            Order::CarryOn
        } else if lease_ms > 0 && self.active.as_ref() == Some(&report.cluster) {
            Order::Work
        } else {
            Order::Stop
        };
        Answer {
            sequence: report.sequence,
            order,
            generation: self.generation,
            lease_ms,
            outlast_outages: config.when_unreachable == WhenUnreachable::Continue,
            roll_call: self.roll_call,
        }
    }

    /// Whether a report should be answered now, rather than held.
    pub fn has_news_for(&self, report: &Report, config: &GateConfig) -> bool {
        let answer = self.answer(report, config);
        let is_a_change = report.order != Some(answer.order)
            || report.roll_call != answer.roll_call
            || (answer.order == Order::Work && report.generation != answer.generation);
        let is_superseded = self.members.get(&report.member).is_none_or(|member| member.sequence != report.sequence);
        is_a_change || is_superseded || report.activity.is_final()
    }

    /// Whether a report only repeats what its member last said, so that storing it can wait a little.
    pub(crate) fn is_renewal(&self, report: &Report) -> bool {
        let repeats = |member: &Member| (member.activity, member.roll_call) == (report.activity, report.roll_call);
        report.order.is_some() && self.members.get(&report.member).is_some_and(repeats)
    }
}
