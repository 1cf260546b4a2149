//! One step: read the count, read the backlog, ask the `backlog` rule, and write.

use tidegate_policy::{Backlog, BacklogHistory, BacklogOutcome, Bounds};

/// The calls of a step. An error is its cause, in quivr-autoscaler's words.
pub trait Calls {
    async fn replicas(&self) -> Result<u32, String>;
    async fn waiting(&self) -> Result<u64, String>;
    async fn set_replicas(&self, count: u32) -> Result<(), String>;
}

/// What a step saw and did; `None` is what it did not get to know.
#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub outcome: &'static str,
    pub waiting: Option<u64>,
    pub current: Option<u32>,
    pub target: Option<u32>,
    pub applied: Option<u32>,
    pub error: Option<String>,
}

pub struct Scaler {
    rule: Backlog,
    bounds: Bounds,
    history: BacklogHistory,
}

impl Scaler {
    pub fn new(rule: Backlog, bounds: Bounds) -> Self {
        Self { rule, bounds, history: BacklogHistory::default() }
    }

    pub async fn step(&mut self, calls: &impl Calls, now: f64) -> Report {
        let mut report = Report::default();
        match self.attempt(calls, now, &mut report).await {
            Ok(outcome) => Report { outcome, ..report },
            Err((outcome, error)) => {
                self.history.clear();
                Report { outcome, error: Some(error), ..report }
            }
        }
    }

    async fn attempt(
        &mut self,
        calls: &impl Calls,
        now: f64,
        seen: &mut Report,
    ) -> Result<&'static str, (&'static str, String)> {
        let failure = |outcome, doing| move |cause| (outcome, format!("{doing}: {cause}"));
        let current = calls.replicas().await.map_err(failure("replicas_error", "read replicas"))?;
        [seen.current, seen.target, seen.applied] = [Some(current); 3];
        let waiting = calls.waiting().await.map_err(failure("backlog_error", "read backlog"))?;
        seen.waiting = Some(waiting);
        match self.history.step(&self.rule, self.bounds, now, current, waiting) {
            BacklogOutcome::Hold => Ok("hold"),
            BacklogOutcome::Cooldown(target) => {
                seen.target = Some(target);
                Ok("cooldown")
            }
            BacklogOutcome::Scale(target) => {
                seen.target = Some(target);
                calls.set_replicas(target).await.map_err(failure("update_error", "set replicas"))?;
                self.history.wrote(now, target);
                seen.applied = Some(target);
                Ok("scaled")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::tests::settings;
    use std::cell::Cell;

    /// The outcome that is expected also says which call fails.
    struct Stage<'a> {
        count: &'a Cell<u32>,
        waiting: u64,
        outcome: &'a str,
    }

    impl Stage<'_> {
        fn unless<T>(&self, outcome: &str, value: T) -> Result<T, String> {
            if self.outcome == outcome { Err("API HTTP status 503".into()) } else { Ok(value) }
        }
    }

    impl Calls for Stage<'_> {
        async fn replicas(&self) -> Result<u32, String> {
            self.unless("replicas_error", self.count.get())
        }

        async fn waiting(&self) -> Result<u64, String> {
            assert_ne!(self.outcome, "replicas_error", "the queue is not read without a count");
            self.unless("backlog_error", self.waiting)
        }

        async fn set_replicas(&self, count: u32) -> Result<(), String> {
            self.unless("update_error", count).map(|count| self.count.set(count))
        }
    }

    /// Runs steps written as `seconds waiting outcome target`, or `count N` for a change by hand.
    async fn play(queue: &str, per_replica: &str, script: &str) -> Vec<Report> {
        let times = [("_DOWNSCALE_WINDOW", "120s"), ("_MIN_SCALE_INTERVAL", "60s")];
        let sizes = [("_MAX", "6"), ("_QUEUE", queue), ("_DOCUMENTS_PER_REPLICA", per_replica)];
        let settings = settings(&[&times[..], &sizes].concat()).unwrap();
        let (mut scaler, count, mut reports) = (Scaler::new(settings.rule, settings.bounds), Cell::new(0), Vec::new());
        for step in script.split(';') {
            match step.split_whitespace().collect::<Vec<_>>()[..] {
                ["count", by_hand] => count.set(by_hand.parse().unwrap()),
                [at, waiting, outcome, target] => {
                    let stage = Stage { count: &count, waiting: waiting.parse().unwrap(), outcome };
                    let report = scaler.step(&stage, at.parse().unwrap()).await;
                    assert_eq!((report.outcome, report.target), (outcome, target.parse().ok()), "{step} of {script}");
                    assert!(report.applied.is_none_or(|applied| applied == count.get()), "{step} of {script}");
                    reports.push(report);
                }
                _ => panic!("not a step: {step}"),
            }
        }
        reports
    }

    #[tokio::test]
    async fn every_worked_case_of_quivrs_holds() {
        let cases = [
            "count 1; 0 0 hold 1",
            "count 1; 0 500 hold 1",
            "count 1; 0 501 scaled 2",
            "count 1; 0 9223372036854775807 scaled 6",
            "count 1; 0 501 scaled 2; 30 2400 cooldown 5; 60 2400 scaled 5; 90 1200 hold 5;
             179 0 hold 5; 180 0 scaled 3; 210 0 cooldown 1; 240 0 scaled 1",
            "count 4; 0 0 hold 4; 100 0 backlog_error 4; 110 0 hold 4; 229 0 hold 4;
             230 0 update_error 1; 231 0 hold 4; 351 0 scaled 1",
            "count 9; 0 0 hold 9; 119 0 hold 9; 120 0 scaled 1; count 0; 130 0 cooldown 1; 180 0 scaled 1",
            "count 3; 0 0 hold 3; count 5; 100 0 hold 5; 219 0 hold 5; 220 0 scaled 1",
            "count 5; 0 2500 hold 5; 400 0 scaled 1",
        ];
        for case in cases {
            play("live", "500", case).await;
        }
        let ramp = "count 1; 0 999 hold 1; 10 1000 scaled 2; 40 1000 cooldown 3; 70 1000 scaled 3; 130 90000 scaled 5";
        play("bulk", "20000", ramp).await;
        play("live", "20000", "count 1; 0 1000 hold 1").await;
    }

    #[tokio::test]
    async fn a_failure_names_its_call_and_starts_the_window_again() {
        let script = "count 4; 0 0 hold 4; 100 0 replicas_error -1; 120 0 hold 4; 121 0 backlog_error 4;
                      122 2500 update_error 5; 123 2500 scaled 5";
        let reports = play("live", "500", script).await;
        let failed =
            reports.iter().filter_map(|report| Some((report.error.as_deref()?, report.waiting, report.current)));
        let expected = [
            ("read replicas: API HTTP status 503", None, None),
            ("read backlog: API HTTP status 503", None, Some(4)),
            ("set replicas: API HTTP status 503", Some(2500), Some(4)),
        ];
        assert_eq!(failed.collect::<Vec<_>>(), expected);
    }
}
