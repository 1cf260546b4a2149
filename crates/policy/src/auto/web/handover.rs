//! Agents report at different moments, so while traffic moves between replicas the sum of their rates is off.
//!
//! Believed, the error would undo each change of count: a removed replica's last report adds to what the others have
//! taken over, and a new replica's first report is missing from it.

use crate::line::Line;
use serde::{Deserialize, Serialize};

/// Seconds until every stock agent has reported a whole interval under the new count.
const SETTLING: f64 = 22.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    ready: u32,
    /// The throughput that was last believed.
    rate: Option<f64>,
    until: f64,
    has_shrunk: bool,
}

impl Handover {
    /// The throughput to believe. A rise is always believed while requests are late.
    pub fn throughput(&mut self, line: &Line, is_late: bool) -> Option<f64> {
        let before = std::mem::replace(&mut self.ready, line.ready);
        if before != line.ready {
            (self.until, self.has_shrunk) = (line.at + SETTLING, line.ready < before);
        }
        let held = self.rate.filter(|_| line.at < self.until && line.elapsed.is_some());
        self.rate = match (line.throughput, held) {
            (Some(_), Some(held)) if self.has_shrunk && !is_late => Some(held),
            (Some(reported), Some(held)) => Some(reported.max(held)),
            (reported, _) => reported,
        };
        self.rate
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_are_doubted_for_a_while_after_a_change_unless_they_bring_trouble() {
        let mut handover = Handover::default();
        let mut believed = |at: f64, ready: u32, reported: f64, is_late: bool| {
            let line = Line { at, elapsed: Some(10.0), ready, throughput: Some(reported), ..Line::default() };
            handover.throughput(&line, is_late).unwrap()
        };
        assert_eq!(believed(0.0, 3, 19.0, false), 19.0);
        assert_eq!([believed(30.0, 2, 24.0, false), believed(40.0, 2, 14.0, false)], [19.0, 19.0]);
        assert_eq!([believed(50.0, 2, 30.0, true), believed(60.0, 2, 18.0, false)], [30.0, 18.0]);
        assert_eq!([believed(70.0, 3, 12.0, false), believed(80.0, 3, 25.0, false)], [18.0, 25.0]);
    }
}
