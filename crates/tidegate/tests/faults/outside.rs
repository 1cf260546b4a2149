//! Queue stores and platforms that are down, hang, reset, trickle, or answer with garbage or without end.

use crate::PATIENCE;
use crate::relay::{Fault, Relay};
use crate::scene::*;
use tidegate_fakes::{Fake, Mishap};
use tidegate_testkit::bench::resident_mb;
use tidegate_testkit::{Signal, Tidegate, wait_until};

/// Far above what the server needs, and far below what it is sent.
const MOST_MB: f64 = 400.0;

/// Waits for a service to fail, and meanwhile checks that the server stays small.
#[track_caller]
fn fails(node: &Tidegate, name: &str, state: &str) {
    node.wait_for(name, state, PATIENCE, |now| {
        assert!(resident_mb(node.server().pid()) < MOST_MB);
        now["state"] == state
    });
}

#[test]
fn a_queue_store_gone_wrong_lowers_no_count_delays_no_other_service_and_is_read_again_later() {
    let faults = [
        ("hang", Fault::Hang),
        ("reset", Fault::Reset),
        ("trickle", Fault::Trickle),
        ("garbage", Fault::Garbage),
        ("flood", Fault::Flood),
    ];
    let scene = Scene::new(&Vec::from_iter(faults.iter().map(|(name, _)| *name).chain(["well"])));
    let stores = faults.map(|(name, fault)| (name, fault, Relay::to(scene.redis.port())));
    let relayed = stores.iter().map(|(name, _, relay)| {
        scene.worker(name, "one").replace(&scene.redis.url(), &format!("redis://127.0.0.1:{}", relay.port))
    });
    let node = scene.first_node(&(String::from_iter(relayed) + &scene.worker("well", "one")));

    stores.iter().for_each(|(_, fault, relay)| relay.set(*fault));
    stores.iter().for_each(|(name, ..)| fails(&node, name, "stale"));
    stores.iter().for_each(|(name, ..)| scene.demand(name, 1));
    scene.scale("well", 5);
    assert_eq!(scene.heroku.writes().len(), 1);

    stores.iter().for_each(|(.., relay)| relay.set(Fault::None));
    stores.iter().for_each(|(name, ..)| scene.reaches(name, 1));
}

fn platforms_recover_from(mishaps: &[(&str, Mishap)]) {
    let scene = Scene::new(&Vec::from_iter(mishaps.iter().map(|(name, _)| *name).chain(["well"])));
    let platforms: Vec<_> =
        mishaps.iter().map(|&(name, mishap)| (name, mishap, Fake::start("heroku", &[(name, START)]))).collect();
    let apart =
        platforms.iter().map(|(name, _, fake)| scene.worker(name, name).replace(&scene.heroku.url(), &fake.url()));
    let node = scene.first_node(&(String::from_iter(apart) + &scene.worker("well", "well")));

    for (name, mishap, fake) in &platforms {
        fake.world().outage = Some(*mishap);
        scene.demand(name, 6);
    }
    platforms.iter().for_each(|(name, ..)| fails(&node, name, "failing"));
    scene.scale("well", 5);

    platforms.iter().for_each(|(.., fake)| fake.world().outage = None);
    for (name, _, fake) in &platforms {
        wait_until(&format!("{name} to recover"), PATIENCE, || {
            fake.count(name) == 6 && recorded(&node, name).ends_with(&[6])
        });
        // A garbled 200 passes for a success until the count is read back.
        assert!(!node.run(&["history", name]).contains("something else"), "{name}");
        assert!(fake.writes().iter().all(|write| write.body["quantity"] == 6), "{name}");
    }
}

#[test]
fn a_platform_gone_wrong_is_asked_for_no_other_count_delays_no_other_service_and_is_written_later() {
    use Mishap::*;
    platforms_recover_from(&[
        ("down", Status(503)),
        ("reset", LoseReply),
        ("garbage", Garbage),
        ("empty", Empty),
        ("flood", Flood),
    ]);
}

#[test]
#[ignore = "slow: waits out the platform's time-out"]
fn so_is_one_that_hangs_or_trickles() {
    platforms_recover_from(&[("hang", Mishap::Hang), ("trickle", Mishap::Trickle)]);
}

#[test]
fn a_write_that_is_under_way_at_a_clean_stop_is_recorded() {
    let scene = Scene::new(&["a"]);
    let relay = Relay::to(scene.heroku.url().rsplit(':').next().unwrap().parse().unwrap());
    let config = scene.worker("a", "one").replace(&scene.heroku.url(), &format!("http://127.0.0.1:{}", relay.port));
    let mut node = scene.first_node(&config);
    relay.set(Fault::HoldNextWrite);
    scene.demand("a", 5);
    wait_until("the write to be sent", PATIENCE, || relay.fault() == Fault::Holding);
    node.server().signal(Signal::TERM);
    logs(&node, "stopping");
    relay.set(Fault::None);
    assert!(node.stop(Signal::TERM).success());
    node.start();
    assert_eq!(recorded(&node, "a"), [5]);
}
