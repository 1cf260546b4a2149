//! A batch falls due all at once. The cost of workers judges a few moments only, and could let it pass between two.

use super::super::Service;
use super::queue::Queue;

/// Jobs that came within this many seconds of the head share its deadline. Sources that lag blur it further.
const SPREAD: f64 = 10.0;
/// They are a batch when there are this many more than twice the usual.
const FEWEST_JOBS: f64 = 15.0;
/// Replicas are added to start it within the first share of `max_wait`, and removed only if the rest make the second.
const AIM: f64 = 0.96;
const AIM_AFTER_CUT: f64 = 0.9;
/// With less than this many boots left, new replicas are left to the cost of workers.
const BOOTS_LEFT: f64 = 1.5;

/// The fewest replicas that start a batch at the head of the queue in time.
pub fn fewest_replicas(queue: &Queue) -> u32 {
    let Service { line, boot, max_wait, .. } = *queue.service;
    let Some(age) = line.wait.filter(|_| !queue.unitless) else { return 0 };
    let spread = SPREAD.max(line.lag.unwrap_or(0.0) / 2.0);
    let work = queue.arrived_by((spread - age).min(0.0)).0;
    if work < 2.0 * spread * queue.load() + FEWEST_JOBS / queue.pace {
        return 0;
    }
    let (count, left) = (line.replicas, AIM * max_wait - age);
    let capacity = queue.capacity(count, left);
    if work > capacity && left > BOOTS_LEFT * boot {
        let each = queue.capacity(count.saturating_add(1), left) - capacity;
        return count.saturating_add(((work - capacity) / each.max(1e-9)).ceil() as u32);
    }
    let left = (AIM_AFTER_CUT * max_wait - age).max(line.step);
    count.saturating_sub(((queue.capacity(count, left) - work) / left) as u32)
}
