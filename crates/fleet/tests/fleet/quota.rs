//! Hours of polling under the real platforms' quotas.

use crate::model::{Fault, Ledger, Model};
use crate::{pass, start, state, to};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use tidegate_fleet::{Fleet, Fleets, Running};
use tidegate_platforms::{Allowance, ErrorKind, PlatformConfig};
use tokio::time::Instant;

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Default)]
struct Site {
    fleets: Fleets,
    ledger: Ledger,
}

impl Site {
    /// A model with the quota and batch of the platform in `settings`, which is never called.
    fn open(&self, mut settings: Value) -> (Arc<Model>, Fleet) {
        settings.as_object_mut().unwrap().values_mut().for_each(|inner| inner["api_url"] = json!("http://127.0.0.1:1"));
        let like = serde_json::from_value::<PlatformConfig>(settings).unwrap().open("service").unwrap();
        let model = Model { like: Some(like), ledger: self.ledger.clone(), ..Model::default() }.with(2);
        (model.clone(), self.fleets.adopt(model))
    }

    fn heroku(&self, app: usize, process: usize) -> (Arc<Model>, Fleet) {
        self.open(json!({"heroku": {"app": format!("app{app}"), "process": format!("p{process}"), "token": "t"}}))
    }

    fn railway(&self, service: usize) -> (Arc<Model>, Fleet) {
        self.open(json!({"railway": {"service": format!("s{service}"), "environment": "e", "token": "t"}}))
    }

    /// The most calls in any one window.
    fn busiest(&self, window: Duration) -> u32 {
        let calls = self.ledger.lock().unwrap();
        let from = |first: usize| {
            calls[first..].iter().take_while(|(at, _)| *at < calls[first].0 + window).map(|(_, cost)| cost).sum()
        };
        (0..calls.len()).map(from).max().unwrap()
    }
}

fn run_all(opened: impl Iterator<Item = (Arc<Model>, Fleet)>) -> Vec<(Arc<Model>, Running)> {
    Vec::from_iter(opened).into_iter().map(|(model, fleet)| (model, start(&fleet))).collect()
}

fn longest_unread(model: &Model) -> Duration {
    let reads = [&model.script().reads[..], &[Instant::now()]].concat();
    reads.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
}

#[tokio::test(start_paused = true)]
async fn fifty_busy_heroku_apps_use_at_most_half_and_no_rise_waits() {
    let site = Site::default();
    let services = run_all((0..50).map(|app| site.heroku(app, 0)));
    services.iter().for_each(|(model, _)| model.script().boot = Duration::from_secs(40));
    // Each service changes every ten minutes.
    for turn in 0..900 {
        pass(12).await;
        let ((model, running), count) = (&services[turn % 50], [5, 3][turn / 50 % 2]);
        let asked = Instant::now();
        running.set(to(count));
        crate::until(running, "write", |state| state.pending.is_none()).await;
        assert!(model.count() == count && asked.elapsed() < Duration::from_millis(10), "turn {turn}");
    }
    assert!((1500..=2250).contains(&site.busiest(HOUR)), "{}", site.busiest(HOUR));
    assert!(services.iter().all(|(model, _)| longest_unread(model) < Duration::from_secs(330)));
}

#[tokio::test(start_paused = true)]
async fn the_process_types_of_one_app_cost_no_more_than_one() {
    let (one, fifty) = (Site::default(), Site::default());
    let _running = (run_all((0..1).map(|n| one.heroku(0, n))), run_all((0..50).map(|n| fifty.heroku(0, n))));
    pass(3600).await;
    assert_eq!(fifty.busiest(HOUR), one.busiest(HOUR));
}

#[tokio::test(start_paused = true)]
async fn railways_free_plan_keeps_to_half_with_a_reserve_for_writes() {
    let site = Site::default();
    let services = run_all((0..5).map(|service| site.railway(service)));
    // Replicas that never boot ask for all the extra reads that there are.
    for (model, _) in &services {
        model.script().boot = Duration::from_secs(1 << 20);
        model.put(3);
    }
    pass(3 * 3600).await;
    assert!((25..=50).contains(&site.busiest(HOUR)), "{}", site.busiest(HOUR));
    services.iter().for_each(|(_, running)| running.set(to(4)));
    tokio::time::sleep(Duration::from_millis(10)).await;
    assert!(services.iter().all(|(model, _)| model.count() == 4));
}

#[tokio::test(start_paused = true)]
async fn writes_that_never_stop_stay_well_inside_the_limit() {
    let site = Site::default();
    let running = start(&site.railway(0).1);
    for count in 3..2000 {
        running.set(to(count));
        pass(5).await;
    }
    assert!((50..=63).contains(&site.busiest(HOUR)), "{}", site.busiest(HOUR));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_always_fails_does_not_starve_the_reads() {
    let site = Site::default();
    let (model, fleet) = site.railway(0);
    model.script().write_faults.extend([Fault::Fail(ErrorKind::Denied); 999]);
    let running = start(&fleet);
    running.set(to(5));
    pass(4 * 3600).await;
    assert!(longest_unread(&model) < Duration::from_secs(300), "{:?}", longest_unread(&model));
    assert!(site.busiest(HOUR) <= 50 && model.written().len() > 10);
}

#[tokio::test(start_paused = true)]
async fn the_plan_is_learnt_from_a_reply_and_the_policy_is_told_the_cost() {
    let site = Site::default();
    let (model, fleet) = site.railway(0);
    assert_eq!(fleet.facts().change_interval, Some(Duration::from_secs(288)));
    model.script().allowance = Allowance { calls: Some(1000), remaining: Some(999) };
    let _running = start(&fleet);
    pass(3600).await;
    assert_eq!(fleet.facts().change_interval, None);
    assert!((200..=500).contains(&site.busiest(HOUR)), "{}", site.busiest(HOUR));
}

#[tokio::test(start_paused = true)]
async fn reads_slow_down_when_other_tools_have_drained_the_quota() {
    let site = Site::default();
    let (model, fleet) = site.heroku(0, 0);
    model.script().allowance = Allowance { calls: None, remaining: Some(40) };
    let _running = start(&fleet);
    pass(3600).await;
    assert!(site.busiest(HOUR) < 320, "{}", site.busiest(HOUR));
}

#[tokio::test(start_paused = true)]
async fn retry_after_holds_every_target_of_the_credential_and_no_other() {
    let (site, elsewhere) = (Site::default(), Ledger::default());
    let services = run_all((0..2).map(|app| site.heroku(app, 0)));
    let site = Site { ledger: elsewhere.clone(), ..site };
    let _other = start(&site.open(json!({"heroku": {"app": "app0", "process": "p0", "token": "another"}})).1);
    pass(1).await;
    let (model, running) = &services[0];
    model
        .script()
        .write_faults
        .push_back(Fault::Fail(ErrorKind::RateLimited { retry_after: Some(Duration::from_secs(90)) }));
    running.set(to(3));
    pass(1).await;
    model.ledger.lock().unwrap().clear();
    services[1].1.set(to(3));
    pass(88).await;
    assert!(model.ledger.lock().unwrap().is_empty() && elsewhere.lock().unwrap().len() > 10);
    pass(2).await;
    assert!(services.iter().all(|(model, _)| model.count() == 3));
}

#[tokio::test(start_paused = true)]
async fn a_fall_between_slow_polls_first_looks_for_an_outside_rise() {
    let site = Site::default();
    let (model, fleet) = site.railway(0);
    let running = start(&fleet);
    pass(60).await;
    model.put(9);
    running.set(to(1));
    pass(1).await;
    assert_eq!((model.count(), state(&running).outside_change.map(|change| change.to)), (9, Some(9)));
}
