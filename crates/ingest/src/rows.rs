//! Folds a stock agent's rows into a report.

use crate::report::{Report, Role};
use crate::{LONGEST_NAME, MOST_QUEUES, ParseError};
use std::collections::BTreeMap;
use tidegate_wire::histogram::LONGEST_WAIT_MS;
use tidegate_wire::stock::{Metric, Row};

/// A job that waited ten years has a missing timestamp. No count comes near this either.
pub(crate) const LARGEST_GAUGE: u64 = 10 * 365 * 86_400_000;

/// A long poll or download is reported only as it ends, and would look like a burst of load if it counted in full.
const LONGEST_APP_TIME_MS: u64 = 60_000;

/// Judoscale reports only this many queues by default, so with as many there may be more.
const STOCK_QUEUE_LIMIT: usize = 20;

/// No agent keeps rows for longer, so a wider spread of times comes from a wrong one.
const LONGEST_SPAN: u64 = 600;

/// A row's time and value, for waiting, wait and busy.
type Newest = [Option<(i64, u64)>; 3];

#[derive(Default)]
pub(crate) struct Rows {
    report: Report,
    queues: BTreeMap<String, Newest>,
    busy_ms: u64,
    utilization: Option<i64>,
    /// The times of the first and the last queue time in the body.
    ends: Option<(i64, i64)>,
    any: bool,
}

impl Rows {
    #[inline]
    pub fn add(&mut self, row: Option<Row>) {
        self.any = true;
        match row {
            Some(row @ Row { queue: None, .. }) => self.add_web(row),
            Some(row @ Row { queue: Some(queue), .. }) if queue.len() <= LONGEST_NAME => self.add_gauge(queue, row),
            _ => self.report.skipped_rows += 1,
        }
    }

    #[inline]
    fn add_web(&mut self, row: Row) {
        let web = &mut self.report.web;
        let ms = u64::try_from(row.value).ok().filter(|ms| *ms <= LONGEST_WAIT_MS);
        match row.metric {
            Metric::QueueTime => {
                web.started += 1;
                self.ends = Some((self.ends.map_or(row.time, |(first, _)| first), row.time));
                web.waits.record(ms.unwrap_or(0), ms.is_some().into());
            }
            Metric::AppTime => {
                web.finished += 1;
                self.busy_ms += ms.unwrap_or(0).min(LONGEST_APP_TIME_MS);
            }
            Metric::Utilization => return self.utilization = Some(row.value),
            _ => return,
        }
        self.report.dropped_values += u64::from(ms.is_none());
    }

    fn add_gauge(&mut self, queue: &str, row: Row) {
        let figure = match row.metric {
            Metric::QueueDepth => 0,
            Metric::QueueTime => 1,
            Metric::Busy => 2,
            _ => return,
        };
        // A job from a host whose clock is ahead has a negative age.
        let value = if row.metric == Metric::QueueTime { row.value.max(0) } else { row.value };
        let Some(value) = u64::try_from(value).ok().filter(|value| *value <= LARGEST_GAUGE) else {
            return self.report.dropped_values += 1;
        };
        if !self.queues.contains_key(queue) && self.queues.len() <= MOST_QUEUES {
            self.queues.insert(queue.to_owned(), Newest::default());
        }
        if let Some(newest) = self.queues.get_mut(queue).map(|figures| &mut figures[figure])
            && newest.is_none_or(|(time, _)| time <= row.time)
        {
            *newest = Some((row.time, value));
        }
    }

    /// The report, with `digest` if it had any rows.
    pub fn finish(self, digest: u64) -> Result<Report, ParseError> {
        check_queue_count(self.queues.len())?;
        let mut report = Report { digest: self.any.then_some(digest), ..self.report };
        report.more_queues = self.queues.len() >= STOCK_QUEUE_LIMIT;
        let span = self.ends.map(|(first, last)| first.abs_diff(last)).filter(|span| *span <= LONGEST_SPAN);
        report.timing.span = span.unwrap_or(0) as f64;
        let times_requests = report.web.finished > 0 || self.utilization.is_some();
        if times_requests || report.web.started > 0 {
            report.role = Role::Web;
        }
        report.web.busy_ms = times_requests.then_some(self.busy_ms);
        report.web.stuck = report.web.finished == 0 && self.utilization.is_some_and(|percent| percent >= 99);
        for (name, figures) in self.queues {
            let gauges = report.queues.entry(name).or_default();
            gauges.time = figures.iter().flatten().map(|(time, _)| *time).max();
            let reading = &mut gauges.reading;
            [reading.waiting, reading.wait_ms, reading.busy] = figures.map(|newest| newest.map(|(_, value)| value));
        }
        Ok(report)
    }
}

pub(crate) fn check_queue_count(queues: usize) -> Result<(), ParseError> {
    if queues > MOST_QUEUES { Err(ParseError::TooLarge { limit: MOST_QUEUES, of: "queues" }) } else { Ok(()) }
}
