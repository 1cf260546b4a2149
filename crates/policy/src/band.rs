//! The `band` rule: steps that keep the queue time between two marks, as Rails Autoscale has it.

use crate::line::Line;
use crate::{Invalid, Reason};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidegate_wire::setting::Duration;

/// Steps that keep the queue time between two marks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Band {
    /// Replicas are removed while the queue time stays below this.
    pub low: Duration,
    /// Replicas are added while the queue time is above this.
    pub high: Duration,
    /// The replicas added at a time.
    #[serde(default = "Band::default_step")]
    pub step: u32,
    /// The replicas removed at a time.
    #[serde(default = "Band::default_step")]
    pub down_step: u32,
    /// The least time from one step up to the next. Make it longer than a boot.
    #[serde(default = "Band::default_up_delay")]
    pub up_delay: Duration,
    /// How long the queue time must stay below `low` before each step down.
    #[serde(default = "Band::default_down_delay")]
    pub down_delay: Duration,
}

impl Band {
    /// The rule with the defaults of the configuration file.
    pub fn new(low: Duration, high: Duration) -> Self {
        let (step, up_delay, down_delay) = (Self::default_step(), Self::default_up_delay(), Self::default_down_delay());
        Self { low, high, step, down_step: step, up_delay, down_delay }
    }

    fn default_step() -> u32 {
        1
    }

    fn default_up_delay() -> Duration {
        Duration::from_secs(30)
    }

    fn default_down_delay() -> Duration {
        Duration::from_secs(300)
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(self.low > Duration::default(), "low", "must be above zero, or the count could never fall")?;
        Invalid::unless(self.low < self.high, "high", "must be above `low`")?;
        Invalid::unless(self.step > 0, "step", "must be at least 1")?;
        Invalid::unless(self.down_step > 0, "down_step", "must be at least 1")
    }
}

/// What the `band` rule remembers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BandHistory {
    count: Option<u32>,
    rose_at: Option<f64>,
    /// Since when the queue time has been below `low`, at this count.
    low_since: Option<f64>,
}

impl BandHistory {
    /// The delays run from changes that happened, so a target that is held up is simply asked for again.
    pub fn step(&mut self, rule: &Band, line: &Line, wait: f64) -> (u32, Reason) {
        let (now, current) = (line.at, line.replicas);
        let before = self.count.replace(current).unwrap_or(current);
        if current > before {
            self.rose_at = Some(now - line.elapsed.unwrap_or(0.0));
        }
        let (low, high) = (rule.low.seconds(), rule.high.seconds());
        if current != before || wait >= low || line.elapsed.is_none() {
            self.clear();
        }
        if wait > high {
            let delay = self.rose_at.map_or(0.0, |at| (at + rule.up_delay.seconds() - now).max(0.0));
            let wanted = if delay > 0.0 { current } else { current.saturating_add(rule.step) };
            (wanted, Reason::AboveBand { wait, high, step: rule.step, delay })
        } else if wait < low {
            let delay = (*self.low_since.get_or_insert(now) + rule.down_delay.seconds() - now).max(0.0);
            let wanted = if delay > 0.0 { current } else { current.saturating_sub(rule.down_step) };
            (wanted, Reason::BelowBand { wait, low, step: rule.down_step, delay })
        } else {
            (current, Reason::WithinBand { wait, low, high })
        }
    }

    /// The queue time is unknown, so it has not stayed low.
    pub fn clear(&mut self) {
        self.low_since = None;
    }
}
