//! When the fleet writes and reads.

use crate::model::{Fault, Model};
use crate::{pass, replicas, start, state, to, until};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tidegate_fleet::Fleet;
use tidegate_platforms::{ErrorKind, Manner};
use tokio::time::{Instant, sleep};

fn gaps(times: impl IntoIterator<Item = Instant>) -> Vec<u64> {
    Vec::from_iter(times).windows(2).map(|pair| (pair[1] - pair[0]).as_secs()).collect()
}

#[tokio::test(start_paused = true)]
async fn waking_from_zero_does_not_wait_for_a_read_that_hangs() {
    let model = Model::default().with(0);
    let running = model.run().await;
    model.script().read_takes = Duration::MAX;
    pass(6).await;
    let asked = Instant::now();
    running.set(to(2));
    assert_eq!(state(&running).pending, Some(2));
    let state = until(&running, "write", |state| state.pending.is_none()).await;
    assert_eq!((model.script().writes.clone(), replicas(&state)), (vec![(asked, 2)], Some(2)));
}

#[tokio::test(start_paused = true)]
async fn the_newest_count_wins() {
    let model = Model::default().with(2);
    model.script().write_takes = Duration::from_secs(3);
    let running = model.run().await;
    running.set(to(3));
    pass(1).await;
    [4, 5, 2].into_iter().for_each(|count| running.set(to(count)));
    pass(60).await;
    assert_eq!((model.written(), state(&running).outside_change), (vec![3, 2], None));
}

#[tokio::test(start_paused = true)]
async fn asking_again_neither_repeats_a_write_nor_shortens_the_back_off() {
    let model = Model::default().with(2);
    model.script().write_faults.extend([Fault::Fail(ErrorKind::Unavailable); 7]);
    let running = model.run().await;
    for _ in 0..200 {
        running.set(to(5));
        pass(1).await;
    }
    assert_eq!(gaps(model.script().writes.iter().map(|(at, _)| *at)), [1, 2, 4, 8, 16, 30, 30]);
    assert_eq!((model.count(), state(&running).write_error), (5, None));
}

#[tokio::test(start_paused = true)]
async fn another_count_need_not_wait_out_the_refusal_of_the_last() {
    let model = Model::default().with(2);
    model.script().write_faults.push_back(Fault::Fail(ErrorKind::Refused));
    let running = model.run().await;
    for count in [9, 4] {
        running.set(to(count));
        pass(1).await;
    }
    assert_eq!(model.count(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_write_is_not_tried_again() {
    let model = Model::default().with(2);
    model.script().write_faults.push_back(Fault::Fail(ErrorKind::Denied));
    let running = model.run().await;
    running.set(to(1));
    until(&running, "refusal", |state| state.write_error.is_some()).await;
    running.cancel();
    assert_eq!((state(&running).pending, state(&running).write_error), (None, None));
    pass(600).await;
    assert_eq!((model.written(), model.count()), (vec![1], 2));
}

#[tokio::test(start_paused = true)]
async fn the_permit_is_asked_before_every_attempt() {
    let (model, permit) = (Model::default().with(2), Arc::new(AtomicBool::new(true)));
    model.script().write_faults.push_back(Fault::Fail(ErrorKind::Unavailable));
    let held = permit.clone();
    let running = Fleet::over(model.clone()).start(Arc::new(move || held.load(Ordering::SeqCst)));
    running.set(to(5));
    until(&running, "failure", |state| state.write_error.is_some()).await;
    permit.store(false, Ordering::SeqCst);
    pass(100).await;
    assert_eq!((model.written(), state(&running).pending), (vec![5], Some(5)));
    permit.store(true, Ordering::SeqCst);
    pass(1).await;
    assert_eq!(model.count(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_does_not_hold_is_reported_until_one_does() {
    let model = Model::default().with(2);
    model.script().write_faults.extend([Fault::Ignore; 2]);
    let running = model.run().await;
    running.set(to(5));
    let undone = until(&running, "read-back", |state| state.write_error.is_some()).await;
    assert_eq!((replicas(&undone), undone.pending), (Some(2), Some(5)));
    let mended = until(&running, "a write that holds", |state| state.write_error.is_none()).await;
    assert_eq!((model.written(), model.count(), mended.outside_change), (vec![5; 3], 5, None));
}

#[tokio::test(start_paused = true)]
async fn a_rise_that_a_deploy_swallows_is_repeated_and_is_no_error() {
    let model = Model::default().with(2);
    model.script().deploying = true;
    model.script().write_faults.extend([Fault::Ignore; 2]);
    let running = model.run().await;
    running.set(to(5));
    for _ in 0..120 {
        pass(1).await;
        assert_eq!(state(&running).write_error, None);
    }
    assert_eq!(model.count(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_fall_waits_for_a_good_read() {
    let model = Model::default().with(5);
    let running = model.run().await;
    model.script().read_fault = Some(ErrorKind::Unavailable);
    pass(6).await;
    running.set(to(1));
    pass(100).await;
    assert_eq!((model.count(), replicas(&state(&running))), (5, Some(5)));
    assert_eq!(state(&running).read_error.unwrap().message, "line break");
    assert_eq!(gaps(model.script().reads[1..].iter().copied()), [1, 2, 4, 8, 16, 30, 30]);
    model.script().read_fault = None;
    pass(31).await;
    assert_eq!((model.count(), state(&running).read_error), (1, None));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_for_a_deploy_that_reads_cannot_see_is_no_error_for_an_hour() {
    let model = Model::default().with(2);
    model.script().write_faults.extend([Fault::Fail(ErrorKind::Deploying); 300]);
    let running = model.run().await;
    running.set(to(5));
    pass(3500).await;
    assert!(state(&running).status.unwrap().deploying && state(&running).write_error.is_none());
    pass(200).await;
    assert_eq!(state(&running).write_error.unwrap().kind, ErrorKind::Deploying);
    model.script().write_faults.clear();
    pass(16).await;
    assert_eq!(model.count(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_never_ends_holds_a_fall_for_an_hour() {
    let model = Model::default().with(5);
    model.script().deploying = true;
    let running = model.run().await;
    running.set(to(1));
    pass(3590).await;
    assert_eq!(model.count(), 5);
    pass(20).await;
    assert_eq!((model.count(), state(&running).status.unwrap().warnings.len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_restarts_the_replicas_has_a_cooldown() {
    let model =
        Model { manner: Manner { cooldown: Duration::from_secs(300), ..Manner::default() }, ..Model::default() }
            .with(2);
    let running = model.run().await;
    for count in [3, 4] {
        running.set(to(count));
        pass(200).await;
    }
    assert_eq!(gaps(model.script().writes.iter().map(|(at, _)| *at)), [300]);
}

#[tokio::test(start_paused = true)]
async fn a_boot_is_timed_to_within_a_quarter() {
    for boot in [4, 12, 45].map(Duration::from_secs) {
        let model = Model::default().with(2);
        model.script().boot = boot;
        let running = model.run().await;
        pass(100).await;
        let asked = Instant::now();
        running.set(to(5));
        until(&running, "boot", |state| state.status.as_ref().unwrap().ready == Some(5)).await;
        assert!(asked.elapsed() <= boot.mul_f64(1.26), "{boot:?} took {:?}", asked.elapsed());
        model.script().reads.clear();
        pass(21).await;
        assert_eq!(gaps(model.script().reads.clone()), [5; 3]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_local_change_is_read_at_once_and_is_no_outside_change() {
    let model = Model { is_local: true, ..Model::default() }.with(2);
    let running = model.run().await;
    sleep(Duration::from_millis(100)).await;
    model.put(1);
    model.changed.notify_one();
    sleep(Duration::from_millis(20)).await;
    assert_eq!((replicas(&state(&running)), state(&running).outside_change), (Some(1), None));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_hangs_or_panics_is_an_error_and_polling_goes_on() {
    let model = Model::default().with(2);
    let running = model.run().await;
    model.script().read_panics = true;
    until(&running, "panic", |state| state.read_error.iter().any(|error| error.message.contains("panicked"))).await;
    (model.script().read_panics, model.script().read_takes) = (false, Duration::MAX);
    until(&running, "time-out", |state| state.read_error.iter().any(|error| error.message.contains("60 s"))).await;
    model.script().read_takes = Duration::ZERO;
    until(&running, "recovery", |state| state.read_error.is_none()).await;
}

#[tokio::test(start_paused = true)]
async fn dropping_it_stops_every_call_and_it_can_start_again() {
    let model = Model::default().with(2);
    model.script().write_faults.extend([Fault::Fail(ErrorKind::Unavailable); 9]);
    let fleet = Fleet::over(model.clone());
    let running = start(&fleet);
    running.set(to(5));
    pass(2).await;
    drop(running);
    model.ledger.lock().unwrap().clear();
    model.put(3);
    pass(600).await;
    assert_eq!(model.ledger.lock().unwrap().len(), 0);
    let state = until(&start(&fleet), "first read", |state| state.status.is_some()).await;
    assert_eq!((replicas(&state), state.outside_change, state.pending), (Some(3), None, None));
}
