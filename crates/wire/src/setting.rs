//! Value types that the configuration of every crate shares.

use jiff::{SignedDuration, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

/// A length of time with its unit, such as `250ms`, `1m30s` or `2 hours`. It is never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(pub std::time::Duration);

/// Text that is not a [`Duration`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("the duration {0} has no unit: write \"{0}s\" for seconds or \"{0}ms\" for milliseconds")]
    NoUnit(String),
    #[error("`{0}` is not a duration: write one like \"250ms\", \"30s\", \"1m30s\" or \"2h\"")]
    Malformed(String),
    #[error("the duration `{0}` is negative")]
    Negative(String),
    #[error("the duration `{0}` is longer than ten years")]
    TooLong(String),
}

impl Duration {
    /// Far beyond any use, and far below what overflows a clock.
    const LONGEST: Self = Self::from_secs(10 * 366 * 86_400);

    pub const fn from_secs(seconds: u64) -> Self {
        Self(std::time::Duration::from_secs(seconds))
    }

    pub const fn from_millis(milliseconds: u64) -> Self {
        Self(std::time::Duration::from_millis(milliseconds))
    }

    pub fn seconds(self) -> f64 {
        self.0.as_secs_f64()
    }
}

impl FromStr for Duration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        let text = text.trim();
        if let Some(number) = text.parse::<f64>().ok().filter(|number| number.is_finite()) {
            return if number == 0.0 { Ok(Self::default()) } else { Err(DurationError::NoUnit(text.into())) };
        }
        let signed = (text.to_ascii_lowercase().parse::<jiff::Span>())
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .map_err(|_| DurationError::Malformed(text.into()))?;
        let duration = signed.try_into().map(Self).map_err(|_| DurationError::Negative(text.into()))?;
        if duration > Self::LONGEST { Err(DurationError::TooLong(text.into())) } else { Ok(duration) }
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX))
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DurationVisitor)
    }
}

/// Takes numbers too, only to say that their unit is missing.
struct DurationVisitor;

impl de::Visitor<'_> for DurationVisitor {
    type Value = Duration;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a duration such as \"30s\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Duration, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Duration, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Duration, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Duration, E> {
        self.visit_str(&number.to_string())
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "examples": ["250ms", "30s", "1m30s", "2h"]})
    }
}

/// A token, or a URL that may hold a password. It cannot be printed or serialised by accident.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(transparent)]
pub struct Secret(#[schemars(with = "String")] SecretString);

impl Secret {
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// `text` without this secret and, if this is a URL, without its password.
    pub fn scrub(&self, text: &str) -> String {
        let parts = [Some(self.expose()), self.url_password()];
        let parts = parts.into_iter().flatten().filter(|part| !part.is_empty());
        parts.fold(text.to_owned(), |text, part| text.replace(part, "[redacted]"))
    }

    fn url_password(&self) -> Option<&str> {
        let (credentials, _host) = self.expose().split_once("://")?.1.rsplit_once('@')?;
        Some(credentials.split_once(':')?.1)
    }
}

impl<T: AsRef<str>> From<T> for Secret {
    /// Pasted and mounted secrets often end in a newline, which is never part of them.
    fn from(text: T) -> Self {
        Self(text.as_ref().trim().into())
    }
}

impl PartialEq for Secret {
    /// For comparing settings. It is not constant-time, so never check a credential with it.
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl Eq for Secret {}

impl std::hash::Hash for Secret {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.expose().hash(state);
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn durations_parse_as_people_write_them() {
        let cases = [("250ms", 250), ("1m30s", 90_000), ("1.5h", 5_400_000), ("1d", 86_400_000), ("0", 0)];
        for (text, ms) in cases.into_iter().chain([(" 2 Minutes ", 120_000), ("300000ms", 300_000), ("0.25s", 250)]) {
            assert_eq!(text.parse(), Ok(Duration::from_millis(ms)), "{text}");
        }
    }

    #[test]
    fn a_bad_duration_names_its_fault() {
        assert_eq!("30".parse::<Duration>(), Err(DurationError::NoUnit("30".into())));
        assert_eq!("-5s".parse::<Duration>(), Err(DurationError::Negative("-5s".into())));
        assert_eq!("soon".parse::<Duration>(), Err(DurationError::Malformed("soon".into())));
        assert_eq!("9000d".parse::<Duration>(), Err(DurationError::TooLong("9000d".into())));
    }

    #[test]
    fn a_secret_is_scrubbed_whole_and_by_its_password() {
        let url = Secret::from("redis://app:hunter2@cache:6379\n");
        assert_eq!(url.scrub("redis://app:hunter2@cache:6379 refused hunter2"), "[redacted] refused [redacted]");
        assert!(!format!("{url:?}").contains("hunter2"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_is_refused_or_prints_back_to_itself(text in "[0-9]{0,20}[.,]?[0-9]{0,3} ?[a-zA-Z]{0,2}[0-9ms]{0,4}|.*") {
            if let Ok(duration) = text.parse::<Duration>() {
                prop_assert_eq!(duration.to_string().parse(), Ok(duration));
            }
        }
    }
}
