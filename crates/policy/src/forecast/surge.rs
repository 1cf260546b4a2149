//! Follows a rise to its end, which tells how long it lasted and how high it really was.

use super::shifts::Event;
use crate::learn::Flow;
use serde::{Deserialize, Serialize};

/// The log-likelihood that ends a surge, and the lower one that does so once its end is due.
const ENDED: f64 = 8.0;
const ENDED_AS_DUE: f64 = 2.0;
/// Its end is tested as a fall to this share of its height, since the rate beneath it may have moved.
const REMAINS: f64 = 0.1;
/// It ends as due after this share of its usual length.
const NEARLY_OVER: f64 = 0.9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Surge {
    /// As it first looked. It says how long it lasts if it is a habit's.
    pub rise: Event,
    /// The rate beneath it.
    pub base: f64,
    /// The last time at which it seemed in full flow, and the jobs and seconds measured until then.
    strong_at: f64,
    strong: (f64, f64),
    /// The jobs and seconds measured in all, and the evidence that it is over.
    measured: (f64, f64),
    evidence: f64,
}

impl Surge {
    pub fn new(rise: Event, base: f64, now: f64) -> Self {
        Self { rise, base, strong_at: now, ..Self::default() }
    }

    pub fn due_to_end(&self) -> Option<f64> {
        self.rise.lasts.map(|lasts| self.rise.at + lasts)
    }

    /// Takes in a window, and returns whether the surge is over.
    pub fn observe(&mut self, at: f64, flow: &Flow) -> bool {
        let due = self.due_to_end().is_some_and(|end| at >= end);
        if flow.hidden {
            // Spare replicas say little against a surge that has time left, and nothing for one that has none.
            self.evidence += f64::from(self.rise.lasts.is_none()) * ENDED_AS_DUE;
            return due || self.evidence > ENDED;
        }
        let (high, low) = (self.base + self.rise.size, self.base + REMAINS * self.rise.size);
        self.evidence = (self.evidence + flow.evidence_of_fall(high, low)).max(0.0);
        self.measured = (self.measured.0 + flow.arrived, self.measured.1 + flow.span);
        if self.evidence == 0.0 {
            (self.strong_at, self.strong) = (at, self.measured);
        }
        self.evidence > if due { ENDED_AS_DUE } else { ENDED }
    }

    /// Whether an end by `time` is no surprise.
    pub fn ends_as_due(&self, time: f64) -> bool {
        self.rise.lasts.is_some_and(|lasts| time >= self.rise.at + NEARLY_OVER * lasts)
    }

    /// The rise as it turned out, once it is over. `None` if its end was hidden and only taken on trust.
    pub fn in_hindsight(&self) -> Option<Event> {
        let ((jobs, seconds), lasts) = (self.strong, self.strong_at - self.rise.at);
        // The first look stands for the seconds before it was followed.
        let unmeasured = (lasts - seconds).max(1e-3);
        let level = (jobs + self.rise.level * unmeasured) / (seconds + unmeasured);
        let size = (level - self.base).max(0.0);
        (self.evidence > ENDED_AS_DUE).then_some(Event { size, level, lasts: Some(lasts), ..self.rise })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows a rise from 10 that first looked like one to 25. Returns when it is over, and what it was.
    fn follow(lasts: Option<f64>, flow: impl Fn(f64) -> Flow) -> (f64, Option<Event>) {
        let mut surge = Surge::new(Event { size: 15.0, level: 25.0, lasts, ..Event::default() }, 10.0, 0.0);
        let over_at = (1..1000).map(f64::from).find(|&at| surge.observe(at, &flow(at))).unwrap();
        (over_at, surge.in_hindsight())
    }

    fn thirty_for_100_seconds(at: f64) -> Flow {
        Flow { span: 1.0, arrived: if at <= 100.0 { 30.0 } else { 10.0 }, noise: 1.0, ..Flow::default() }
    }

    #[test]
    fn its_length_and_height_are_measured_over_all_of_it() {
        let (over_at, whole) = follow(None, thirty_for_100_seconds);
        let whole = whole.unwrap();
        assert_eq!((over_at, whole.lasts, whole.size.round()), (102.0, Some(100.0), 20.0));
    }

    #[test]
    fn an_end_that_is_due_needs_less_evidence_but_some() {
        assert_eq!(follow(Some(60.0), thirty_for_100_seconds).0, 101.0);
    }

    #[test]
    fn a_hidden_surge_ends_when_due_and_teaches_nothing() {
        assert_eq!(follow(Some(60.0), |at| Flow { hidden: true, ..thirty_for_100_seconds(at) }), (60.0, None));
    }
}
