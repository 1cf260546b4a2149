//! Turns the problems of each moment into one event at the start and one at the end. It reads no clock.

use crate::{AlertsConfig, Event, Phase, Problem, ProblemKind, Subject};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The default seconds for which a problem must last, and be gone.
const SETTLE: f64 = 60.0;

/// One that returns within this many settling times of its end must next be gone for twice as long, up to this many.
const MOST_PATIENCE: f64 = 32.0;

/// Time is counted in steps of at most this, so that downtime or a clock jump settles nothing by itself.
const LONGEST_STEP: f64 = 30.0;

/// The alerts of one subject. Store it with that subject's state, and a restart or fail-over repeats none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tracker(BTreeMap<ProblemKind, Episode>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Episode {
    since: f64,
    updated: f64,
    detail: String,
    is_announced: bool,
    /// Seconds for which it was present, across brief absences.
    present_for: f64,
    /// Seconds since it went; `None` while it is present.
    absent_for: Option<f64>,
    /// In settling times.
    patience: f64,
}

impl Tracker {
    /// Call it at every step with all of the subject's problems, also when there are none.
    pub fn update(&mut self, config: &AlertsConfig, subject: &Subject, now: f64, problems: &[Problem]) -> Vec<Event> {
        for problem in problems {
            self.0.entry(problem.kind).or_insert_with(|| Episode::new(now));
        }
        let (after, mut events) = (config.after.map(|after| after.seconds()), Vec::new());
        self.0.retain(|&kind, episode| {
            let settle = after.unwrap_or(SETTLE);
            let phase = match problems.iter().find(|problem| problem.kind == kind) {
                Some(problem) => episode.present(
                    now,
                    &problem.message,
                    after.unwrap_or(if kind.can_be_brief() { SETTLE } else { 0.0 }),
                ),
                None => episode.absent(now, settle),
            };
            events.extend(phase.map(|phase| episode.event(subject, kind, phase, now)));
            !episode.is_forgotten(settle)
        });
        events
    }

    /// Ends every alert at once, for a subject that is being removed.
    pub fn close(&mut self, subject: &Subject, now: f64) -> Vec<Event> {
        let announced = std::mem::take(&mut self.0).into_iter().filter(|(_, episode)| episode.is_announced);
        announced.map(|(kind, episode)| episode.event(subject, kind, Phase::Ended, now)).collect()
    }
}

impl Episode {
    fn new(now: f64) -> Self {
        let detail = String::new();
        Self {
            since: now,
            updated: now,
            detail,
            is_announced: false,
            present_for: 0.0,
            absent_for: None,
            patience: 0.5,
        }
    }

    fn step(&mut self, now: f64) -> f64 {
        (now - std::mem::replace(&mut self.updated, now)).clamp(0.0, LONGEST_STEP)
    }

    fn present(&mut self, now: f64, detail: &str, needed: f64) -> Option<Phase> {
        let step = self.step(now);
        match self.absent_for.take() {
            None => self.present_for += step,
            Some(_) if self.present_for == 0.0 && !self.is_announced => self.since = now,
            Some(_) => {}
        }
        detail.clone_into(&mut self.detail);
        let starts = !self.is_announced && self.present_for >= needed;
        if starts {
            (self.is_announced, self.patience) = (true, MOST_PATIENCE.min(2.0 * self.patience));
        }
        starts.then_some(Phase::Started)
    }

    fn absent(&mut self, now: f64, settle: f64) -> Option<Phase> {
        let step = self.step(now);
        let absent_for = *self.absent_for.insert(self.absent_for.map_or(0.0, |seconds| seconds + step));
        if absent_for < settle * if self.is_announced { self.patience } else { 1.0 } {
            return None;
        }
        self.present_for = 0.0;
        std::mem::take(&mut self.is_announced).then_some(Phase::Ended)
    }

    /// One that was announced is remembered for a while, to know a relapse.
    fn is_forgotten(&self, settle: f64) -> bool {
        let memory = if self.patience < 1.0 { 1.0 } else { self.patience + MOST_PATIENCE };
        self.absent_for.is_some_and(|seconds| seconds >= memory * settle)
    }

    fn event(&self, subject: &Subject, kind: ProblemKind, phase: Phase, at: f64) -> Event {
        Event { subject: subject.clone(), kind, phase, detail: self.detail.clone(), since: self.since, at }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Phase::{Ended, Started};
    use proptest::prelude::*;

    /// Runs a tracker that is stored and restored at every step, and gives each event's phase and time.
    fn events(kind: ProblemKind, steps: impl IntoIterator<Item = (i64, bool)>) -> Vec<(Phase, i64)> {
        let (mut stored, mut events) = ("{}".to_owned(), Vec::new());
        for (now, is_present) in steps {
            let mut tracker: Tracker = serde_json::from_str(&stored).unwrap();
            let problems = Vec::from_iter(is_present.then(|| Problem::new(kind, format!("at {now}"))));
            events.extend(tracker.update(&AlertsConfig::default(), &Subject::Server, now as f64, &problems));
            stored = serde_json::to_string(&tracker).unwrap();
        }
        events.into_iter().map(|event| (event.phase, event.at as i64)).collect()
    }

    fn every_ten_seconds(until: i64, is_present: impl Fn(i64) -> bool) -> impl Iterator<Item = (i64, bool)> {
        (0..until).step_by(10).map(move |now| (now, is_present(now)))
    }

    #[test]
    fn a_lasting_problem_starts_once_and_ends_once() {
        let steps = || every_ten_seconds(5000, |now| (100..1000).contains(&now));
        assert_eq!(events(ProblemKind::StaleData, steps()), [(Started, 160), (Ended, 1060)]);
        assert_eq!(events(ProblemKind::FailedSwitch, steps()), [(Started, 100), (Ended, 1060)]);
    }

    #[test]
    fn blips_say_nothing_but_a_stutter_does() {
        assert_eq!(events(ProblemKind::LateAtMax, every_ten_seconds(5000, |now| now % 300 < 50)), []);
        assert_eq!(events(ProblemKind::LateAtMax, every_ten_seconds(5000, |now| now % 50 < 40)), [(Started, 80)]);
    }

    #[test]
    fn a_problem_that_keeps_returning_is_soon_one_long_alert() {
        let events = events(ProblemKind::LateAtMax, every_ten_seconds(86_400, |now| now % 300 < 100));
        assert_eq!(events, [(Started, 60), (Ended, 160), (Started, 360), (Ended, 520), (Started, 660)]);
    }

    #[test]
    fn downtime_and_clock_jumps_settle_nothing() {
        let steps = [(0, true), (9000, true), (9030, true), (20_000, false), (90_000, false), (5, false), (15, true)];
        assert_eq!(events(ProblemKind::StaleData, steps), [(Started, 9030)]);
    }

    #[test]
    fn a_tracker_empties_itself_and_can_be_closed() {
        let (mut tracker, config) = (Tracker::default(), AlertsConfig::default());
        let problems = [Problem::new(ProblemKind::Maintenance, ""), Problem::new(ProblemKind::Plateau, "")];
        tracker.update(&config, &Subject::Server, 0.0, &problems);
        let ended = tracker.clone().close(&Subject::Server, 1.0);
        assert_eq!(
            Vec::from_iter(ended.iter().map(|event| (event.kind, event.phase))),
            [(ProblemKind::Maintenance, Ended)]
        );
        (1..400).for_each(|step| drop(tracker.update(&config, &Subject::Server, f64::from(step * 10), &[])));
        assert_eq!(tracker, Tracker::default());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_start_has_exactly_one_end(pattern in prop::collection::vec(any::<bool>(), 40), stretch in 1..9usize) {
            let steps = (0..400).map(|step| (step as i64 * 30, pattern.get(step / stretch) == Some(&true)));
            let phases = Vec::from_iter(events(ProblemKind::Plateau, steps).into_iter().map(|(phase, _)| phase));
            prop_assert!(phases.chunks(2).all(|pair| pair == [Started, Ended]), "{phases:?}");
        }
    }
}
