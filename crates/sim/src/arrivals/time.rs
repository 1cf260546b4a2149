//! A column of times: dates as databases and spreadsheets write them, Unix times, or offsets from the start.

use super::number::{Expect, Numbers, is_number};
use super::quoted;
use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::Offset;
use std::ops::Range;

const DAY: f64 = 86_400.0;
/// The years 2000 to 2050 as a spreadsheet counts them, which as seconds would be an ordinary part of a day.
const SERIAL_DAYS: Range<f64> = 36_526.0..54_789.0;
/// More seconds than any run has, and fewer than any Unix time since 1973.
const LONGEST_OFFSET: f64 = 1e8;

const DATES: [&str; 9] =
    ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"];
const MONTH_FIRST: [&str; 2] = ["%m/%d/%Y", "%m/%d/%y"];
const DAY_FIRST: [&str; 2] = ["%d/%m/%Y", "%d/%m/%y"];
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
const ZONES: [&str; 5] = ["", "Z", " UTC", " %z", " %:z"];

pub struct Moment {
    pub at: f64,
    /// The seconds that its text leaves open.
    pub resolution: f64,
    /// `at` is a Unix time.
    pub dated: bool,
}

pub struct Times {
    /// The seconds in one of a number's units, if the header says.
    unit: Option<f64>,
    numbers: Numbers,
    all_serial: Option<bool>,
    day_first: Option<bool>,
    /// The first date with slashes, and whether another differs from it.
    slashed: Option<(String, bool)>,
    /// The last that fitted comes first.
    formats: Vec<String>,
    /// The latest time of day without a date.
    clock: f64,
}

impl Times {
    pub fn new(unit: Option<f64>) -> Self {
        let numbers = Numbers::new(Expect::Fractions);
        Self { unit, numbers, all_serial: None, day_first: None, slashed: None, formats: Vec::new(), clock: 0.0 }
    }

    pub fn learn(&mut self, cell: &str) {
        if !cell.contains([':', '/']) {
            self.numbers.learn(cell);
            let serial = || self.numbers.read(cell, "time").is_ok_and(|number| SERIAL_DAYS.contains(&number));
            self.all_serial = Some(self.all_serial != Some(false) && serial());
            return;
        }
        let date = cell.split([' ', ',']).next().unwrap_or(cell);
        let mut parts = date.split('/').map(str::parse::<u8>);
        if let (Some(Ok(first)), Some(Ok(second))) = (parts.next(), parts.next()) {
            self.day_first = self.day_first.or((first > 12 || second > 12).then_some(first > 12));
            let (seen, varies) = self.slashed.get_or_insert_with(|| (date.into(), false));
            *varies |= seen != date;
        }
    }

    /// Whether the column can be read in only one way.
    pub fn check(&self) -> Result<(), String> {
        if let (Some((date, true)), None) = (&self.slashed, self.day_first) {
            return Err(format!("{} could have the day or the month first: save dates as 2027-01-31", quoted(date)));
        }
        if self.all_serial == Some(true) && self.unit.is_none() {
            return Err("its times look like a spreadsheet's serial dates: format them as 2027-01-31 14:05:00, or \
                        name the column `seconds` if that is what they are"
                .into());
        }
        Ok(())
    }

    pub fn read(&mut self, cell: &str) -> Result<Moment, String> {
        if !cell.contains(':') && is_number(cell) {
            return self.number(cell);
        }
        let resolution = |nanoseconds| match cell.matches(':').count() {
            _ if nanoseconds != 0 => 0.0,
            0 => DAY,
            1 => 60.0,
            _ => 1.0,
        };
        if let Some(time) = cell.parse().ok().or_else(|| self.spelled_out(cell)) {
            let time: Timestamp = time;
            let at = time.as_duration().as_secs_f64();
            return Ok(Moment { at, resolution: resolution(time.subsec_nanosecond()), dated: true });
        }
        let Some(time) = CLOCKS.iter().find_map(|clock| strtime::parse(clock, cell).ok()?.to_time().ok()) else {
            return Err(format!("{} is not a time: write 2027-01-31 14:05:00, a Unix time, or seconds", quoted(cell)));
        };
        let at = time.duration_since(jiff::civil::Time::midnight()).as_secs_f64();
        if at < std::mem::replace(&mut self.clock, at) {
            return Err(format!("{} is earlier than the row above, and has no date: add the dates", quoted(cell)));
        }
        Ok(Moment { at, resolution: resolution(time.subsec_nanosecond()), dated: false })
    }

    fn number(&self, cell: &str) -> Result<Moment, String> {
        let number = self.numbers.read(cell, "time")?;
        let dated = number * self.unit.unwrap_or(1.0) >= LONGEST_OFFSET;
        if dated && cell.split_once(['e', 'E']).is_some_and(|(digits, _)| digits.len() <= 8) {
            return Err(format!("{} has been rounded: format the column to show every digit", quoted(cell)));
        }
        // Unix times in seconds, milliseconds, microseconds and nanoseconds are far apart.
        let by_size = || [1.0, 1e-3, 1e-6].into_iter().find(|unit| number * unit < 1e11).unwrap_or(1e-9);
        let unit = self.unit.unwrap_or_else(by_size);
        Ok(Moment { at: number * unit, resolution: if number.fract() == 0.0 { unit } else { 0.0 }, dated })
    }

    /// A time without an offset is taken as UTC.
    fn spelled_out(&mut self, cell: &str) -> Option<Timestamp> {
        if self.formats.is_empty() {
            let dates = || DATES.iter().chain(if self.day_first == Some(true) { &DAY_FIRST } else { &MONTH_FIRST });
            let with_date = |time: String| dates().map(move |date| format!("{date}{time}"));
            let with_zone = |clock: String| ZONES.map(|zone| format!("{clock}{zone}"));
            let clocks = [" ", "T", ", "].into_iter().flat_map(|gap| CLOCKS.map(|clock| format!("{gap}{clock}")));
            self.formats = clocks.flat_map(with_zone).chain([String::new()]).flat_map(with_date).collect();
        }
        // Spares a column of bare times of day the search through every format.
        if cell.split(':').next()?.len() <= 2 {
            return None;
        }
        let fits = |format: &String| {
            let parsed = strtime::parse(format, cell).ok()?;
            let time = parsed.to_datetime().ok().filter(|time| time.year() >= 1970)?;
            parsed.offset().unwrap_or(Offset::UTC).to_timestamp(time).ok()
        };
        let (place, time) = self.formats.iter().enumerate().find_map(|(place, format)| Some((place, fits(format)?)))?;
        self.formats[..=place].rotate_right(1);
        Some(time)
    }
}
