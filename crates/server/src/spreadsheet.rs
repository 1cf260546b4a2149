//! CSV that a spreadsheet opens without running anything in it.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;

pub enum Cell {
    /// Empty when unknown.
    Number(Option<f64>),
    Text(String),
}

impl Cell {
    fn written(self) -> String {
        match self {
            Self::Number(number) => {
                number.map(|number| ((number * 1000.0).round() / 1000.0).to_string()).unwrap_or_default()
            }
            Self::Text(text) => as_text(&text),
        }
    }
}

/// Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after one, whatever the quoting.
fn as_text(text: &str) -> String {
    let is_formula =
        |part: &str| part.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(['=', '+', '-', '@']);
    let parts = text.split_inclusive([';', '\t', '\r', '\n']);
    parts.flat_map(|part| [if is_formula(part) { "'" } else { "" }, part]).collect()
}

/// A download whose rows each start with their time, in UTC.
pub fn csv<const COLUMNS: usize>(
    name: &str,
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = (f64, [Cell; COLUMNS])>,
) -> Response {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut write =
        |first: String, rest: [String; COLUMNS]| writer.write_record([first].into_iter().chain(rest)).expect("memory");
    write("time".into(), header.map(str::to_owned));
    for (at, cells) in rows {
        write(Timestamp::from_second(at as i64).unwrap_or_default().to_string(), cells.map(Cell::written));
    }
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    (headers, writer.into_inner().expect("memory")).into_response()
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn no_cell_can_start_a_formula() {
        assert_eq!(["=1+1", " @SUM(A1)", "-2", "+2"].map(as_text), ["'=1+1", "' @SUM(A1)", "'-2", "'+2"]);
        assert_eq!(as_text("queue a;=cmd()\t\"=b\n+c"), "queue a;'=cmd()\t'\"=b\n'+c");
        assert_eq!(as_text("3 waiting; min is 1"), "3 waiting; min is 1");
    }
}
