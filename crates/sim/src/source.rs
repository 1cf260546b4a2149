//! What a queue reader or an agent would report of a fleet.

use crate::fleet::Fleet;
use crate::outcome::{Tally, percentile};
use crate::{Job, Scenario, Signals};
use tidegate_guards::{Occupant, Running};
use tidegate_policy::{Kind, Observation, Rule};

/// What a replica last said of itself.
#[derive(Clone, Copy, Default)]
struct Beat {
    time: Option<f64>,
    busy: u32,
    completed: u64,
    oldest: Option<f64>,
}

pub struct Source<'a> {
    scenario: &'a Scenario,
    jobs: &'a [Job],
    /// The places in the load of the scheduled jobs.
    scheduled: Vec<usize>,
    /// By replica.
    beats: Vec<Beat>,
    /// The totals at the previous observation.
    previous: Tally,
    previous_unreported: u64,
    /// When the cache was renewed, and what it holds.
    cached: Option<(f64, Observation)>,
}

impl<'a> Source<'a> {
    pub fn new(scenario: &'a Scenario, jobs: &'a [Job]) -> Self {
        let scheduled = (0..jobs.len()).filter(|&job| jobs[job].scheduled).collect();
        Self {
            scenario,
            jobs,
            scheduled,
            beats: Vec::new(),
            previous: Tally::default(),
            previous_unreported: 0,
            cached: None,
        }
    }

    pub fn observe(&mut self, fleet: &Fleet, time: f64) -> Observation {
        let (at, replicas, ready) = (self.scenario.start + time, fleet.count(), Some(fleet.ready.len() as u32));
        let mut seen = Observation { at, replicas, ready, ..Observation::default() };
        if fleet.conditions.source_fails {
            return Observation { failed: Some("the source did not answer".into()), ..seen };
        }
        let previous = std::mem::replace(&mut self.previous, fleet.tally);
        (seen.busy, seen.completed) =
            (Some(fleet.running.len() as f64), Some(fleet.tally.completed - previous.completed));
        match self.scenario.settings.kind {
            Kind::Worker => self.read_queue(fleet, time, &mut seen),
            Kind::Web => {
                seen.wait_ms = percentile(&fleet.waits[previous.started..], 0.95).map(|wait| wait * 1000.0);
                seen.late = Some(fleet.tally.late - previous.late);
                // Agents cannot see a web server's backlog, so only the rule that needs it is given it.
                let by_backlog = matches!(self.scenario.settings.rule, Rule::Backlog(_));
                seen.waiting = by_backlog.then(|| fleet.tally.waiting() as u64);
            }
        }
        if self.scenario.grace.is_some() || self.scenario.chooses || self.lag() > 0.0 {
            self.take_beats(fleet, time);
        }
        let Observation { waiting, wait_ms, .. } = seen;
        let bare = Observation { at, replicas, ready, ..Observation::default() };
        match self.scenario.signals {
            Signals::Exact => seen,
            Signals::Heartbeat(_) => self.as_of_heartbeats(fleet, seen),
            Signals::DepthAndAge => Observation { waiting, wait_ms, ..bare },
            Signals::Snapshots(every) => {
                self.cached.take_if(|(renewed, _)| time - *renewed >= every);
                let (_, Observation { waiting, wait_ms, busy, .. }) = *self.cached.get_or_insert((time, seen));
                Observation { waiting, wait_ms, busy, busy_lag: Some(4.0 * every), ..bare }
            }
            Signals::DepthOnly => Observation { waiting, ..bare },
            Signals::AgeOnly => Observation { wait_ms, ..bare },
            Signals::QueueTimes => Observation { busy: None, ..seen },
        }
    }

    /// The work in flight as last observed, with each replica's share if `by_replica`.
    pub fn running(&self, fleet: &Fleet, seen: &Observation, by_replica: bool) -> Option<Running> {
        let busy = seen.busy? as u64;
        let beat = |id: usize| self.beats.get(id).copied().unwrap_or_default();
        let unix = |time: f64| self.scenario.start + time;
        let oldest = |id: usize| {
            let Beat { oldest, time, .. } = beat(id);
            Some(tidegate_guards::Job { since: unix(oldest?), seen_at: unix(time?) })
        };
        let occupant = |&id: &usize| Occupant {
            id: id.to_string(),
            busy: beat(id).busy.into(),
            oldest: oldest(id),
            heartbeat: beat(id).time.filter(|_| self.lag() > 0.0).map(unix),
        };
        let all = fleet.ready.iter().chain(&fleet.draining);
        Some(Running {
            lag: self.lag(),
            backlog: seen.waiting.is_some_and(|waiting| waiting > 0),
            busy,
            oldest: all.filter_map(|&id| oldest(id)).min_by(|one, other| one.since.total_cmp(&other.since)),
            replicas: by_replica.then(|| fleet.ready.iter().chain(&fleet.booting).map(occupant).collect()),
        })
    }

    fn beat(&self) -> f64 {
        if let Signals::Heartbeat(every) = self.scenario.signals { every } else { 0.0 }
    }

    fn lag(&self) -> f64 {
        Signals::BEATS_OF_LAG * self.beat()
    }

    fn read_queue(&self, fleet: &Fleet, time: f64, seen: &mut Observation) {
        let queued = fleet.queued();
        let scheduled_before = |place: usize| self.scheduled.partition_point(|&job| job < place);
        let (taken, arrived) = (scheduled_before(queued.start), scheduled_before(queued.end));
        let due = if fleet.ready.is_empty() { arrived - taken } else { 0 };
        let oldest = self.jobs[queued.clone()].iter().find(|job| due == 0 || !job.scheduled);
        let oldest = fleet.overtaken.front().map(|&job| &self.jobs[job]).or(oldest);
        seen.waiting = Some((queued.len() + fleet.overtaken.len() - due) as u64);
        seen.wait_ms = Some(oldest.map_or(0.0, |job| (time - job.arrives) * 1000.0));
        seen.due = (!self.scheduled.is_empty()).then_some(due as u64);
        seen.next_due = self.scheduled.get(arrived).map(|&job| self.scenario.start + self.jobs[job].arrives);
    }

    /// Each replica beats on its own clock, from the moment that it was ready.
    fn take_beats(&mut self, fleet: &Fleet, time: f64) {
        let every = self.beat();
        self.beats.resize(fleet.replicas.len(), Beat::default());
        for &id in fleet.ready.iter().chain(&fleet.draining) {
            let replica = &fleet.replicas[id];
            let beats_by = |time: f64| ((time - replica.ready_at) / every) as u64;
            if self.beats[id].time.is_none_or(|last| every == 0.0 || beats_by(last) < beats_by(time)) {
                self.beats[id] =
                    Beat { time: Some(time), busy: replica.busy, completed: replica.completed, oldest: None };
            }
        }
        for task in &fleet.running {
            let beat = &mut self.beats[task.replica];
            if beat.time == Some(time) {
                beat.oldest = Some(beat.oldest.map_or(task.since, |oldest| oldest.min(task.since)));
            }
        }
    }

    fn as_of_heartbeats(&mut self, fleet: &Fleet, seen: Observation) -> Observation {
        let live = || fleet.ready.iter().chain(&fleet.draining);
        let unreported = live().map(|&id| fleet.replicas[id].completed - self.beats[id].completed).sum();
        let earlier = std::mem::replace(&mut self.previous_unreported, unreported);
        Observation {
            busy: Some(live().map(|&id| self.beats[id].busy).sum::<u32>().into()),
            completed: seen.completed.map(|completed| completed + earlier - unreported),
            slots: live().next().map(|_| self.scenario.slots),
            busy_lag: Some(self.lag()),
            ..seen
        }
    }
}
