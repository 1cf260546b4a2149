//! Seeded histories of slow, failing and lagging calls.

use crate::model::{Fault, Model};
use crate::{pass, replicas, state, to};
use proptest::prelude::*;
use std::time::Duration;
use tidegate_fleet::OutsideChange;
use tidegate_platforms::ErrorKind;

#[derive(Clone, Debug)]
enum Step {
    Set(u32),
    Cancel,
    Wait(u64),
    FailWrite(Fault),
    FailReads(bool),
    Deploy(bool),
    Delay { read: u64, write: u64 },
}

fn step() -> impl Strategy<Value = Step> {
    let limited = ErrorKind::RateLimited { retry_after: Some(Duration::from_secs(7)) };
    let kinds = [ErrorKind::Unavailable, ErrorKind::Refused, ErrorKind::Deploying, limited].map(Fault::Fail);
    let faults = [&kinds[..], &[Fault::LoseReply, Fault::LoseReply, Fault::Ignore]].concat();
    prop_oneof![
        6 => (0..6u32).prop_map(Step::Set),
        1 => Just(Step::Cancel),
        6 => (0..6000u64).prop_map(Step::Wait),
        2 => (0..100_000u64).prop_map(Step::Wait),
        4 => prop::sample::select(faults).prop_map(Step::FailWrite),
        1 => any::<bool>().prop_map(Step::FailReads),
        1 => any::<bool>().prop_map(Step::Deploy),
        1 => (0..12u64, 0..12u64).prop_map(|(read, write)| Step::Delay { read, write }),
    ]
}

async fn play(steps: Vec<Step>, lag: u64, last: u32) {
    let model = Model::default().with(2);
    model.script().lag = Duration::from_secs(lag);
    let running = model.run().await;
    for step in steps {
        match step {
            Step::Set(count) => running.set(to(count)),
            Step::Cancel => running.cancel(),
            Step::Wait(milliseconds) => tokio::time::sleep(Duration::from_millis(milliseconds)).await,
            Step::FailWrite(fault) => model.script().write_faults.push_back(fault),
            Step::FailReads(fail) => model.script().read_fault = fail.then_some(ErrorKind::Unavailable),
            Step::Deploy(deploying) => model.script().deploying = deploying,
            Step::Delay { read, write } => {
                let mut script = model.script();
                (script.read_takes, script.write_takes) = (Duration::from_secs(read), Duration::from_secs(write));
            }
        }
    }
    running.set(to(last));
    model.script().write_faults.clear();
    model.script().read_fault = None;
    model.script().deploying = false;
    pass(420).await;
    let state = state(&running);
    assert_eq!((model.count(), replicas(&state)), (last, Some(last)));
    assert_eq!((state.pending, state.write_error, state.outside_change), (None, None, None));
    model.put(last + 1);
    pass(30).await;
    assert_eq!(crate::state(&running).outside_change, Some(OutsideChange { sequence: 1, from: last, to: last + 1 }));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: prop::test_runner::RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_last_count_holds_and_only_an_outside_change_is_taken_for_one(
        steps in prop::collection::vec(step(), 0..40),
        lag in prop_oneof![Just(0), 0..28u64],
        last in 0..6u32,
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(play(steps, lag, last));
    }
}
