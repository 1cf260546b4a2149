//! What is, and what is not, an outside change.

use crate::model::{Fault, Model};
use crate::{pass, replicas, state, to};
use std::time::Duration;
use tidegate_fleet::OutsideChange;
use tidegate_platforms::{ErrorKind, Manner};

#[tokio::test(start_paused = true)]
async fn each_one_is_numbered_and_cancels_a_pending_write() {
    let model = Model::default().with(2);
    let running = model.run().await;
    model.put(6);
    pass(6).await;
    model.script().write_faults.extend([Fault::Fail(ErrorKind::Refused); 9]);
    running.set(to(8));
    model.put(0);
    pass(60).await;
    assert_eq!(state(&running).outside_change, Some(OutsideChange { sequence: 2, from: 6, to: 0 }));
    assert_eq!((state(&running).pending, model.written()), (None, vec![8]));
}

#[tokio::test(start_paused = true)]
async fn a_lagging_read_of_an_earlier_write_is_none() {
    let model = Model::default().with(2);
    model.script().lag = Duration::from_secs(20);
    let running = model.run().await;
    for count in [5, 7, 4] {
        running.set(to(count));
        pass(8).await;
        assert_eq!(replicas(&state(&running)), Some(count));
    }
    for _ in 0..60 {
        pass(1).await;
        let state = state(&running);
        assert_eq!((replicas(&state), state.outside_change, state.write_error), (Some(4), None, None));
    }
    assert_eq!(model.written(), [5, 7, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_read_from_before_a_write_is_none() {
    let model = Model { manner: Manner { lag: Duration::ZERO, ..Manner::default() }, ..Model::default() }.with(2);
    let running = model.run().await;
    model.script().read_takes = Duration::from_secs(9);
    pass(6).await;
    running.set(to(5));
    pass(9).await;
    let state = state(&running);
    assert_eq!((replicas(&state), state.outside_change, state.write_error), (Some(5), None, None));
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_write_that_lands_late_is_none() {
    let model = Model::default().with(2);
    model.script().lag = Duration::from_secs(40);
    model.script().write_faults.push_back(Fault::LoseReply);
    let running = model.run().await;
    running.set(to(5));
    crate::until(&running, "failure", |state| state.write_error.is_some()).await;
    running.cancel();
    pass(60).await;
    assert_eq!((replicas(&state(&running)), state(&running).outside_change), (Some(5), None));
}

#[tokio::test(start_paused = true)]
async fn a_step_that_partly_succeeded_is_none() {
    let model = Model { manner: Manner { stepwise: true, ..Manner::default() }, ..Model::default() }.with(2);
    model.script().write_faults.push_back(Fault::Fail(ErrorKind::Refused));
    let running = model.run().await;
    running.set(to(6));
    model.put(4);
    pass(3).await;
    assert_eq!((replicas(&state(&running)), state(&running).pending), (Some(4), Some(6)));
    pass(60).await;
    assert_eq!((model.count(), state(&running).outside_change), (6, None));
}

#[tokio::test(start_paused = true)]
async fn a_count_that_a_deploy_sets_is_none_even_as_it_ends() {
    let model = Model::default().with(4);
    let running = model.run().await;
    for (deploying, count) in [(true, 0), (false, 1)] {
        model.script().deploying = deploying;
        model.put(count);
        pass(6).await;
        assert_eq!((replicas(&state(&running)), state(&running).outside_change), (Some(count), None));
    }
}

#[tokio::test(start_paused = true)]
async fn putting_an_old_count_back_is_one_once_no_read_could_lag() {
    let model = Model::default().with(2);
    let running = model.run().await;
    running.set(to(5));
    pass(3).await;
    model.put(2);
    pass(36).await;
    assert_eq!(state(&running).outside_change, Some(OutsideChange { sequence: 1, from: 5, to: 2 }));
}

#[tokio::test(start_paused = true)]
async fn a_third_count_is_one_even_before_the_read_back() {
    let model = Model::default().with(2);
    let running = model.run().await;
    running.set(to(5));
    crate::until(&running, "write", |state| state.pending.is_none()).await;
    model.put(9);
    pass(2).await;
    assert_eq!(state(&running).outside_change, Some(OutsideChange { sequence: 1, from: 5, to: 9 }));
}
