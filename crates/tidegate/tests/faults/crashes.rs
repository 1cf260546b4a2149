//! `kill -9` at any moment, and a loop that panics.

use crate::scene::*;
use crate::{PATIENCE, TIDEGATE};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::thread::sleep;
use std::time::{Duration, Instant};
use tidegate_testkit::{Daemon, Postgres, Signal, Tidegate, wait_until};

/// Kills a server that is scaling one worker, holding another steady, and taking settings as fast as it can.
fn kill_while_busy(database: &str, kills: u32) {
    let (scene, mut random) = (Scene::new(&["busy", "steady"]), ChaCha8Rng::seed_from_u64(kills.into()));
    let mut node = scene.first_node(&(scene.config(database, "one") + &web("adjusted")));
    let (url, mut acknowledged) = (node.url(), 10);
    assert_eq!(set_max(&url, "adjusted", acknowledged), Some(200));
    for _ in 0..kills {
        let seen = recorded(&node, "busy");
        scene.demand("busy", random.random_range(0..2 * MAX));
        acknowledged = std::thread::scope(|threads| {
            let refused =
                threads.spawn(|| (acknowledged + 1..).find(|max| set_max(&url, "adjusted", *max) != Some(200)));
            sleep(Duration::from_millis(random.random_range(0..1500)));
            node.stop(Signal::KILL);
            refused.join().unwrap().unwrap() - 1
        });
        node.start();
        let stored = node.get("/v1/services/adjusted/settings")["values"]["max"].as_u64().unwrap() as u32;
        assert!((acknowledged..=acknowledged + 1).contains(&stored), "{stored} after {acknowledged} was acknowledged");
        assert_eq!(node.get("/v1/audit?limit=1")[0]["after"]["max"], stored);
        assert!(recorded(&node, "busy").starts_with(&seen));
        acknowledged = stored;
        // On PostgreSQL, its former self holds the leases for a while.
        node.wait_for("busy", "a decision", PATIENCE, |state| {
            state["at"].as_f64() > Some(tidegate_testkit::now() - 3.0) && state["data_at"].is_number()
        });
    }
    [7, 3].into_iter().for_each(|count| (scene.demand("busy", count), scene.reaches("busy", count)).1);
    assert!(scene.counts("busy").iter().all(|count| (1..=MAX).contains(count)), "{:?}", scene.counts("busy"));
    assert_eq!(scene.writes("steady"), []);
}

#[test]
fn kill_9_at_random_moments_loses_nothing_acknowledged_and_moves_no_count_by_itself() {
    kill_while_busy("sqlite:tidegate.db", 6);
}

#[test]
#[ignore = "slow: sixty restarts"]
fn nor_does_it_sixty_times() {
    kill_while_busy("sqlite:tidegate.db", 60);
}

#[test]
#[ignore = "slow: each restart waits out a lease"]
fn nor_does_it_on_postgres() {
    kill_while_busy(&Postgres::start().url(), 6);
}

#[test]
fn a_first_start_killed_at_any_moment_leaves_a_file_that_opens() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..25 {
        let mut node = Tidegate::new(TIDEGATE, &web("a"));
        let (mut first, began) = (Daemon::spawn(&mut node.command(&["serve"])), Instant::now());
        // The file appears just before the migration begins.
        while !node.folder().join("tidegate.db").exists() {
            assert!(began.elapsed().as_secs() < PATIENCE, "no database was made");
            sleep(Duration::from_micros(200));
        }
        sleep(Duration::from_micros(1 << random.random_range(8..17)));
        first.stop(Signal::KILL);
        node.start();
        assert_eq!(set_max(&node.url(), "a", 5), Some(200));
    }
}

#[test]
fn a_migration_killed_halfway_on_postgres_leaves_nothing_behind() {
    let postgres = Postgres::start();
    postgres.sql(
        "CREATE FUNCTION dawdle() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN \
            IF to_regclass('tidegate_leases') IS NOT NULL AND nextval('turn') = 1 THEN PERFORM pg_sleep(2); END IF; END $$; \
        CREATE SEQUENCE turn; CREATE EVENT TRIGGER dawdle ON ddl_command_end EXECUTE FUNCTION dawdle()",
    );
    let mut node = Tidegate::new(TIDEGATE, &format!("database = \"{}\"\n{}", postgres.url(), web("a")));
    let mut first = Daemon::spawn(&mut node.command(&["serve"]));
    wait_until("the migration to be halfway", PATIENCE, || postgres.sql("SELECT is_called FROM turn") == "t");
    first.stop(Signal::KILL);
    node.start();
    assert_eq!(set_max(&node.url(), "a", 5), Some(200));
    assert_eq!(postgres.sql("SELECT version, success FROM tidegate_migrations"), "1|t");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be made to panic")]
fn a_loop_that_panics_keeps_its_count_restarts_and_touches_no_other() {
    let scene = Scene::new(&["broken", "other"]);
    // A budget puts the two in one group, where they share a lock.
    let config = scene.config("sqlite:tidegate.db", "one").replace("max = 9", "max = 9\nuses.connections = 1");
    let mut node =
        Tidegate::new(TIDEGATE, &(config + "[budget.connections]\nlimit = 100")).env("TIDEGATE_TEST_PANICS", ".");
    scene.age(&mut node);
    node.start();
    let before = decides(&node, "other")["counters"]["decisions"].as_u64();

    let cause = node.folder().join("broken");
    std::fs::write(&cause, "").unwrap();
    logs(&node, "its loop panicked");
    scene.demand("broken", 5);
    scene.scale("other", 4);
    let state = node.wait_for("broken", "word of the panic", PATIENCE, |state| state["state"] == "failing");
    assert!(state["problems"][0]["message"].as_str().unwrap().contains("panicked"), "{state}");
    assert_eq!(scene.writes("broken"), []);

    std::fs::remove_file(cause).unwrap();
    scene.reaches("broken", 5);
    assert!(node.service("other")["counters"]["decisions"].as_u64() > before, "the other loop was restarted");
    assert_eq!((scene.counts("broken"), scene.counts("other")), (vec![5], vec![4]));
}
