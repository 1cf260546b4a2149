//! Whole steps on a made-up clock, with readings and platform states given as data.

use super::*;
use crate::signals::{Failure, Poll};
use crate::{Adjustment, Adjustments, Pin, Settled, State};
use std::sync::Arc;
use std::time::Duration;
use tidegate_config::Config;
use tidegate_fleet::FleetState;
use tidegate_ingest::Endpoint;
use tidegate_platforms::{Facts, Replica, Status};
use tidegate_wire::reading::{QueueReading, Reading, Worker};

const SIDEKIQ: &str = r#"source.sidekiq = { url = "redis://127.0.0.1" }"#;
const AGENT: &str = r#"source.agent = { token = "an-agent-token-for-tests-only" }"#;

/// A worker whose rule wants a replica for each ten waiting jobs, at once.
struct Rig {
    pilot: Pilot,
    settled: Settled,
    inbox: Inbox,
    peers: Peers,
    poll: Option<Poll>,
    facts: Facts,
    fleet: FleetState,
    at: f64,
}

impl Rig {
    fn new(replicas: u32, settings: &[&str]) -> Self {
        let rule = r#"rule.backlog = { per_replica = 10, downscale_window = "0s", min_scale_interval = "0s" }"#;
        let platform = r#"platform.local = { command = ["true"] }"#;
        let text =
            format!("[service.a]\nkind = \"worker\"\nmin = 0\nmax = 9\n{rule}\n{platform}\n{}", settings.join("\n"));
        let config = Config::parse("test", &text, &|_| None).unwrap();
        let service = config.services["a"].clone();
        Self {
            pilot: Pilot::new("a", Policy::new(service.policy_settings()), Guards::default(), None),
            settled: Settled::new("a", service, Adjustments::default(), false),
            inbox: Inbox::default(),
            peers: Peers::new(config.budgets, config.services),
            poll: None,
            facts: Facts { grace: Some(Duration::from_secs(5)), ..Facts::default() },
            fleet: FleetState { status: Some(Status { replicas, ..Status::default() }), ..FleetState::default() },
            at: 1_800_000_000.0,
        }
    }

    fn step(&mut self, seconds: f64) -> Step {
        self.at += seconds;
        let (facts, fleet, poll) = (Some(&self.facts), Some(&self.fleet), self.poll.as_ref());
        let (at, settled, stopping) = (self.at, &self.settled, Default::default());
        let around = Surroundings { at, settled, poll, stopping, facts, fleet, gate: None, standby: 0 };
        self.pilot.step(around, &mut self.inbox, &mut self.peers)
    }

    fn read(&mut self, reading: Reading) -> Step {
        self.poll = Some(Poll { at: self.at + 1.0, next_at: self.at + 2.0, result: Ok(Arc::new(reading)) });
        self.step(1.0)
    }

    fn fail(&mut self, since_seconds: f64) -> Step {
        let failure = Failure { since: self.at + 1.0 - since_seconds, message: "refused".into() };
        self.poll = Some(Poll { at: self.at + 1.0, next_at: self.at + 2.0, result: Err(failure) });
        self.step(1.0)
    }

    fn hear(&mut self, dyno: &str, gauges: &[(&str, u64)]) -> Step {
        let rows: Vec<_> = gauges.iter().map(|(id, value)| json!([self.at as u64, value, id, "default"])).collect();
        let body = json!({"container": dyno, "pid": 1, "metrics": rows}).to_string();
        let report = tidegate_ingest::parse(Endpoint::V3Reports, "", body.as_bytes()).unwrap();
        self.inbox.accept(self.at + 10.0, &report, false, None);
        self.step(10.0)
    }

    fn platform(&mut self) -> &mut Status {
        self.fleet.status.as_mut().unwrap()
    }

    fn adjust(&mut self, adjustment: Adjustment) {
        let adjustments = self.settled.adjustments.clone().with(&adjustment, "a", &self.settled.file).unwrap();
        self.settled = Settled::new("a", self.settled.file.clone(), adjustments, false);
    }
}

fn queue(waiting: u64, busy: u64) -> QueueReading {
    QueueReading { waiting: Some(waiting), busy: Some(busy), ..QueueReading::default() }
}

fn store<const N: usize>(queues: [(&str, QueueReading); N]) -> Reading {
    Reading {
        queues: queues.map(|(name, queue)| (name.into(), queue)).into(),
        unlisted: queue(0, 0),
        ..Reading::default()
    }
}

fn waiting(count: u64) -> Reading {
    store([("default", queue(count, 0))])
}

fn ordered(step: &Step) -> Option<u32> {
    step.order.as_ref().map(|order| order.count)
}

#[test]
fn a_change_is_recorded_when_it_happens_with_the_reason_that_it_was_ordered_for() {
    let mut rig = Rig::new(1, &[SIDEKIQ]);
    let step = rig.read(waiting(35));
    assert_eq!((ordered(&step), step.change), (Some(4), None));
    rig.platform().replicas = 4;
    let change = rig.read(waiting(31)).change.unwrap();
    assert_eq!((change.from, change.to, &change.inputs["observation"]["waiting"]), (1, 4, &json!(35)));
    rig.platform().replicas = 7;
    assert_eq!(rig.step(0.1).change.unwrap().reason, "changed by something else");
}

#[test]
fn nothing_is_decided_about_a_count_that_has_not_been_read() {
    let mut rig = Rig::new(0, &[SIDEKIQ, "interruptible = true"]);
    rig.fleet.status = None;
    let step = rig.read(waiting(0));
    assert_eq!((step.decided, step.status.decision.reason.as_str()), (false, "waiting for the platform's count"));
    rig.fleet.status = Some(Status { replicas: 4, ..Status::default() });
    assert_eq!(rig.step(0.1).status.observation.replicas, 4);
}

#[test]
fn a_blip_wakes_nothing_but_a_failure_raises_zero_to_the_fallback() {
    let mut rig = Rig::new(0, &[SIDEKIQ]);
    assert_eq!(ordered(&rig.step(1.0)), None);
    rig.read(waiting(0));
    assert_eq!(ordered(&rig.fail(1.0)), None);
    let failed = rig.fail(2.0);
    assert_eq!((ordered(&failed), failed.status.state), (Some(1), State::Stale));
}

#[test]
fn a_fall_that_is_under_way_stops_when_a_read_fails_or_is_overdue() {
    let mut rig = Rig::new(5, &[SIDEKIQ, "interruptible = true"]);
    assert_eq!(ordered(&rig.read(waiting(0))), Some(0));
    assert_eq!(ordered(&rig.fail(0.0)), None);
    assert_eq!(ordered(&rig.read(waiting(0))), Some(0));
    let overdue = rig.step(7.0);
    assert_eq!(
        (ordered(&overdue), overdue.status.observation.failed.unwrap().as_str()),
        (None, "sidekiq has not answered for 6 s")
    );
}

#[test]
fn a_counter_for_all_queues_goes_only_to_a_service_that_claims_them_all() {
    let completed = |queues: &str| {
        let mut rig = Rig::new(1, &[SIDEKIQ, queues]);
        let read =
            |total| Reading { completed_total: Some(total), ..store([("low", queue(1, 0)), ("mail", queue(2, 0))]) };
        [100, 107, 3, 5].map(|total| rig.read(read(total)).status.observation.completed)
    };
    assert_eq!(completed(""), [None, Some(7), None, Some(2)]);
    assert_eq!(completed(r#"queues = ["low", "ma*"]"#), [None, Some(7), None, Some(2)]);
    assert_eq!(completed(r#"queues = ["mail"]"#), [None; 4]);
}

#[test]
fn an_agent_fills_in_what_the_store_cannot_know_and_stands_in_for_it() {
    let mut rig = Rig::new(1, &[SIDEKIQ, AGENT]);
    rig.hear("web.1", &[("qd", 99), ("qt", 4000), ("busy", 3)]);
    let seen = rig.read(store([("default", QueueReading { busy: None, ..queue(20, 0) })])).status.observation;
    assert_eq!((seen.waiting, seen.wait_ms, seen.busy), (Some(20), Some(4000.0), Some(3.0)));

    let status = rig.fail(5.0).status;
    assert_eq!(
        (status.observation.waiting, status.warnings),
        (Some(99), vec!["cannot read sidekiq: refused".to_owned()])
    );
}

#[test]
fn a_worker_fed_by_agents_goes_to_zero_only_with_a_reporter_outside_it() {
    for (dyno, count) in [("worker.1", 1), ("web.1", 0)] {
        let mut rig = Rig::new(2, &[AGENT, "interruptible = true"]);
        let quiet_minutes = (0..30).map(|_| ordered(&rig.hear(dyno, &[("qd", 0), ("busy", 0)])));
        assert_eq!(quiet_minutes.flatten().min(), Some(count), "{dyno}");
    }
}

#[test]
fn an_idle_replica_is_named_only_while_the_list_of_replicas_is_current() {
    let mut rig = Rig::new(3, &[SIDEKIQ]);
    let replica = |pid| Replica { id: format!("a.{pid}"), ready: true, pids: vec![pid] };
    (rig.platform().members, rig.platform().can_choose) = ([1, 2, 3].map(replica).into(), true);
    let since = Some(rig.at - 60.0);
    let worker = |pid| Worker { pid: Some(pid), busy: 1, busy_since: since, ..Worker::default() };
    let reading = Reading { workers: Some(vec![worker(2), worker(3)]), ..store([("default", queue(0, 2))]) };
    let order = rig.read(reading.clone()).order.unwrap();
    assert_eq!((order.count, order.remove_first), (2, vec!["a.1".to_owned()]));

    // The write was accepted, and the list still shows the replica that it removed.
    rig.platform().replicas = 2;
    assert_eq!(ordered(&rig.read(reading)), None);
}

#[test]
fn a_replica_is_ready_once_its_worker_has_registered() {
    let mut rig = Rig::new(3, &[SIDEKIQ]);
    rig.platform().ready = Some(3);
    let workers = [false, true].map(|quiet| Worker { quiet, slots: Some(5), ..Worker::default() });
    let reading = Reading { workers: Some(workers.into()), lists_idle_workers: true, ..waiting(30) };
    assert_eq!(rig.read(reading).status.ready, Some(1));
}

#[test]
fn adjustments_act_without_waiting_for_data_and_are_written_on_the_line() {
    let mut rig = Rig::new(2, &[SIDEKIQ, "interruptible = true"]);
    rig.read(waiting(20));
    rig.adjust(Adjustment::Set([("min".into(), json!(5))].into()));
    assert_eq!(ordered(&rig.step(0.1)), Some(5));
    assert_eq!(rig.read(waiting(20)).status.observation.min, Some(5));

    rig.adjust(Adjustment::Pin(Some(Pin { count: 8, until: rig.at + 1.5 })));
    let pinned = rig.read(waiting(20));
    assert_eq!((ordered(&pinned), pinned.status.observation.unusual), (Some(8), true));
    assert_eq!(ordered(&rig.read(waiting(20))), Some(5));
    rig.adjust(Adjustment::Pause(true));
    assert_eq!(ordered(&rig.step(0.1)), None);
}

#[test]
fn a_dry_run_advises_and_orders_nothing() {
    let mut rig = Rig::new(2, &[SIDEKIQ, "dry_run = true"]);
    let step = rig.read(waiting(60));
    assert_eq!((ordered(&step), step.status.decision.target, step.status.replicas), (None, 6, 2));
    assert!(step.change.unwrap().reason.starts_with("advice, not applied: 60 waiting"));
}

#[test]
fn a_budget_counts_replicas_that_are_still_draining() {
    let mut rig = Rig::new(1, &[SIDEKIQ, "uses = { db = 10 }", "[budget.db]", "limit = 50"]);
    rig.platform().draining = 2;
    let step = rig.read(waiting(90));
    assert_eq!(ordered(&step), Some(3));
    assert!(step.status.holds[0].contains("the budget `db` of 50"), "{:?}", step.status.holds);
}

#[test]
fn a_budget_is_held_for_a_long_grace_period_only_where_draining_cannot_be_seen() {
    for (shows_draining, allowed) in [(false, 2), (true, 5)] {
        let mut rig =
            Rig::new(4, &[SIDEKIQ, "interruptible = true", "uses = { db = 10 }", "[budget.db]", "limit = 50"]);
        (rig.facts.hosted, rig.facts.grace) = (true, Some(Duration::from_secs(3600)));
        rig.platform().shows_draining = shows_draining;
        rig.read(waiting(40));
        rig.platform().replicas = 1;
        rig.read(waiting(10));
        rig.at += 60.0;
        assert_eq!(rig.read(waiting(90)).status.count, allowed);
    }
}

#[test]
fn a_source_that_cannot_see_running_jobs_or_a_named_queue_is_a_standing_warning() {
    let mut rig = Rig::new(1, &[SIDEKIQ, r#"queues = ["default", "lo"]"#]);
    let blind = QueueReading { busy: None, ..queue(20, 0) };
    let step = rig.read(Reading { unlisted: QueueReading::default(), ..store([("default", blind)]) });
    let unknown = r#"its source says nothing of the queue "lo", only of ["default"]: check `queues`"#;
    assert_eq!(
        (ordered(&step), step.status.warnings),
        (Some(2), vec![unknown.to_owned(), Hold::WorkUnseen.to_string()])
    );
}

#[test]
fn auto_is_told_an_age_that_is_a_lower_bound_only_once_it_is_late() {
    let mut rig = Rig::new(1, &[SIDEKIQ, AGENT, r#"max_wait = "30s""#]);
    let service = tidegate_config::Service { rule: tidegate_policy::Rule::Auto, ..(*rig.settled.file).clone() };
    rig.settled = Settled::new("a", Arc::new(service), Adjustments::default(), false);
    let told = |rig: &mut Rig, waiting, ms| {
        let unstamped = QueueReading { wait_ms: Some(ms), wait_is_lower_bound: true, ..queue(waiting, 1) };
        rig.read(store([("default", unstamped)])).status.observation.wait_ms
    };
    assert_eq!(told(&mut rig, 5000, 250), None);
    assert_eq!(told(&mut rig, 5000, 31_000), Some(31_000.0));
    assert_eq!(told(&mut rig, 0, 0), Some(0.0));
    rig.hear("worker.1", &[("qt", 12_000)]);
    assert_eq!(told(&mut rig, 5000, 250), Some(12_000.0), "an agent knows the real age");
}
