use super::{FAKE_PID, Step, Subject, drive};
use crate::support::{App, lua, redis};
use serde_json::{Value, json};
use tidegate_testkit::{Daemon, Redis, now, wait_until};

pub struct RealLibrary {
    name: &'static str,
    /// The key of the queue's list.
    list: &'static str,
    app: App,
    worker: Option<Daemon>,
    redis: Redis,
    url: String,
}

impl RealLibrary {
    pub fn new(name: &'static str, app: &'static str, list: &'static str) -> Self {
        let (redis, url) = redis();
        Self { name, list, app: App::new(app, redis.url()), worker: None, redis, url }
    }
}

impl Subject for RealLibrary {
    fn source(&self) -> Value {
        json!({self.name: {"url": self.url}})
    }

    fn perform(&mut self, step: Step) {
        match step {
            Step::StopStore => self.redis.stop(),
            Step::ResumeStore => self.redis.resume(),
            Step::Corrupt => drop(self.redis.command(&["SET", self.list, "text"])),
            // Only Sidekiq Pro has a call for it.
            Step::Pause if self.name == "sidekiq" => drop(self.redis.command(&["SADD", "paused", "live"])),
            _ => drive(&self.app, &mut self.worker, step),
        }
        match (self.name, step) {
            // Rather than wait 30 seconds for the lock to expire.
            ("bullmq", Step::KillWorker) => lua(&self.redis, "redis.call('DEL', unpack(redis.call('KEYS', '*:lock')))"),
            // A reader cannot see when Celery has started a task. By then only the two with an ETA are left.
            ("celery", Step::Run) => wait_until("the task to start", 120, || {
                self.redis.command(&[
                    "EVAL",
                    "return redis.call('LLEN', 'live') * 10 + redis.call('HLEN', 'unacked')",
                    "0",
                ]) == "2"
            }),
            _ => {}
        }
    }

    fn worker_pid(&self) -> u32 {
        self.worker.as_ref().unwrap().pid()
    }
}

/// Keys written as in the recording of Resque.
pub struct Resque {
    redis: Redis,
    url: String,
}

impl Resque {
    pub fn new() -> Self {
        let (redis, url) = redis();
        Self { redis, url }
    }
}

impl Subject for Resque {
    fn source(&self) -> Value {
        json!({"resque": {"url": self.url}})
    }

    fn perform(&mut self, step: Step) {
        let (id, time, due) = (format!("box:{FAKE_PID}:live"), jiff::Timestamp::now(), now() as u64 + 600);
        let job = json!({"class": "Sleep", "args": [], "queue": "live"});
        let commands = match step {
            Step::Schedule => {
                format!("ZADD resque:delayed_queue_schedule {due} {due}\nRPUSH resque:delayed:{due} {job}")
            }
            Step::StartWorker => format!("SADD resque:workers {id}\nHSET resque:workers:heartbeat {id} {time}"),
            Step::Run => format!("SET resque:worker:{id} {}", json!({"queue": "live", "run_at": time, "payload": job})),
            Step::Enqueue => format!("SADD resque:queues live\nRPUSH resque:queue:live {job} {job} {job}"),
            Step::Pause => "SET resque:pause-all-workers true".into(),
            Step::Corrupt => "SET resque:queue:live text".into(),
            Step::StopStore => return self.redis.stop(),
            Step::ResumeStore => return self.redis.resume(),
            Step::Fail | Step::KillWorker => return,
        };
        for command in commands.lines() {
            self.redis.command(&command.split(' ').collect::<Vec<_>>());
        }
    }
}
