//! Two slow feedback loops, which price lateness and changes of count so that a day's totals come out right.

use serde::{Deserialize, Serialize};

/// The changes an hour to settle at, a little under one a minute.
const CHANGES_PER_HOUR: f64 = 56.0;
/// Each so many changes beyond that raise their price by a factor of e.
const CHANGES_PER_E: f64 = 18.0;
/// The changes that a quiet spell can save up.
const SAVED_CHANGES: f64 = 20.0;
const MOST_CHANGE_DEBT: f64 = 8.0;
/// Lateness in these first seconds comes from not knowing the service yet, and says nothing about its price.
const SETTLING: f64 = 1200.0;
/// The debt rises by one for each allowance of this many seconds that is spent beyond the aim.
const LATE_MEMORY: f64 = 9000.0;
/// The bounds of the debt. One spell of lateness, however bad, adds at most `WORST_SPELL`.
const MOST_CREDIT: f64 = 3.0;
const MOST_DEBT: f64 = 6.0;
const WORST_SPELL: f64 = 3.5;
/// Each unit of debt lowers the aim by this share of the allowance, so that a bad morning is made good.
const AIM_CUT: f64 = 0.09;
/// The allowance that the costs were tuned for, and how the price of lateness scales with another.
const TUNED_ALLOWANCE: f64 = 0.01;
const ALLOWANCE_POWER: f64 = 0.7;
/// Seconds without lateness that end a spell.
const SPELL_ENDS: f64 = 30.0;

/// One line's account of lateness.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lateness {
    pub elapsed: f64,
    pub arrived: f64,
    pub late: f64,
    /// The rule could not have its way: it was at `max`, under a ceiling, overruled, or in a deploy.
    pub excused: bool,
    /// The usual arrivals a second.
    pub usual_rate: f64,
    /// The share of work that may be late, and the share of that to aim for.
    pub allowance: f64,
    pub aim: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prices {
    age: f64,
    /// The logarithms of the two prices.
    late_debt: f64,
    change_debt: f64,
    /// What the present spell of lateness has added to the debt.
    spell_debt: f64,
    /// The rest of the spell is the aftermath of something that the rule could not help.
    spell_excused: bool,
    in_time_for: f64,
}

impl Prices {
    pub fn observe_lateness(&mut self, seen: &Lateness) {
        self.age += seen.elapsed;
        let late = seen.late > seen.allowance * seen.arrived;
        self.in_time_for = if late || seen.excused { 0.0 } else { self.in_time_for + seen.elapsed };
        self.spell_excused |= seen.excused;
        if self.in_time_for > SPELL_ENDS {
            (self.spell_debt, self.spell_excused) = (0.0, false);
        }
        if self.age < SETTLING || self.spell_excused && late {
            return;
        }
        let aim = seen.allowance * (seen.aim - AIM_CUT * self.late_debt.max(0.0)).max(0.2);
        let unit = (seen.allowance * seen.usual_rate * LATE_MEMORY).max(2.0);
        let change = ((seen.late - aim * seen.arrived) / unit).min(WORST_SPELL - self.spell_debt);
        // A spell that never ends is no accident, so its limit wears off.
        self.spell_debt = (self.spell_debt + change - seen.elapsed / LATE_MEMORY).max(0.0);
        self.late_debt = (self.late_debt + change).clamp(-MOST_CREDIT, MOST_DEBT);
    }

    /// `interval` is the least time between changes that the platform can afford. We use half as many.
    pub fn observe_changes(&mut self, elapsed: f64, changed: bool, interval: f64) {
        let allowed = elapsed / (3600.0 / CHANGES_PER_HOUR).max(2.0 * interval);
        let debt = self.change_debt + (f64::from(changed) - allowed) / CHANGES_PER_E;
        self.change_debt = debt.clamp(-SAVED_CHANGES / CHANGES_PER_E, MOST_CHANGE_DEBT);
    }

    /// How much dearer than usual lateness is.
    pub fn strictness(&self, allowance: f64) -> f64 {
        libm::exp(self.late_debt) * libm::pow(TUNED_ALLOWANCE / allowance, ALLOWANCE_POWER)
    }

    /// How much dearer than usual a change is.
    pub fn reluctance(&self) -> f64 {
        libm::exp(self.change_debt.max(0.0))
    }

    /// Zero while the promise is kept, and up to one as it is missed again and again.
    pub fn worry(&self) -> f64 {
        ((self.late_debt - WORST_SPELL) / (MOST_DEBT - WORST_SPELL)).max(0.0)
    }
}
