//! Standard output, for people and for pipes.

use std::fmt::Arguments;
use std::io::{ErrorKind, Write};

/// Prints a line like `println!`, but ends the program quietly when nobody reads any more.
#[macro_export]
macro_rules! say {
    () => { $crate::say!("") };
    ($($argument:tt)*) => { $crate::output::line(format_args!($($argument)*)) };
}

/// Colours are dropped where the output is not a terminal, or `NO_COLOR` is set.
pub fn line(text: Arguments) {
    if let Err(error) = writeln!(anstream::stdout().lock(), "{text}") {
        stop(&error);
    }
}

/// Ends the program because its output failed. A closed pipe is the reader's choice, and no fault.
pub fn stop(error: &std::io::Error) -> ! {
    if error.kind() == ErrorKind::BrokenPipe {
        std::process::exit(0);
    }
    let _ = writeln!(std::io::stderr(), "error: cannot write the output: {error}");
    std::process::exit(1)
}

/// Text from outside, such as a queue's name, without the control characters that a terminal would obey.
pub fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// A table without borders.
pub fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| plain(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A length of time, in the unit that suits it.
pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        ..120.0 => format!("{} s", (seconds * 10.0).round() / 10.0),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// A Unix time in this machine's time zone.
pub fn time(at: f64) -> String {
    let moment = jiff::Timestamp::from_second(at as i64).unwrap_or_default();
    moment.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T %Z").to_string()
}
