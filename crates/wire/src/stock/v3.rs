//! A JSON object whose `metrics` are rows of `[time, value, id, queue]`.
//!
//! A busy process sends megabytes of near-identical rows, so those are scanned in place. Everything else is left to
//! `serde_json`, one value at a time, which lets a row of the wrong shape be skipped.

use super::{Error, Metric, Row, check_row_count, lenient_number, plain_field};
use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::BTreeMap;

pub const SUFFIX: &str = "/v3/reports";

/// How deep arrays and objects may nest.
pub const DEEPEST: usize = 64;

/// Real agents describe their adapters in a few hundred bytes.
const LONGEST_ADAPTERS: usize = 16 * 1024;

/// All of a report but its rows. A field of the wrong type is read as absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Header {
    pub container: String,
    pub pid: Option<u32>,
    pub config: Config,
    pub adapters: BTreeMap<String, Adapter>,
    /// Written by our agent and never read: it keeps two reports of one second from looking like copies.
    pub seq: u64,
    /// Whether there was a list of rows, even an empty one.
    #[serde(skip)]
    pub has_metrics: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub report_interval_seconds: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Adapter {
    pub adapter_version: Option<String>,
    #[serde(alias = "language_version", alias = "framework_version", alias = "platform_version")]
    pub runtime_version: Option<String>,
}

/// Hands each row to `visit`, and gives the rest of the report.
pub fn read(body: &[u8], mut visit: impl FnMut(Option<Row>)) -> Result<Header, Error> {
    let (mut json, mut header) = (Json(body), Header::default());
    if body.trim_ascii().is_empty() {
        return Ok(header);
    }
    json.each(b'{', b'}', |json| {
        let Text(key) = json.value()?;
        json.expect(b':')?;
        if key == "metrics" {
            header.has_metrics = read_rows(json, &mut visit)?;
            return Ok(());
        }
        let value = json.raw()?;
        match &*key {
            "container" => header.container = lenient(value).unwrap_or(std::mem::take(&mut header.container)),
            "dyno" if header.container.is_empty() => header.container = lenient(value).unwrap_or_default(),
            "pid" => header.pid = value.trim_matches('"').parse().ok(),
            "config" => header.config = lenient(value).unwrap_or_default(),
            "adapters" if value.len() <= LONGEST_ADAPTERS => header.adapters = lenient(value).unwrap_or_default(),
            _ => {}
        }
        Ok(())
    })?;
    if json.0.trim_ascii().is_empty() { Ok(header) } else { Err(Error::Malformed("text follows the JSON".into())) }
}

/// The body for `header` and `rows`.
pub fn write<'a>(header: &Header, rows: impl IntoIterator<Item = Row<'a>>) -> String {
    #[derive(Serialize)]
    struct Body<'a> {
        #[serde(flatten)]
        header: &'a Header,
        metrics: Vec<(i64, i64, &'a str, Option<&'a str>)>,
    }
    let metrics = rows.into_iter().map(|row| (row.time, row.value, row.metric.id(), row.queue)).collect();
    serde_json::to_string(&Body { header, metrics }).expect("maps with text keys")
}

/// Whether there was a list, rather than `null`.
fn read_rows(json: &mut Json, visit: &mut impl FnMut(Option<Row>)) -> Result<bool, Error> {
    if json.0.trim_ascii_start().starts_with(b"n") {
        return json.value().map(|()| false);
    }
    let mut rows = 0;
    json.each(b'[', b']', |json| {
        if let Some((row, rest)) = plain_web_row(json.0) {
            json.0 = rest;
            visit(Some(row));
        } else {
            let fields = Some(json.raw()?).filter(|row| row.starts_with('[')).and_then(lenient::<Fields>);
            visit(fields.as_ref().and_then(Fields::row));
        }
        rows += 1;
        check_row_count(rows)
    })?;
    Ok(true)
}

/// A web row as the agents write it: Python with a space after each comma, Java without the `null`.
#[inline]
fn plain_web_row(text: &[u8]) -> Option<(Row<'static>, &[u8])> {
    #[inline]
    fn unspaced(text: &[u8]) -> &[u8] {
        text.strip_prefix(b" ").unwrap_or(text)
    }
    let (time, rest) = plain_field(unspaced(text).strip_prefix(b"[")?)?;
    let (value, rest) = plain_field(unspaced(rest))?;
    let [b'"', first @ b'a'..=b'z', second @ b'a'..=b'z', b'"', rest @ ..] = unspaced(rest) else { return None };
    let rest =
        rest.strip_prefix(b",null]").or_else(|| rest.strip_prefix(b", null]")).or_else(|| rest.strip_prefix(b"]"))?;
    Some((Row { time, value, metric: Metric::from_id(&[*first, *second]), queue: None }, rest))
}

fn lenient<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    serde_json::from_str(json).ok()
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// A row of any length.
struct Fields<'a> {
    time: Option<&'a RawValue>,
    value: Option<&'a RawValue>,
    id: Option<Text<'a>>,
    queue: Option<Text<'a>>,
}

impl Fields<'_> {
    fn row(&self) -> Option<Row<'_>> {
        Some(Row {
            time: lenient_number(self.time?.get())?,
            value: lenient_number(self.value?.get())?,
            metric: Metric::from_id(self.id.as_ref()?.0.as_bytes()),
            queue: self.queue.as_ref().map(|name| &*name.0),
        })
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'de> de::Visitor<'de> for FieldsVisitor {
    type Value = Fields<'de>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a row")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut row: A) -> Result<Fields<'de>, A::Error> {
        let (time, value, id) = (row.next_element()?, row.next_element()?, row.next_element()?);
        let queue = row.next_element::<Option<Text>>()?.flatten();
        while row.next_element::<IgnoredAny>()?.is_some() {}
        Ok(Fields { time, value, id, queue })
    }
}

/// The part of a body that is still unread.
struct Json<'a>(&'a [u8]);

impl<'a> Json<'a> {
    #[inline]
    fn eat(&mut self, token: u8) -> bool {
        let rest = self.0.trim_ascii_start().strip_prefix(&[token]);
        rest.inspect(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: u8) -> Result<(), Error> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(Error::Malformed(format!("expected `{}` in the JSON", token as char)))
        }
    }

    /// Calls `item` at each member of an array or object.
    #[inline]
    fn each(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        self.expect(open)?;
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                return self.expect(close);
            }
        }
    }

    fn value<T: Deserialize<'a>>(&mut self) -> Result<T, Error> {
        let mut values = serde_json::Deserializer::from_slice(self.0).into_iter();
        let value = values.next().ok_or_else(|| Error::Malformed("the JSON ends early".into()))??;
        self.0 = &self.0[values.byte_offset()..];
        Ok(value)
    }

    /// The text of the next value.
    fn raw(&mut self) -> Result<&'a str, Error> {
        let text = self.value::<&RawValue>()?.get();
        check_depth(text.as_bytes()).map(|()| text)
    }
}

/// Refuses JSON that nests past [`DEEPEST`], which `serde_json` checks only in the values that it keeps.
pub fn check_depth(json: &[u8]) -> Result<(), Error> {
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, json.iter());
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) if depth == DEEPEST => {
                return Err(Error::Malformed(format!("the JSON nests more than {DEEPEST} deep")));
            }
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
