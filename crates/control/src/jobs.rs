//! From every queue of a store to the figures of one worker service.

use std::collections::BTreeMap;
use tidegate_config::Queues;
use tidegate_policy::Observation;
use tidegate_wire::reading::{QueueReading, Reading};

/// The part of a reading that a service claims. A queue that it names is there even if the store does not list it.
pub fn claimed(reading: &Reading, queues: &Queues) -> Reading {
    let listed = reading.queues.iter().filter(|(name, _)| queues.claims(name));
    let mut mine: BTreeMap<_, _> = listed.map(|(name, queue)| (name.clone(), queue.clone())).collect();
    let claims_all = mine.len() == reading.queues.len();
    let mut warnings = reading.warnings.clone();
    for name in queues.named() {
        if !mine.contains_key(name) && reading.unlisted == QueueReading::default() {
            let known: Vec<_> = reading.queues.keys().take(10).collect();
            warnings.push(format!("its source says nothing of the queue {name:?}, only of {known:?}: check `queues`"));
        }
        mine.entry(name.into()).or_insert_with(|| reading.unlisted.clone());
    }
    let serves_us =
        |names: &[String]| names.is_empty() || names.iter().any(|name| name.contains('*') || queues.claims(name));
    let workers =
        reading.workers.as_ref().map(|all| all.iter().filter(|one| serves_us(&one.queues)).cloned().collect());
    Reading {
        queues: mine,
        unlisted: reading.unlisted.clone(),
        completed_total: reading.completed_total.filter(|_| claims_all),
        workers,
        keep_awake: reading.keep_awake.clone(),
        warnings,
        ..*reading
    }
}

/// Takes each signal from the source that knows it best: the store for what waits, and agents for what it cannot
/// see. Agents that name their workers count jobs as they run, which beats a store's heartbeats.
pub fn merge(mut store: Reading, agents: Reading) -> Reading {
    let agents_see_work = agents.workers.is_some() && (store.workers.is_none() || agents.busy_lag <= store.busy_lag);
    let mut lag = store.busy_lag;
    for (name, reported) in agents.queues {
        let queue = store.queues.entry(name).or_insert_with(|| store.unlisted.clone());
        queue.waiting = queue.waiting.or(reported.waiting);
        // An agent's age is older news than the store's word that nothing waits.
        if (queue.wait_ms.is_none() || queue.wait_is_lower_bound) && queue.waiting != Some(0) {
            queue.wait_ms = queue.wait_ms.max(reported.wait_ms);
            if reported.wait_ms.is_some() {
                queue.wait_is_lower_bound = reported.wait_is_lower_bound;
            }
        }
        if reported.busy.is_some() && (agents_see_work || queue.busy.is_none()) {
            (queue.busy, queue.busy_since, lag) = (reported.busy, reported.busy_since, lag.max(agents.busy_lag));
        }
        queue.completed_total = queue.completed_total.or(reported.completed_total);
    }
    if agents_see_work {
        (store.workers, store.lists_idle_workers) = (agents.workers, agents.lists_idle_workers);
    }
    Reading { busy_lag: lag, ..store }
}

/// A figure summed over the queues; unknown if it is for any of them.
pub fn total(reading: &Reading, figure: impl Fn(&QueueReading) -> Option<u64>) -> Option<u64> {
    each(reading).try_fold(0, |sum: u64, queue| Some(sum.saturating_add(figure(queue)?)))
}

fn each(reading: &Reading) -> impl Iterator<Item = &QueueReading> {
    reading.queues.values().chain(reading.queues.is_empty().then_some(&reading.unlisted))
}

/// The signals of a reading, but for `completed`, which needs [`Counters`].
pub fn observe(reading: &Reading) -> Observation {
    // Where one queue's figure is missing, the others' backlog must still be acted on.
    let at_least = |figure: fn(&QueueReading) -> Option<u64>| {
        total(reading, figure).or(total(reading, |queue| figure(queue).or(Some(0))).filter(|&known| known > 0))
    };
    let waiting = at_least(|queue| queue.waiting);
    let reserved = at_least(|queue| queue.reserved).filter(|&count| count > 0);
    Observation {
        waiting,
        wait_ms: each(reading).filter_map(|queue| queue.wait_ms).max().map(|ms| ms as f64),
        busy: total(reading, |queue| queue.busy).map(|busy| busy as f64),
        due: at_least(|queue| queue.due),
        next_due: each(reading)
            .filter_map(|queue| queue.next_due)
            .reduce(f64::min)
            .map(|at| (at - reading.promote_lag).max(0.0)),
        capped: each(reading).any(|queue| queue.capped) || waiting != total(reading, |queue| queue.waiting),
        busy_lag: Some(reading.busy_lag).filter(|&lag| lag > 0.0),
        keep_awake: (reading.keep_awake.clone())
            .or(reserved.map(|count| format!("workers hold {count} jobs in memory"))),
        ..Observation::default()
    }
}

/// Whether some job may be far older than the age that [`observe`] gives. A queue whose jobs carry no time looks young
/// for as long as its head moves, however long it is.
pub fn understates_wait(reading: &Reading) -> bool {
    each(reading).any(|queue| queue.waiting > Some(0) && (queue.wait_is_lower_bound || queue.wait_ms.is_none()))
}

/// Turns running totals of finished jobs into the number since the previous reading.
#[derive(Debug, Default)]
pub struct Counters {
    by_queue: Option<BTreeMap<String, u64>>,
    together: Option<u64>,
}

impl Counters {
    /// Unknown at first and across a reset.
    pub fn completed(&mut self, reading: &Reading) -> Option<u64> {
        let totals = reading.queues.iter().map(|(name, queue)| Some((name.clone(), queue.completed_total?)));
        let by_queue = totals.collect::<Option<BTreeMap<_, _>>>().filter(|totals| !totals.is_empty());
        let before = std::mem::replace(self, Self { by_queue, together: reading.completed_total });
        match (&self.by_queue, before.by_queue) {
            (Some(now), Some(before)) => {
                let gain = |(name, total): (&String, &u64)| total.checked_sub(*before.get(name).unwrap_or(total));
                now.iter().map(gain).try_fold(0, |sum: u64, gain| Some(sum.saturating_add(gain?)))
            }
            _ => self.together?.checked_sub(before.together?),
        }
    }
}

/// Whether any of these queues has a job for a worker now.
pub fn has_work(reading: &Reading, queues: &Queues) -> bool {
    reading.queues.iter().any(|(name, queue)| is_waited_on(queue) && queues.claims(name))
}

pub fn is_waited_on(queue: &QueueReading) -> bool {
    [queue.waiting, queue.wait_ms, queue.due].iter().any(|figure| *figure > Some(0))
}

/// A warning about those of `names` that no worker claims.
pub fn unclaimed(names: &[String], workers: &[Queues]) -> Option<String> {
    let mut unclaimed = names.iter().filter(|name| !workers.iter().any(|queues| queues.claims(name))).peekable();
    unclaimed.peek().filter(|_| !workers.is_empty())?;
    let listed: Vec<String> = unclaimed.take(10).map(|name| format!("{name:?}")).collect();
    Some(format!("no service claims the queue {}, where jobs wait: add it to a worker's `queues`", listed.join(", ")))
}
