//! Two slow feedback loops, which price lateness and changes of count so that a day's totals come out right.

use serde::{Deserialize, Serialize};

/// The changes an hour to settle at, a little under one a minute.
const CHANGES_PER_HOUR: f64 = 56.0;
/// Each so many changes beyond that raise their price by a factor of e.
const CHANGES_PER_E: f64 = 18.0;
/// The changes that a quiet spell can save up.
const SAVED_CHANGES: f64 = 20.0;
/// At this price only an emergency changes the count.
const MOST_CHANGE_DEBT: f64 = 8.0;
/// Lateness in these first seconds comes from not knowing the service yet, and says nothing about its price.
const SETTLING: f64 = 1500.0;
/// In the first hours the memory of lateness is this share of the time so far, so that a short run comes out right too.
const YOUNG_MEMORY: f64 = 0.64;
/// The bounds of the debt. One spell of lateness, however bad, adds at most `WORST_SPELL`.
const MOST_CREDIT: f64 = 3.2;
const MOST_DEBT: f64 = 7.0;
const WORST_SPELL: f64 = 4.0;
/// Debt above this can be suspended, by one for each `PATIENCE` seconds since a spell added `RELAPSE`.
const LASTING_DEBT: f64 = 2.8;
const PATIENCE: f64 = 3000.0;
const RELAPSE: f64 = 0.4;
/// A surge is a record at this many times the last one. Records and relapses fade over this many seconds.
const NEW_RECORD: f64 = 1.5;
const GRUDGE: f64 = 259_200.0;
/// Each unit of debt lowers the aim by this share of the allowance, so that a bad morning is made good.
const AIM_CUT: f64 = 0.17;
/// The allowance that the costs were tuned for. A smaller one makes lateness dearer in proportion.
const TUNED_ALLOWANCE: f64 = 0.01;
/// Seconds without lateness that end a spell.
const SPELL_ENDS: f64 = 30.0;

/// One line's account of lateness. The default, with no memory, is a line that says nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lateness {
    pub arrived: f64,
    pub late: f64,
    /// The rule could not have its way: it was at `max`, under a ceiling, overruled, or in a deploy.
    pub excused: bool,
    /// The share of the allowance to aim for.
    pub aim: f64,
    /// The debt rises by one for each allowance of this many seconds that is spent beyond the aim.
    pub memory: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prices {
    age: f64,
    /// The logarithms of the two prices.
    late_debt: f64,
    change_debt: f64,
    /// The late jobs that make one unit of debt.
    unit: Option<f64>,
    /// What the present spell of lateness has added to the debt.
    spell_debt: f64,
    /// The rest of the spell is the aftermath of something that the rule could not help.
    spell_excused: bool,
    in_time_for: f64,
    /// Seconds since a serious spell, and how often one has come while debt was suspended.
    calm_for: f64,
    relapses: f64,
    /// The largest surge that relapses were forgiven for.
    forgiven: f64,
}

impl Prices {
    /// `allowance` is the share of work that may be late, and `usual_rate` the arrivals a second.
    pub fn observe_lateness(&mut self, elapsed: f64, seen: Lateness, allowance: f64, usual_rate: f64) {
        self.age += elapsed;
        let late = seen.late > allowance * seen.arrived;
        self.in_time_for = if late || seen.excused { 0.0 } else { self.in_time_for + elapsed };
        self.spell_excused |= seen.excused;
        if self.in_time_for > SPELL_ENDS {
            (self.spell_debt, self.spell_excused) = (0.0, false);
        }
        self.calm_for += elapsed;
        self.forgiven /= 1.0 + elapsed / GRUDGE;
        self.relapses /= 1.0 + elapsed / GRUDGE;
        if self.age < SETTLING || seen.memory == 0.0 || self.spell_excused && late {
            return;
        }
        let aim = allowance * (seen.aim - AIM_CUT * self.late_debt.max(0.0)).max(0.3);
        let maturing = (seen.memory / (YOUNG_MEMORY * (self.age + 3600.0))).max(1.0);
        let unit = (allowance * usual_rate * seen.memory / maturing).max(2.0);
        // The account is in jobs, so the debt shrinks as the service turns out busier or grows older.
        let rescaled = self.unit.replace(unit).map_or(1.0, |before| before / unit);
        let change = ((seen.late - aim * seen.arrived) / unit).min(WORST_SPELL * maturing - self.spell_debt);
        // A spell that never ends is no accident, so its limit wears off.
        self.spell_debt = (self.spell_debt + change - elapsed / seen.memory).max(0.0);
        self.late_debt = (self.late_debt * rescaled + change).clamp(-MOST_CREDIT, MOST_DEBT * maturing);
        if self.spell_debt > RELAPSE {
            self.relapses += f64::from(self.debt_in_force() < self.late_debt.min(MOST_DEBT));
            self.calm_for = 0.0;
        }
    }

    /// `interval` is the least time between changes that the platform can afford. We use half as many.
    pub fn observe_changes(&mut self, elapsed: f64, changed: bool, interval: f64) {
        let allowed = elapsed / (3600.0 / CHANGES_PER_HOUR).max(2.0 * interval);
        let debt = self.change_debt + (f64::from(changed) - allowed) / CHANGES_PER_E;
        self.change_debt = debt.clamp(-SAVED_CHANGES / CHANGES_PER_E, MOST_CHANGE_DEBT);
    }

    /// A `surge` that has turned out to recur will cause no more relapses. Only a new record counts.
    pub fn forgive(&mut self, surge: f64) {
        if surge > NEW_RECORD * self.forgiven {
            (self.relapses, self.forgiven) = (0.0, surge);
        }
    }

    /// A high debt takes a day to repay, which is too long to run spare replicas for a cause that has gone. So it is
    /// suspended bit by bit while all is calm. A relapse brings it back, and makes the next suspension slower.
    fn debt_in_force(&self) -> f64 {
        let patience = PATIENCE * 8.0_f64.powi(self.relapses.min(3.0).round() as i32);
        let suspended = (self.calm_for / patience - 1.0).max(0.0);
        (self.late_debt.min(MOST_DEBT) - suspended).max(self.late_debt.min(LASTING_DEBT))
    }

    /// How much dearer than usual lateness is.
    pub fn strictness(&self, allowance: f64) -> f64 {
        libm::exp(self.debt_in_force()) * TUNED_ALLOWANCE / allowance
    }

    /// How much dearer than usual a change is.
    pub fn reluctance(&self) -> f64 {
        libm::exp(self.change_debt.max(0.0))
    }

    /// Zero while the promise is kept, and up to one as it is missed again and again.
    pub fn worry(&self) -> f64 {
        ((self.debt_in_force() - WORST_SPELL) / (MOST_DEBT - WORST_SPELL)).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Passes `seconds` at ten jobs a second, of which `share` are late.
    fn pass(prices: &mut Prices, seconds: u32, share: f64, excused: bool) {
        for _ in 0..seconds {
            prices.observe_lateness(
                1.0,
                Lateness { arrived: 10.0, late: 10.0 * share, excused, aim: 0.7, memory: 9000.0 },
                0.01,
                10.0,
            );
        }
    }

    fn settled() -> Prices {
        let mut prices = Prices::default();
        pass(&mut prices, 20_000, 0.007, false);
        prices
    }

    #[test]
    fn lateness_grows_dear_above_the_aim_and_cheap_below_it() {
        let strictness = |share| {
            let mut prices = settled();
            pass(&mut prices, 7200, share, false);
            prices.strictness(0.01)
        };
        assert!(strictness(0.0) < 0.8 && (strictness(0.007) - 1.0).abs() < 0.01 && strictness(0.02) > 2.0);
    }

    #[test]
    fn hours_held_back_and_their_aftermath_cost_nothing() {
        let mut prices = settled();
        pass(&mut prices, 7200, 1.0, true);
        pass(&mut prices, 600, 1.0, false);
        assert!(prices.strictness(0.01) < 1.01);
    }

    #[test]
    fn changes_grow_dear_only_past_their_allowance() {
        let reluctance = |every: u32| {
            let mut prices = Prices::default();
            (0..3600).for_each(|second| prices.observe_changes(1.0, second % every == 1, 0.0));
            prices.reluctance()
        };
        assert!(reluctance(70) < 1.1 && reluctance(30) > 20.0);
    }
}
