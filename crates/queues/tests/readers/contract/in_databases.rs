use super::{FAKE_PID, Step, Subject, drive};
use crate::support::{App, Connection, Database, at, fixture};
use serde_json::{Value, json};
use tidegate_testkit::{Daemon, now};

pub struct RealDelayedJob {
    app: App,
    worker: Option<Daemon>,
    database: Database,
}

impl RealDelayedJob {
    pub fn new(database: Database) -> Self {
        let app = App::new("delayed_job_app.rb", database.owner_url());
        app.run("migrate");
        Self { app, worker: None, database }
    }
}

impl Subject for RealDelayedJob {
    fn source(&self) -> Value {
        json!({"delayed_job": {"url": self.database.url()}})
    }

    fn perform(&mut self, step: Step) {
        match step {
            Step::StopStore => self.database.stop(),
            Step::ResumeStore => self.database.resume(),
            Step::Corrupt => drop(self.database.sql("ALTER TABLE delayed_jobs RENAME COLUMN run_at TO other")),
            _ => drive(&self.app, &mut self.worker, step),
        }
    }

    fn worker_pid(&self) -> u32 {
        self.worker.as_ref().unwrap().pid()
    }
}

/// A library whose rows the test writes.
pub struct Rows {
    source: Value,
    statement: fn(Step) -> String,
    /// The worker's connection, for libraries that hold advisory locks.
    worker: Option<Connection>,
    database: Database,
}

/// The time of a job that this step adds.
fn time_of(step: Step) -> String {
    at(now()
        + [(Step::Schedule, 600.0), (Step::Fail, 300.0)]
            .iter()
            .find(|(other, _)| *other == step)
            .map_or(0.0, |(_, delay)| *delay))
}

/// Three rows to enqueue, and otherwise one, each with an id of its own.
fn values(step: Step, row: impl Fn(u32) -> String) -> String {
    let ids = if step == Step::Enqueue { 10..13 } else { step as u32 + 1..step as u32 + 2 };
    ids.map(|id| format!("({})", row(id))).collect::<Vec<_>>().join(", ")
}

impl Rows {
    fn new(name: &str, database: Database, schema: &str, statement: fn(Step) -> String) -> Self {
        database.sql(schema);
        let worker = matches!(database, Database::Postgres(_)).then(|| Connection::open(&database));
        Self { source: json!({name: {"url": database.url()}}), statement, worker, database }
    }

    pub fn delayed_job(database: Database) -> Self {
        let schema = fixture("delayed_job-mysql.sql")
            + "CREATE INDEX walk ON delayed_jobs (failed_at, locked_at, queue, run_at)";
        Self::new("delayed_job", database, &schema, |step| {
            let time = time_of(step);
            match step {
                Step::Schedule | Step::Fail | Step::Enqueue => {
                    format!(
                        "INSERT INTO delayed_jobs (queue, run_at) VALUES {}",
                        values(step, |_| format!("'live', {time}"))
                    )
                }
                Step::Run => format!(
                    "INSERT INTO delayed_jobs (queue, run_at, locked_at, locked_by) \
                     VALUES ('live', {time}, {time}, 'delayed_job.0 host:box pid:{FAKE_PID}')"
                ),
                Step::Corrupt => "ALTER TABLE delayed_jobs RENAME COLUMN run_at TO other".into(),
                _ => "SELECT 1".into(),
            }
        })
    }

    pub fn que() -> Self {
        Self::new("que", Database::postgres(), &(fixture("que-2.4.1.sql") + "TRUNCATE que_jobs"), |step| {
            let rows = values(step, |id| format!("{id}, 'live', {}, 'Sleep', 2", time_of(step)));
            let insert =
                format!("INSERT INTO que_jobs (id, queue, run_at, job_class, job_schema_version) VALUES {rows}");
            match step {
                Step::StartWorker => {
                    format!(
                        "INSERT INTO que_lockers VALUES (pg_backend_pid(), 1, '{{NULL}}', {FAKE_PID}, 'box', '{{live}}', true, 2)"
                    )
                }
                Step::Run => format!("{insert}; SELECT pg_advisory_lock(max(id)) FROM que_jobs"),
                Step::Corrupt => "ALTER TABLE que_jobs RENAME COLUMN run_at TO other".into(),
                _ => insert,
            }
        })
    }

    pub fn good_job() -> Self {
        Self::new("good_job", Database::postgres(), &fixture("good_job.sql"), |step| {
            let (time, process) = (time_of(step), "11111111-2222-3333-4444-555555555555");
            let state =
                json!({"hostname": "box", "pid": FAKE_PID, "schedulers": [{"queues": "live", "max_threads": 1}]});
            match step {
                // An old heartbeat leaves only the lock to show that it lives.
                Step::StartWorker => format!(
                    "INSERT INTO good_job_processes VALUES ('{process}', '2020-01-01', '{state}', 0); \
                     SELECT pg_advisory_lock(('x' || substr(md5('good_job_processes-{process}'), 1, 16))::bit(64)::bigint)"
                ),
                Step::Run => format!(
                    "INSERT INTO good_jobs (queue_name, scheduled_at, performed_at, locked_by_id) VALUES ('live', {time}, {time}, '{process}')"
                ),
                Step::Pause => r#"INSERT INTO good_job_settings VALUES ('pauses', '{"queues": ["live"]}')"#.into(),
                Step::Corrupt => "ALTER TABLE good_jobs RENAME COLUMN scheduled_at TO other".into(),
                _ => format!(
                    "INSERT INTO good_jobs (queue_name, scheduled_at) VALUES {}",
                    values(step, |_| format!("'live', {time}"))
                ),
            }
        })
    }

    pub fn solid_queue(database: Database) -> Self {
        Self::new("solid_queue", database, &fixture("solid_queue.sql"), |step| {
            let time = time_of(step);
            let rows = values(step, |id| format!("{id}, 'live', {id} % 2, {time}"));
            match step {
                Step::Schedule | Step::Fail => format!("INSERT INTO solid_queue_scheduled_executions VALUES {rows}"),
                Step::Enqueue => format!("INSERT INTO solid_queue_ready_executions VALUES {rows}"),
                Step::StartWorker => format!(
                    "INSERT INTO solid_queue_processes VALUES (1, 'Supervisor', {time}, NULL, {FAKE_PID}, 'box', NULL), \
                     (2, 'Worker', {time}, 1, 1, 'box', '{}')",
                    json!({"queues": "*", "thread_pool_size": 1})
                ),
                Step::Run => format!(
                    "INSERT INTO solid_queue_jobs VALUES (5, 'live', NULL); INSERT INTO solid_queue_claimed_executions VALUES (5, 2, {time})"
                ),
                Step::Pause => "INSERT INTO solid_queue_pauses VALUES ('live')".into(),
                Step::Corrupt => "ALTER TABLE solid_queue_ready_executions RENAME COLUMN created_at TO other".into(),
                _ => "SELECT 1".into(),
            }
        })
    }

    pub fn own_table(database: Database) -> Self {
        let mut rows =
            Self::new("sql", database, "CREATE TABLE tasks (queue text, is_running integer)", |step| match step {
                Step::Run => "INSERT INTO tasks VALUES ('live', 1)".into(),
                Step::Enqueue => format!("INSERT INTO tasks VALUES {}", values(step, |_| "'live', 0".into())),
                Step::Corrupt => "UPDATE tasks SET is_running = NULL".into(),
                _ => "SELECT 1".into(),
            });
        let query = "SELECT queue, sum(1 - is_running) AS waiting, sum(is_running) AS busy FROM tasks GROUP BY queue;";
        rows.source["sql"]["query"] = query.into();
        rows
    }
}

impl Subject for Rows {
    fn source(&self) -> Value {
        self.source.clone()
    }

    fn perform(&mut self, step: Step) {
        match (step, &mut self.worker) {
            (Step::StopStore, _) => self.database.stop(),
            (Step::ResumeStore, _) => self.database.resume(),
            (Step::KillWorker, _) => self.worker = None,
            (_, Some(worker)) => worker.sql(&(self.statement)(step)),
            (_, None) => drop(self.database.sql(&(self.statement)(step))),
        }
    }
}
