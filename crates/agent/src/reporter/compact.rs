//! Keeps compact reports within their size.

use super::client::Post;
use std::collections::BTreeMap;
use tidegate_wire::compact::{Report, SUFFIX, Web};

/// 2 KB, less room for a report's number and age.
const LARGEST: usize = 1950;

pub(super) fn post(report: &Report) -> Post {
    Post::json(SUFFIX, serde_json::to_string(report).expect("maps with text keys"))
}

/// Reports that each fit and that add up to `report`.
///
/// One is enough unless there are dozens of queues, or millions of requests with waits of every length.
pub(super) fn split(mut report: Report) -> Vec<Report> {
    if post(&report).body.len() <= LARGEST {
        return vec![report];
    }
    let (queues, jobs) = (std::mem::take(&mut report.queues), std::mem::take(&mut report.jobs));
    let mut first = Report { web: None, error: None, last: false, ..report.clone() };
    (report.queues, report.jobs) = (queues, jobs);
    let rows = report.queues.len() + report.jobs.len();
    match &mut report.web {
        Some(web) if rows == 0 && web.waits.len() > 1 => {
            let (requests, half) = (web.requests().max(1), web.waits.len() / 2);
            let mut part = Web { waits: web.waits.drain(..half).collect(), first: web.first, ..Web::default() };
            // Each part takes its share of the window, and so shows the same rates as the whole.
            let share = |whole: u64| (u128::from(whole) * u128::from(part.requests()) / u128::from(requests)) as u64;
            (first.window_ms, part.busy_ms) = (share(report.window_ms), share(web.busy_ms));
            report.window_ms -= first.window_ms;
            (web.first, web.busy_ms) = (web.first + half, web.busy_ms - part.busy_ms);
            first.web = Some(part);
        }
        // The requests go first, and the queues after them.
        web @ Some(_) if rows > 0 => first.web = web.take(),
        _ if rows > 1 => {
            let queues = report.queues.len().min(rows / 2);
            (first.queues, first.jobs) = (take(&mut report.queues, queues), take(&mut report.jobs, rows / 2 - queues));
        }
        _ => return vec![report],
    }
    [first, report].into_iter().flat_map(split).collect()
}

fn take<T>(map: &mut BTreeMap<String, T>, count: usize) -> BTreeMap<String, T> {
    std::iter::from_fn(|| map.pop_first()).take(count).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use tidegate_wire::compact::{Jobs, WAIT_MS};
    use tidegate_wire::reading::QueueReading;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn every_part_fits_and_nothing_is_lost(
            waits in vec(0..1_000_000_000_u64, 0..=WAIT_MS.len()),
            counts in btree_map("[a-z]{1,60}", 0..1000_u64, 0..60),
        ) {
            let queue = |count| QueueReading { waiting: Some(count), ..QueueReading::default() };
            let whole = Report {
                window_ms: 10_000,
                last: true,
                replica: "x".repeat(255),
                web: Some(Web { waits, unmeasured: 7, busy_ms: 123_456, ..Web::default() }),
                queues: counts.iter().map(|(name, count)| (name.clone(), queue(*count))).collect(),
                jobs: counts.into_iter().map(|(name, completed)| (name, Jobs { completed, ..Jobs::default() })).collect(),
                ..Report::default()
            };
            let parts = split(whole.clone());
            for part in &parts {
                let sent = Report { seq: u32::MAX.into(), age_ms: 600_000, ..part.clone() };
                prop_assert!(post(&sent).body.len() <= 2000);
            }
            let (webs, web) = (|| parts.iter().flat_map(|part| &part.web), whole.web.unwrap());
            prop_assert!(webs().flat_map(Web::waits).eq(web.waits()));
            prop_assert_eq!(webs().map(Web::requests).sum::<u64>(), web.requests());
            prop_assert_eq!(webs().map(|web| web.busy_ms).sum::<u64>(), web.busy_ms);
            prop_assert!(parts.iter().flat_map(|part| &part.queues).eq(&whole.queues));
            prop_assert!(parts.iter().flat_map(|part| &part.jobs).eq(&whole.jobs));
            prop_assert_eq!(parts.iter().position(|part| part.last), Some(parts.len() - 1));
        }
    }
}
