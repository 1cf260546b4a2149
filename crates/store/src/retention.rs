//! Deletes what has expired, in small transactions, so that the database levels off and other writes get their turn.

use crate::database::Database;
use crate::documents::{WITH_SERVICE, deletions_counter, next_version};
use crate::logs::{AUDIT, CHANGES};
use crate::rollup::{DAY, HOUR, TIERS};
use crate::tables::Value;
use crate::{Result, Store};
use std::sync::Arc;
use std::time::{Duration, Instant};

const OBSERVATIONS_KEPT: f64 = DAY as f64;
/// For changes of count, and for the learned state of a service that is no longer running.
const LONG_KEPT: f64 = 90.0 * DAY as f64;
const AUDIT_KEPT: f64 = 400.0 * DAY as f64;

const FIRST_SWEEP: Duration = Duration::from_secs(300);
const BETWEEN_SWEEPS: Duration = Duration::from_secs(1800);

impl Store {
    /// Deletes what has expired by `now`. A store opened for a server does so by itself.
    pub async fn sweep(&self, now: f64) -> Result<()> {
        sweep(self.database(), now).await
    }
}

pub(crate) async fn run(database: Arc<Database>) {
    let (started, mut clock, mut pause) = (Instant::now(), ClockWatch::default(), FIRST_SWEEP);
    let read_clock = async || database.read().await?.now().await;
    if let Ok(now) = read_clock().await {
        clock.is_trusted(0.0, now);
    }
    loop {
        tokio::time::sleep(std::mem::replace(&mut pause, BETWEEN_SWEEPS)).await;
        let outcome = match read_clock().await {
            Ok(now) if clock.is_trusted(started.elapsed().as_secs_f64(), now) => sweep(&database, now).await,
            other => other.map(drop),
        };
        if let Err(error) = outcome {
            tracing::warn!(%error, "cannot delete expired history; trying again later");
        }
    }
}

/// A clock that jumps a year ahead must not take the history with it, so a jump has to last before it is believed.
#[derive(Default)]
struct ClockWatch {
    offset: Option<f64>,
    doubted_until: f64,
}

impl ClockWatch {
    fn is_trusted(&mut self, uptime: f64, now: f64) -> bool {
        if self.offset.replace(now - uptime).is_some_and(|offset| (now - uptime - offset).abs() > HOUR as f64) {
            self.doubted_until = uptime + 6.0 * HOUR as f64;
        }
        uptime >= self.doubted_until
    }
}

async fn sweep(database: &Arc<Database>, now: f64) -> Result<()> {
    let mut service = String::new();
    while let Some(next) = next_service(database, &service).await? {
        sweep_history(database, &next, now).await?;
        service = next;
    }
    for tier in TIERS {
        let sql = "DELETE FROM tidegate_rollups WHERE (service, resolution, start, generation, seq) IN (SELECT service, \
            resolution, start, generation, seq FROM tidegate_rollups WHERE resolution = $1 AND start <= $2 LIMIT 2000)";
        delete(database, sql, vec![tier.resolution.into(), (now as i64 - tier.kept - tier.span()).into()]).await?;
    }
    for (log, kept) in [(CHANGES, LONG_KEPT), (AUDIT, AUDIT_KEPT)] {
        let sql = "DELETE FROM tidegate_logs WHERE log = $1 \
            AND id IN (SELECT id FROM tidegate_logs WHERE log = $1 AND at < $2 LIMIT 2000)";
        delete(database, sql, vec![log.into(), (now - kept).into()]).await?;
    }
    sweep_documents(database, now).await
}

/// Repeats a statement until it finds nothing more.
async fn delete(database: &Arc<Database>, sql: &'static str, values: Vec<Value>) -> Result<()> {
    loop {
        let mut session = database.write().await?;
        let deleted = session.execute(sql, values.clone()).await?;
        session.commit().await?;
        if deleted == 0 {
            return Ok(());
        }
    }
}

async fn next_service(database: &Arc<Database>, after: &str) -> Result<Option<String>> {
    let sql = "SELECT service FROM tidegate_history WHERE service > $1 ORDER BY service LIMIT 1";
    Ok(database.read().await?.optional(sql, vec![after.into()]).await?.map(|(service,)| service))
}

/// Keeps the last day and the snapshot that it replays from; of an idle service, what it would resume from.
async fn sweep_history(database: &Arc<Database>, service: &str, now: f64) -> Result<()> {
    const END: (i64, i64) = (i64::MAX, i64::MAX);
    let mut session = database.read().await?;
    // Rows from the future were written under a wrong clock, and must not hold back those after them.
    let first_since = "SELECT generation, seq FROM tidegate_history WHERE service = $1 AND at > $2 AND at < $3 \
        ORDER BY generation, seq LIMIT 1";
    let values = |kept: f64, until: f64| vec![service.into(), (now - kept).into(), until.into()];
    let recent = session.optional(first_since, values(OBSERVATIONS_KEPT, now + HOUR as f64)).await?;
    let is_gone =
        recent.is_none() && session.optional::<(i64, i64)>(first_since, values(LONG_KEPT, f64::MAX)).await?.is_none();

    let (generation, seq) = recent.unwrap_or(END);
    let snapshot = "SELECT generation, seq FROM tidegate_history WHERE service = $1 AND is_snapshot = 1 \
        AND (generation, seq) <= ($2, $3) ORDER BY generation DESC, seq DESC LIMIT 1";
    let snapshot = session.optional(snapshot, vec![service.into(), generation.into(), seq.into()]).await?;
    let (generation, seq) = snapshot.filter(|_| !is_gone).unwrap_or((generation, seq));

    let newest_older = "SELECT generation, seq FROM tidegate_history WHERE service = $1 \
        AND (generation, seq) < ($2, $3) ORDER BY generation DESC, seq DESC LIMIT 1";
    let newest_older = session.optional(newest_older, vec![service.into(), generation.into(), seq.into()]).await?;
    drop(session);
    let Some((generation, seq)): Option<(i64, i64)> = newest_older else { return Ok(()) };
    // In one statement, so that no observation is ever left without its snapshot.
    let sql = "DELETE FROM tidegate_history WHERE service = $1 AND (generation, seq) <= ($2, $3)";
    let mut session = database.write().await?;
    session.execute(sql, vec![service.into(), generation.into(), seq.into()]).await?;
    session.commit().await
}

async fn sweep_documents(database: &Arc<Database>, now: f64) -> Result<()> {
    const EXPIRED: &str = "CASE WHEN expires_at = $1 \
        THEN updated_at < $2 AND NOT EXISTS (SELECT 1 FROM tidegate_history WHERE service = key) ELSE expires_at < $3 END";
    let values = vec![WITH_SERVICE.into(), (now - LONG_KEPT).into(), now.into()];
    let kinds = sqlx::AssertSqlSafe(format!("SELECT DISTINCT kind FROM tidegate_documents WHERE {EXPIRED}"));
    let kinds: Vec<(String,)> = database.read().await?.all(kinds, values.clone()).await?;
    for (kind,) in kinds {
        let mut session = database.write().await?;
        next_version(&mut session, &kind).await?;
        let sql = sqlx::AssertSqlSafe(format!("DELETE FROM tidegate_documents WHERE kind = $4 AND {EXPIRED}"));
        session.execute(sql, [values.clone(), vec![kind.as_str().into()]].concat()).await?;
        session.advance(&deletions_counter(&kind), 1).await?;
        session.commit().await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_jump_is_believed_only_after_six_hours() {
        let (mut clock, start, year) = (ClockWatch::default(), 1.8e9, 3.2e7);
        assert!(clock.is_trusted(0.0, start));
        assert!(clock.is_trusted(1800.0, start + 1805.0));
        assert!(!clock.is_trusted(3600.0, start + year));
        assert!(!clock.is_trusted(23_600.0, start + year + 20_000.0));
        assert!(clock.is_trusted(25_600.0, start + year + 22_000.0));
    }
}
