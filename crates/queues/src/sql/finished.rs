//! Running totals of finished jobs, from tables that keep those rows for a while.

use super::database::Session;
use crate::Error;
use crate::tally::Tally;
use std::collections::BTreeMap;

/// A row may be committed this many seconds after its `finished_at`.
const SETTLES_IN: f64 = 2.0;
/// After an outage, no more seconds than this are caught up on.
const LONGEST_GAP: f64 = 300.0;

#[derive(Default)]
pub struct Finished {
    /// `None` until a finished row is seen, as the application may keep none.
    counted_until: Option<f64>,
    totals: BTreeMap<String, u64>,
}

impl Finished {
    pub async fn count(&mut self, session: &mut Session<'_>, table: &str, tally: &mut Tally<'_>) -> Result<(), Error> {
        let until = tally.now() - SETTLES_IN;
        if let Some(since) = self.counted_until {
            let (since, until) = (session.time(since.max(until - LONGEST_GAP)), session.time(until));
            let sql = format!(
                "SELECT queue_name AS queue, count(*) AS jobs FROM {table} \
                 WHERE finished_at > {since} AND finished_at <= {until} GROUP BY queue_name"
            );
            for row in session.rows(&sql).await? {
                *self.totals.entry(row.queue().into()).or_default() += row.number::<u64>("jobs")?;
            }
        } else if !session.has_rows(&format!("{table} WHERE finished_at IS NOT NULL ORDER BY finished_at")).await? {
            return Ok(());
        }
        self.counted_until = Some(self.counted_until.map_or(until, |earlier| earlier.max(until)));
        // Queue names that come and go must not add up to the limit on queues.
        if self.totals.len() > crate::tally::MOST / 2 {
            self.totals.clear();
        }
        let reading = &mut tally.reading;
        reading.queues.values_mut().chain([&mut reading.unlisted]).for_each(|queue| queue.completed_total = Some(0));
        self.totals.iter().for_each(|(name, total)| tally.queue(name).completed_total = Some(*total));
        Ok(())
    }
}
