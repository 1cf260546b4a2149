//! The figures that users point out themselves, in `source.sql`, `source.http` and `source.prometheus`.

use crate::Error;
use tidegate_wire::reading::QueueReading;

pub const DEFAULT_QUEUE: &str = "default";

/// Sets the figure named `key`. `number` is `None` where the source gave something else.
pub fn set(queue: &mut QueueReading, key: &str, number: Option<f64>) -> Result<(), Error> {
    let number = number.filter(|number| number.is_finite() && *number >= 0.0);
    let number = number.ok_or_else(|| Error(format!("`{key}` is absent, null, negative or not a number")))?;
    // Part of a job, as from an average, still needs a worker.
    let count = Some(number.ceil() as u64);
    match key {
        "waiting" => queue.waiting = count,
        "wait_ms" => queue.wait_ms = Some(number.round() as u64),
        "wait_seconds" => queue.wait_ms = Some((number * 1000.0).round() as u64),
        "busy" => queue.busy = count,
        "completed" => queue.completed_total = count,
        _ => {
            return Err(Error(format!(
                "{key:?} is not a figure: use `waiting`, `wait_ms`, `wait_seconds`, `busy` or `completed`"
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_zero_reads_as_zero(number in prop::option::of(prop::num::f64::ANY)) {
            let mut queue = QueueReading::default();
            let outcome = set(&mut queue, "waiting", number);
            prop_assert_eq!(outcome.is_ok(), queue.waiting.is_some());
            prop_assert_eq!(queue.waiting == Some(0), number == Some(0.0));
        }
    }
}
