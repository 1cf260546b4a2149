//! A forecast, ready to be asked about any time ahead.

use super::habits::Habit;
use super::shifts::EventKind;

/// Seconds that it can take to notice a jump.
const NOTICE: f64 = 12.0;

/// The mean rate over the next `seconds`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub seconds: f64,
    pub rate: f64,
    pub variance: f64,
}

/// How habits are heeded, in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Heed {
    /// Rises and batches that are further off are left to later decisions.
    pub rises_within: f64,
    /// Falls are planned for this much later than they are due, since leaving early is the dearer mistake.
    pub falls_after: f64,
}

/// What may be the start of a habit that is due, and so must not count twice.
#[derive(Clone, Copy, Debug)]
pub struct Begun {
    /// The rate before it.
    pub from: f64,
    pub extra_jobs: f64,
}

/// What is still to come of a habit's next occurrence.
#[derive(Clone, Copy, Debug)]
struct Change {
    after: f64,
    rate: f64,
    jobs: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Outlook {
    /// Arrivals a second now.
    pub level: f64,
    near: Estimate,
    far: Estimate,
    heed: Heed,
    changes: Vec<Change>,
    /// The rises and batches that are expected, however far off.
    surges: Vec<Habit>,
}

impl Outlook {
    pub(super) fn new(level: f64, near: Estimate, far: Estimate, heed: Heed) -> Self {
        Self { level, near, far, heed, ..Self::default() }
    }

    /// Adds the habits that fall due.
    pub(super) fn expecting<'a>(mut self, habits: impl Iterator<Item = &'a Habit>, now: f64, begun: Begun) -> Self {
        let mut pending: Vec<&Habit> = habits.filter(|habit| now <= habit.expires()).collect();
        pending.sort_by(|a, b| a.next.at.total_cmp(&b.next.at));
        let mut level = self.near.rate.min(self.far.rate);
        for habit in pending {
            let margin =
                if habit.next.kind == EventKind::Fall { self.heed.falls_after + 2.0 * habit.jitter } else { 0.0 };
            let (event, after) = (habit.next, (habit.next.at + margin - now).max(0.0));
            let due = event.at - now <= NOTICE + habit.jitter;
            let (rate, jobs) = match event.kind {
                EventKind::Rise if due => ((event.size - (level - begun.from).max(0.0)).max(0.0), 0.0),
                EventKind::Rise => (event.size, 0.0),
                // A fall that is long overdue is not counted on, and none goes lower than it did before.
                EventKind::Fall if now > event.at + NOTICE && level > event.level + event.size / 2.0 => (0.0, 0.0),
                EventKind::Fall => (-(1.5 * event.size).min(level - event.level).max(0.0), 0.0),
                EventKind::Batch if due => (0.0, (event.size - begun.extra_jobs.max(0.0)).max(0.0)),
                EventKind::Batch => (0.0, event.size),
            };
            level += rate;
            if after < self.heed.rises_within || event.kind == EventKind::Fall {
                self.changes.push(Change { after, rate, jobs });
            } else {
                level -= rate;
            }
            if event.kind != EventKind::Fall {
                self.surges.push(*habit);
            }
        }
        self
    }

    pub fn far_horizon(&self) -> f64 {
        self.far.seconds
    }

    fn between(&self, seconds: f64, figure: fn(&Estimate) -> f64) -> f64 {
        let farness = (seconds - self.near.seconds) / (self.far.seconds - self.near.seconds).max(1e-9);
        figure(&self.near) + (figure(&self.far) - figure(&self.near)) * farness.clamp(0.0, 1.0)
    }

    /// The jobs expected in the next `seconds`.
    pub fn arrivals(&self, seconds: f64) -> f64 {
        let due = self.changes.iter().filter(|change| change.after < seconds);
        let habitual: f64 = due.map(|change| change.jobs + change.rate * (seconds - change.after)).sum();
        (seconds * self.between(seconds, |estimate| estimate.rate) + habitual).max(0.0)
    }

    /// The variance of [`Self::arrivals`].
    pub fn variance(&self, seconds: f64) -> f64 {
        self.between(seconds, |estimate| estimate.variance) * seconds * seconds.max(self.near.seconds)
    }

    /// The variance of the rate in the near future, beyond what chance explains.
    pub fn restlessness(&self) -> f64 {
        self.near.variance - self.level / self.near.seconds
    }

    /// The highest rate expected in the next `seconds`. A batch counts as spread over `batch_seconds`.
    pub fn peak(&self, seconds: f64, batch_seconds: f64) -> f64 {
        let mut rate = self.between(seconds, |estimate| estimate.rate);
        let mut peak = rate;
        for change in self.changes.iter().filter(|change| change.after < seconds) {
            rate += change.rate;
            peak = peak.max(rate + change.jobs / batch_seconds);
        }
        peak
    }

    pub fn surges(&self) -> &[Habit] {
        &self.surges
    }
}
