//! Finds the events that recur, at any period.
//!
//! Keeping events rather than a profile of the day times them to the second, in little memory, and lets several
//! schedules overlap.

use super::shifts::{Event, EventKind};
use serde::{Deserialize, Serialize};

const SHORTEST_PERIOD: f64 = 100.0;
const LONGEST_PERIOD: f64 = 25.0 * 3600.0;
/// People schedule by these, so one repeat at such a distance is as good as two at another.
const ROUND_PERIODS: [f64; 5] = [600.0, 900.0, 1800.0, 3600.0, 86_400.0];
/// Events that no habit explains are kept for three of the longest periods, or until larger ones push them out.
const MOST_EVENTS: usize = 48;
const MOST_HABITS: usize = 12;
/// Events are alike when their sizes are within this factor.
const ALIKE: f64 = 2.5;
/// A pattern is believed when chance would give it less often than this.
const COINCIDENCE: f64 = 0.06;
/// Seconds that a scheduler may be off by, besides the time between our measurements.
const PUNCTUALITY: f64 = 8.0;
/// A habit survives this many misses in a row, such as a weekend, once it is well established.
const MOST_MISSES: u32 = 2;

/// The occurrences that a habit's timing and size are averaged over.
const TIMED_OVER: f64 = 10.0;
const SIZED_OVER: f64 = 6.0;
/// A thin rise is noticed late, so one within this share of a habit's length, and these seconds, is still that habit's.
const OVERLAP: f64 = 0.4;
const MOST_OVERLAP: f64 = 120.0;

/// A surge that cannot be seen shrinks by this share each time, and is dropped after so many times: fewer if it
/// has seldom been seen.
const DOUBT: f64 = 0.02;
const MOST_ASSUMED: u32 = 20;
const ASSUMED_FOR_EACH_SEEN: u32 = 2;

/// An event that recurs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Habit {
    /// The next occurrence.
    pub next: Event,
    pub period: f64,
    /// The mean seconds by which it has been early or late.
    pub jitter: f64,
    /// Seconds from the expected time within which an event is this habit's.
    tolerance: f64,
    seen: u32,
    misses: u32,
    /// Occurrences in a row that were taken on trust.
    assumed: u32,
    /// When it last came as expected.
    pub came_at: Option<f64>,
}

impl Habit {
    /// After this time, the next occurrence is no longer waited for.
    pub fn expires(&self) -> f64 {
        self.next.at + self.tolerance + 2.0 * PUNCTUALITY
    }

    /// The weight of one occurrence in the means.
    fn gain(&self) -> f64 {
        1.0 / f64::from(self.seen).clamp(1.0, SIZED_OVER)
    }

    fn explains(&self, event: &Event) -> bool {
        let overlap = (OVERLAP * self.next.lasts.unwrap_or(0.0)).min(MOST_OVERLAP);
        let margin = (self.tolerance + 2.0 * self.jitter).max(overlap);
        alike(&self.next, event) && (event.at - self.next.at).abs() <= margin
    }

    fn is_trusted(&self) -> bool {
        self.assumed < self.seen.saturating_sub(1).saturating_mul(ASSUMED_FOR_EACH_SEEN).min(MOST_ASSUMED)
    }

    fn confirm(&mut self, event: &Event) {
        self.seen = self.seen.saturating_add(1);
        let (error, gain) = (event.at - self.next.at, self.gain());
        // The gains of a least-squares line through the latest occurrences.
        let points = f64::from(self.seen).min(TIMED_OVER);
        let (phase_gain, period_gain) =
            ((4.0 * points - 2.0) / (points * (points + 1.0)), 6.0 / (points * (points + 1.0)));
        self.period += error * period_gain / f64::from(self.misses + self.assumed + 1);
        self.jitter += (error.abs() - self.jitter) * gain;
        self.next.at += error * phase_gain + self.period;
        self.next.size += (event.size - self.next.size) * gain;
        self.next.level += (event.level - self.next.level) * gain;
        (self.misses, self.assumed, self.came_at) = (0, 0, Some(event.at));
    }

    fn revise(&mut self, first: &Event, whole: &Event) {
        if self.assumed > 0 {
            // It was taken on trust, and has now been seen to be there or not.
            if whole.lasts < first.lasts.map(|usual| usual / 3.0) {
                self.misses += 1;
                return;
            }
            (self.seen, self.misses, self.assumed) = (self.seen.saturating_add(1), 0, 0);
        }
        let (gain, next) = (self.gain(), &mut self.next);
        next.size = (next.size + (whole.size - first.size) * gain).max(0.0);
        next.level = (next.level + (whole.level - first.level) * gain).max(0.0);
        next.lasts = next.lasts.zip(whole.lasts).map(|(usual, now)| usual + (now - usual) * gain).or(whole.lasts);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Habits {
    /// Oldest first.
    unexplained: Vec<Event>,
    habits: Vec<Habit>,
}

impl Habits {
    /// Takes in an event that was timed to within `blur` seconds, and returns the habit that expected it.
    pub fn observe(&mut self, event: Event, blur: f64) -> Option<Habit> {
        // Two habits that expect one event would count it twice, so only the more frequent is kept.
        let explaining = self.habits.extract_if(.., |habit| habit.explains(&event));
        if let Some(mut habit) = explaining.min_by(|a, b| a.period.total_cmp(&b.period)) {
            habit.confirm(&event);
            self.habits.push(habit);
            return Some(habit);
        }
        self.unexplained.retain(|old| event.at - old.at < 3.0 * LONGEST_PERIOD);
        match self.find_habit(&event, blur).filter(|_| self.habits.len() < MOST_HABITS) {
            Some(habit) => {
                let periods_ago = |old: &Event| (event.at - old.at) / habit.period;
                let in_step = |periods: f64| (periods - periods.round()).abs() * habit.period <= habit.tolerance;
                self.unexplained.retain(|old| !(alike(old, &event) && in_step(periods_ago(old))));
                self.habits.push(habit);
            }
            None => self.remember(event),
        }
        None
    }

    /// Replaces the `first` look at a rise with what it turned out to be.
    pub fn revise(&mut self, first: &Event, whole: Event) {
        if let Some(old) = self.unexplained.iter_mut().find(|old| old.at == first.at) {
            *old = whole;
        }
        if let Some(habit) = self.habits.iter_mut().find(|habit| habit.came_at == Some(first.at)) {
            habit.revise(first, &whole);
        }
    }

    /// Moves past the occurrences that did not come. They count as misses only if we were `watching`.
    pub fn pass(&mut self, now: f64, watching: bool) {
        self.habits.retain_mut(|habit| {
            // An event is reported only once its trial is over.
            let overdue = now - habit.expires() - 4.0 * PUNCTUALITY;
            if overdue > 0.0 {
                habit.next.at += (overdue / habit.period.max(SHORTEST_PERIOD)).ceil() * habit.period;
                habit.misses += u32::from(watching);
            }
            habit.misses <= MOST_MISSES.min(habit.seen / 3)
        });
    }

    /// Where the load is hidden, a surge that was met in time cannot be seen. This takes the one that is due on trust,
    /// and expects less of it next time, until it overflows and shows its size again.
    pub fn assume(&mut self, now: f64) -> Option<Event> {
        let habit = self.habits.iter_mut().find(|habit| habit.next.at <= now && habit.is_trusted())?;
        let event = habit.next;
        habit.next.at += habit.period;
        habit.next.level -= if event.kind == EventKind::Rise { DOUBT * event.size } else { 0.0 };
        habit.next.size -= DOUBT * event.size;
        (habit.assumed, habit.came_at) = (habit.assumed + 1, Some(event.at));
        Some(event)
    }

    /// A fall is only the end of a rise, and no habit of its own.
    pub fn surges(&self) -> impl Iterator<Item = &Habit> {
        self.habits.iter().filter(|habit| habit.next.kind != EventKind::Fall)
    }

    /// Tries the distance to each like event as the period, shortest first.
    fn find_habit(&self, event: &Event, blur: f64) -> Option<Habit> {
        let like: Vec<&Event> = self.unexplained.iter().filter(|old| alike(old, event)).collect();
        let density = like.len() as f64 / (event.at - like.first()?.at).max(1.0);
        let periods = like.iter().rev().map(|old| event.at - old.at);
        periods.filter(|period| (SHORTEST_PERIOD..=LONGEST_PERIOD).contains(period)).find_map(|guess| {
            let tolerance = PUNCTUALITY + blur + (0.004 * guess).min(60.0);
            let (mut period, mut repeats, mut sizes, mut lasts) = (guess, 0, event.size, None);
            for old in like.iter().rev() {
                if (event.at - old.at - period * f64::from(repeats + 1)).abs() <= tolerance {
                    (repeats, sizes, lasts) = (repeats + 1, sizes + old.size, lasts.or(old.lasts));
                    period = (event.at - old.at) / f64::from(repeats);
                }
            }
            // The first repeat only defines the period. Each further one could be chance.
            let round = ROUND_PERIODS.into_iter().find(|round| (period - round).abs() <= tolerance);
            let surprises = repeats - 1 + i32::from(round.is_some());
            let tried = like.len() as f64;
            let by_chance = tried * (2.0 * tolerance * density).min(1.0).powi(surprises);
            // Most schedules are in whole minutes. One that is not corrects this as it recurs.
            let minutes = 60.0 * (period / 60.0).round();
            let period = if (period - minutes).abs() <= 2.0 + blur * (1.0 / f64::from(repeats)).max(0.5) {
                minutes
            } else {
                period
            };
            let next = Event { at: event.at + period, size: sizes / f64::from(repeats + 1), lasts, ..*event };
            let seen = repeats.unsigned_abs() + 1;
            (by_chance < COINCIDENCE).then_some(Habit {
                next,
                period,
                jitter: blur / 2.0,
                tolerance,
                seen,
                ..Habit::default()
            })
        })
    }

    fn remember(&mut self, event: Event) {
        if self.unexplained.len() >= MOST_EVENTS {
            let weight = |old: &Event| old.weight() / (event.at - old.at + 3600.0).sqrt();
            let lightest = self.unexplained.iter().map(weight).enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
            self.unexplained.remove(lightest.map_or(0, |(index, _)| index));
        }
        self.unexplained.push(event);
    }
}

fn alike(a: &Event, b: &Event) -> bool {
    a.kind == b.kind && a.size.max(b.size) <= ALIKE * a.size.min(b.size)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn learn(times: impl IntoIterator<Item = f64>) -> Habits {
        let mut habits = Habits::default();
        for at in times {
            habits.pass(at, true);
            habits.observe(Event { at, kind: EventKind::Rise, size: 10.0, level: 12.0, lasts: None }, 1.0);
        }
        habits
    }

    fn expected(habits: &Habits) -> Vec<(f64, f64)> {
        habits.surges().map(|habit| (habit.period.round(), habit.next.at.round())).collect()
    }

    #[test]
    fn an_odd_period_takes_two_repeats_and_a_round_one_takes_one() {
        assert_eq!(expected(&learn([0.0, 9000.0])), []);
        assert_eq!(expected(&learn([0.0, 9002.0, 18_000.0])), [(9000.0, 27_000.0)]);
        assert_eq!(expected(&learn([0.0, 86_401.0])), [(86_400.0, 172_801.0)]);
    }

    #[test]
    fn a_period_near_whole_minutes_is_taken_as_those() {
        assert_eq!(expected(&learn([0.0, 4201.0, 8402.0])), [(4200.0, 12_602.0)]);
    }

    #[test]
    fn a_habit_is_born_knowing_how_long_it_lasts() {
        let rise = |at| Event { at, kind: EventKind::Rise, size: 10.0, level: 12.0, lasts: None };
        let mut habits = learn([0.0]);
        habits.revise(&rise(0.0), Event { lasts: Some(90.0), ..rise(0.0) });
        habits.observe(rise(3600.0), 1.0);
        assert_eq!(habits.surges().map(|habit| habit.next.lasts).collect::<Vec<_>>(), [Some(90.0)]);
    }

    #[test]
    fn events_at_no_fixed_distance_make_no_habit() {
        assert_eq!(expected(&learn((1..40).map(|event| 200.0 * libm::pow(f64::from(event), 1.7)))), []);
    }

    #[test]
    fn a_habit_survives_a_weekend_but_not_a_third_miss() {
        let mut habits = learn((0..7).map(|day| f64::from(day) * 86_400.0));
        for (day, left) in [(7.5, 1), (8.5, 1), (9.5, 0)] {
            habits.pass(day * 86_400.0, true);
            assert_eq!(habits.surges().count(), left);
        }
    }
}
