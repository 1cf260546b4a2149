//! What the platform's list of replicas proves about the workers and agents that others speak of.

use crate::target::Target;
use crate::workers::runs_in;
use tidegate_platforms::Replica;
use tidegate_queues::Claim;
use tidegate_wire::reading::Reading;

/// Seconds by which a local list, or a stopping replica's last report, may trail the truth.
const LOCAL_LAG: f64 = 5.0;
/// The same for a hosted platform, whose reads are cached.
const HOSTED_LAG: f64 = 120.0;

/// One fleet's replicas over time. Times are Unix seconds.
#[derive(Clone, Debug, Default)]
pub struct Census {
    hosted: bool,
    members: Vec<Replica>,
    /// When `members` was last known to be all that runs.
    complete_at: Option<f64>,
    /// A worker has been found among the members, so their names agree.
    names_agree: bool,
    empty_since: Option<f64>,
    last_empty: Option<f64>,
}

impl Census {
    pub fn take(&mut self, at: f64, target: Target, draining: u32, jobs: Option<&Reading>) {
        let (hosted, status) = (target.facts.hosted, target.status);
        let is_empty = status.replicas == 0 && draining == 0;
        self.hosted = hosted;
        self.members.clone_from(&status.members);
        self.complete_at = (!hosted && draining == 0 && status.members.len() == status.replicas as usize).then_some(at);
        self.empty_since = is_empty.then(|| self.empty_since.unwrap_or(at));
        self.last_empty = if is_empty { Some(at) } else { self.last_empty };
        let mut workers = jobs.into_iter().flat_map(|jobs| jobs.workers.iter().flatten());
        self.names_agree = self.names_agree || workers.any(|worker| self.lists(&worker.host, worker.pid));
    }

    fn lists(&self, host: &str, pid: Option<u32>) -> bool {
        self.members.iter().any(|member| runs_in(member, host, pid))
    }

    /// Whether the worker that claims a job is certainly not running in this fleet.
    pub fn rules_out(&self, claim: &Claim) -> bool {
        let lag = if self.hosted { HOSTED_LAG } else { LOCAL_LAG };
        let is_later = |at: f64| at > claim.alive_at + lag;
        let is_unlisted = self.names_agree && claim.pid.is_some() && !self.lists(claim.host, claim.pid);
        self.last_empty.is_some_and(is_later) || is_unlisted && self.complete_at.is_some_and(is_later)
    }

    /// Whether a report from `replica` at `heard_at` came from another service, which outlasts this one's zero.
    pub fn is_outsider(&self, replica: &str, heard_at: f64) -> bool {
        let ours = self.members.first().and_then(|member| process_type(&member.id));
        let is_other_type = |theirs| ours != Some(theirs) && (theirs == "web" || self.hosted && ours.is_some());
        self.empty_since.is_some_and(|since| heard_at > since + LOCAL_LAG)
            || process_type(replica).is_some_and(is_other_type)
    }
}

/// The `web` of `web.1` or `web-1`.
fn process_type(replica: &str) -> Option<&str> {
    replica
        .rsplit_once(['.', '-'])
        .filter(|(_, ordinal)| ordinal.len() <= 4 && ordinal.parse::<u16>().is_ok())
        .map(|(name, _)| name)
}
