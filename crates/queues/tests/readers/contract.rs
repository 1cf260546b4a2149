//! One story that every reader must tell correctly. A new reader adds a [`Subject`] and a row at the end.

mod in_databases;
mod on_redis;
mod over_http;

use crate::support::{Database, Reader, live};
use serde_json::Value;
use tidegate_testkit::{Daemon, now};
use tidegate_wire::reading::QueueReading;

/// What happens to the queue `live`, in this order. The worker runs one job at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// One job, for 600 seconds from now.
    Schedule,
    StartWorker,
    /// One job, which fails and is to be retried in 300 seconds.
    Fail,
    /// One job, which the worker takes and does not finish.
    Run,
    /// Three jobs.
    Enqueue,
    KillWorker,
    Pause,
    StopStore,
    ResumeStore,
    /// Something of the wrong type takes the queue's place.
    Corrupt,
}

/// What becomes of a scheduled job when its time comes and no worker runs.
#[derive(Clone, Copy, PartialEq)]
enum WhenDue {
    Waiting,
    Due,
    /// Workers do not promote it, so it must wake none.
    Ignored,
}

/// Where a store differs from one that knows everything.
struct Traits {
    cannot: &'static [Step],
    when_due: WhenDue,
    sees_running: bool,
    knows_age: bool,
    names_workers: bool,
    /// The store goes on saying that a killed worker holds its job, until the clock or the caller says otherwise.
    keeps_ghosts: bool,
}

const KNOWS_ALL: Traits = Traits {
    cannot: &[],
    when_due: WhenDue::Due,
    sees_running: true,
    knows_age: true,
    names_workers: true,
    keeps_ghosts: true,
};

trait Subject {
    /// With an account that may only read, where the store has accounts.
    fn source(&self) -> Value;

    fn perform(&mut self, step: Step);

    /// The pid that its worker gives, where the store names workers.
    fn worker_pid(&self) -> u32 {
        FAKE_PID
    }
}

const FAKE_PID: u32 = 4242;

/// Does the steps that the real applications all do alike.
fn drive(app: &crate::support::App, worker: &mut Option<Daemon>, step: Step) {
    match step {
        Step::Schedule => app.run("later 600"),
        Step::StartWorker => *worker = Some(app.spawn("work")),
        Step::Fail => app.run("fail"),
        Step::Run => app.run("job 3000 1"),
        Step::Enqueue => app.run("job 3000 3"),
        Step::KillWorker => *worker = None,
        Step::Pause => app.run("pause"),
        Step::StopStore | Step::ResumeStore | Step::Corrupt => unreachable!("{step:?} is the store's"),
    }
}

fn check(mut subject: impl Subject, traits: Traits) {
    let (reader, start) = (Reader::open(subject.source()), now());
    let empty = reader.wait_for("an empty queue", |queue| queue.waiting == Some(0));
    let QueueReading { busy, due, next_due, paused, .. } = *live(&empty);
    assert_eq!((busy, due.unwrap_or(0), next_due, paused), (traits.sees_running.then_some(0), 0, None, false));
    assert_eq!(empty.keep_awake, None);
    let falls_due_in = |seconds: f64, queue: &QueueReading| {
        // Sidekiq adds up to ten seconds to a retry, and some stores round.
        queue.next_due.is_some_and(|at| (start + seconds - 1.0..now() + seconds + 11.0).contains(&at))
    };

    if !traits.cannot.contains(&Step::Schedule) {
        subject.perform(Step::Schedule);
        let scheduled = reader.wait_for("a scheduled job", |queue| falls_due_in(600.0, queue));
        assert_eq!((live(&scheduled).waiting, live(&scheduled).due), (Some(0), Some(0)));
        let later = Reader::open(subject.source()).read_at(now() + 700.0);
        let counts = [WhenDue::Waiting, WhenDue::Due].map(|kind| Some(u64::from(traits.when_due == kind)));
        assert_eq!(([live(&later).waiting, live(&later).due], live(&later).next_due), (counts, None));
    }

    subject.perform(Step::StartWorker);
    if !traits.cannot.contains(&Step::Fail) {
        subject.perform(Step::Fail);
        reader.wait_for("a retry", |queue| {
            falls_due_in(300.0, queue) && !falls_due_in(600.0, queue) && queue.waiting == Some(0)
        });
    }

    subject.perform(Step::Run);
    let busy = traits.sees_running.then_some(1);
    let running = reader.wait_for("a running job", |queue| queue.busy == busy && queue.waiting == Some(0));
    assert_eq!(running.workers.is_some(), traits.names_workers);
    if let Some(workers) = &running.workers {
        let [worker] = &workers[..] else { panic!("{workers:?}") };
        assert_eq!((worker.pid, worker.slots, worker.busy), (Some(subject.worker_pid()), Some(1), 1));
        assert!(
            !worker.host.is_empty() && worker.busy_since.is_some_and(|since| (start - 1.0..=now()).contains(&since))
        );
    }

    subject.perform(Step::Enqueue);
    let enqueued = now();
    let backlog = |queue: &QueueReading| queue.waiting.map(|waiting| waiting + queue.reserved.unwrap_or(0));
    reader.wait_for("three waiting jobs", |queue| backlog(queue) == Some(3) && queue.busy == busy);
    if traits.knows_age {
        let wait_ms = live(&reader.read_at(enqueued + 5.0)).wait_ms.unwrap() as f64;
        assert!((5.0..enqueued - start + 6.0).contains(&(wait_ms / 1000.0)), "{wait_ms}");
    }

    if !traits.cannot.contains(&Step::KillWorker) {
        subject.perform(Step::KillWorker);
        let idle = traits.sees_running.then_some(0);
        if traits.keeps_ghosts {
            let (told, hours_later) =
                (reader.read_without_replicas(now()), Reader::open(subject.source()).read_at(now() + 18_000.0));
            for queue in [live(&told), live(&hours_later)] {
                assert_eq!((queue.busy, queue.busy_since, queue.reserved.unwrap_or(0)), (idle, None, 0));
            }
        } else {
            reader.wait_for("the killed worker's job", |queue| {
                queue.busy == idle && queue.waiting.unwrap_or(0) + queue.due.unwrap_or(0) == 4
            });
        }
    }

    if !traits.cannot.contains(&Step::StopStore) {
        subject.perform(Step::StopStore);
        assert!(!reader.error().contains("hunter2"));
        subject.perform(Step::ResumeStore);
        reader.wait_for("the store's return", |queue| backlog(queue) >= Some(3));
    }

    if !traits.cannot.contains(&Step::Pause) {
        subject.perform(Step::Pause);
        let paused = reader.wait_for("a pause", |queue| queue.paused);
        assert_eq!((live(&paused).waiting, live(&paused).wait_ms, live(&paused).next_due), (Some(0), Some(0), None));
    }

    if !traits.cannot.contains(&Step::Corrupt) {
        subject.perform(Step::Corrupt);
        reader.error();
    }
}

macro_rules! contract {
    ($($(#[$attribute:meta])* $name:ident: $subject:expr, $traits:expr;)*) => {
        $(#[test] $(#[$attribute])* fn $name() { check($subject, $traits) })*
    };
}

use Step::{Corrupt, Fail, KillWorker, Pause, Schedule, StopStore};
use in_databases::{RealDelayedJob, Rows};
use on_redis::{RealLibrary, Resque};
use over_http::{Figures, Moto, Rabbitmq};

const IN_TABLE: Traits = Traits { cannot: &[Pause], when_due: WhenDue::Waiting, ..KNOWS_ALL };
const FIGURES_ONLY: Traits =
    Traits { cannot: &[Schedule, Fail, KillWorker, Pause], knows_age: false, names_workers: false, ..KNOWS_ALL };

contract! {
    sidekiq: RealLibrary::new("sidekiq", "sidekiq_app.rb", "queue:live"), KNOWS_ALL;
    rq: RealLibrary::new("rq", "rq_app.py", "rq:queue:live"), KNOWS_ALL;
    bullmq: RealLibrary::new("bullmq", "bullmq_app.cjs", "bull:live:wait"),
        Traits { names_workers: false, keeps_ghosts: false, ..KNOWS_ALL };
    celery: RealLibrary::new("celery", "celery_app.py", "live"),
        Traits { sees_running: false, knows_age: false, names_workers: false, ..IN_TABLE };
    resque: Resque::new(), Traits { cannot: &[Fail], when_due: WhenDue::Ignored, knows_age: false, ..KNOWS_ALL };
    delayed_job_in_postgres: RealDelayedJob::new(Database::postgres()), IN_TABLE;
    delayed_job_in_sqlite: RealDelayedJob::new(Database::sqlite()), IN_TABLE;
    #[ignore = "slow: sets up MariaDB"]
    delayed_job_in_mariadb: Rows::delayed_job(Database::mariadb()), IN_TABLE;
    que: Rows::que(), Traits { keeps_ghosts: false, ..IN_TABLE };
    good_job: Rows::good_job(), Traits { cannot: &[], keeps_ghosts: false, ..IN_TABLE };
    solid_queue_in_postgres: Rows::solid_queue(Database::postgres()), KNOWS_ALL;
    solid_queue_in_sqlite: Rows::solid_queue(Database::sqlite()), KNOWS_ALL;
    #[ignore = "slow: sets up MariaDB"]
    solid_queue_in_mariadb: Rows::solid_queue(Database::mariadb()), KNOWS_ALL;
    sql: Rows::own_table(Database::sqlite()), FIGURES_ONLY;
    http: Figures::http(), FIGURES_ONLY;
    prometheus: Figures::prometheus(), FIGURES_ONLY;
    quivr: Figures::quivr(), FIGURES_ONLY;
    #[ignore = "slow: starts RabbitMQ from conda"]
    rabbitmq: Rabbitmq::start(), Traits { cannot: &[Schedule, Fail, Pause, Corrupt], keeps_ghosts: false, ..FIGURES_ONLY };
    #[ignore = "slow: starts moto"]
    sqs: Moto::start(), Traits { cannot: &[Schedule, Fail, KillWorker, Pause, StopStore], ..FIGURES_ONLY };
}
