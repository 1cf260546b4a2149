//! Real Celery, RQ and BullMQ workers are scaled from zero and back by the real binary.

#[allow(dead_code, reason = "the readers' tests use the rest")]
#[path = "../../../queues/tests/readers/support/apps.rs"]
mod apps;

use apps::App;
use serde_json::{Value, json};
use tidegate_testkit::{Redis, Signal, Tidegate, wait_until};

const JOBS: usize = 20;

struct Fleet {
    tidegate: Tidegate,
    app: App,
    _redis: Redis,
}

impl Fleet {
    /// `service` and `source` are further settings, and `work` is the application's action that runs a worker.
    fn asleep(library: &str, file: &'static str, work: &str, service: &str, source: &str) -> Self {
        let redis = Redis::start();
        let app = App::new(file, redis.url());
        let config = format!(
            "[service.worker]\nkind = 'worker'\nmax_wait = '5s'\nmin = 0\nmax = 2\n{service}\n\
             source.{library} = {{ url = '{}' {source} }}\nplatform.local = {{ command = {}, env.DONE = 'done' }}",
            redis.url(),
            json!(app.words(work))
        );
        let fleet = Self { tidegate: Tidegate::serve(env!("CARGO_BIN_EXE_tidegate"), &config), app, _redis: redis };
        fleet.wait_for_zero();
        fleet
    }

    fn wait_for_zero(&self) -> Value {
        let is_asleep = |state: &Value| state["observation"]["waiting"] == 0 && state["replicas"] == 0;
        self.tidegate.wait_for("worker", "a fleet at zero", 400, is_asleep)
    }

    fn done(&self) -> usize {
        std::fs::read_to_string(self.tidegate.folder().join("done")).unwrap_or_default().lines().count()
    }

    /// A scheduled job alone wakes the fleet, a burst grows it, and it goes back to zero with each job run once.
    fn follows_its_work(self) {
        self.app.run("later 3");
        wait_until("the scheduled job to run", 180, || self.done() == 1);
        self.app.run(&format!("job 1 {JOBS}"));
        self.tidegate.wait_for("worker", "a second replica", 120, |state| state["replicas"] == 2);
        wait_until("the burst to be done", 180, || self.done() > JOBS);
        self.wait_for_zero();
        self.stop(JOBS + 1);
    }

    /// The fleet goes to zero, and stays there.
    fn stays_asleep(self) {
        let counters = self.wait_for_zero()["counters"].clone();
        let later = tidegate_testkit::now() + 10.0;
        let state =
            self.tidegate.wait_for("worker", "later data", 120, |state| state["data_at"].as_f64() > Some(later));
        assert_eq!((&state["replicas"], &state["counters"]["changes"]), (&json!(0), &counters["changes"]));
    }

    fn stop(mut self, jobs: usize) {
        assert!(self.tidegate.stop(Signal::TERM).success());
        assert_eq!(self.done(), jobs);
    }
}

fn celery() -> Fleet {
    Fleet::asleep("celery", "celery_app.py", "work", "interruptible = true", "")
}

#[test]
#[ignore = "slow: waits for a fleet to go to zero"]
fn celery_follows_its_work() {
    celery().follows_its_work();
}

#[test]
#[ignore = "slow: waits for a fleet to go to zero"]
fn rq_follows_its_work() {
    Fleet::asleep("rq", "rq_app.py", "work", "", "").follows_its_work();
}

#[test]
#[ignore = "slow: waits for a fleet to go to zero"]
fn bullmq_follows_its_work() {
    Fleet::asleep("bullmq", "bullmq_app.cjs", "work", "", ", grace = '30s'").follows_its_work();
}

#[test]
#[ignore = "slow: waits for a fleet to go to zero"]
fn celery_does_not_flap_on_a_task_that_a_stopping_worker_puts_back() {
    let fleet = celery();
    fleet.app.run("later 3600");
    fleet.app.run("job 0 1");
    wait_until("the ready task to run", 180, || fleet.done() == 1);
    fleet.stays_asleep();
}

#[test]
#[ignore = "slow: waits for a fleet to go to zero"]
fn rq_wakes_only_once_for_a_job_that_its_workers_do_not_promote() {
    let fleet = Fleet::asleep("rq", "rq_app.py", "work-without-scheduler", "", "");
    fleet.app.run("later 0");
    fleet.tidegate.wait_for("worker", "a replica", 120, |state| state["replicas"] == 1);
    fleet.stays_asleep();
}
