//! A forecast, ready to be asked about any time ahead.

use super::habits::Habit;
use super::shifts::EventKind;
use super::surge::Surge;

/// Seconds that it can take to notice a jump.
const NOTICE: f64 = 12.0;
/// The standard deviation of a surge's size, as a share of it.
const UNEVEN: f64 = 0.15;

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
    /// Ends are planned for this much later than they are due, since leaving early is the dearer mistake.
    pub falls_after: f64,
}

/// What may be the start of a habit that is due, and so must not count twice.
#[derive(Clone, Copy, Debug)]
pub struct Begun {
    /// The rate before it.
    pub from: f64,
    pub extra_jobs: f64,
}

/// A start or an end of a surge that is still to come.
#[derive(Clone, Copy, Debug)]
struct Change {
    after: f64,
    rate: f64,
    jobs: f64,
}

impl Change {
    fn jobs_within(&self, seconds: f64) -> f64 {
        if self.after < seconds { self.jobs + self.rate * (seconds - self.after) } else { 0.0 }
    }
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

    /// The rate that changes are added to.
    fn steady_rate(&self) -> f64 {
        self.near.rate.min(self.far.rate)
    }

    /// Adds the end of the surge that is under way, unless that is long overdue.
    pub(super) fn ending(mut self, surge: Option<&Surge>, now: f64) -> Self {
        if let Some((surge, end)) = surge.and_then(|surge| Some((surge, surge.due_to_end()?)))
            && now <= end + NOTICE
        {
            let (after, rate) =
                ((end + self.heed.falls_after - now).max(0.0), (surge.base - self.steady_rate()).min(0.0));
            self.changes.push(Change { after, rate, jobs: 0.0 });
        }
        self
    }

    /// Adds the habits that fall due.
    pub(super) fn expecting<'a>(mut self, habits: impl Iterator<Item = &'a Habit>, now: f64, begun: Begun) -> Self {
        let mut risen = (self.steady_rate() - begun.from).max(0.0);
        for habit in habits.filter(|habit| now <= habit.expires()) {
            self.surges.push(*habit);
            let (event, after) = (habit.next, (habit.next.at - now).max(0.0));
            if after >= self.heed.rises_within {
                continue;
            }
            let due = after <= NOTICE + habit.jitter;
            if event.kind == EventKind::Batch {
                let come = if due { begun.extra_jobs.max(0.0) } else { 0.0 };
                self.changes.push(Change { after, rate: 0.0, jobs: (event.size - come).max(0.0) });
                continue;
            }
            let come = if due { std::mem::take(&mut risen) } else { 0.0 };
            self.changes.push(Change { after, rate: (event.size - come).max(0.0), jobs: 0.0 });
            self.changes.extend(event.lasts.map(|lasts| {
                let after = (event.at + lasts + self.heed.falls_after - now).max(after);
                Change { after, rate: -event.size.max(come), jobs: 0.0 }
            }));
        }
        self.changes.sort_by(|a, b| a.after.total_cmp(&b.after));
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
        let habitual: f64 = self.changes.iter().map(|change| change.jobs_within(seconds)).sum();
        (seconds * self.between(seconds, |estimate| estimate.rate) + habitual).max(0.0)
    }

    /// The variance of [`Self::arrivals`].
    pub fn variance(&self, seconds: f64) -> f64 {
        let habitual: f64 = self.changes.iter().map(|change| change.jobs_within(seconds).max(0.0)).sum();
        self.between(seconds, |estimate| estimate.variance) * seconds * seconds.max(self.near.seconds)
            + (UNEVEN * habitual).powi(2)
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
