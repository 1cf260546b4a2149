//! A database that stops, drags, cannot be reached, fills its disk or is damaged.

use crate::relay::{Fault, Relay};
use crate::scene::*;
use crate::{PATIENCE, TIDEGATE};
use sqlx::Connection;
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::time::{Duration, Instant};
use tidegate_testkit::{Postgres, Signal, Tidegate, run, wait_until};

const SQLITE: &str = "sqlite:tidegate.db";

fn through(relay: &Relay) -> String {
    format!("postgres://postgres@127.0.0.1:{}/postgres", relay.port)
}

#[test]
#[ignore = "slow: waits out a lease, and then for calls to time out"]
fn without_postgres_a_node_stops_writing_and_refuses_settings_and_resumes_when_it_is_back() {
    let (scene, mut postgres) = (Scene::new(&["a"]), Postgres::start());
    let node = scene.first_node(&(scene.config(&postgres.url(), "one") + &web("web")));
    postgres.stop();
    assert_eq!(scene.scale("a", 4), "one", "its lease lasts a few seconds more");
    logs(&node, "lost its lease");
    scene.demand("a", 6);
    assert_eq!((set_max(&node.url(), "a", 3), report(&node, "web", 1)), (Some(503), 200));
    let explained = node.run(&["explain", "a"]);
    assert!(explained.contains("cannot reach the database") && explained.contains("has 4 replicas"), "{explained}");
    assert_eq!(scene.counts("a"), [4]);

    postgres.resume();
    scene.reaches("a", 6);
    wait_until("both changes to be recorded", PATIENCE, || recorded(&node, "a") == [4, 6]);
    node.wait_for("web", "the report that waited", PATIENCE, |state| state["totals"]["requests"] == 1);
}

#[test]
#[ignore = "slow: watches for longer than a lease lasts"]
fn a_slow_postgres_or_one_that_drops_its_connections_costs_no_lease() {
    let (scene, postgres) = (Scene::new(&["a"]), Postgres::start());
    let relay = Relay::to(postgres.port());
    let node = scene.first_node(&scene.config(&through(&relay), "one"));
    relay.set(Fault::Delay(Duration::from_millis(400)));
    scene.scale("a", 5);
    assert_eq!(set_max(&node.url(), "a", 4), Some(200));
    scene.reaches("a", 4);
    let_pass(10);
    relay.set(Fault::None);
    postgres.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()");
    scene.scale("a", 3);
    let_pass(10);
    wait_until("every change to be recorded once", PATIENCE, || recorded(&node, "a") == [5, 4, 3]);
    assert!(!node.server().log().contains("lost its lease"));
}

#[test]
#[ignore = "slow: waits out two leases"]
fn a_node_cut_off_from_postgres_stops_writing_before_another_starts_and_works_again_later() {
    let (scene, postgres) = (Scene::new(&["a"]), Postgres::start());
    let relay = Relay::to(postgres.port());
    let one = scene.first_node(&scene.config(&through(&relay), "one"));
    let mut two = Tidegate::serve(TIDEGATE, &scene.config(&postgres.url(), "two"));
    relay.set(Fault::Hang);
    // Both can reach the platform, and there is always something to write.
    assert!([3, 4].into_iter().cycle().take(60).any(|count| scene.scale("a", count) == "two"));
    [5, 6].into_iter().for_each(|count| _ = scene.scale("a", count));
    assert_eq!(scene.drivers("a"), ["one", "two"]);

    relay.set(Fault::None);
    logs(&one, "took this one for dead");
    two.stop(Signal::TERM);
    assert_eq!(scene.scale("a", 7), "one");
    wait_until("the cut-off node's changes to be stored too", PATIENCE, || {
        recorded(&one, "a").len() == scene.counts("a").len()
    });
}

#[test]
#[ignore = "slow: each dead connection has to time out"]
fn connections_to_postgres_that_die_without_a_word_are_replaced() {
    let (scene, postgres) = (Scene::new(&["a"]), Postgres::start());
    let relay = Relay::to(postgres.port());
    let node = scene.first_node(&scene.config(&through(&relay), "one"));
    relay.set(Fault::Sever(Instant::now()));
    let_pass(12);
    scene.scale("a", 5);
    wait_until("a setting to be taken", PATIENCE, || set_max(&node.url(), "a", 4) == Some(200));
    scene.reaches("a", 4);
    wait_until("both changes to be recorded", PATIENCE, || recorded(&node, "a") == [5, 4]);
}

#[test]
fn a_restart_of_postgres_moves_no_count_and_loses_no_change() {
    let (scene, mut postgres) = (Scene::new(&["a", "steady"]), Postgres::start());
    let node = scene.first_node(&scene.config(&postgres.url(), "one"));
    postgres.stop();
    scene.demand("a", 4);
    logs(&node, "cannot write history");
    postgres.resume();
    scene.reaches("a", 4);
    wait_until("the change to be recorded once", PATIENCE, || recorded(&node, "a") == [4]);
    assert_eq!((scene.counts("a"), scene.counts("steady")), (vec![4], vec![]));
}

#[tokio::test]
async fn a_sqlite_file_that_another_program_has_locked_delays_history_but_not_scaling() {
    let scene = Scene::new(&["a"]);
    let node = scene.first_node(&scene.config(SQLITE, "one"));
    let url = format!("sqlite:{}/tidegate.db", node.folder().display());
    let mut other = sqlx::SqliteConnection::connect(&url).await.unwrap();
    sqlx::query("BEGIN IMMEDIATE").execute(&mut other).await.unwrap();
    [6, 3].into_iter().for_each(|count| _ = scene.scale("a", count));
    logs(&node, "cannot write history");
    other.close().await.unwrap();
    wait_until("the changes to be recorded", PATIENCE, || recorded(&node, "a") == [6, 3]);
}

#[test]
fn a_server_that_cannot_write_to_its_database_at_start_up_says_so_and_touches_no_count() {
    let scene = Scene::new(&["a"]);
    scene.demand("a", 5);
    let nowhere = format!("postgres://postgres@127.0.0.1:{}/postgres", tidegate_testkit::free_port());
    let said = refusal_to_start(&Tidegate::new(TIDEGATE, &scene.config(&nowhere, "one")));
    assert!(said.contains("PostgreSQL at 127.0.0.1") && said.contains("refused"), "{said}");

    let mut node = Tidegate::new(TIDEGATE, &scene.config(SQLITE, "one"));
    let full =
        Command::new("prlimit").args(["--fsize=8192", TIDEGATE, "serve"]).current_dir(node.folder()).output().unwrap();
    assert!(full.status.code() == Some(1) && String::from_utf8_lossy(&full.stderr).contains("tidegate.db"), "{full:?}");
    assert_eq!(scene.writes("a"), []);
    node.start();
    scene.reaches("a", 5);
}

/// No file of the server's may be written past `bytes`, its log included.
fn limit_files(node: &Tidegate, bytes: &str) {
    run(Command::new("prlimit").args([format!("--pid={}", node.server().pid()), format!("--fsize={bytes}:")]));
}

#[test]
fn a_full_disk_stops_history_and_settings_but_not_scaling_and_loses_no_change() {
    let scene = Scene::new(&["a"]);
    let mut node = scene.first_node(&scene.config(SQLITE, "one"));
    limit_files(&node, "1");
    wait_until("the trouble to be shown", PATIENCE, || node.get("/v1/server")["store_error"].is_string());
    assert_eq!(set_max(&node.url(), "a", 4), Some(503));
    [6, 3].into_iter().for_each(|count| _ = scene.scale("a", count));

    limit_files(&node, "unlimited");
    wait_until("the changes to be recorded", PATIENCE, || recorded(&node, "a") == [6, 3]);
    wait_until("the trouble to end", PATIENCE, || node.get("/v1/server")["store_error"].is_null());
    node.stop(Signal::KILL);
    node.start();
    assert_eq!((recorded(&node, "a"), set_max(&node.url(), "a", 4)), (vec![6, 3], Some(200)));
}

#[test]
fn a_corrupt_file_is_reported_at_start_up_and_left_as_it_is() {
    let mut node = Tidegate::serve(TIDEGATE, &web("a"));
    assert!(node.stop(Signal::TERM).success());
    let path = node.folder().join("tidegate.db");
    let whole = std::fs::read(&path).unwrap();
    let scribbled = |from: usize| [&whole[..from], &vec![0x55; whole.len() - from]].concat();
    for damaged in [scribbled(0), scribbled(100), scribbled(8192), whole[..whole.len() / 2].to_vec()] {
        std::fs::write(&path, &damaged).unwrap();
        let said = refusal_to_start(&node);
        assert!(said.contains("is corrupt") && said.contains("restore a backup"), "{said}");
        assert!(std::fs::read(&path).unwrap() == damaged, "the file was written to");
    }
}

#[test]
fn a_file_damaged_under_a_running_server_is_reported_and_left_as_it_is_while_scaling_goes_on() {
    let scene = Scene::new(&["a"]);
    let mut node = scene.first_node(&scene.config(SQLITE, "one"));
    let path = node.folder().join("tidegate.db");
    let file = std::fs::File::options().write(true).open(&path).unwrap();
    file.write_all_at(&vec![0x55; file.metadata().unwrap().len() as usize - 4096], 4096).unwrap();
    let damaged = std::fs::read(&path).unwrap();

    scene.scale("a", 5);
    logs(&node, "is corrupt");
    scene.scale("a", 3);
    node.stop(Signal::TERM);
    assert!(std::fs::read(&path).unwrap() == damaged, "the file was written to");
}
