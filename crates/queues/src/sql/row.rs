//! A row as text, which is the one form that all three databases give for every type.

use crate::{Error, time};
use jiff::tz::TimeZone;
use std::str::FromStr;
use std::sync::Arc;

pub struct Row {
    pub(super) columns: Arc<[String]>,
    pub(super) cells: Vec<Option<String>>,
    /// The zone of times that name none.
    pub(super) zone: TimeZone,
}

impl Row {
    pub fn cells(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.columns.iter().map(String::as_str).zip(self.cells.iter().map(Option::as_deref))
    }

    pub fn text(&self, column: &str) -> Option<&str> {
        self.cells().find(|(name, _)| *name == column)?.1
    }

    /// Jobs that have no queue go by the empty name.
    pub fn queue(&self) -> &str {
        self.text("queue").unwrap_or_default()
    }

    pub fn number<T: FromStr>(&self, column: &str) -> Result<T, Error> {
        let number = self.text(column).and_then(|text| text.parse().ok());
        number.ok_or_else(|| Error(format!("the database gave no number for `{column}`")))
    }

    pub fn time(&self, column: &str) -> Result<Option<f64>, Error> {
        // PostgreSQL's `infinity` parks a job for good.
        let Some(text) = self.text(column).filter(|text| !text.ends_with("infinity")) else { return Ok(None) };
        time::parse(text, &self.zone).map(Some).ok_or_else(|| Error(format!("the database gave {text:?} as a time")))
    }
}
