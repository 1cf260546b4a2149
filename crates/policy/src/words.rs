//! Numbers as an operator wants to read them.

use std::fmt;

/// A figure to two or three significant digits.
pub struct Figure(pub f64);

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = match self.0 {
            10.0.. => 1.0,
            1.0.. => 10.0,
            0.1.. => 100.0,
            _ => 1000.0,
        };
        write!(f, "{}", (self.0 * scale).round() / scale)
    }
}

/// Seconds, in the unit that suits them.
pub struct Time(pub f64);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            7200.0.. => write!(f, "{} h", Figure(self.0 / 3600.0)),
            120.0.. => write!(f, "{} min", Figure(self.0 / 60.0)),
            0.0001..0.9995 => write!(f, "{} ms", Figure(self.0 * 1000.0)),
            seconds => write!(f, "{} s", Figure(seconds)),
        }
    }
}

/// A share from 0 to 1, as a percentage.
pub struct Percent(pub f64);

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", Figure(100.0 * self.0))
    }
}

/// A count with its noun.
pub struct Replicas(pub u32);

impl fmt::Display for Replicas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, if self.0 == 1 { "replica" } else { "replicas" })
    }
}

/// A queue, by whichever of its depth and its oldest job's age are known.
pub struct Queue(pub Option<f64>, pub Option<f64>);

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(Some(0.0), _) | Self(None, Some(0.0)) => f.write_str("nothing waiting"),
            Self(Some(waiting), Some(age)) => write!(f, "{waiting} waiting, the oldest for {}", Time(age)),
            Self(Some(waiting), None) => write!(f, "{waiting} waiting"),
            Self(None, Some(age)) => write!(f, "a queue time of {}", Time(age)),
            Self(None, None) => f.write_str("no queue time"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_get_the_unit_that_suits_them() {
        let times = [0.0, 0.0042, 0.25, 0.9999, 8.46, 41.3, 300.0, 86_400.0].map(|seconds| Time(seconds).to_string());
        assert_eq!(times, ["0 s", "4.2 ms", "250 ms", "1 s", "8.5 s", "41 s", "5 min", "24 h"]);
    }
}
