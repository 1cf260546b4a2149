//! Where in a file the data is: its separator, its header and the columns that matter.

use super::number::is_number;
use super::{ArrivalsError, Columns, quoted};
use csv::{Position, StringRecord};
use std::borrow::Cow;

/// Titles and export details above the header are not longer than this.
const HEADER_WITHIN: usize = 50;
/// Words in a header, best first.
const TIME_WORDS: &str = "enqueued queued arrived arrival created received timestamp datetime time date ts at offset elapsed interval \
     bucket seconds second minutes minute hours hour t";
const COUNT_WORDS: &str = "count arrivals jobs requests messages tasks events hits total value n";
const LENGTH_WORDS: &str = "duration length runtime";
const UNITS: [(&str, f64); 4] = [
    ("ms millis milliseconds", 1e-3),
    ("s sec secs second seconds", 1.0),
    ("min minute minutes", 60.0),
    ("hour hours", 3600.0),
];

pub struct Table<'a> {
    text: &'a str,
    separator: u8,
    /// The rows above the data.
    skipped: usize,
    width: usize,
    time: usize,
    /// A column of dates that goes with one of times of day.
    date: Option<usize>,
    count: Option<usize>,
    length: Option<usize>,
    pub time_unit: Option<f64>,
    pub length_unit: f64,
    /// The name of a column of numbers that is not understood, and might be the counts.
    pub stray_numbers: Option<String>,
}

pub struct Row<'a> {
    pub time: Cow<'a, str>,
    pub count: Option<&'a str>,
    pub length: Option<&'a str>,
}

impl<'a> Table<'a> {
    pub fn find(text: &'a str, chosen: &Columns) -> Result<Self, ArrivalsError> {
        if text.contains('\0') {
            return Err(ArrivalsError::File("it is not text: save it as CSV, in UTF-8".into()));
        }
        let separator = separator(text);
        let rows = reader(text, separator).into_records().flatten();
        let top: Vec<_> = rows.filter(has_content).take(HEADER_WITHIN).collect();
        let (header, skipped) = header(&top, chosen).map_err(|fault| ArrivalsError::File(fault.into()))?;
        let (header, first) = (&header, &top[skipped]);

        let lacks = |what: &str| {
            let names: Vec<_> = header.iter().map(clean).filter(|name| !name.is_empty()).take(20).map(quoted).collect();
            ArrivalsError::File(format!("name its column of {what}s with --{what}-column: it has {}", names.join(", ")))
        };
        let length = column(header, &None, LENGTH_WORDS, &[]);
        let only = (width(header) == 1 && chosen.time.is_none()).then_some(0);
        let time = column(header, &chosen.time, TIME_WORDS, &[length]).or(only).ok_or_else(|| lacks("time"))?;
        let is_clock = cell(first, time).split_once(':').is_some_and(|(hour, _)| hour.len() <= 2);
        let date = column(header, &None, "date day", &[Some(time)]).filter(|_| is_clock);
        let one_job_a_row = chosen.count.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("none"));
        let used = [Some(time), date, length];
        let count = column(header, &chosen.count, COUNT_WORDS, &used).filter(|_| !one_job_a_row);
        if chosen.count.is_some() && count.is_none() && !one_job_a_row {
            return Err(lacks("count"));
        }
        let is_stray = |&place: &usize| {
            !one_job_a_row
                && !used.contains(&Some(place))
                && is_number(cell(first, place))
                && !says(cell(header, place), "id")
        };
        let unit = |place| UNITS.into_iter().find(|(words, _)| says(cell(header, place), words)).map(|(_, unit)| unit);
        Ok(Self {
            text,
            separator,
            skipped,
            width: header.len(),
            time,
            date,
            count,
            length: length.filter(|_| count.is_none() && !chosen.without_lengths),
            time_unit: unit(time),
            length_unit: length.and_then(unit).unwrap_or(1.0),
            stray_numbers: (0..header.len()).find(is_stray).map(|place| quoted(cell(header, place)).replace('`', "")),
        })
    }

    pub fn has_counts(&self) -> bool {
        self.count.is_some()
    }

    /// Visits the rows of data, and gives the first fault with its line.
    pub fn each_row(&self, mut visit: impl FnMut(Row) -> Result<(), String>) -> Result<(), ArrivalsError> {
        let (mut reader, mut row, mut above) = (reader(self.text, self.separator), StringRecord::new(), self.skipped);
        while reader.read_record(&mut row).map_err(std::io::Error::from)? {
            if !has_content(&row) {
                continue;
            }
            if above > 0 {
                above -= 1;
                continue;
            }
            let time = cell(&row, self.time);
            let visited = if width(&row) > self.width {
                Err("it has more cells than the header: put quotes around any that hold the separator".into())
            } else if !is_value(time) && row.iter().any(|cell| says(cell, "total totals sum")) {
                Ok(())
            } else {
                let time = self.date.map_or(time.into(), |date| format!("{} {time}", cell(&row, date)).into());
                let [count, length] = [self.count, self.length].map(|place| place.map(|place| cell(&row, place)));
                visit(Row { time, count, length })
            };
            visited.map_err(|fault| ArrivalsError::Line { line: self.line(row.position()), fault })?;
        }
        Ok(())
    }

    /// The reader's own count goes wrong after CRLF and blank lines.
    fn line(&self, position: Option<&Position>) -> usize {
        let rest =
            self.text[position.map_or(0, |position| position.byte() as usize)..].trim_start_matches(['\r', '\n']);
        let before = &self.text[..self.text.len() - rest.len()];
        1 + before.matches(['\r', '\n']).count() - before.matches("\r\n").count()
    }
}

/// The names of the columns, and the place of the first row of data.
fn header(top: &[StringRecord], chosen: &Columns) -> Result<(StringRecord, usize), &'static str> {
    let has_values = |row: &StringRecord| row.iter().map(clean).any(is_value);
    let time_in = |row: &StringRecord| column(row, &chosen.time, TIME_WORDS, &[]).filter(|_| !has_values(row));
    let data_from = |place: usize| (place..top.len()).find(|&place| has_values(&top[place]));
    // A title may speak of time too, but no times stand below that word.
    let named = || (0..top.len()).filter_map(|place| Some((time_in(&top[place])?, data_from(place)?)));
    let best = named().find(|&(time, data)| is_value(cell(&top[data], time))).or(named().next());
    let data = best.map(|(_, data)| data).or(data_from(0)).ok_or("it has no rows of data")?;
    // Of a title, a row of groups, the names and a row of units, the names say the most.
    let says_most = |row: &&StringRecord| {
        let known = [COUNT_WORDS, LENGTH_WORDS].iter().filter_map(|words| column(row, &None, words, &[])).count();
        (time_in(row).is_some(), width(row), known)
    };
    match (top[..data].iter().max_by_key(says_most), width(&top[data])) {
        (Some(header), _) => Ok((header.clone(), data)),
        (None, columns @ ..=2) => Ok((["time", "count"][..columns].into(), data)),
        (None, _) => Err("it has no header: add one that names its `time` column"),
    }
}

/// Commas also occur inside numbers and dates, so any other separator that most lines have comes first.
fn separator(text: &str) -> u8 {
    let lines: Vec<_> = text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).take(HEADER_WITHIN).collect();
    let is_common = |&separator: &u8| {
        let split = |line: &&&str| reader(line, separator).into_records().flatten().any(|row| row.len() > 1);
        2 * lines.iter().filter(split).count() > lines.len()
    };
    let in_header = |&separator: &u8| {
        lines.iter().any(|line| line.as_bytes().contains(&separator) && !line.contains(|c: char| c.is_ascii_digit()))
    };
    let usual = || b"\t;|".iter().copied().filter(is_common);
    usual().find(in_header).or(Some(b',').filter(in_header)).or(usual().next()).unwrap_or(b',')
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

fn has_content(row: &StringRecord) -> bool {
    let is_remark = ["```", "sep=", "# "].iter().any(|start| cell(row, 0).starts_with(start));
    width(row) > 0 && !is_remark
}

/// Without the empty cells at its end.
fn width(row: &StringRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| clean(cell).is_empty()).count()
}

fn cell(row: &StringRecord, place: usize) -> &str {
    row.get(place).map_or("", clean)
}

/// A space after the separator keeps the reader from seeing the quotes.
fn clean(cell: &str) -> &str {
    cell.trim().trim_matches('"')
}

/// A number or a time, and not a name or a title.
fn is_value(cell: &str) -> bool {
    let digits = cell.bytes().filter(u8::is_ascii_digit).count();
    digits > 0 && 2 * digits >= cell.bytes().filter(u8::is_ascii_alphanumeric).count()
}

/// The column that was chosen by name, or else the one whose name has the earliest of `words`.
fn column(header: &StringRecord, chosen: &Option<String>, words: &str, taken: &[Option<usize>]) -> Option<usize> {
    let free = || (0..header.len()).filter(|&place| !taken.contains(&Some(place)));
    match chosen {
        Some(name) => (0..header.len()).find(|&place| cell(header, place).eq_ignore_ascii_case(name.trim())),
        None => words.split(' ').find_map(|word| {
            free()
                .find(|&place| says(cell(header, place), word) && !says(cell(header, place), "id retry error attempt"))
        }),
    }
}

/// Whether a name, in snake case, camel case or words, has one of `words`.
fn says(name: &str, words: &str) -> bool {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in name.chars().take(100) {
        if letter.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
        previous = letter;
    }
    spaced.split(|c: char| !c.is_alphanumeric()).any(|part| words.split(' ').any(|word| word == part))
}
