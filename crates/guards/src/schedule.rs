//! Limits that change with the calendar.

mod calendar;
#[cfg(test)]
mod tests;
mod written;

use calendar::{Cron, Days, Hours, Moment, Zone};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use tidegate_wire::setting::Duration;
use written::Written;

/// Each schedule is looked at on every step of its service.
const MOST_SCHEDULES: usize = 100;
const LONGEST_NAME: usize = 100;
/// No boot takes this long, and looking further ahead would cost time on every step.
const LONGEST_LEAD_SECONDS: f64 = 3600.0;

/// Limits that replace a service's own at certain times. Where two schedules set the same limit, the later one wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// What explanations call it. The default is its times.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The zone of its clock, such as "Europe/Paris" or "UTC".
    pub time_zone: Written<Zone>,
    /// The days on which it starts, such as "weekdays", "mon-thu" or "sat, sun". The default is every day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub days: Option<Written<Days>>,
    /// Such as "8-18", "08:30-12:00, 13:00-17:30", or "22:00-06:00" across midnight. The default is all day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hours: Option<Written<Hours>>,
    /// Its first day, or a moment: "2027-11-26" or "2027-11-26 18:00".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Written<Moment>>,
    /// Its last day, which is included, or the moment at which it ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Written<Moment>>,
    /// When it starts, in five fields, instead of `days` and `hours`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cron: Option<Written<Cron>>,
    /// How long it lasts from each start of `cron`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<Duration>,
    /// The fewest replicas meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<u32>,
    /// The most replicas meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<u32>,
    /// The promise meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_wait: Option<Duration>,
}

/// The settings that a schedule can replace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub min: u32,
    pub max: u32,
    pub max_wait: Option<Duration>,
}

/// A service's limits at one moment, with `min` never above `max`.
#[derive(Clone, Debug, PartialEq)]
pub struct InForce {
    pub min: u32,
    pub max: u32,
    pub max_wait: Option<Duration>,
    /// The schedules that are running, or that start within the boot time, in the order of the list.
    pub names: Vec<String>,
}

/// Why a list of schedules cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("schedule {}: {problem}", index + 1)]
pub struct ScheduleError {
    /// The schedule's place in the list, from zero.
    pub index: usize,
    pub problem: String,
}

/// Checks a service's schedules against its own `max`.
pub fn validate(schedules: &[Schedule], max: u32) -> Result<(), ScheduleError> {
    if schedules.len() > MOST_SCHEDULES {
        let problem = format!("a service can have at most {MOST_SCHEDULES} schedules");
        return Err(ScheduleError { index: MOST_SCHEDULES, problem });
    }
    let first = schedules.iter().enumerate().find_map(|(index, schedule)| Some((index, schedule.problem(max)?)));
    first.map_or(Ok(()), |(index, problem)| Err(ScheduleError { index, problem }))
}

/// The limits at `at`, in Unix seconds, for a service whose replicas take `boot` seconds to start.
///
/// A change that allows or needs more replicas comes `boot` early, so that they are ready on time. One that takes
/// replicas away waits for its time, and telling the two apart needs the service's `usual` limits.
pub fn in_force(schedules: &[Schedule], at: f64, boot: f64, usual: Limits) -> InForce {
    let now = at as i64;
    let horizon = now.saturating_add(boot.ceil().clamp(0.0, LONGEST_LEAD_SECONDS) as i64);
    let periods: Vec<_> = schedules.iter().map(|schedule| schedule.periods(now, horizon)).collect();
    let limits_at = |moment: i64| {
        let all = schedules.iter().zip(&periods);
        let running = all.filter(|(_, periods)| periods.iter().any(|period| period.contains(&moment)));
        running.fold(usual, |limits, (schedule, _)| schedule.apply(limits))
    };
    let edges = periods.iter().flatten().flat_map(|period| [period.start, period.end]);
    let ahead = edges.filter(|&edge| now < edge && edge <= horizon).map(limits_at);
    let Limits { min, max, max_wait } = ahead.fold(limits_at(now), Limits::roomier);
    let named = schedules.iter().zip(&periods).filter(|(_, periods)| !periods.is_empty());
    InForce { min, max, max_wait, names: named.map(|(schedule, _)| schedule.label()).collect() }
}

impl Limits {
    fn roomier(self, other: Self) -> Self {
        let max_wait = self.max_wait.into_iter().chain(other.max_wait).min();
        Self { min: self.min.max(other.min), max: self.max.max(other.max), max_wait }
    }
}

impl Schedule {
    /// Its name, or else its times as they were written.
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| {
            let parts = [
                self.days.as_ref().map(ToString::to_string),
                self.hours.as_ref().map(ToString::to_string),
                self.cron.as_ref().map(|cron| format!("cron {cron}")),
                self.length.map(|length| format!("for {length}")),
                self.from.as_ref().map(|from| format!("from {from}")),
                self.until.as_ref().map(|until| format!("until {until}")),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        })
    }

    /// `max` is the limit that protects a bill or a database, so it wins over a `min` from elsewhere.
    fn apply(&self, limits: Limits) -> Limits {
        let max = self.max.unwrap_or(limits.max);
        Limits { min: self.min.unwrap_or(limits.min).min(max), max, max_wait: self.max_wait.or(limits.max_wait) }
    }

    /// The seconds from `from` to `until`.
    fn dates(&self) -> Range<i64> {
        let start = self.from.as_ref().map_or(i64::MIN, |from| from.start(&self.time_zone));
        start..self.until.as_ref().map_or(i64::MAX, |until| until.end(&self.time_zone))
    }

    /// The periods in which it runs that touch the seconds from `first` to `last`.
    fn periods(&self, first: i64, last: i64) -> Vec<Range<i64>> {
        let dates = self.dates();
        let (Ok(start), Ok(end)) = (Timestamp::from_second(first), Timestamp::from_second(last)) else {
            return Vec::new();
        };
        if dates.end <= first || last < dates.start {
            return Vec::new();
        }
        let repeating = match &self.cron {
            Some(cron) => cron.periods(&self.time_zone, self.length.unwrap_or_default().0, start, end),
            None => calendar::weekly(&self.time_zone, self.days.as_deref(), self.hours.as_deref(), start, end),
        };
        let clipped = repeating.into_iter().map(|period| period.start.max(dates.start)..period.end.min(dates.end));
        clipped.filter(|period| !period.is_empty() && first < period.end && period.start <= last).collect()
    }

    fn problem(&self, service_max: u32) -> Option<String> {
        let weekly = self.days.is_some() || self.hours.is_some();
        let dated = self.from.is_some() || self.until.is_some();
        let (min, max) = (self.min.unwrap_or(0), self.max.unwrap_or(service_max));
        let unfit = |name: &String| name.chars().count() > LONGEST_NAME || name.contains(char::is_control);
        Some(if self.name.as_ref().is_some_and(unfit) {
            format!("its `name` must be one line of at most {LONGEST_NAME} characters")
        } else if self.min.is_none() && self.max.is_none() && self.max_wait.is_none() {
            "it changes nothing: give it `min`, `max` or `max_wait`".into()
        } else if self.cron.is_some() && weekly {
            "`cron` already says when it starts: remove `days` and `hours`, or remove `cron`".into()
        } else if self.cron.is_some() && self.length.is_none_or(|length| length < Duration::from_secs(60)) {
            "`cron` says when it starts; say how long it lasts with a `length` of at least \"1m\"".into()
        } else if self.cron.is_none() && self.length.is_some() {
            "`length` goes with `cron`; for a time of day, write `hours = \"08:00-18:00\"`".into()
        } else if self.cron.is_none() && !weekly && !dated {
            "it does not say when: give it `days`, `hours`, `from`, `until` or `cron`".into()
        } else if self.dates().is_empty() {
            "`until` must come after `from`".into()
        } else if min > max {
            format!("`min` is {min}, above the `max` of {max}: lower it, or give this schedule a higher `max`")
        } else if self.max_wait == Some(Duration::default()) {
            "`max_wait` must be above zero".into()
        } else {
            return None;
        })
    }
}
