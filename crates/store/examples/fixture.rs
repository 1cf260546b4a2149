//! Writes the current format's databases into `tests/fixtures`. Run it once for each new format.

use serde_json::json;
use std::process::Command;
use tidegate_policy::{Kind, Observation, Policy, Settings};
use tidegate_store::{AuditRecord, ChangeRecord, Edit, FORMAT, Store};
use tidegate_testkit::{Postgres, repository, run};

const START: f64 = 1_799_020_800.0;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let store = Store::open("sqlite::memory:").await?;
    let mut policy = Policy::new(Settings::new(Kind::Worker, 30.0, 10));
    let (mut replicas, mut ready, mut waiting) = (1, 1, 0);
    // An hour of rising load, in which a replica boots in one step and finishes 20 jobs in each.
    for step in 0..360u32 {
        let at = START + f64::from(step * 10);
        if step == 350 {
            store.record_snapshot("worker", at, &serde_json::to_string(&policy.state())?);
        }
        waiting += u64::from(10 + step / 3);
        let completed = waiting.min(u64::from(ready) * 20);
        waiting -= completed;
        let line = Observation {
            at,
            replicas,
            ready: Some(ready),
            waiting: Some(waiting),
            wait_ms: Some(waiting as f64 * 500.0 / f64::from(ready)),
            busy: Some(completed as f64 / 10.0),
            completed: Some(completed),
            ..Observation::default()
        };
        let target = policy.decide(&line).target;
        if step >= 350 {
            store.record_observation("worker", &line, target, Some(30_000.0));
        }
        (ready, replicas) = (replicas.min(target), target);
    }
    let (reason, inputs) = ("120 waiting".into(), json!({"waiting": 120}));
    store.record_change(ChangeRecord { service: "worker".into(), at: START, from: 4, to: 6, reason, inputs }).await?;
    let audit = AuditRecord { at: START, actor: "admin".into(), subject: "worker".into(), ..AuditRecord::default() };
    store.apply(&[Edit::put("example", "worker", &json!({"max": 8})).audited(audit)]).await?;
    store.flush().await?;

    let (path, postgres) = (repository(&format!("crates/store/tests/fixtures/format-{FORMAT}")), Postgres::start());
    store.backup(&path.with_extension("sqlite")).await?;
    store.copy_to(&postgres.url()).await?;
    let dump = run(Command::new("pg_dump").args(["--inserts", "--no-owner", &postgres.url()]));
    let statements = dump.lines().filter(|line| !(line.is_empty() || line.starts_with("--") || line.starts_with('\\')));
    Ok(std::fs::write(path.with_extension("sql"), Vec::from_iter(statements).join("\n") + "\n")?)
}
