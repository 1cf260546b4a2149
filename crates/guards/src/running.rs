//! Which replicas can go without cutting a job short.
//!
//! A job's length is unknown while it runs, so it is judged by its service's record: one that has run much longer
//! than those that ended in time may outlast the grace period, and so may any job while long ones are about.

use crate::{Grace, Hold, Job, Occupant, Running, Situation};
use serde::{Deserialize, Serialize};

/// After a job has outlasted the grace period, every job is suspect for this long.
const SUSPECT_FOR: f64 = 15.0 * 60.0;
/// A service whose jobs have all been short for this long need not wait for heartbeats before it shrinks.
const TRUSTED_AFTER: f64 = 3600.0;
/// How long the longest short job stands for the usual ones.
const USUAL_MEMORY: f64 = 3600.0;
/// Start times come in whole seconds, so a job this old may have only just begun.
const AGE_RESOLUTION: f64 = 1.0;
/// An idle heartbeat counts for this long while jobs are suspect: the worker may take one at any moment.
const FRESH_HEARTBEAT: f64 = 1.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The oldest running job at the previous step.
    oldest: Option<Job>,
    /// The greatest age of a job that ended within the grace period, and when it ended.
    usual: (f64, f64),
    long_job_seen: Option<f64>,
    first_job_seen: Option<f64>,
    /// When a job was last seen waiting or running.
    work_seen: Option<f64>,
}

/// How far a wish to shrink may be followed.
pub struct Removal {
    pub most: u32,
    /// The replicas to remove, best first, where the platform lets us choose.
    pub names: Vec<String>,
    /// Why no more may go.
    pub hold: Hold,
}

impl Record {
    pub fn times(&mut self) -> impl Iterator<Item = &mut f64> {
        let seen = [&mut self.long_job_seen, &mut self.first_job_seen, &mut self.work_seen];
        seen.into_iter().flatten().chain([&mut self.usual.1])
    }

    pub fn observe(&mut self, now: &Situation) {
        let (Some(running), Some(grace)) = (&now.running, &now.grace) else { return };
        let has_ended = |before: &Job| running.oldest.map_or(running.busy == 0, |job| job.since > before.since);
        let ended = self.oldest.filter(has_ended);
        if let Some(job) = ended.filter(|job| job.age() <= grace.seconds)
            && (job.age() >= self.usual.0 || now.at - self.usual.1 > USUAL_MEMORY)
        {
            self.usual = (job.age(), now.at);
        }
        if running.oldest.is_some_and(|job| job.age() > grace.seconds) {
            self.long_job_seen = Some(now.at);
        }
        if running.oldest.is_some() {
            self.first_job_seen.get_or_insert(now.at);
        }
        if running.busy > 0 || running.backlog {
            self.work_seen = Some(now.at);
        }
        self.oldest = running.oldest;
    }

    /// `wished_for` is how many seconds a lower count has been wanted.
    pub fn removal(&self, now: &Situation, wished_for: f64) -> Removal {
        let none = |hold| Removal { most: 0, names: Vec::new(), hold };
        let Some(grace) = &now.grace else {
            let occupants = now.running.as_ref().and_then(|running| running.replicas.as_deref());
            return Removal {
                most: u32::MAX,
                names: idlest_first(occupants.unwrap_or_default()),
                hold: Hold::WorkUnseen,
            };
        };
        let Some(running) = &now.running else { return none(Hold::WorkUnseen) };
        let suspect = self.long_job_seen.is_some_and(|at| now.at - at < SUSPECT_FOR);
        let short = (2.0 * self.usual.0 + AGE_RESOLUTION).min(grace.seconds);
        let is_clear = |busy, oldest: Option<Job>| {
            busy == 0 || !suspect && grace.seconds > 0.0 && oldest.is_some_and(|job| job.age() <= short)
        };
        let awaiting = |remaining| Hold::AwaitingHeartbeats { remaining };
        let all_clear = is_clear(running.busy, running.oldest);
        let hold = if all_clear { awaiting(running.lag) } else { long_job(running, grace) };

        // Jobs taken just before the wish need time to show in a heartbeat, and then to stand out as long.
        let settle = running.lag + if running.busy > 0 && !suspect { short } else { 0.0 };
        if wished_for < settle && !self.is_trusted(now.at) {
            return none(if all_clear { awaiting(settle - wished_for) } else { hold });
        }
        match &running.replicas {
            Some(occupants) => {
                let surely_idle = |heartbeat: Option<f64>| {
                    !running.backlog && heartbeat.is_none_or(|at| now.at - at <= FRESH_HEARTBEAT)
                };
                let can_go =
                    |one: &&Occupant| is_clear(one.busy, one.oldest) && (!suspect || surely_idle(one.heartbeat));
                let names = idlest_first(occupants.iter().filter(can_go));
                Removal { most: names.len() as u32, names, hold }
            }
            None => {
                let quiet_for = self.work_seen.map_or(f64::INFINITY, |at| now.at - at);
                let can_go = all_clear && (!suspect || quiet_for > running.lag);
                Removal { most: if can_go { u32::MAX } else { 0 }, names: Vec::new(), hold }
            }
        }
    }

    fn is_trusted(&self, at: f64) -> bool {
        self.long_job_seen.or(self.first_job_seen).is_some_and(|since| at - since >= TRUSTED_AFTER)
    }
}

fn long_job(running: &Running, grace: &Grace) -> Hold {
    let (oldest, raised_by) = (running.oldest.map(Job::age), grace.raised_by.to_owned());
    Hold::LongJob { busy: running.busy, oldest, grace: grace.seconds, raised_by }
}

/// Among equals the last listed goes first, as platforms list their newest replica last.
fn idlest_first<'a>(occupants: impl IntoIterator<Item = &'a Occupant>) -> Vec<String> {
    let mut occupants: Vec<&Occupant> = occupants.into_iter().collect();
    occupants.reverse();
    occupants.sort_by_key(|occupant| occupant.busy);
    occupants.into_iter().map(|occupant| occupant.id.clone()).collect()
}
