//! A decision from top to bottom: missing data, the rule, ceilings, zero, the pace of change, and the bounds.

use crate::auto::{Auto, Service};
use crate::backlog::BacklogFollower;
use crate::band::BandHistory;
use crate::learn::Boots;
use crate::line::{Clock, Line};
use crate::protect::Protect;
use crate::zero::{Terms, Zero};
use crate::{Bounds, Decision, Kind, Learned, Observation, Reason, Rule, Settings};
use serde::{Deserialize, Serialize};

/// Seconds that a new service may go without data before that counts as a failure.
const FIRST_READ: f64 = 30.0;
/// The `max_wait` that learning assumes under a rule that needs none.
const ASSUMED_MAX_WAIT: f64 = 30.0;
/// Until a boot has been timed, it is taken as `max_wait`, within these seconds. Web replicas get the longer.
const ASSUMED_BOOT: (f64, f64) = (5.0, 30.0);
/// `auto` stays idle for two boots before zero, and at least this many seconds. Longer if it cannot see jobs run.
const LINGER: f64 = 20.0;
const BLIND_LINGER: f64 = 45.0;

/// A rise that has not happened after this many seconds is being held back, not written.
const SLOWEST_WRITE: f64 = 30.0;

/// All that a policy remembers. It survives JSON exactly, and every later release can open it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// What is learned about requests is no guide to jobs.
    kind: Option<Kind>,
    clock: Clock,
    /// When the first line came, until one has had data or has failed.
    awaiting_since: Option<f64>,
    has_read: bool,
    /// What the rule last wanted, and since when the count has been below that.
    wanted: u32,
    denied_since: Option<f64>,
    boots: Boots,
    auto: Auto,
    backlog: BacklogFollower,
    band: BandHistory,
    protect: Protect,
    zero: Zero,
}

/// One service's policy. The same settings, state and observations always give the same decisions.
#[derive(Clone, Debug)]
pub struct Policy {
    settings: Settings,
    state: State,
}

impl Policy {
    pub fn new(settings: Settings) -> Self {
        Self::restore(settings, State::default())
    }

    /// Carries on from a saved state, which may stem from other settings or another rule.
    pub fn restore(settings: Settings, mut state: State) -> Self {
        if state.kind.replace(settings.kind).is_some_and(|kind| kind != settings.kind) {
            state.auto = Auto::default();
        }
        Self { settings, state }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn state(&self) -> State {
        self.state.clone()
    }

    pub fn learned(&self) -> Learned {
        let learned = self.state.auto.learned(self.settings.kind, self.settings.slots.map(f64::from));
        Learned { boot: self.state.boots.time(), ..learned }
    }

    /// Learns from an observation, and says how many replicas the work needs.
    pub fn decide(&mut self, seen: &Observation) -> Decision {
        let (bounds, mut reasons) = (self.settings.bounds(seen), Vec::with_capacity(2));
        let target = match seen.validate() {
            Ok(()) => self.follow(seen, bounds, &mut reasons),
            Err(invalid) => self.hold(seen, Reason::Stale { cause: invalid.to_string() }, bounds, &mut reasons),
        };
        self.state.backlog.overrule(target);
        Decision { at: if seen.at.is_finite() { seen.at } else { 0.0 }, target, reasons }
    }

    fn follow(&mut self, seen: &Observation, bounds: Bounds, reasons: &mut Vec<Reason>) -> u32 {
        let mut line = self.state.clock.read(seen);
        let (boot, teaches) = (self.boot(seen), !seen.unusual && line.elapsed.is_some());
        line.ready = self.state.boots.observe(line.at, seen.replicas, seen.ready, boot, teaches);
        self.state.backlog.follow(seen.replicas, seen.withheld);
        if let Some(reason) = self.missing_data(seen, &line) {
            return self.hold(seen, reason, bounds, reasons);
        }
        let wanted = self.apply_rule(seen, &line, bounds, reasons);
        let count = self.state.protect.apply(&line, seen.protected_late.as_deref(), boot, wanted, reasons);
        let count = self.review_zero(seen, &line, bounds, count, reasons);
        let count = self.space_changes(seen, &line, bounds, count, reasons);
        // As in quivr, `backlog` brings a count within its bounds only when its window and interval allow.
        let waits = matches!(self.rule(seen), Rule::Backlog(_)) && count == seen.replicas;
        if waits { count } else { bounds.apply(count, reasons) }
    }

    /// Why the rule cannot use this line, if it cannot.
    fn missing_data(&mut self, seen: &Observation, line: &Line) -> Option<Reason> {
        let stale = |cause: &str| Some(Reason::Stale { cause: cause.into() });
        if seen.failed.is_none() && !seen.has_signal() && !self.state.has_read {
            let waited = line.at - *self.state.awaiting_since.get_or_insert(line.at);
            return if waited < FIRST_READ {
                Some(Reason::AwaitingFirstRead)
            } else {
                stale("nothing has been read yet")
            };
        }
        (self.state.has_read, self.state.awaiting_since) = (true, None);
        match (&seen.failed, self.rule(seen)) {
            (Some(cause), _) => stale(cause),
            _ if !seen.has_signal() => stale("the source gave no figures"),
            (_, Rule::Backlog(_)) if seen.waiting.is_none() => stale("the source does not count waiting jobs"),
            (_, Rule::Band(_)) if queue_time(line, self.settings.kind).is_none() => {
                stale("the source gave no queue time")
            }
            (_, Rule::Auto) if self.settings.kind == Kind::Worker && line.waiting.or(line.wait).is_none() => {
                stale("the source gave neither the queue's depth nor its age")
            }
            _ => None,
        }
    }

    /// Missing data never lowers a count, and wakes a fleet at zero.
    fn hold(&mut self, seen: &Observation, reason: Reason, bounds: Bounds, reasons: &mut Vec<Reason>) -> u32 {
        let State { auto, backlog, band, zero, .. } = &mut self.state;
        auto.interrupt();
        backlog.clear();
        band.clear();
        zero.interrupt();
        let wake = seen.replicas == 0 && reason != Reason::AwaitingFirstRead && self.settings.fallback > 0;
        reasons.push(reason);
        reasons.extend(wake.then_some(Reason::Fallback { count: self.settings.fallback }));
        let count = if wake { self.settings.fallback } else { seen.replicas };
        let waits = matches!(self.rule(seen), Rule::Backlog(_)) && seen.replicas > bounds.max;
        if waits { count } else { bounds.apply(count, reasons) }
    }

    fn apply_rule(&mut self, seen: &Observation, line: &Line, bounds: Bounds, reasons: &mut Vec<Reason>) -> u32 {
        let (boot, max_wait, settings) = (self.boot(seen), self.max_wait(seen), &self.settings);
        let State { auto, backlog, band, boots, wanted, denied_since, .. } = &mut self.state;
        let rule = seen.rule.as_ref().unwrap_or(&settings.rule);
        *denied_since = (*wanted > line.replicas).then(|| denied_since.unwrap_or(line.at));
        let at_max = *wanted > bounds.max && line.ready >= bounds.max;
        let overruled =
            at_max || denied_since.is_some_and(|since| line.at - since > SLOWEST_WRITE && line.ready == line.replicas);
        let service = Service {
            kind: settings.kind,
            line,
            boots,
            boot,
            max_wait,
            allowance: (1.0 - settings.objective).clamp(1e-6, 0.5),
            bounds,
            slots: seen.slots.or(settings.slots).filter(|&slots| slots > 0).map(f64::from),
            interval: seen.change_interval.unwrap_or(0.0),
            unusual: seen.unusual || boots.is_restarting(line.at, boot),
            held_back: overruled || boots.stuck(line.at, boot) > 0 || *rule != Rule::Auto,
        };
        if *rule != Rule::Auto {
            auto.observe(&service);
        }
        if !matches!(rule, Rule::Backlog(_)) {
            backlog.clear();
        }
        if !matches!(rule, Rule::Band(_)) {
            band.clear();
        }
        *wanted = match rule {
            Rule::Auto => auto.decide(&service, reasons),
            Rule::Backlog(rule) => backlog.step(rule, bounds, line, seen.waiting.unwrap_or(0), reasons),
            Rule::Band(rule) => {
                let (count, reason) = band.step(rule, line, queue_time(line, settings.kind).unwrap_or(0.0));
                reasons.push(reason);
                count
            }
        };
        *wanted
    }

    /// Keeps or wakes one replica where the rule wants none, unless zero is safe.
    fn review_zero(
        &mut self,
        seen: &Observation,
        line: &Line,
        bounds: Bounds,
        wanted: u32,
        reasons: &mut Vec<Reason>,
    ) -> u32 {
        let (boot, is_auto) = (self.boot(seen), *self.rule(seen) == Rule::Auto);
        let least = if seen.busy.is_some() { LINGER } else { BLIND_LINGER };
        // The other rules have waited already, by their own window or delay.
        let linger = if is_auto { (2.0 * boot).max(least) * self.state.auto.reluctance() } else { 0.0 };
        let waking_is_late = is_auto && self.known_boot().is_some_and(|boot| boot > self.max_wait(seen));
        let terms = Terms { boot, linger, waking_is_late };
        self.state.zero.observe(line, seen, terms);
        if wanted > 0 || bounds.min > 0 {
            // The plan that `auto` gave is for one replica, even where it could do without.
            return wanted.max(u32::from(is_auto));
        }
        let (needed, reason) = self.state.zero.review(line, seen, terms);
        if is_auto && !line.has_work() {
            reasons.clear();
        }
        reasons.push(reason);
        u32::from(needed)
    }

    /// Where changes are costly, a cut waits. A rise keeps the promise, and never does.
    fn space_changes(
        &self,
        seen: &Observation,
        line: &Line,
        bounds: Bounds,
        wanted: u32,
        reasons: &mut Vec<Reason>,
    ) -> u32 {
        let due = self.state.boots.changed_at().zip(seen.change_interval).map(|(at, interval)| at + interval);
        match due.map(|due| due - line.at).filter(|&remaining| remaining > 0.0) {
            Some(remaining) if bounds.clamp(wanted) < seen.replicas => {
                reasons.push(Reason::Cooldown { wanted, remaining });
                seen.replicas
            }
            _ => wanted,
        }
    }

    fn rule<'a>(&'a self, seen: &'a Observation) -> &'a Rule {
        seen.rule.as_ref().unwrap_or(&self.settings.rule)
    }

    fn max_wait(&self, seen: &Observation) -> f64 {
        let stated = seen.max_wait_ms.map(|milliseconds| milliseconds / 1000.0).or(self.settings.max_wait);
        stated.unwrap_or(ASSUMED_MAX_WAIT).clamp(1e-3, 1e9)
    }

    fn boot(&self, seen: &Observation) -> f64 {
        let (shortest, longest) = ASSUMED_BOOT;
        let assumed =
            if self.settings.kind == Kind::Web { longest } else { self.max_wait(seen).clamp(shortest, longest) };
        self.known_boot().unwrap_or(assumed).max(0.1)
    }

    /// A platform may call a replica ready before its application is, so a hint can lengthen the measure.
    fn known_boot(&self) -> Option<f64> {
        [self.state.boots.time(), self.settings.boot].into_iter().flatten().reduce(f64::max)
    }
}

/// The queue time in seconds. Where nothing waits or nothing was asked, it is zero even if the source omits it.
fn queue_time(line: &Line, kind: Kind) -> Option<f64> {
    let idle = if kind == Kind::Web { !line.has_work() } else { line.waiting == Some(0.0) };
    line.wait.or(idle.then_some(0.0))
}
