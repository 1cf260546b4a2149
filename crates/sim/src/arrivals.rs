//! A load from a CSV file: a time for each job, or a count for each interval.

mod number;
mod table;
mod time;

use crate::Load;
use number::{Expect, Numbers};
use std::io::Read;
use table::{Row, Table};
use time::{Moment, Times};

const LARGEST_FILE: u64 = 512 << 20;
const MOST_ROWS: usize = 10_000_000;

/// Columns that the user has named, where their headers do not speak for themselves.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    pub time: Option<String>,
    /// `none` says that each row is one job.
    pub count: Option<String>,
    /// Leave any column of job lengths unread.
    pub without_lengths: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Arrivals {
    pub load: Load,
    /// The Unix time of the first row, if the file has dates.
    pub start: Option<f64>,
    /// The mean of the jobs' lengths, if the file has them.
    pub job_length: Option<f64>,
    /// How the file was understood, for its owner to check.
    pub reading: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ArrivalsError {
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    #[error("{0}")]
    File(String),
    #[error("line {line}: {fault}")]
    Line { line: usize, fault: String },
}

struct Entry {
    at: f64,
    count: f64,
    length: Option<f64>,
}

/// Reads a file as a database or a spreadsheet saves it. What could mean two things is refused.
pub fn read(file: impl Read, columns: &Columns) -> Result<Arrivals, ArrivalsError> {
    let mut bytes = Vec::new();
    if file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(too_large(format!("{} MiB", LARGEST_FILE >> 20)));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let table = Table::find(&text, columns)?;

    // One cell such as 31/01 or 1.5 settles how all the others of its column are meant.
    let mut times = Times::new(table.time_unit);
    let (mut counts, mut lengths) = (Numbers::new(Expect::Whole), Numbers::new(Expect::Fractions));
    let mut rows = 0;
    table.each_row(|row| {
        times.learn(&row.time);
        row.count.inspect(|cell| counts.learn(cell));
        row.length.inspect(|cell| lengths.learn(cell));
        rows += 1;
        Ok(())
    })?;
    if rows > MOST_ROWS {
        return Err(too_large(format!("{MOST_ROWS} rows")));
    }
    times.check().map_err(ArrivalsError::File)?;

    let (mut entries, mut resolution, mut dated) = (Vec::with_capacity(rows), f64::INFINITY, false);
    table.each_row(|Row { time, count, length }| {
        let moment: Moment = times.read(&time)?;
        (resolution, dated) = (resolution.min(moment.resolution), dated || moment.dated);
        let count = count.map_or(Ok(1.0), |cell| counts.read(cell, "count"))?;
        let length = length.map(|cell| lengths.read(cell, "job length")).transpose()?;
        entries.push(Entry { at: moment.at, count, length: length.map(|length| length * table.length_unit) });
        Ok(())
    })?;
    entries.sort_by(|one, other| one.at.total_cmp(&other.at));
    let Some(first) = entries.first().map(|entry| entry.at) else {
        return Err(ArrivalsError::File("it has no rows of data".into()));
    };
    entries.iter_mut().for_each(|entry| entry.at -= first);

    let (load, reading) = match table.has_counts() {
        true => by_interval(&entries)?,
        false => by_job(&entries, resolution, table.stray_numbers.as_deref())?,
    };
    let total_length: Option<f64> = entries.iter().map(|entry| entry.length).sum();
    let job_length = total_length.map(|total| total / entries.len() as f64);
    Ok(Arrivals { load, start: dated.then_some(first), job_length, reading })
}

fn too_large(limit: String) -> ArrivalsError {
    ArrivalsError::File(format!("it has more than {limit}: sum it into counts per minute, or take a shorter period"))
}

/// A job is placed at random within what its time leaves open, or all of a second's jobs would come at once.
fn by_job(entries: &[Entry], resolution: f64, stray_numbers: Option<&str>) -> Result<(Load, String), ArrivalsError> {
    if let Some(name) = stray_numbers.filter(|_| grid(&gaps(entries)).is_some()) {
        return Err(ArrivalsError::File(format!(
            "its rows are evenly spaced, so `{name}` may be a count: pass --count-column \"{name}\", or \
             --count-column none if each row is one job"
        )));
    }
    if resolution > 3600.0 {
        return Err(ArrivalsError::File("its dates have no time of day: save them as 2027-01-31 14:05:00".into()));
    }
    let end = entries.last().map_or(0.0, |entry| entry.at) + resolution.max(1.0);
    let load = entries.iter().fold(Load::none(end), |load, entry| {
        let load = load.spread(entry.at, entry.at + resolution, 1.0);
        match entry.length {
            Some(length) => load.lasting(length),
            None => load,
        }
    });
    Ok((load, "one job a row".into()))
}

/// Each row counts the interval that it starts. Rows of one time add up, and an interval without a row is empty.
fn by_interval(entries: &[Entry]) -> Result<(Load, String), ArrivalsError> {
    let mut gaps = gaps(entries);
    gaps.retain(|&gap| gap > 0.0);
    gaps.sort_by(f64::total_cmp);
    let Some(interval) = grid(&gaps).or(gaps.get(gaps.len() / 2).copied()) else {
        return Err(ArrivalsError::File("counts need at least two different times, to show their interval".into()));
    };
    let end = entries.last().map_or(0.0, |entry| entry.at) + interval;
    let load = entries.iter().fold(Load::none(end), |load, row| load.spread(row.at, row.at + interval, row.count));
    Ok((load, format!("counts per {}", crate::words::duration(interval))))
}

fn gaps(entries: &[Entry]) -> Vec<f64> {
    entries.windows(2).map(|pair| pair[1].at - pair[0].at).collect()
}

/// The shortest gap, if it is a second or more and all the others are multiples of it.
fn grid(gaps: &[f64]) -> Option<f64> {
    let shortest = gaps.iter().copied().reduce(f64::min).filter(|&gap| gap >= 1.0)?;
    gaps.iter().all(|gap| gap % shortest == 0.0).then_some(shortest)
}

/// A cell, short and harmless enough to quote in a message.
fn quoted(cell: &str) -> String {
    let shown = cell.chars().take(40).map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c });
    if cell.is_empty() { "an empty cell".into() } else { format!("`{}`", shown.collect::<String>()) }
}
