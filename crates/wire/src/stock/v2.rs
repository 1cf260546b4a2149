//! Lines of `time,value,queue,metric`. Nothing is quoted, so a queue's name may hold commas.

use super::{Error, Metric, Row, check_row_count, lenient_number, plain_field};
use std::fmt::Write;

pub const SUFFIX: &str = "/v2/reports";

/// Hands each row to `visit`. A body is malformed only if none of its lines even starts like a row.
pub fn read(body: &[u8], mut visit: impl FnMut(Option<Row>)) -> Result<(), Error> {
    let (mut rest, mut rows, mut recognised) = (body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body), 0, false);
    while !rest.is_empty() {
        if let Some((row, after)) = plain_request(rest) {
            visit(Some(row));
            (rest, recognised) = (after, true);
        } else {
            let (line, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n').unwrap_or(rest.len()));
            rest = after.trim_ascii_start();
            if line.trim_ascii().is_empty() {
                continue;
            }
            recognised |= plain_field(line).is_some();
            let line = String::from_utf8_lossy(line);
            let row = any_row(line.trim_end_matches('\r'));
            recognised |= row.is_some();
            visit(row);
        }
        rows += 1;
        check_row_count(rows)?;
    }
    if rows > 0 && !recognised {
        return Err(Error::Malformed("expected lines of time,value,queue,metric".into()));
    }
    Ok(())
}

/// Nearly every row is a request's queue time.
#[inline]
fn plain_request(text: &[u8]) -> Option<(Row<'static>, &[u8])> {
    let (time, rest) = plain_field(text)?;
    let (value, rest) = plain_field(rest)?;
    Some((Row { time, value, metric: Metric::QueueTime, queue: None }, rest.strip_prefix(b",\n")?))
}

fn any_row(line: &str) -> Option<Row<'_>> {
    let mut fields = line.splitn(3, ',');
    let (time, value) = (lenient_number(fields.next()?)?, lenient_number(fields.next()?)?);
    let rest = fields.next().unwrap_or_default();
    let (queue, id) = rest.rsplit_once(',').unwrap_or((rest, ""));
    Some(Row {
        time,
        value,
        metric: Metric::from_id(id.as_bytes()),
        queue: Some(queue).filter(|name| !name.is_empty()),
    })
}

/// The body for `rows`. A line break in a queue's name becomes a space, since the format cannot escape it.
pub fn write<'a>(rows: impl IntoIterator<Item = Row<'a>>) -> String {
    rows.into_iter().fold(String::new(), |mut body, Row { time, value, metric, queue }| {
        let id = if queue.is_none() && metric == Metric::QueueTime { "" } else { metric.id() };
        let _ = writeln!(body, "{time},{value},{},{id}", queue.unwrap_or_default().replace(['\r', '\n'], " "));
        body
    })
}
