use crate::server::Server;
use crate::*;
use serde_json::json;
use std::sync::mpsc::{Receiver, Sender, channel};
use tidegate_agent::{AdapterError, Protocol, Queue, WorkerAdapter};
use tidegate_testkit::{eventually, wait_until};
use tidegate_wire::compact::Report;

type Outcome = Result<Vec<Queue>, &'static str>;

/// Hangs until the test says what it reads.
struct Scripted(Receiver<Outcome>);

fn scripted() -> (Sender<Outcome>, Scripted) {
    let (script, outcomes) = channel();
    (script, Scripted(outcomes))
}

impl WorkerAdapter for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    fn read(&mut self) -> Result<Vec<Queue>, AdapterError> {
        let outcome = self.0.recv()?;
        assert_ne!(outcome, Err("panic"));
        Ok(outcome?)
    }
}

/// The report of the reading that `give` lets happen.
fn reading(server: &Server, give: impl FnOnce()) -> Report {
    let seen = server.reports().len();
    give();
    let is_reading = |report: &Report| !report.queues.is_empty() || report.error.is_some();
    eventually("a reading", 60, || server.reports().into_iter().skip(seen).find(is_reading))
}

#[test]
fn an_adapter_may_hang_fail_or_panic_and_its_emptied_queues_read_zero() {
    let (server, (script, adapter)) = (Server::up(), scripted());
    let (builder, lines) = quick_agent(&server.url());
    let _agent = builder.adapter(adapter).start();
    let read = |outcome| reading(&server, || script.send(outcome).unwrap());
    assert_eq!(server.next("a report while it hangs", |_| true).software.adapters, ["scripted"]);

    let mail = Queue::new("mail").waiting(3).oldest(Duration::from_secs(2)).busy(1);
    assert_eq!(json!(read(Ok(vec![mail])).queues), json!({"mail": {"waiting": 3, "wait_ms": 2000, "busy": 1}}));
    for (failure, reason) in [("no route", "no route"), ("panic", "it panicked")] {
        let report = read(Err(failure));
        assert_eq!(
            (report.queues.len(), report.error),
            (0, Some(format!("The worker adapter scripted failed: {reason}")))
        );
    }
    assert_eq!(json!(read(Ok(vec![])).queues), json!({"mail": {"waiting": 0, "wait_ms": 0, "busy": 0}}));
    assert_eq!(lines.at(Level::Warn).len(), 1);
}

#[test]
fn two_adapters_share_a_name_and_the_busiest_queues_are_kept() {
    let (server, (first, one), (second, two)) = (Server::up(), scripted(), scripted());
    let (builder, lines) = quick_agent(&server.url());
    let _agent = builder.adapter(one).adapter(two).max_queues(2).long_jobs(false).start();
    let queues = |counts: &[(&str, u64)]| {
        Ok(counts.iter().map(|(name, jobs)| Queue::new(*name).waiting(*jobs).busy(1)).collect())
    };
    first.send(queues(&[("a", 4), ("b", 3), ("c", 9)])).unwrap();
    let report = reading(&server, || second.send(queues(&[("b", 3)])).unwrap());
    assert_eq!((json!(report.queues), report.more_queues), (json!({"b": {"waiting": 6}, "c": {"waiting": 9}}), true));
    assert!(lines.at(Level::Warn)[0].starts_with("Reporting only the 2 busiest of 3 queues"));

    first.send(Err("down")).unwrap();
    assert!(reading(&server, || second.send(queues(&[("b", 3)])).unwrap()).queues.is_empty());
}

#[test]
fn adapters_are_chosen_by_name() {
    for (names, warnings) in [(&[][..], 0), (&["sidekick"], 1)] {
        let server = Server::up();
        let (builder, lines) = quick_agent(&server.url());
        let _agent = builder.adapter(scripted().1).worker_adapters(names).start();
        assert!(server.next("a report", |_| true).software.adapters.is_empty());
        assert_eq!(lines.at(Level::Warn).len(), warnings);
    }
}

#[test]
fn v2_carries_queues_and_exceptions() {
    let (server, (script, adapter)) = (Server::up(), scripted());
    let _agent = quick_agent(&server.url()).0.protocol(Protocol::V2).adapter(adapter).start();
    script.send(Ok(vec![Queue::new("mail").waiting(3).busy(1)])).unwrap();
    wait_until("the queue", 60, || server.posts().len() == 2);
    script.send(Err("down")).unwrap();
    wait_until("the exception", 60, || server.posts().len() == 3);
    let posts = server.posts();
    assert_eq!(posts[1].1.split_once(',').unwrap().1, "3,mail,qd\n");
    assert!(posts[2].0 == "/exceptions" && posts[2].1.contains("failed: down"));
}

#[test]
fn job_guards_give_busy_completed_and_duration() {
    let server = Server::up();
    let agent = quick_agent(&server.url()).0.start();
    let mail = agent.jobs("mail");
    let busy = |count| move |report: &Report| report.jobs.get("mail").is_some_and(|jobs| jobs.busy == count);
    assert_eq!(server.next("an idle worker", busy(0)).web, None);
    let running = [mail.begin(), mail.begin()];
    server.next("two old jobs", |report| busy(2)(report) && report.jobs["mail"].longest_ms >= 200);
    drop(running);
    let failing = || {
        let _running = mail.begin();
        panic!("a job fails");
    };
    assert!(std::panic::catch_unwind(failing).is_err());
    drop(mail);
    server.next("the queue to be let go", |report| report.jobs.is_empty());
    let jobs = server.reports().into_iter().flat_map(|report| report.jobs.into_values());
    let (completed, duration_ms) = jobs.fold((0, 0), |sum, jobs| (sum.0 + jobs.completed, sum.1 + jobs.duration_ms));
    assert!(completed == 3 && duration_ms >= 398, "{completed} jobs took {duration_ms} ms");
}
