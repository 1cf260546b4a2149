//! Changes of count that somebody else made.

use crate::{Hold, Situation};
use serde::{Deserialize, Serialize};

/// Someone who raises a count knows something that the signals do not show yet.
const RISE_HOLDS_FOR: f64 = 15.0 * 60.0;
/// One change is a person; this many within the window is another controller.
const CONTESTED_AFTER: usize = 3;
const CONTEST_WINDOW: f64 = 3600.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outside {
    /// The count of the last rise, and when it stops being a floor.
    rise: Option<(u32, f64)>,
    /// The count to go back to after a fall.
    restore: Option<u32>,
    maintenance: bool,
    /// When the newest changes were seen, oldest first.
    recent: Vec<f64>,
}

impl Outside {
    /// `wanted_before` is the previous step's target: a fall is not undone further than that.
    pub fn observe(&mut self, now: &Situation, wanted_before: u32) {
        if let Some(from) = now.changed_from.filter(|_| now.hosted && !now.deploying) {
            self.recent.push(now.at);
            self.rise = (now.replicas > from).then_some((now.replicas, now.at + RISE_HOLDS_FOR));
            self.maintenance = now.replicas == 0;
            self.restore = (now.replicas < from).then_some(from.min(wanted_before));
        }
        self.maintenance &= now.replicas == 0 && now.min > 0 && now.pin.is_none();
        self.rise.take_if(|(_, until)| now.at >= *until);
        self.restore.take_if(|count| now.replicas >= (*count).min(now.max) || now.paused || self.maintenance);
        self.recent.retain(|at| now.at - at < CONTEST_WINDOW);
        self.recent.drain(..self.recent.len().saturating_sub(CONTESTED_AFTER));
    }

    pub fn floor(&self, now: &Situation) -> Option<(u32, Hold)> {
        let rise = self.rise.map(|(count, until)| {
            let floor = count.min(now.max);
            (floor, Hold::OutsideRise { floor, remaining: until - now.at })
        });
        let fall = self.restore.map(|count| count.min(now.max));
        rise.or(fall.map(|restored| (restored, Hold::OutsideFall { restored })))
    }

    pub fn times(&mut self) -> impl Iterator<Item = &mut f64> {
        self.rise.iter_mut().map(|(_, until)| until).chain(&mut self.recent)
    }

    pub fn in_maintenance(&self) -> bool {
        self.maintenance
    }

    pub fn is_contested(&self) -> bool {
        self.recent.len() >= CONTESTED_AFTER
    }
}
