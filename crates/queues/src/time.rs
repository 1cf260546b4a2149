//! Times as stores write them, and times that a reader must keep because its store does not.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use std::collections::HashMap;
use std::hash::Hash;

/// Unix seconds from an ISO or SQL time. `zone` applies only if the text has no offset.
pub fn parse(text: &str, zone: &TimeZone) -> Option<f64> {
    let local = || zone.to_timestamp(text.parse::<DateTime>()?);
    let timestamp = text.parse::<Timestamp>().or_else(|_| local()).ok()?;
    Some(timestamp.as_microsecond() as f64 / 1e6)
}

pub fn parse_utc(text: impl AsRef<str>) -> Option<f64> {
    parse(text.as_ref(), &TimeZone::UTC)
}

/// Unix seconds from either unit. Sidekiq 8 writes milliseconds, and during an upgrade one list holds both.
pub fn seconds_or_milliseconds(time: f64) -> f64 {
    if time > 1e11 { time / 1000.0 } else { time }
}

/// When each key was first seen in an unbroken run of reads.
pub struct FirstSeen<K> {
    earlier: HashMap<K, f64>,
    current: HashMap<K, f64>,
}

impl<K> Default for FirstSeen<K> {
    fn default() -> Self {
        Self { earlier: HashMap::new(), current: HashMap::new() }
    }
}

impl<K: Eq + Hash> FirstSeen<K> {
    pub fn since(&mut self, key: K, now: f64) -> f64 {
        let since = self.earlier.get(&key).map_or(now, |since| since.min(now));
        self.current.insert(key, since);
        since
    }

    /// Forgets the keys that this read did not see.
    pub fn end_read(&mut self) {
        self.earlier = std::mem::take(&mut self.current);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_stores_spelling_of_a_time_is_understood() {
        let spellings = [
            "2027-01-04T19:00:04.5+00:00",
            "2027-01-04T19:00:04.500000Z",
            "2027-01-04 19:00:04.5+00",
            "2027-01-04 19:00:04.500000",
            "2027-01-04T14:00:04.5-05:00",
        ];
        for text in spellings {
            assert_eq!(parse_utc(text), Some(1_799_089_204.5), "{text}");
        }
        let paris = TimeZone::get("Europe/Paris").unwrap();
        assert_eq!(parse("2027-01-04 20:00:04.5", &paris), Some(1_799_089_204.5));
        assert_eq!(parse_utc("infinity"), None);
    }

    #[test]
    fn a_key_that_left_and_came_back_is_new() {
        let mut seen = FirstSeen::default();
        for (now, since) in [(10.0, 10.0), (11.0, 10.0)] {
            assert_eq!(seen.since("job", now), since);
            seen.end_read();
        }
        seen.end_read();
        assert_eq!(seen.since("job", 13.0), 13.0);
    }
}
