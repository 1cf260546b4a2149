//! Finds the cheapest count in a number of trials that grows only with the logarithm of the move.

/// No search goes past this, whatever the backlog.
const MOST: u32 = 1_000_000;

/// The count from 1 up with the least `cost`, if moving there saves more than `change_price`.
pub fn cheapest(current: u32, change_price: f64, cost: impl Fn(u32) -> f64) -> u32 {
    let start = current.clamp(1, MOST);
    let staying = cost(start);
    let best = [1, -1].map(|direction| descend(start, staying, direction, &cost));
    let (count, least) = if best[1].1 < best[0].1 { best[1] } else { best[0] };
    if least < staying - change_price || start != current { count } else { current }
}

/// Strides away from `start` until the cost has risen twice in a row, then closes in on the best count that it met.
fn descend(start: u32, staying: f64, direction: i32, cost: &impl Fn(u32) -> f64) -> (u32, f64) {
    let (mut best, mut count, mut last, mut rises) = ((start, staying), start, staying, 0);
    let stride = |count: u32| (count.abs_diff(start) / 2).max(1);
    while rises < 2 {
        let next = count.saturating_add_signed(direction * stride(count).cast_signed()).clamp(1, MOST);
        if next == count {
            break;
        }
        let price = cost(next);
        rises = if price < last { 0 } else { rises + 1 };
        best = if price < best.1 { (next, price) } else { best };
        (count, last) = (next, price);
    }
    let mut reach = stride(best.0);
    while reach > 1 {
        reach = reach.div_ceil(2);
        for next in [best.0.saturating_sub(reach).max(1), (best.0 + reach).min(MOST)] {
            let price = cost(next);
            best = if price < best.1 { (next, price) } else { best };
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    #[test]
    fn the_least_of_a_bowl_is_found_in_few_trials() {
        for (current, best) in [(1, 1), (1, 7), (40, 3), (0, 900), (5, 765_432), (u32::MAX, 12)] {
            let trials = Cell::new(0);
            let cost = |count: u32| {
                trials.set(trials.get() + 1);
                f64::from(count.abs_diff(best))
            };
            assert_eq!(cheapest(current, 0.0, cost), best);
            assert!(trials.get() < 100, "{} trials", trials.get());
        }
    }

    #[test]
    fn a_saving_must_pay_for_the_change() {
        let cost = |count: u32| f64::from(count.abs_diff(7));
        assert_eq!([cheapest(5, 1.9, cost), cheapest(5, 2.1, cost)], [7, 5]);
    }
}
