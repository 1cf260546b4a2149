//! One 15-minute load through real Sidekiq workers and through `tidegate simulate`, under `auto` and `backlog`.
//!
//! The real figures owe nothing to tidegate: the jobs time their own waits, and replicas are counted in `/proc`.

use redis::Commands;
use serde_json::{Value, json};
use std::path::Path;
use std::time::Duration;
use tidegate_sim::{Job, JobLength, Load};
use tidegate_testkit::bench::report;
use tidegate_testkit::{Redis, Signal, Tidegate, now, wait_until};

const SECONDS: f64 = 900.0;
const MAX_WAIT: f64 = 30.0;
/// Boots vary, and a small difference grows, so one simulated run says less than the mean of several.
const SEEDS: u32 = 10;
/// Each service's name, its rule, and its row in the output of `simulate`.
const RULES: [(&str, &str, &str); 2] = [
    ("auto", "\"auto\"", "auto"),
    ("backlog", "{ backlog = { per_replica = 10, downscale_window = \"1m\" } }", "current"),
];

/// A quiet start, a rise to six replicas' worth, a fall, and a burst sharp enough to give some lateness to compare.
fn jobs() -> Vec<Job> {
    let load = Load::varying(SECONDS, |time| 0.5 + 7.0 * (-((time - 380.0) / 150.0).powi(2)).exp());
    load.spread(700.0, 705.0, 250.0).jobs(JobLength { mean: 4.0, spread: 0.6 }, 1)
}

fn service(name: &str, rule: &str, redis: &Redis) -> String {
    // The pause stands for a platform's scheduling and an application's loading.
    let script =
        format!("echo $$ >> {name}.pids; export ORDERED_AT=$(date +%s.%N); sleep 12; exec sidekiq -c 5 -r ./worker.rb");
    let url = redis.url();
    format!(
        "[service.{name}]\nkind = 'worker'\nmax_wait = '{MAX_WAIT}s'\nmax = 12\nrule = {rule}\nsource.sidekiq.url = '{url}'\n\
         platform.local = {{ command = ['sh', '-c', '{script}'], env.REDIS_URL = '{url}' }}\n"
    )
}

fn alive(folder: &Path, name: &str) -> usize {
    let pids = std::fs::read_to_string(folder.join(format!("{name}.pids"))).unwrap_or_default();
    pids.lines().filter(|pid| Path::new("/proc").join(pid).exists()).count()
}

fn enqueue(redis: &mut redis::Connection, id: usize, job: &Job) {
    let (at, jid) = (now(), format!("{id:024x}"));
    let payload = json!({"class": "Nap", "queue": "default", "args": [at, job.length], "jid": jid, "enqueued_at": at});
    redis::pipe().sadd("queues", "default").lpush("queue:default", payload.to_string()).exec(redis).unwrap();
}

fn mean(figures: &[f64]) -> f64 {
    figures.iter().sum::<f64>() / figures.len() as f64
}

fn main() {
    let (jobs, servers) = (jobs(), RULES.map(|_| Redis::start()));
    let config: String =
        RULES.iter().zip(&servers).map(|((name, rule, _), redis)| service(name, rule, redis)).collect();
    // A rebuild during the run must not give the simulation another policy.
    let copy = tempfile::tempdir().unwrap();
    std::fs::copy(env!("CARGO_BIN_EXE_tidegate"), copy.path().join("tidegate")).unwrap();
    let mut tidegate = Tidegate::new(copy.path().join("tidegate"), &config);
    std::fs::write(tidegate.folder().join("worker.rb"), include_str!("reality/worker.rb")).unwrap();
    let rows: String = jobs.iter().map(|job| format!("{:.4},{:.4}\n", job.arrives, job.length)).collect();
    std::fs::write(tidegate.folder().join("jobs.csv"), format!("seconds,duration\n{rows}")).unwrap();
    tidegate.start();
    let mut stores =
        servers.each_ref().map(|redis| redis::Client::open(redis.url()).unwrap().get_connection().unwrap());
    wait_until("a worker in each service", 120, || stores.iter_mut().all(|redis| redis.exists("boots").unwrap()));

    let (start, mut counted_until, mut replica_seconds) = (now(), 0.0, [0.0; RULES.len()]);
    let mut coming = jobs.iter().enumerate().peekable();
    while counted_until < SECONDS {
        let time = now() - start;
        while let Some((id, job)) = coming.next_if(|(_, job)| job.arrives <= time) {
            stores.iter_mut().for_each(|redis| enqueue(redis, id, job));
        }
        let passed = time - std::mem::replace(&mut counted_until, time);
        for ((name, ..), total) in RULES.iter().zip(&mut replica_seconds) {
            *total += passed * alive(tidegate.folder(), name) as f64;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    let measured = stores.map(|mut redis| {
        let mut list = |key: &str| redis.lrange::<_, Vec<f64>>(key, 0, -1).unwrap();
        let (mut waits, boot) = (list("waits"), mean(&list("boots")));
        // As in the simulator, a job that never started has waited until the end.
        waits.extend(jobs.iter().skip(waits.len()).map(|job| SECONDS - job.arrives));
        (waits, boot)
    });
    tidegate.stop(Signal::TERM);

    for (((name, _, row), (waits, boot)), replica_seconds) in RULES.into_iter().zip(measured).zip(replica_seconds) {
        let told =
            |seed| format!("--csv jobs.csv --slots 5 --boot {boot:.2}s --signals heartbeat --every 5s --seed {seed}");
        let simulated: Vec<_> = (1..=SEEDS).map(|seed| simulate(&tidegate, name, row, &told(seed))).collect();
        let figure = |key: &str| simulated.iter().map(|result| result[key].as_f64().unwrap()).collect::<Vec<_>>();
        let beside = |key: &str, unit: f64| {
            let mut all: Vec<_> = figure(key).iter().map(|figure| figure * unit).collect();
            all.sort_by(f64::total_cmp);
            format!("simulated: {:.3} ({:.3} to {:.3})", mean(&all), all[0], all[all.len() - 1])
        };
        let (hours, late) = (replica_seconds / 3600.0, waits.iter().filter(|&&wait| wait > MAX_WAIT).count());
        let gap = 100.0 * (mean(&figure("replica_hours")) / hours - 1.0);
        let line = |what: &str, real: f64, beside: String, goal: &str| {
            report(&format!("real Sidekiq under {name}: {what}"), &format!("{real:.3}"), &beside, goal);
        };
        line("replica-hours", hours, format!("{}, {gap:+.1}%", beside("replica_hours", 1.0)), "within 10%");
        let replayed =
            simulate(&tidegate, name, row, &format!("--max-wait {MAX_WAIT}s"))["mean_replicas"].as_f64().unwrap();
        line(
            "mean replicas",
            replica_seconds / SECONDS,
            format!("from its stored history alone: {replayed:.3}"),
            "alike",
        );
        line("late, in percent", 100.0 * late as f64 / waits.len() as f64, beside("late_share", 100.0), "alike");
        line("mean wait, in seconds", mean(&waits), beside("mean_wait", 1.0), "alike");
        line("boot, in seconds", boot, "given to the simulator".into(), "none");
    }
}

/// Sidekiq gives its jobs 25 s to end.
fn simulate(tidegate: &Tidegate, service: &str, row: &str, options: &str) -> Value {
    let line = format!("simulate {service} {options} --grace 25s --removes-idle --json");
    let output: Value = serde_json::from_str(&tidegate.run(&line.split(' ').collect::<Vec<_>>())).unwrap();
    output["results"].as_array().unwrap().iter().find(|result| result["name"] == row).unwrap().clone()
}
