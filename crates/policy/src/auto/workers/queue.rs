//! The queue as a fluid: how much work falls due when, and how much of it a fleet can start.
//!
//! Work is in replica-seconds, and times are seconds from now.

use super::super::Service;
use crate::forecast::Outlook;
use crate::learn::Arrivals;

/// The share of its slots that a new replica is counted on to fill at once.
const FRESH_SLOTS: f64 = 0.79;
/// The latest growth of the queue is weighed against this many seconds, or jobs, of the rate known before.
const SURPRISE_SECONDS: f64 = 120.0;
const SURPRISE_JOBS: f64 = 48.0;
/// Without counters the forecast is a long window old, so on a restless load the growth weighs more: as a count with
/// this many times Poisson's variance.
const SURPRISE_NOISE: f64 = 2.4;
/// A growth of this many standard deviations is likely a jump, and halves the weight of the rate known before.
const STARTLING: f64 = 4.0;
/// The growth raises and lowers the load by at most these shares.
const MOST_SURPRISE: f64 = 1.0;
const MOST_RELIEF: f64 = 0.089;
/// An age tells of a rise only once that reaches the head of the queue, so the queue is taken as this much longer.
const AGE_MARGIN: f64 = 1.4;
/// No cut goes below this many times the replicas that the queue alone needs.
const QUEUE_FLOOR: f64 = 1.15;

pub struct Queue<'a> {
    pub service: &'a Service<'a>,
    pub outlook: &'a Outlook,
    pub arrivals: &'a Arrivals,
    /// The jobs that waited when the log of arrivals was last added to.
    pub logged_waiting: Option<f64>,
    /// Jobs a second that one replica finishes.
    pub pace: f64,
    pub slots: Option<f64>,
    /// The source gives only an age, so jobs are in a made-up unit.
    pub unitless: bool,
}

impl Queue<'_> {
    /// The replicas that the arrivals keep busy now.
    pub fn load(&self) -> f64 {
        self.outlook.level / self.pace
    }

    /// The work that waits.
    pub fn work(&self) -> f64 {
        let line = self.service.line;
        // With only an age, the queue is what has arrived since, at no less than half a replica's pace.
        let from_age = || AGE_MARGIN * line.wait.unwrap_or(0.0) * self.load().max(0.5);
        line.waiting.map_or_else(from_age, |waiting| waiting / self.pace)
    }

    /// The work that will arrive within `seconds`, and its variance.
    pub fn coming(&self, seconds: f64) -> (f64, f64) {
        let work = self.outlook.arrivals(seconds) / self.pace + self.surprise() * seconds;
        (work.max(0.0), self.outlook.variance(seconds) / (self.pace * self.pace))
    }

    /// Seconds since the end of the log.
    fn unlogged(&self) -> f64 {
        self.service.line.at - self.arrivals.until().unwrap_or(f64::NEG_INFINITY)
    }

    /// The load to add to the forecast, for how the queue has grown since the forecast last heard of it.
    fn surprise(&self) -> f64 {
        let (Some(before), load, span) = (self.logged_waiting, self.load(), self.unlogged()) else { return 0.0 };
        let expected = (before / self.pace + (load - f64::from(self.service.line.ready)) * span).max(0.0);
        let level = self.outlook.level.max(1e-9);
        let mut prior = SURPRISE_SECONDS.max(SURPRISE_JOBS / level);
        if self.service.line.completed.is_none() {
            prior = prior.min(SURPRISE_NOISE * level / self.outlook.restlessness().max(1e-12));
        }
        let excess = self.work() - expected;
        let deviations = excess.max(0.0) * self.pace / (2.0 * (level * span).max(1.0)).sqrt();
        prior /= 1.0 + (deviations / STARTLING).powi(2);
        (excess / (span + prior)).max(-MOST_RELIEF * load).min(MOST_SURPRISE * load)
    }

    /// The work yet to start that has arrived by `time`, and its variance. For a past time before the oldest job
    /// came, it is negative: the fleet is that far ahead.
    pub fn arrived_by(&self, time: f64) -> (f64, f64) {
        if time > 0.0 {
            let (coming, variance) = self.coming(time);
            return (self.work() + coming, variance);
        }
        let line = self.service.line;
        let unlogged = self.unlogged();
        let last =
            |seconds: f64| self.arrivals.since(line.at - seconds) / self.pace + self.load() * seconds.min(unlogged);
        // Nothing in the queue is older than its head, whatever the log says.
        let on_hand = line.wait.filter(|&age| -time >= age).map_or_else(|| self.work(), last);
        // What has come since the log ends is not yet old.
        let older =
            self.logged_waiting.filter(|_| -time >= unlogged).map(|jobs| jobs / self.pace + self.load() * unlogged);
        (on_hand.min(older.unwrap_or(on_hand)) - last(-time), 0.0)
    }

    /// The work that `count` replicas can start within `seconds`.
    pub fn capacity(&self, count: u32, seconds: f64) -> f64 {
        let Service { line, boot, boots, .. } = *self.service;
        let fresh = FRESH_SLOTS * self.slots.unwrap_or(0.0) / self.pace;
        let once_ready = |after: f64| if seconds > after { seconds - after + fresh } else { 0.0 };
        let mut capacity = f64::from(count.min(line.ready)) * seconds;
        let mut rest = count.saturating_sub(line.ready);
        for order in boots.orders() {
            // The longer a boot is overdue, the longer it is likely to take yet.
            let remaining = (order.at + boot - line.at).abs().max(boot.min(1.0));
            capacity += f64::from(order.count.min(rest)) * once_ready(remaining);
            rest = rest.saturating_sub(order.count);
        }
        capacity + f64::from(rest) * once_ready(boot)
    }

    /// The longest wait for a count of replicas, among the jobs that wait now or arrive within a boot and a `max_wait`.
    pub fn longest_wait(&self) -> impl Fn(u32) -> f64 {
        let Service { line, boot, max_wait, .. } = *self.service;
        let age = line.wait.filter(|_| line.has_queue()).unwrap_or(0.0);
        let jobs = [-0.9 * age, -0.5 * age, 0.0, boot, boot + max_wait].map(|time| (time, self.arrived_by(time).0));
        move |count| {
            let queued = jobs.iter().filter(|(_, work_ahead)| *work_ahead > 0.0);
            queued.map(|&(arrives, work_ahead)| self.time_to_start(count, work_ahead) - arrives).fold(age, f64::max)
        }
    }

    /// The seconds until `count` replicas have started `work`, by bisection.
    fn time_to_start(&self, count: u32, work: f64) -> f64 {
        let alone = |replicas: u32| work / f64::from(replicas.max(1));
        if count <= self.service.line.ready {
            return alone(count);
        }
        let latest = (2.0 * self.service.boot + alone(count)).max(alone(self.service.line.ready));
        let halve = |(early, late): (f64, f64), _| {
            let middle = f64::midpoint(early, late);
            if self.capacity(count, middle) < work { (middle, late) } else { (early, middle) }
        };
        (0..16).fold((0.0, latest), halve).1
    }

    /// The ready replicas that it takes to start what already waits in time. Fewer would be late on purpose.
    pub fn fewest_replicas(&self) -> u32 {
        let Service { line, max_wait, .. } = *self.service;
        if self.unitless && line.wait.is_some_and(|age| age > max_wait) {
            // An age alone says nothing of how much is behind it.
            return line.ready;
        }
        let needed = |share: f64| self.arrived_by((share - 1.0) * max_wait).0 / (share * max_wait).max(line.step);
        let most = [0.25, 0.5, 0.75, 1.0].map(needed).into_iter().fold(0.0, f64::max);
        ((QUEUE_FLOOR * most).ceil() as u32).min(line.ready)
    }

    /// More replicas than this would find no job to take, or less than `stint` seconds of work after their boot.
    pub fn most_replicas(&self, stint: f64) -> u32 {
        let Service { line, boot, max_wait, boots, .. } = *self.service;
        let at_worst = |seconds: f64| {
            let (work, variance) = self.arrived_by(seconds);
            work + 3.0 * variance.sqrt()
        };
        let shortfall = at_worst(boot + stint) - self.capacity(line.replicas, boot + stint);
        let with_work = f64::from(line.replicas) + shortfall / stint + 1.0;
        let with_jobs = self.slots.filter(|_| !self.unitless).map_or(f64::INFINITY, |slots| {
            let running = line.busy.unwrap_or(slots * f64::from(line.ready));
            (at_worst(boot + max_wait) * self.pace + running) / slots + f64::from(boots.stuck(line.at, boot))
        });
        (with_work.min(with_jobs).ceil() as u32).max(line.replicas).max(1)
    }
}
