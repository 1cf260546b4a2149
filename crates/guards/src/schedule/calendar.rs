//! Days, hours, dates and cron lines, and the seconds that they cover in a time zone.

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use std::ops::Range;
use std::str::FromStr;

const MINUTES_IN_A_DAY: i64 = 24 * 60;
const DAY_NAMES: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl FromStr for Zone {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let zone = TimeZone::get(text).ok().filter(|zone| !zone.is_unknown()).map(Self);
        zone.ok_or_else(|| format!("`{text}` is not a time zone: write one like \"America/New_York\" or \"UTC\""))
    }
}

impl Zone {
    /// The first and the last second at which the clock shows `time`. One that it skips falls on the jump.
    fn passes(&self, time: DateTime) -> Option<(i64, i64)> {
        let ambiguous = self.0.to_ambiguous_timestamp(time);
        let (first, last) = (ambiguous.earlier().ok()?, ambiguous.later().ok()?);
        if let AmbiguousOffset::Gap { .. } = ambiguous.offset() {
            let jump = self.0.following(first).next()?.timestamp().as_second();
            return Some((jump, jump));
        }
        Some((first.as_second(), last.as_second()))
    }
}

/// Monday first.
#[derive(Clone, Debug)]
pub struct Days([bool; 7]);

impl FromStr for Days {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let day = |name: &str| DAY_NAMES.iter().position(|day| name.len() >= 3 && day.starts_with(name));
        let mut days = [false; 7];
        for part in text.to_lowercase().split(',').map(str::trim) {
            let range = match part {
                "weekdays" => Some((0, 4)),
                "weekend" | "weekends" => Some((5, 6)),
                "daily" | "every day" => Some((0, 6)),
                _ => ends(part).or(Some((part, part))).and_then(|(first, last)| day(first).zip(day(last))),
            };
            let (first, last) = range.ok_or_else(|| {
                format!("`{part}` is not a day: write days like \"weekdays\", \"mon-thu\" or \"sat, sun\"")
            })?;
            (0..=(last + 7 - first) % 7).for_each(|ahead| days[(first + ahead) % 7] = true);
        }
        Ok(Self(days))
    }
}

/// Minutes from the midnight that starts the day. A range that ends on the next day runs past 24 hours.
#[derive(Clone, Debug)]
pub struct Hours(Vec<Range<i64>>);

impl FromStr for Hours {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |part: &str| {
            let times = ends(part).and_then(|(start, end)| minute_of_day(start).zip(minute_of_day(end)));
            match times.filter(|&(start, _)| start < MINUTES_IN_A_DAY) {
                None => Err(format!(
                    "`{part}` is not a range of hours: write \"8-18\" or \"22:30-06:00\", on a 24-hour clock"
                )),
                Some((start, end)) if start == end => {
                    Err(format!("`{part}` ends when it starts: leave `hours` out for the whole day"))
                }
                // "9-5" is far more often an office day than twenty hours, and only its author knows.
                Some((start, end)) if end < start && start <= 12 * 60 && end > 0 && !part.contains(':') => {
                    let (start, end) = (start / 60, end / 60);
                    let (afternoon, overnight) =
                        (format!("{start}-{}", end + 12), format!("{start:02}:00-{end:02}:00"));
                    Err(format!("`{part}` is unclear: write \"{afternoon}\", or \"{overnight}\" to run past midnight"))
                }
                Some((start, end)) => Ok(start..if end < start { end + MINUTES_IN_A_DAY } else { end }),
            }
        };
        text.to_lowercase().split(',').map(str::trim).map(range).collect::<Result<_, _>>().map(Self)
    }
}

fn ends(range: &str) -> Option<(&str, &str)> {
    let (first, last) = range.split_once(['-', '–']).or_else(|| range.split_once(" to "))?;
    Some((first.trim(), last.trim()))
}

fn minute_of_day(text: &str) -> Option<i64> {
    let (hour, minute) = text.split_once(':').unwrap_or((text, "00"));
    let minute = minute.parse::<u8>().ok().filter(|&number| number < 60 && minute.len() == 2)?;
    Some(i64::from(hour.parse::<u8>().ok()?) * 60 + i64::from(minute)).filter(|&total| total <= MINUTES_IN_A_DAY)
}

/// The periods of `hours` on `days` that could touch the time from `first` to `last`.
pub fn weekly(
    zone: &Zone,
    days: Option<&Days>,
    hours: Option<&Hours>,
    first: Timestamp,
    last: Timestamp,
) -> Vec<Range<i64>> {
    const ALL_DAY: Range<i64> = 0..MINUTES_IN_A_DAY;
    let hours = hours.map_or(&[ALL_DAY][..], |hours| &hours.0);
    let (today, last_day) = (zone.0.to_datetime(first).date(), zone.0.to_datetime(last).date());
    let dates = std::iter::successors(today.yesterday().ok(), |date| date.tomorrow().ok());
    let chosen = |date: &Date| days.is_none_or(|days| days.0[date.weekday().to_monday_zero_offset() as usize]);
    let period = |date: Date, minutes: &Range<i64>| {
        let midnight = date.to_datetime(Time::midnight());
        let passes = |minute| zone.passes(midnight.checked_add(SignedDuration::from_mins(minute)).ok()?);
        Some(passes(minutes.start)?.0..passes(minutes.end)?.1)
    };
    let dates = dates.take_while(|date| *date <= last_day).filter(chosen);
    dates.flat_map(|date| hours.iter().filter_map(move |minutes| period(date, minutes))).collect()
}

/// A whole day, or a time on one.
#[derive(Clone, Debug)]
pub struct Moment {
    start: DateTime,
    end: DateTime,
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.parse::<Timestamp>().is_ok() {
            return Err(format!("`{text}` has an offset: leave it out, because `time_zone` gives the zone"));
        }
        let moment = text.parse::<DateTime>().and_then(|start| {
            Ok(Self { start, end: if text.contains(['T', 't', ' ']) { start } else { start.tomorrow()? } })
        });
        moment.map_err(|_| format!("`{text}` is not a date: write \"2027-11-26\" or \"2027-11-26 18:00\""))
    }
}

impl Moment {
    pub fn start(&self, zone: &Zone) -> i64 {
        zone.passes(self.start).map_or(self.beyond_the_calendar(), |(first, _)| first)
    }

    pub fn end(&self, zone: &Zone) -> i64 {
        zone.passes(self.end).map_or(self.beyond_the_calendar(), |(_, last)| last)
    }

    fn beyond_the_calendar(&self) -> i64 {
        if self.start.year() < 0 { i64::MIN } else { i64::MAX }
    }
}

#[derive(Clone, Debug)]
pub struct Cron(Box<croner::Cron>);

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(text).map_err(|error| {
            format!("`{text}` is not a cron line of five fields, such as \"30 2 * * mon-fri\": {error}")
        })?;
        let ever = cron.find_next_occurrence(&Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC), true);
        ever.map(|_| Self(Box::new(cron))).map_err(|_| format!("the cron line `{text}` names no date that exists"))
    }
}

impl Cron {
    /// The periods of `length` from each start that touch the time from `first` to `last`, joined where they meet.
    pub fn periods(
        &self,
        zone: &Zone,
        length: std::time::Duration,
        first: Timestamp,
        last: Timestamp,
    ) -> Vec<Range<i64>> {
        let start_after = |second: i64| {
            let time = Timestamp::from_second(second).ok()?.to_zoned_datetime(zone.0.clone());
            Some(self.0.find_next_occurrence(&time, false).ok()?.timestamp().as_second())
        };
        let (length, last) = (length.as_secs() as i64, last.as_second());
        let mut periods: Vec<Range<i64>> = Vec::new();
        let mut next = start_after(first.as_second() - length);
        while let Some(start) = next.filter(|&start| start <= last) {
            match periods.last_mut().filter(|period| start <= period.end) {
                Some(period) => period.end = start + length,
                None => periods.push(start..start + length),
            }
            next = if start + length > last { None } else { start_after(start) };
        }
        periods
    }
}
