//! The protocols of `rails_autoscale_agent` (v2) and of the Judoscale adapters (v3).

pub mod v2;
pub mod v3;

use serde::{Deserialize, Serialize};

pub const REGISTRATIONS: &str = "/registrations";
pub const EXCEPTIONS: &str = "/exceptions";

/// More rows than a real agent fits into the largest body.
pub const MOST_ROWS: usize = 1_000_000;

/// Why a whole body was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the body is malformed: {0}")]
    Malformed(String),
    #[error("the report has more than {limit} {of}")]
    TooLarge { limit: usize, of: &'static str },
}

impl From<serde_json::Error> for Error {
    /// The parser's own message would quote the body.
    fn from(error: serde_json::Error) -> Self {
        let problem = if error.is_data() { "a field is missing or has the wrong type" } else { "it is not valid JSON" };
        Self::Malformed(problem.into())
    }
}

/// One measurement. Readers give `None` in place of a row that makes no sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    /// Unix seconds, by the sender's clock.
    pub time: i64,
    pub value: i64,
    pub metric: Metric,
    /// `None` for a web metric.
    pub queue: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// Milliseconds that a request, or a queue's oldest job, waited.
    QueueTime,
    /// Milliseconds that a request spent in the application.
    AppTime,
    /// The percentage of the time with at least one request in flight.
    Utilization,
    /// Jobs waiting.
    QueueDepth,
    /// Jobs running, across the fleet.
    Busy,
    /// One that tidegate has no use for.
    Other,
}

impl Metric {
    #[inline]
    fn from_id(id: &[u8]) -> Self {
        match id {
            b"qt" | b"queue_time" | b"" => Self::QueueTime,
            b"at" => Self::AppTime,
            b"up" => Self::Utilization,
            b"qd" => Self::QueueDepth,
            b"busy" => Self::Busy,
            _ => Self::Other,
        }
    }

    fn id(self) -> &'static str {
        match self {
            Self::QueueTime => "qt",
            Self::AppTime => "at",
            Self::Utilization => "up",
            Self::QueueDepth => "qd",
            Self::Busy => "busy",
            Self::Other => "other",
        }
    }
}

/// The body of a registration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub registration: Process,
}

/// What a v2 agent says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub dyno: Option<String>,
    pub pid: Option<u32>,
    pub ruby_version: Option<String>,
    pub rails_version: Option<String>,
    pub gem_version: Option<String>,
    /// Names with commas between them.
    pub worker_adapters: Option<String>,
}

/// Something that went wrong in a v2 agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exception {
    pub message: String,
    pub backtrace: Option<String>,
}

fn check_row_count(rows: usize) -> Result<(), Error> {
    if rows > MOST_ROWS { Err(Error::TooLarge { limit: MOST_ROWS, of: "rows" }) } else { Ok(()) }
}

/// A number in any spelling, without its decimals.
fn lenient_number(text: &str) -> Option<i64> {
    let text = text.trim();
    text.parse().ok().or_else(|| text.parse::<f64>().ok().filter(|number| number.is_finite()).map(|n| n as i64))
}

/// A plain whole number that `text` starts with, and what follows its comma.
#[inline]
fn plain_field(text: &[u8]) -> Option<(i64, &[u8])> {
    let (number, rest) = crate::digits::leading(text)?;
    Some((number.try_into().ok()?, rest.strip_prefix(b",")?))
}
